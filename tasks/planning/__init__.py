"""From frozen definitions to a graph of nodes. Only context.py reads the database."""
