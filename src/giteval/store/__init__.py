"""Records as files in git."""
