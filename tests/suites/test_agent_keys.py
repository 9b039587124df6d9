import json
import os
import sys

import pytest

import giteval
from giteval.records.encoding.formats import hash_record
from giteval.suites.loader import load_suite

KEY = "f3a9c1d07be24458a6e1"
WORLD = "from contextlib import nullcontext\n\ndef shop(setup):\n    return nullcontext(setup)\n"


def loaded(bare, body, agent="{command: [cat]}"):
    return load_suite(bare.write("suite.yaml", f"suite: s\nagent: {agent}\n{body}"))


def test_turns_tools_and_worlds_are_frozen(bare):
    bare.write("world.py", WORLD)
    body = """
fixture: world.py:shop
redact: exact|world
cases:
- turns: [{user: 007, criteria: [{check: interrupted}]}, {resume: false}, {resume: null}]
  expected_tools: [find, {name: refund, args: {order: "007", sum: 2}}]
  setup: {orders: 1}
  criteria: [{check: tool_calls, match: exact, value: [{name: a, args: {n: 2}}]}, {judge: Kind, sees: world}]
"""
    suite = loaded(bare, body)
    assert suite.problems == []
    (case,) = suite.definitions.cases.values()
    assert case.input == [{"role": "user", "content": "007"}]
    assert [(turn.user, turn.resume) for turn in case.turns] == [("007", None), (None, False), (None, None)]
    assert case.expected_tools == [{"name": "find", "args": {}}, {"name": "refund", "args": {"order": "007", "sum": 2}}]
    assert (case.fixture, case.setup) == ("world.py:shop", {"orders": 1})
    first, calls, judged = suite.definitions.criteria_of(case.id)
    assert (first.id, first.turn, calls.match, judged.sees) == ("turn1.interrupted", 1, "exact", ["world"])
    assert calls.value == [{"name": "a", "args": {"n": 2}}]
    bare.write("world.py", WORLD.replace("(setup)\n", "({})\n"))
    assert loaded(bare, body).agent.record.pins != suite.agent.record.pins


def test_a_simulated_user_takes_the_suites_defaults(bare, monkeypatch):
    monkeypatch.setenv("PLAYER", "plain-words-of-a-key")
    suite = loaded(
        bare,
        """
simulated_user: {model: openai/a, api_key_env: PLAYER, max_turns: 3}
criteria: [{check: contains, value: x}]
cases:
- {id: input, input: Get plain-words-of-a-key}
- {id: both, input: Hello, simulated_user: {goal: Leave, model: other/b}}
- {id: written, turns: [Hello]}
""",
    )
    by_input, both, written = suite.definitions.cases.values()
    assert (suite.problems, written.simulated_user, by_input.simulated_user.max_turns) == ([], None, 3)
    assert by_input.simulated_user.goal.startswith("Get ")
    assert "plain-words-of-a-key" not in by_input.model_dump_json()
    assert "[DONE]" in by_input.simulated_user.prompt
    assert (both.turns[0].user, both.simulated_user.model.api_key_env) == ("Hello", None)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("{input: a, turns: [b]}", "both `input` and `turns`"),
        ("{turns: [{resume: true}]}", "nothing to `resume`"),
        ("{turns: [a, {user: b, resume: true}]}", "turn 2 needs exactly one"),
        ("{turns: [a, {criteria: []}]}", "turn 2 needs exactly one"),
        ("{turns: [{usr: a}]}", "Did you mean 'user'"),
        ("{turns: []}", "one turn or more"),
        ("{id: a}", "`input` is missing"),
        ("{simulated_user: {goal: a}}", "no `model`"),
        ("{simulated_user: {model: a}}", "no `goal`"),
        ("{input: a, criteria: [{check: equals, sees: world}]}", "`sees` is for a `judge`"),
        ("{input: a, context: {b: 1}}", "`context` is for a langgraph"),
        ("{input: a, fixture: 'no.such:shop'}", "there is no module no.such"),
    ],
)
def test_a_case_that_cannot_be_played_is_refused(bare, case, message):
    (problem,) = loaded(bare, f"criteria: [{{check: contains, value: x}}]\ncases:\n- {case}").problems
    assert message in problem.message
    assert problem.where == "suite.yaml:5"


