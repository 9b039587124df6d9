"""Pure functions over records: verdicts, statistics, comparison and diagnosis."""
