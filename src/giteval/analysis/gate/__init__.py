"""Compares two results, and decides the gate's verdict."""
