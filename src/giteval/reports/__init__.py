"""Projections of the records: terminal, JSON, Markdown and HTML."""
