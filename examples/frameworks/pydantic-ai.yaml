# Needs `pip install pydantic-ai` and OPENAI_API_KEY.
suite: pydantic-ai
agent:
  python: pydantic_agent.py:agent
cases: cases.yaml
policy: {max_cost: 0.10}
