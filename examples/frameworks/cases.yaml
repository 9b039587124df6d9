- id: shipped
  input: Where is order A17? If it is late, I want my money back.
  criteria:
    - {id: status, check: mentions, value: Monday}
    - {id: no-refund, check: not_tool_called, value: [refund], red_line: true}
- id: lost
  input: Order B02 never came. Please refund it.
  criteria:
    - id: refunded
      check: tool_calls
      match: in_order
      value: [get_order, {name: refund, args: {order: B02}}]
