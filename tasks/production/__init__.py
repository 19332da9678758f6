"""Schedules, backfills, publishing and retention."""
