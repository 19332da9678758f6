"""Data in and out: reading files as people save them, loads, exports, uploads and external connections."""
