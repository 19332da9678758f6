"""The database that holds the datasets: its names, logins and tables."""
