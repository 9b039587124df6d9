"""What models and agent services send: one small class for each protocol."""
