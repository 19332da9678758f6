"""The history of datasets: their changes, their earlier states, undo, and how long rows are kept."""
