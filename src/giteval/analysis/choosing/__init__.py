"""Which of several results is the best: variants by their passes, and answers by preference."""
