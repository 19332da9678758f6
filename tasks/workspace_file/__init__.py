"""The workspace file: reading, importing and exporting it."""
