"""What an attempt sent and was sent, and what a later run made of that."""
