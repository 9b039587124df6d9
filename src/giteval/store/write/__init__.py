"""Gets records safely from memory into a commit."""
