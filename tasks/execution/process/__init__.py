"""A worker process: its connections, its watchdog, and how it learns whether an attempt committed."""
