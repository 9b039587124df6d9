"""Turns what an agent was seen to do into the steps of a trace."""
