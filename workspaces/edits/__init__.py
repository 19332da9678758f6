"""Editing the rows of a dataset that has a key."""
