import itertools
import os

import pytest

from benchmarks.bisect import placements

AGENT = {"python": "shop.agent:answer"}
SOURCE = """
def answer(question, session):
    from shop.words import WORD
    return WORD + session.params.get("end", "")
"""


def change(project, message, files=(), **suite):
    for name, text in dict(files).items():
        project.write(name, text)
    if suite:
        project.suite([{"id": "a", "input": "q", "expected": "yes"}], "evals/suite.yaml", attempts=4, **suite)
    project.commit_all(message)
    return project.git("rev-parse", "HEAD")


def bisect(project, *arguments, code=0):
    return project.json("bisect", "evals/suite.yaml", *arguments, code=code)


@pytest.fixture
def good(project, monkeypatch, warm_workers):
    """A src layout that is importable from the checkout, as an editable install is."""
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "src"), prepend=os.pathsep)
    files = {"src/shop/__init__.py": "", "src/shop/agent.py": SOURCE, "src/shop/words.py": "WORD = 'yes'"}
    return change(project, "Start", {".gitignore": "__pycache__", **files}, agent=AGENT)


def test_a_commit_on_a_merged_branch_is_placed_and_leaves_no_trace(project, good):
    project.process("run", "evals/suite.yaml")
    project.json("baseline", "set", "latest")
    project.git("checkout", "-qb", "side")
    guilty = change(project, "Reword", {"src/shop/words.py": "WORD = 'no'"})
    project.git("checkout", "-q", "-")
    project.git("merge", "-q", "--no-ff", "--no-edit", "side")
    project.process("run", "evals/suite.yaml")
    log = project.json("log")

    found = bisect(project)

    assert (found["commit"], found["cases"], found["range"]) == (guilty, ["a"], None)
    assert "+WORD = 'no'" in found["diff"]
    assert found["calls"] == len(project.attempts()) - 8
    assert project.json("log") == log
    assert project.git("status", "--porcelain") == project.store_repo.git("status", "--porcelain") == ""
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert project.verifies()
    again = bisect(project)
    assert (again["commit"], again["calls"], again["reused_calls"]) == (guilty, 0, found["calls"])
    assert "cannot be a baseline" in project.refused("baseline", "set", found["evidence"][0]["runs"][0])


def test_the_agent_block_is_the_commits_and_one_that_does_not_load_stays_in_the_range(project, good):
    broken = change(project, "Break", {"src/shop/agent.py": "def ("})
    guilty = change(project, "Shout", {"src/shop/agent.py": SOURCE}, agent=AGENT | {"params": {"end": " no"}})

    found = bisect(project, "--good", good, "--case", "a", code=3)

    assert (found["commit"], found["range"]["commits"]) == (None, [broken, guilty])
    assert "SyntaxError" in found["evidence"][1]["skipped"]


def test_an_uncommitted_change_is_named(project, good):
    project.write("src/shop/words.py", "WORD = 'no'")
    assert "uncommitted" in bisect(project, "--good", good, "--case", "a", code=3)["reason"]


def test_an_outage_is_no_evidence_and_its_runs_are_not_reused(project, good):
    agent = {"command": ["sh", "-c", "exit 75"]}
    first = change(project, "Down", agent=agent, policy={"replacements": 0})
    change(project, "More", {"notes": "x"})

    found = bisect(project, "--good", first, "--case", "a", code=3)

    assert found["commit"] is None
    assert [(tried["attempts"], "no answer" in tried["skipped"]) for tried in found["evidence"]] == [(0, True)]
    [probe] = project.records("run")
    reusing = project.json("run", "evals/suite.yaml", "--reuse", probe["id"], code=3)
    assert "giteval bisect" in reusing["notices"][0]


def test_the_suites_prices_count_against_the_budget(project, good):
    source = """
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import MessagesState, StateGraph

usage = {"input_tokens": 100, "output_tokens": 0, "total_tokens": 100}
reply = AIMessage("yes", usage_metadata=usage, response_metadata={"model_name": "own"})
model = GenericFakeChatModel(messages=iter([reply]))
graph = StateGraph(MessagesState).add_node("say", lambda state: {"messages": [model.invoke("q")]})
graph = graph.set_entry_point("say").compile()
"""
    priced = {"prices": {"own": {"input": 1000, "output": 1000}}, "policy": {"max_cost": 0.1, "concurrency": 1}}
    first = change(project, "Price", {"evals/graph.py": source}, agent={"langgraph": "graph.py:graph"}, **priced)
    change(project, "More", {"notes": "x"})

    bisect(project, "--good", first, "--case", "a", code=3)

    assert [attempt.get("cost") for attempt in project.attempts()] == [pytest.approx(0.1)]


def test_an_older_commits_documents_are_split_as_a_run_splits_them(project, good):
    source = "def answer(question, session):\n    return ' '.join(block.block for block in session.blocks)"
    # Only a case that is not searched names a paragraph, where the headings would give other names.
    searched = {"id": "a", "input": "q", "expected": "1 2"}
    cases = [searched, searched | {"id": "b", "input": "r", "sources": ["faq.md#2"]}]
    project.suite(cases, "evals/suite.yaml", agent=AGENT, collection="docs")
    first = change(project, "Cite", {"src/shop/agent.py": source, "evals/docs/faq.md": "Refunds\n=======\n\nYes."})
    guilty = change(project, "Reverse", {"src/shop/agent.py": source + "[::-1]"})

    assert bisect(project, "--good", first, "--case", "a")["commit"] == guilty
    assert {attempt["answer"] for attempt in project.attempts()} == {"1 2", "2 1"}


def test_bad_use_is_refused(project, good):
    assert "cannot name a commit" in project.refused("bisect", "evals/suite.yaml", "--good=--all")
    assert "--good" in project.refused("bisect", "evals/suite.yaml")
    assert "no case 'b'" in project.refused("bisect", "evals/suite.yaml", "--good", good, "--case", "b")
    change(project, "More", {"notes": "x"})
    shallow = project.clone_with_store("shallow", "--depth", "1")
    assert "--unshallow" in shallow.refused("bisect", "evals/suite.yaml", "--good", good)


def test_the_search_meets_its_target_and_blames_nothing_without_a_fall():
    assert placements(0.97, 0.05, 100).right_within_limit >= 0.95
    assert placements(0.8, 0.8, 100).wrong <= 0.01


def test_with_replay_only_the_commits_that_change_a_request_are_paid_for(shop, warm_workers):
    project = shop.project
    project.write(".gitignore", "calls.log\n__pycache__\neval-data\n")
    shop.suite(["a"], attempts=20, replay=True)
    project.commit_all()
    shop.accept()
    shop.edit("Be brief.", "Be rude.")
    guilty = change(project, "Reword")
    said = itertools.cycle(["Done", "No", "No", "No"])
    shop.model.says = lambda order: next(said)
    del shop.server.requests[:]

    found = project.json("bisect", "suite.yaml", "--case", "a")

    good, bad = found["evidence"]
    assert (found["commit"], found["replay"]["whole"]) == (guilty, good["attempts"])
    assert len(shop.server.requests) == 2 * bad["attempts"]
    answers = [attempt["answer"] for run in good["runs"] for attempt in project.attempts(run)]
    assert len(set(answers)) == len(answers) > 4
