"""Queries on the databases that are read through a DB-API driver."""
