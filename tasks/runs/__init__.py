"""What people do with runs: launch, follow, cancel and resume. These modules load quickly, for the commands."""
