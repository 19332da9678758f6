"""A workspace as a folder: the workspace file's document, with a file for each object and each piece of code."""
