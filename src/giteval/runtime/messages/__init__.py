"""The one reader of chat messages, and of the tool calls in them."""
