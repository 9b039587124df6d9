"""The columns of each kind of file, with the names that people and other tools give them."""

from giteval.suites.cases.column_names import ANSWER_NAMES, GOLD_NAMES, ID_NAMES
from giteval.suites.files.tables import Layout

_INPUT = ("question", "user_input", "query", "问题")
_ANSWER = ("response", "output", "actual_output", "prediction")
_CONTEXTS = ("retrieved_contexts", "retrieval_context")

CASES = Layout(
    names={
        "id": ID_NAMES,
        "input": _INPUT,
        "expected": GOLD_NAMES,
        "sources": ("source", "doc_id", "doc_ids"),
        "entities": (),
        "tags": ("tag",),
        **dict.fromkeys(("aliases", "multi_hop", "metadata", "attempts", "passes", "criteria"), ()),
    },
    required=("input",),
    mapping="rename the column, or set `columns: {FIELD: NAME}` in the suite",
    last_resort={**dict.fromkeys(ANSWER_NAMES, "expected"), "prompt": "input"},
    lists=("sources", "entities", "tags"),
    structured=("sources", "aliases", "criteria"),
)

RECORDED = Layout(
    names={
        "case": ("case_id", "id"),
        "answer": _ANSWER,
        "contexts": _CONTEXTS,
        **dict.fromkeys(("fused_context", "citations", "entities", "tools", "usage", "cost", "latency"), ()),
        **dict.fromkeys(
            ("timings", "counters", "trace_id", "spans", "metadata", "error", "tool_calls", "messages"), ()
        ),
        **dict.fromkeys(("turns", "interrupts", "world"), ()),
    },
    required=("case", "answer"),
    stand_ins={"answer": ("messages", "tool_calls", "turns")},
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
        "expected": GOLD_NAMES,
        "contexts": _CONTEXTS,
        "rubric": (),
        "tool_calls": (),
        "world": (),
    },
    required=("input", "answer", "label"),
    mapping="rename the column, or pass `--column FIELD=NAME`",
    lists=("contexts",),
    may_be_empty=("answer",),
)

CHOICES = Layout(
    names={
        "input": _INPUT,
        "answer_a": ("answer_1", *(f"{name}_{side}" for name in _ANSWER for side in "a1")),
        "answer_b": ("answer_2", *(f"{name}_{side}" for name in _ANSWER for side in "b2")),
        "label": ("winner", "better", "preference"),
        "expected": GOLD_NAMES,
    },
    required=("input", "answer_a", "answer_b", "label"),
    mapping="rename the column, or pass `--column FIELD=NAME`",
    last_resort={"human": "label", "prompt": "input"},
    may_be_empty=("answer_a", "answer_b"),
)

LABELS = Layout(
    names=dict.fromkeys(("run", "sample", "case", "attempt", "criterion", "label", "reason"), ()),
    required=("case", "attempt", "criterion", "label"),
    mapping="rename the column to `FIELD`",
    keeps_others=True,
)
