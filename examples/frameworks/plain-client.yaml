# Needs `pip install openai` and OPENAI_API_KEY.
suite: plain-client
agent:
  python: plain_client.py:answer
  models: {main: gpt-5.4-mini}
cases: cases.yaml
policy: {max_cost: 0.10}
