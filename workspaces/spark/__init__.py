"""Spark clusters: the protocol of Spark Connect, and the files that are exchanged with one."""
