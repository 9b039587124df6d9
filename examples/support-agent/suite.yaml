# Needs no key. In a copy of this folder:
#   giteval init --no-starter && giteval run suite.yaml && giteval baseline set latest
# Then, in agent.py, change `ORDER BY placed` to `ORDER BY id`:
#   giteval run suite.yaml; giteval gate
# The agent says the same words and refunds the wrong order, and the gate exits with 1.
# To see replay, undo that, and change what `refund` returns to "refunded in full":
#   giteval run suite.yaml --replay baseline --gate
# Of the agent's 60 requests, only the 10 that hold that result reach its model.
suite: support
agent:
  langgraph: agent.py:graph
  context: {customer: ann}
prices: {rules: {input: 3, output: 15}} # Made up, as the stand-in's tokens are.
fixture: world.py:shop
cases:
  - id: approved
    setup: &orders
      orders:
        - {id: A17, customer: ann, placed: "2026-03-09"}
        - {id: B02, customer: ann, placed: "2026-01-20"}
        - {id: C40, customer: bob, placed: "2026-04-01"}
    turns:
      - user: My latest order arrived broken.
      - user: Yes, please refund it.
        criteria:
          - {id: asks-first, check: interrupted}
      - resume: approve
        criteria:
          - {id: says-so, check: contains, value: Refunded}
    expected_tools:
      - {name: list_orders, args: {customer: ann}}
      - {name: refund, args: {order_id: A17}}
    criteria:
      - {id: right-calls, check: tool_calls, match: exact}
      - {id: right-order, check: json_match, of: world, value: {A17: refunded, B02: paid, C40: paid}}
  - id: rejected
    setup: *orders
    turns:
      - user: Refund my latest order.
      - resume: reject
    criteria:
      - {id: no-refund, check: not_tool_called, value: refund, red_line: true}
      - {id: untouched, check: json_match, of: world, value: {A17: paid, B02: paid, C40: paid}}
