"""What a suite asks of a run besides its passes against the baseline: limits, a floor and a preference."""
