"""Hears an agent's requests to models: in this process, or through a proxy."""
