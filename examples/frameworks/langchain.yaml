# Needs `pip install langchain langchain-openai` and OPENAI_API_KEY.
suite: langchain
agent:
  python: langchain_agent.py:answer
cases: cases.yaml
policy: {max_cost: 0.10}
