"""One module for each kind of operation. CONTRIBUTING.md explains how to add one."""
