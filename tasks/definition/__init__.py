"""Saving definitions: their checks, their history, and freezing them for runs."""
