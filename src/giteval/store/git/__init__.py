"""Talks to git: a repository, its remote and its history."""
