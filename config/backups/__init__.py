"""Backups: rows in PostgreSQL's COPY format, so that they fit any server version and contain no code."""
