"""Running one activity, from its condition to its commit."""
