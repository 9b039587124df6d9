"""Runs the agent of older commits, to find the one that made it worse."""
