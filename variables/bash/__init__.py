"""Analyses shell scripts to find how bash interprets the text at each placeholder."""
