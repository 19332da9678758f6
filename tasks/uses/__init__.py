"""Reporting what uses a dataset, upload or global to the lower apps, which cannot import this one."""
