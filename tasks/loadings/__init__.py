"""One module for each kind of source that a loading can read."""
