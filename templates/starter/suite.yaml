# For completion in your editor, run `giteval schema > suite.schema.json` and start this file with:
#   # yaml-language-server: $schema=suite.schema.json

suite: my-agent # Its name, and the scope of its baseline.

agent:
  python: agent.py:answer
  # Or one of:
  # http: http://127.0.0.1:8000/ask   (gets {"input": ...}, sends {"answer": ...})
  # langgraph: agent.py:graph
  # command: [node, agent.js]
  # model: openai/gpt-5.4-mini
  # recorded: answers.jsonl

attempts: 10 # Each case runs this many times,
passes: 9 # and passes if this many do.

# replay: true # A run then pays only for the attempts whose requests to a model have changed.

# For criteria that only a model can decide:
# judge:
#   model: deepseek/deepseek-flash
# Or `judge: local`, which decides {metric: answer_correctness} with no key. It needs giteval's `local` extra.

criteria: # For every case. A case can add its own.
  - {id: right, check: mentions} # Looks for the case's `expected`.
  - {id: no-keys, check: not_regex, value: 'sk-\w{20}', red_line: true} # One violation fails the case.
  # - {id: tone, judge: The answer is polite.}

# Or a spreadsheet with `input` and `expected` columns, as in `cases: questions.xlsx`.
cases:
  - id: returns
    input: How long do I have to return an item?
    expected: 30 days
  - id: shipping
    input: What does shipping cost?
    expected: [6 euros, six euros] # Any one of these.
