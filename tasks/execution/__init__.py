"""Running a plan on the workers. docs/architecture.md follows a run through these modules."""
