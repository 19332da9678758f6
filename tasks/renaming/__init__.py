"""Renaming datasets, columns, DTPs and connections, with everything that refers to them."""
