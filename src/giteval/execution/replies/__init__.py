"""Reads what an agent returned."""
