"""Calls to models: the client, prices, failures and waits."""
