"""Logs go to standard error: plain text in a terminal, and otherwise one JSON object per line."""

import os

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {} if os.isatty(2) else {"()": "config.logs.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        **{package: {"level": "INFO"} for package in ("config", "tasks", "variables", "workspaces")},
    },
}
