"""An LLM judge's questions, and the reading of its replies."""
