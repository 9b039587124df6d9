"""Inspect's logs, and the scorers that they name."""
