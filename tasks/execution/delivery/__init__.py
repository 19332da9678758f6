"""Delivering exported files, once their activity has committed."""
