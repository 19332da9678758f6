"""The database that stores the datasets: its names, logins and tables."""
