"""Settings, URLs, the Celery app, the entry point and the embedded servers."""

VERSION = "0.2.0"
