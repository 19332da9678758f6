#!/usr/bin/env python3
"""Tierflow's commands and Django's own, from a clone."""

from config.entry import manage

if __name__ == "__main__":
    manage()
