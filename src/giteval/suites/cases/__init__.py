"""Reads cases, from a suite or from a file of rows."""
