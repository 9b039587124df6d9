"""Reviews beside other reviewers, and beside a judge at work."""

import csv
import io
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor

import click
import pytest

from giteval.workflows.judge import judge
from support.project import wait_until
from support.reviewing import FUSED, fill_queue, reviews, ruling
from support.server import error, verdict


@pytest.fixture
def seen(project, server):
    made = fill_queue(project, server, count=2)
    return f"{made['run']}@{made['revision'][:8]}"


@pytest.mark.parametrize(("reply", "other"), [(verdict(0.1), "fail"), (error(503), "pending")], ids=["slow", "down"])
def test_a_judge_at_work_neither_blocks_nor_overwrites_a_review(project, server, seen, reply, other):
    answer = threading.Event()
    server.script = lambda request: answer.wait(60) and reply
    server.requests.clear()
    with ThreadPoolExecutor() as pool:
        judging = pool.submit(judge, "latest", project.store, fresh=True)
        try:
            wait_until(lambda: server.requests)
            project.json(*ruling(seen, "c1", "pass", "Mine"))
            assert project.json("judge", "latest", code=2)["error"] == "run_locked"
        finally:
            answer.set()
        judged = judging.result().evaluation
    assert reviews(project) == {"c1": ("pass", "Mine")}
    assert [case.verdict for case in judged.cases.values()] == ["pass", other]
    assert (len(server.requests), project.verifies()) == (2, True)
    assert f"the judge has since ruled {other}" in project.refused(*ruling(seen, "c2", "pass", "Late"))


def test_a_review_is_refused_only_if_its_judgment_or_its_rule_has_changed(project, seen):
    project.json("judge", "latest", "--fresh", code=None)
    project.json(*ruling(seen, "c1", "pass", "First"))
    assert 'has since ruled pass: "First"' in project.refused(*ruling(seen, "c1", "fail", "Second"))
    project.write("suite.yaml", project.read("suite.yaml").replace("polite", "true"))
    project.json("judge", "latest", "--suite", "suite.yaml", code=None)
    assert "criterion or gold has changed" in project.refused(*ruling(seen, "c2", "pass", "Polite"))
    accepted = project.json("baseline", "set", seen, "--allow-uncalibrated")
    assert "not the run's newest revision" in accepted["notices"][0]


def test_a_sheet_mends_its_own_rows_and_no_others(project, seen):
    project.json("review", "latest", "--export", "sheet.csv")
    rows = list(csv.DictReader(io.StringIO(project.read("sheet.csv").lstrip("\ufeff"))))

    def filled(*labels):
        text = io.StringIO()
        csv.writer(text).writerows([rows[0], *((r | {"label": x}).values() for r, x in zip(rows, labels, strict=True))])
        return "review", "latest", "--import", project.write("sheet.csv", text.getvalue().encode())

    project.json(*filled("pass", ""))
    project.json(*ruling("latest", "c2", "pass", "Theirs"))
    project.json(*filled("fail", ""))
    assert "at 'c2': Test Model" in project.refused(*filled("fail", "fail"))
    assert reviews(project) == {"c1": ("fail", "Labelled in sheet.csv."), "c2": ("pass", "Theirs")}


def test_the_terminal_shows_all_that_was_judged_and_loses_no_ruling_to_a_clash(project, seen, monkeypatch):
    def typing():
        yield from ("f", "It's mine")
        project.json(*ruling("latest", "c1", "pass", "Theirs"))
        yield from ("f", "Too")

    typed = typing()
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr(click, "prompt", lambda *_, **__: next(typed))
    ended = project.cli("review", "latest")
    shown = ended.out + ended.err
    assert (FUSED in shown, "chunk 34 END" in shown, '"Theirs"' in shown) == (True, True, True)
    assert reviews(project) == {"c1": ("pass", "Theirs"), "c2": ("fail", "Too")}
    project.json(*shlex.split(shown.partition("not saved: `giteval")[2].partition("`")[0]))
    assert reviews(project)["c1"] == ("fail", "It's mine")
