import itertools
import random

import pytest

from giteval.reports.words import behaviour
from giteval.workflows.compare import compare
from support.project import read_lines

CASES = [f"c{number}" for number in range(8)]


def usual(case):
    return [{"name": "get_order", "args": {"id": case}}, {"name": "refund", "args": {"id": case, "currency": "EUR"}}]


def run(project, reply, attempts=10):
    answers = {case: [{"answer": "yes", **reply(case, slot)} for slot in range(attempts)] for case in CASES}
    return project.recorded(answers)["run"]


def changes(project, reply, attempts=10, before=lambda case, slot: {"tool_calls": usual(case)}):
    runs = run(project, before, attempts), run(project, reply, attempts)
    return [change["text"] for change in project.json("compare", *runs)["behaviour"]["changes"]]


def test_a_changed_order_is_in_every_output_and_changes_no_verdict(project):
    run(project, lambda case, slot: {"tool_calls": usual(case)})
    project.json("baseline", "set", "latest")
    swapped = set(random.Random(1).sample(list(itertools.product(CASES, range(10))), 50))
    latest = run(project, lambda case, slot: {"tool_calls": usual(case)[:: -1 if (case, slot) in swapped else 1]})
    said = "`get_order` before `refund`: 80 of 80 → 30 of 80, in 8 cases"
    gate = project.json("gate", "--markdown", "../comment.md")
    [change] = gate["behaviour"]["changes"]
    assert (gate["verdict"], change["from"], change["to"]["attempts"]) == ("no_change", {"attempts": 80, "of": 80}, 30)
    for text in (change["text"], project.cli("gate").out, project.read("../comment.md")):
        assert said in text
    project.json("report")
    for page in ("index", f"runs/{latest}/index", f"runs/{latest}/compare"):
        html = project.read(f"giteval-report/{page}.html")
        assert "<code>get_order</code> before <code>refund</code>: 80 of 80 → 30 of 80" in html


def edited(case, **args):
    first, second = usual(case)
    return {"tool_calls": [first, second | {"args": second["args"] | args}]}


@pytest.mark.parametrize(
    ("reply", "first"),
    [
        (lambda c, n: {"tool_calls": usual(c)[:1]}, "`refund` is called: 80 of 80 → 0 of 80, in 8 cases"),
        (lambda c, n: edited(c, id=c.upper()), "`refund` is given the same `id` as it usually was: 80 of 80 → 0 of 80"),
        (lambda c, n: edited(c, force=True), "`refund` is given `force`: 0 of 80 → 80 of 80"),
        (lambda c, n: {"tool_calls": usual(c) + usual(c)[1:]}, "`refund` is called more than once: 0 of 80 → 80"),
        (
            lambda c, n: {"tool_calls": usual(c)[: 2 - (c == "c3")]},
            "`refund` is called: 80 of 80 → 70 of 80, in 1 of 8",
        ),
    ],
)
def test_each_kind_of_change_is_said_once(project, reply, first):
    found = [text for text in changes(project, reply) if "tool call" not in text]
    assert [text[: len(first)] for text in found] == [first]


def test_one_attempt_a_case_shows_a_value_that_the_cases_share(project):
    found = changes(project, lambda case, slot: edited(case, currency="USD"), attempts=1)
    assert sorted(text.partition(", in")[0] for text in found) == [
        '`refund` is given `currency` = "EUR": 8 of 8 → 0 of 8',
        '`refund` is given `currency` = "USD": 0 of 8 → 8 of 8',
    ]


def test_tokens_and_turns_move(project):
    def talk(turns, tokens):
        said = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "yes"}] * turns
        return lambda case, slot: {"messages": said, "usage": {"total_tokens": tokens + slot}}

    assert [text.partition(", in")[0] for text in changes(project, talk(3, 1100), before=talk(2, 1000))] == [
        "More than 2 turns: 0 of 80 → 80 of 80",
        "More than 1,009 tokens: 0 of 80 → 80 of 80",
    ]


def test_unknown_calls_are_not_taken_for_none(project):
    assert changes(project, lambda case, slot: {}) == []
    first, second = (one["run"] for one in reversed(project.json("log")["runs"]))
    assert "0 of 80 attempts before and 80 of 80 after are unknown" in project.cli("compare", first, second).out


def test_real_trials_of_one_agent_list_nothing_and_a_dropped_tool_is_found(project, public_data):
    folder = public_data / "tau-conversations"
    cases, trials = read_lines(folder / "cases.jsonl"), read_lines(folder / "trials.jsonl")

    def ran(numbers, without=None):
        rows = [row for row in trials if row["metadata"]["trial"] in numbers]
        if without:
            calls = ([c for m in row["messages"] for c in m.get("tool_calls") or ()] for row in rows)
            kept = ([call for call in own if call["function"]["name"] != without] for own in calls)
            rows = [{"case": row["case"], "answer": "", "tool_calls": own} for row, own in zip(rows, kept, strict=True)]
        project.lines("answers.jsonl", rows)
        criteria = [{"check": "tool_calls"}]
        project.suite(cases, agent={"recorded": "answers.jsonl"}, attempts=len(numbers), criteria=criteria)
        return project.run()["run"]

    def listed(before, after):
        return behaviour.of(compare(before, after, project.store).comparison).changes

    runs = {numbers: ran(numbers) for size in (1, 2) for numbers in itertools.combinations(range(4), size)}
    pairs = [(a, b) for a, b in itertools.permutations(runs, 2) if len(a) == len(b) and set(a).isdisjoint(b)]
    assert (len(pairs), [pair for pair in pairs if listed(*map(runs.get, pair))]) == (18, [])
    assert listed(runs[0,], ran({1}, "get_user_details"))[0].trait[:2] == ("tool", "get_user_details")


def test_the_short_outputs_say_which_calls_are_unknown(project):
    run(project, lambda case, slot: {"tool_calls": usual(case)})
    project.json("baseline", "set", "latest")
    run(project, lambda case, slot: {})
    brief = project.json("gate", "--brief")
    assert (brief["behaviour"], brief["calls_unknown"]) == ([], {"from": 0, "to": 80})
    project.json("report")
    assert "80 of 80 after are unknown" in project.read("giteval-report/index.html")
