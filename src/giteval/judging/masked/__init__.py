"""Grades samples that masking has changed."""
