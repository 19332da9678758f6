"""Finds out what bash makes of the place where a placeholder stands."""
