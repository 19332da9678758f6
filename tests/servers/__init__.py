"""Real servers on loopback, for the tests with the marker `servers`."""
