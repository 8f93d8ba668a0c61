"""One class for each way to train, behind the interface in `method`."""
