"""The variables and outputs that a step sees."""
