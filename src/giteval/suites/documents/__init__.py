"""The documents that an agent may read."""
