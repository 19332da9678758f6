"""Failure notices: telling people and webhooks that a scheduled run has failed."""
