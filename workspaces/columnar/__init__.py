"""Columnar copies of datasets, for the engines outside PostgreSQL."""
