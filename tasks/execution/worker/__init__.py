"""The Celery tasks, and the loop in which a worker process takes one step after another."""
