# Needs `pip install openai-agents` and OPENAI_API_KEY.
suite: agents-sdk
agent:
  python: agents_sdk.py:agent
cases: cases.yaml
policy: {max_cost: 0.10}
