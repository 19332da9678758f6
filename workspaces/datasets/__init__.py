"""Creating, changing, sharing and browsing datasets."""
