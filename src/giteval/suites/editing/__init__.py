"""Changes the rows of a user's file, and leaves its comments and layout alone."""
