"""Loads users' code, and sees what it depends on."""
