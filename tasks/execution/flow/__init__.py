"""The steps that steer a run: its root, calls and loops, and the end of each step."""
