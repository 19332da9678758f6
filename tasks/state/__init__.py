"""The state machine of runs and steps. No other package changes their states; docs/architecture.md has the diagram."""
