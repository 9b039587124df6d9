"""The tool calls of an attempt: which were made, which were expected, and how they changed."""
