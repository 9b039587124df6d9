"""Reads users' files: suites, cases and collections."""
