"""Turns attempts into judgments."""
