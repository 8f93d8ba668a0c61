"""Work on pictures in memory, with no model and no file."""
