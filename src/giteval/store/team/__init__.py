"""A team's store, which lives on a branch or in a repository of its own."""
