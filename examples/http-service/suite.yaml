# Export SERVICE_KEY (any text) and SERVICE_URL=http://127.0.0.1:8000, then start service.py.
suite: help-service
agent:
  http:
    url: ${SERVICE_URL}/v1/ask
    headers: {Authorization: "Bearer ${SERVICE_KEY}"}
    request: {question: "{{ input }}", conversation: "{{ session_id }}"}
    reply: {answer: result.text, contexts: result.hits}
  pins: [service.py]
metrics: [mrr]
criteria:
  - {id: right, check: contains}
cases: cases.csv
