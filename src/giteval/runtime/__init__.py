"""What execution and judging both need: users' code, threads, models and masking."""
