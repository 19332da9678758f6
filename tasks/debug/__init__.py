"""The copies that debug runs work on."""
