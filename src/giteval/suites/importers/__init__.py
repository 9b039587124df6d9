"""Reads the case files of other tools."""
