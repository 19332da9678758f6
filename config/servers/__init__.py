"""The servers that `tierflow start` runs, and their supervision."""
