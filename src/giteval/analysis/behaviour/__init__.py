"""How an agent goes about its work, across a suite, and what moved there by more than chance."""
