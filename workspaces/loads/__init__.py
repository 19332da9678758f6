"""Loading a file into a dataset."""
