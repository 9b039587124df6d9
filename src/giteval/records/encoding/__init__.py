"""Records as bytes and hashes, in each format."""
