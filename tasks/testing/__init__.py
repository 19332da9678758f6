"""The tests of a DTP. Each is a debug run on copies that start empty."""
