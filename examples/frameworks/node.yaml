# Needs `npm install openai` and OPENAI_API_KEY.
suite: node
agent:
  command: [node, node_agent.js]
  capture: proxy
  models: {main: gpt-5.4-mini}
cases: cases.yaml
policy: {max_cost: 0.10}
