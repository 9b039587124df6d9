"""Judges a run's answers, and stores the result as a revision."""
