"""Telling the apps below what uses their datasets, uploads and globals. They cannot import this one."""
