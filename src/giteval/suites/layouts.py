"""The columns of each kind of file, with the names that people and other tools give them."""

from giteval.suites.tables import Layout

_INPUT = ("question", "user_input", "query", "问题")
_EXPECTED = (
    *("reference", "references", "reference_answer", "ground_truth", "ground_truths", "gold", "gold_answer"),
    *("expected_answer", "expected_answers", "expected_output", "ideal", "target", "answers", "标准答案"),
)
_ANSWER = ("response", "output", "actual_output", "prediction")
_CONTEXTS = ("retrieved_contexts", "retrieval_context")

CASES = Layout(
    names={
        "id": ("case_id", "case"),
        "input": _INPUT,
        "expected": _EXPECTED,
        "sources": ("source", "doc_id", "doc_ids"),
        "entities": (),
        "tags": ("tag",),
        **dict.fromkeys(("aliases", "multi_hop", "metadata", "attempts", "passes", "criteria"), ()),
    },
    required=("input",),
    mapping="rename the column, or set `columns: {FIELD: NAME}` in the suite",
    last_resort={"answer": "expected", "答案": "expected", "prompt": "input"},
    lists=("sources", "entities", "tags"),
    structured=("sources", "aliases", "metadata", "criteria"),
)

RECORDED = Layout(
    names={
        "case": ("case_id", "id"),
        "answer": _ANSWER,
        "contexts": _CONTEXTS,
        **dict.fromkeys(("fused_context", "citations", "entities", "tools", "usage", "cost", "latency"), ()),
        **dict.fromkeys(("timings", "counters", "trace_id", "spans", "metadata", "error"), ()),
    },
    required=("case", "answer"),
    mapping="rename the column, or write `recorded: {file: FILE, columns: {FIELD: NAME}}`",
    lists=("contexts", "citations", "entities", "tools"),
    structured=("usage", "timings", "counters", "spans", "metadata"),
    may_be_empty=("answer",),
    keeps_others=True,
)

GOLD = Layout(
    names={
        "input": _INPUT,
        "answer": _ANSWER,
        "label": ("verdict",),
        "expected": _EXPECTED,
        "contexts": _CONTEXTS,
        "rubric": (),
    },
    required=("input", "answer", "label"),
    mapping="rename the column, or pass `--column FIELD=NAME`",
    lists=("contexts",),
    may_be_empty=("answer",),
)

LABELS = Layout(
    names=dict.fromkeys(("run", "case", "attempt", "criterion", "label", "reason"), ()),
    required=("case", "attempt", "criterion", "label"),
    mapping="rename the column to `FIELD`",
    keeps_others=True,
)
