"""Reads the formats that users' files come in."""
