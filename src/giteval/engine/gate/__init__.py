"""Gathers what a verdict rests on, and what would accept the run."""
