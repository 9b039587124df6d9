"""The immutable facts that giteval stores, and their bytes."""
