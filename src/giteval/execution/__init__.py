"""Calls agents and turns what happens into attempts."""
