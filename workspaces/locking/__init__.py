"""The queue in which runs, loads and changes take turns for resources."""
