"""The pages of runs: launching, following, listing."""
