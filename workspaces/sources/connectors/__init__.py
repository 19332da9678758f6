"""One module for each type of connection. Each imports its driver only when it connects."""
