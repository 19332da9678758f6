"""The scheduler process: wake-ups, recovery after crashes, and everything that needs a timer."""
