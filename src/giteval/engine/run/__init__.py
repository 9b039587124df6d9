"""Plans a run, sends its calls, and goes on with one that lacks attempts."""
