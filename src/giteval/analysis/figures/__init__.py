"""Scores, cost and latency: how each differs between two results, and whether by more than chance."""
