"""The RAG scorecard."""
