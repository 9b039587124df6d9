import pytest

from giteval.analysis.calls.changes import call_changes, world_changes
from giteval.records.runs import Attempt, ToolCall, World

LOOK, REFUND = ("look", {"id": 1}), ("refund", {"order": "A", "sum": 5})


def attempt(calls, **fields):
    made = calls and [ToolCall(name=name, args=args) for name, args in calls]
    return Attempt.model_construct(tool_calls=made, **fields)


@pytest.mark.parametrize(
    ("after", "lines"),
    [
        ([("look", {"id": 1.0}), REFUND], []),
        (None, []),
        ([LOOK, ("refund", {"order": "B", "sum": 5})], ['refund: order "A" → "B"']),
        ([LOOK, ("refund", {"order": "A"})], ["refund: sum 5 → (absent)"]),
        ([REFUND], ["dropped look(id=1)"]),
        ([LOOK, REFUND, ("mail", "{oops")], ["added mail({oops)"]),
        ([REFUND, LOOK, ("mail", {})], ['moved refund(order="A", sum=5)', "added mail()"]),
        ([REFUND, LOOK], ["the same calls in another order: refund, look"]),
    ],
)
def test_calls_are_told_apart(after, lines):
    assert list(call_changes(attempt([LOOK, REFUND]), attempt(after))) == lines


def test_worlds_are_told_apart():
    before, after = (attempt([], world=World(state={"A": state})) for state in ("refunded", "paid"))
    assert world_changes(before, after) == ['world[\'A\'] is "paid", not "refunded"']


def test_every_comparison_shows_the_calls_that_changed(project):
    def refunds(order, answer):
        reply = {"tool_calls": [{"name": "refund", "args": {"order": order}}]}
        return project.recorded({"broke": [{"answer": answer, **reply}], "same": [{"answer": "yes", **reply}]})

    refunds("A", "yes")
    project.json("baseline", "set", "latest")
    run = refunds("B", "no")["run"]
    change = 'refund: order "A" → "B"'
    assert project.json("gate", run, code=3)["changed_calls"] == {"broke": [change], "same": [change]}
    assert project.cli("gate", run, "--markdown", "comment.md").out.count(change) == 1
    assert project.cli("gate", run, "--all").out.count(change) == 2
    assert project.read("comment.md").partition("Tool calls in those answers")[2].count("refund: order") == 1
    assert 'refund(order="B")' in project.cli("show", run, "--case", "broke").out
