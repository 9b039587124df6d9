"""One adapter for each kind of agent."""