def test_columns_are_read_only_where_the_suite_means_them(bare):
    body = "cases: cases.jsonl\ncriteria: [{check: contains, value: x}]"
    extra = {"context": {"a": 1}, "setup": "s", "fixture": "f", "expected_tools": ["t"], "turn": 1}
    hashes = []
    for row in ({}, extra | {"turns": [{"user": "a", "assistant": "b"}]}, {"turns": 3, "contexts": ["c"]}):
        bare.lines("cases.jsonl", [{"input": "a", **row}])
        suite = loaded(bare, body)
        assert suite.problems == []
        hashes.append(hash_record(suite.definitions.suite))
    assert len(set(hashes)) == 1
    bare.write("world.py", WORLD)
    bare.write(
        "cases.csv",
        "id;turns;setup;expected_tools;context\n"
        "a;[{'user': 'Hi'}, {'resume': False}];{'n': 2};[];{'tier': 1}\nb;[{'user': 'Ho'}];;find;\n",
    )
    body = "cases: cases.csv\nfixture: world.py:shop\ncriteria: [{check: tool_calls}]"
    a, b = loaded(bare, body, "{langgraph: 'world.py:shop'}").definitions.cases.values()
    assert (a.turns[1].resume, a.setup, a.expected_tools, a.context) == (False, {"n": 2}, [], {"tier": 1})
    assert b.expected_tools == [{"name": "find", "args": {}}]


@pytest.mark.parametrize("kind", ["python", "isolated", "command"])
def test_an_env_file_reaches_the_agent_and_no_record(project, monkeypatch, kind):
    monkeypatch.setenv("SHOP", "real")
    project.write("shop.env", f"SHOP=file\nexport GREETING='hello ${{SHOP}}'\nUPSTREAM={KEY}\n")
    said = "import os\nSAID = ' '.join(os.environ[name] for name in ('GREETING', 'UPSTREAM'))\n"
    project.write(
        "agent.py", f"{said}open('shop.env').close()\nanswer = lambda q: SAID\nif __name__ == '__main__': print(SAID)"
    )
    agent = {"python": "agent.py:answer", "isolate": kind == "isolated"}
    agent = {"command": [sys.executable, "agent.py"]} if kind == "command" else agent
    project.suite(agent=agent | {"env_file": "shop.env"}, criteria=[{"check": "contains", "value": "hello real"}])
    assert giteval.run("suite.yaml").passed
    assert "UPSTREAM" not in os.environ
    stored = "".join(path.read_text() for path in project.store.rglob("*.json*") if ".git" not in path.parts)
    assert "hello real" in stored
    assert KEY not in stored
    assert "shop.env" not in stored


def test_a_faulty_env_file_is_named_and_the_next_suite_starts_clean(bare):
    body = "env_file: .env\ncases: [{input: a, criteria: [{check: contains, value: x}]}]"
    assert "there is no file '.env'" in loaded(bare, body).problems[0].message
    bare.write(".env", b"\xef\xbb\xbfLENT=1\r\n")
    assert (loaded(bare, body).problems, os.environ["LENT"]) == ([], "1")
    bare.write(".env", f"LENT=1\n\nno good {KEY}\n")
    (problem,) = loaded(bare, body).problems
    assert (problem.where, KEY in problem.message, "LENT" in os.environ) == (".env:3", False, False)


@pytest.mark.parametrize("root", [".", "src", "../site-packages"])
def test_modules_are_loaded_and_pinned_like_files(project, monkeypatch, root):
    package = f"shop_{len(root)}"
    project.write(f"{root}/{package}/__init__.py", "from .words import WORD\nok = lambda answer: answer == WORD\n")
    project.write(f"{root}/{package}/words.py", "WORD = 'a'\n")
    project.write(f"{root}/{package}/bot.py", "from . import words\nanswer = lambda question: words.WORD\n")
    if "site" in root:
        monkeypatch.syspath_prepend(project.folder / root)
    project.suite(agent={"python": f"{package}.bot:answer"}, criteria=[{"check": "python", "value": f"{package}:ok"}])
    assert giteval.run("suite.yaml").passed
    before = load_suite(project.folder / "suite.yaml")
    pin = f"{package}.bot" if "site" in root else os.path.normpath(f"{root}/{package}/bot.py")
    assert list(before.agent.record.pins) == [pin]
    assert "site" in root or f"{package}/words.py" in json.dumps(project.records("pins"))
    project.write(f"{root}/{package}/words.py", "WORD = 'bb'\n")
    assert load_suite(project.folder / "suite.yaml").definitions.hash != before.definitions.hash
    assert "site" in root or giteval.run("suite.yaml").attempts()[0]["answer"] == "bb"
