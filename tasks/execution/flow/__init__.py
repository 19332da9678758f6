"""The steps that control a run: its root, calls and loops, and the end of each step."""
