"""An activity's transaction in the datasets' database: its statements, its target, and the checks before its commit."""
