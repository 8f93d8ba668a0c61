"""One class for each kind of style, behind the interface in `painter`."""
