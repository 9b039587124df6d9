"""A CI job: its base branch, its store, and the calls that it can do without."""
