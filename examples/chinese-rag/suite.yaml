suite: 客服
collection: docs/
agent:
  python: agent.py:answer
attempts: 1 # The agent is deterministic,
gate: {strict: true} # so any flip is a regression.
metrics: [A]
criteria:
  - {id: 答案, check: contains}
  - {id: 引用, check: cites}
  - {id: 召回, metric: context_recall, min: 1}
cases:
  - {id: 退货期限, input: 收货后多少天内可以退货？, expected: 三十天, entities: [三十天], sources: [退货.md#退货]}
  - {id: 退款时间, input: 退款几个工作日到账？, expected: 五个工作日, entities: [五个工作日], sources: [退货.md#退款]}
  - {id: 运费, input: 标准配送的运费是多少？, expected: 十二元, entities: [十二元], sources: [配送.md#配送]}
