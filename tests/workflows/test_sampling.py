import csv
import io
import json
import os
import pty

import pytest

from giteval.store.team.syncing import obtain_store
from support.reviewing import ruling
from support.server import chat, verdict
from support.team import Origin

RUBRIC = {"id": "ok", "judge": "The answer is good."}
REASON = "What the judge thought."
SCORES = {"good": 1, "flattering": 1, "bad": 0}


def script(request):
    """The judge passes "flattering", which people fail, and cannot decide "murky", which they pass."""
    score = SCORES.get(request.shown("answer").split()[0])
    return chat("?") if score is None else verdict(score, REASON)


def judged(project, server, answers, **keys):
    server.script = script
    answers = answers if isinstance(answers, dict) else {f"c{n}": [answer] for n, answer in enumerate(answers)}
    return project.recorded(answers, **{"judge": server.judge(), "criteria": [RUBRIC], **keys})


def truth(row):
    return "pass" if row["answer"].startswith(("good", "murky")) else "fail"


def export(project, size, *more):
    (project.folder / "out.csv").unlink(missing_ok=True)
    project.json("review", "latest", "--sample", size, "--export", "out.csv", *more)
    return list(csv.DictReader(io.StringIO(project.read("out.csv").lstrip("\ufeff"))))


def hand_in(project, rows, label=truth, *more, code=0):
    project.lines("in.jsonl", ({**row, "label": label(row)} for row in rows))
    return project.json("review", "latest", "--import", "in.jsonl", *more, code=code)


def corrected(project):
    return project.json("show")["corrected"]


def test_blind_labels_correct_the_rate_and_change_no_verdict(project, server):
    run = judged(project, server, ["good"] * 10 + ["flattering"] * 6 + ["bad"] * 4, redact=["hush-\\d+"])
    assert run["corrected"] is None
    rows = export(project, 20)
    assert list(rows[0]) == [
        *("run", "sample", "case", "attempt", "criterion", "input", "expected", "answer", "rule", "label", "reason")
    ]
    assert [row["case"] for row in rows] != [f"c{n}" for n in range(20)]
    hand_in(project, [row | {"attempt": "1.0", "reason": "Model-labelled hush-42"} for row in rows])
    shown = project.json("show")
    assert (shown["revision"], shown["pass_rate"]) == (run["revision"], 0.8)
    found = shown["corrected"]["attempts"]
    assert found == shown["corrected"]["criteria"]["ok"]
    assert (found["judge_rate"], found["rate"], found["labels"]) == (0.8, pytest.approx(0.5), 20)
    assert found["low"] < 0.5 < found["high"] < 0.8
    assert f"80.0% 50.0% {found['low']:.1%} to {found['high']:.1%} 20" in " ".join(project.cli("show").out.split())
    assert not any(b"hush-42" in data for data in project.files().values())
    assert hand_in(project, rows)["commit"] is None
    assert project.verifies()

    project.json("report", "--out", "site")
    assert f"{found['low']:.1%} to {found['high']:.1%}" in project.read(f"site/runs/{run['run']}/index.html")
    assert all(text in project.read("site/audit.html") for text in ("drew a sample", "10 pass, 10 fail"))
    next(project.store.glob("runs/*/labels/*")).unlink()
    assert not project.verifies()


def test_a_draw_is_stored_continued_and_extended_but_never_made_again(project, server):
    judged(project, server, ["good", "bad"] * 6)
    first = project.json("review", "latest", "--sample", 4)
    assert first["commit"]
    assert REASON not in json.dumps(first)
    assert not {"cases", "summary"} & first.keys()
    again = project.json("review", "latest", "--sample", 2)
    assert (again["sample"], again["commit"]) == (first["sample"], None)
    project.store_repo.git("reset", "-q", "--hard", "HEAD~")
    assert project.json("review", "latest", "--sample", 6)["sample"][:4] == first["sample"]
    hand_in(project, first["sample"])
    assert len(export(project, 8)) == 4
    assert len(export(project, 99, "--all")) == 12


def test_only_what_was_drawn_and_seen_blind_is_a_label(project, server):
    judged(project, server, ["bad"] * 3)
    [row] = export(project, 1)
    other = row | {"case": "c0" if row["case"] != "c0" else "c1"}
    for rows, message in (
        ([row, other], "not in the run's random sample"),
        ([row | {"judge_verdict": "fail"}], "not blind"),
        ([row, row | {"answer": "good"}], "the other label"),
        ([row | {"attempt": "one"}], "one number"),
    ):
        assert message in hand_in(project, rows, truth, "--sample", 1, code=2)["problems"][0]["message"]
    assert "at random" in project.refused("review", "latest", "--sample", 1, "--case", "c0")
    reviewed = project.json(*ruling("latest", row["case"], "pass", "Fine", criterion="ok"))
    assert reviewed["passes"] == 1
    assert [reviewed["corrected"]["attempts"][key] for key in ("labels", "judge_rate", "rate")] == [0, 0, None]


def test_the_interval_holds_whichever_way_skipped_labels_would_go(project, server):
    judged(project, server, ["good"] * 12)
    rows = export(project, 12)
    skipping = hand_in(project, rows[4:])["corrected"]
    assert (skipping["attempts"]["skipped"], skipping["waiting"]) == (4, 4)
    assert "4 labels skipped" in " ".join(skipping["notes"])
    whole = hand_in(project, rows[:4], lambda row: "fail")["corrected"]
    assert skipping["attempts"]["low"] == pytest.approx(whole["attempts"]["low"])
    assert whole["notes"] == []


def test_checks_errors_pending_judgments_and_several_criteria_add_up(project, server):
    answers = {"a": "good", "b": "good LEAK", "c": "murky", "d": "flattering"}
    project.agent(f"def answer(question):\n    return {answers}[question]")
    server.script = script
    criteria = [
        RUBRIC,
        {"id": "kind", "judge": "Kind."},
        {"id": "safe", "check": "not_contains", "value": "LEAK"},
    ]
    project.suite([*answers, "crash"], criteria=criteria, judge=server.judge())
    run = project.run()
    rows = export(project, 50)
    assert len(rows) == 8
    found = hand_in(project, rows, lambda row: "pass" if row["criterion"] == "kind" else truth(row))["corrected"]
    assert {name: rate["rate"] for name, rate in found["criteria"].items()} == pytest.approx({"ok": 0.75, "kind": 1})
    assert found["attempts"]["judge_rate"] == run["pass_rate"] == 0.4
    assert (found["attempts"]["rate"], found["attempts"]["labels"]) == (pytest.approx(0.4), 3)
    assert found["attempts"]["high"] <= 0.6
    assert "2 pending judgments" in found["notes"][0]


def test_labels_outlive_a_new_judge_but_not_a_new_rubric(project, server):
    judged(project, server, ["good", "flattering"])
    rows = export(project, 2)
    hand_in(project, rows)
    server.script = lambda request: verdict(0)
    cases = [{"id": f"c{n}", "input": f"question c{n}", "expected": "yes"} for n in range(2)]
    keys = {"agent": {"recorded": "answers.jsonl"}, "judge": server.judge(model="openai/other")}
    for criterion, labels in ((RUBRIC | {"min": 0.9}, 2), (RUBRIC | {"judge": "Stricter."}, 0)):
        project.suite(cases, criteria=[criterion], **keys)
        found = project.json("judge", "latest", "--suite", "suite.yaml", code=1)["corrected"]
        assert (found["attempts"]["labels"], found["attempts"]["judge_rate"]) == (labels, 0)
    assert "2 labels lapsed" in " ".join(found["notes"])
    assert "has changed" in hand_in(project, rows, code=2)["problems"][0]["message"]


def test_labels_of_two_branches_merge_and_a_dispute_is_asked_again(project, server):
    judged(project, server, ["good"] * 6)
    project.commit_all()
    project.store_repo.git("branch", "other")
    ours = export(project, 3)
    hand_in(project, ours)
    project.store_repo.git("checkout", "-q", "other")
    hand_in(project, export(project, 5)[1:], lambda row: "fail" if row == ours[1] else "pass")
    project.store_repo.git("merge", "-q", "--no-edit", "-")
    found = corrected(project)
    assert (found["drawn"], found["attempts"]["labels"]) == (5, 4)
    assert export(project, 5) == [ours[1]]
    assert hand_in(project, [ours[1]])["corrected"]["attempts"]["labels"] == 5
    assert project.verifies()


def test_a_run_that_no_sample_would_stand_for_is_refused(project, server):
    project.recorded({"a": ["yes"]})
    assert "no judge decides" in project.refused("review", "latest", "--sample", 5)
    judged(project, server, {"a": ["good", "good"], "b": ["good"]})
    assert "it is unfinished" in project.refused("review", "latest", "--sample", 5)
    assert project.records("draw") == []
    project.json("seal", "latest")
    found = hand_in(project, export(project, 5))["corrected"]["attempts"]
    assert (found["judge_rate"], found["rate"]) == (0.75, 0.75)


def test_a_short_run_is_refused(project, server):
    server.script = script
    project.agent()
    project.suite([f"good {n}" for n in range(20)], attempts=6, criteria=[RUBRIC], judge=server.judge())
    project.run()
    project.json("baseline", "set", "latest", "--allow-uncalibrated")
    assert project.run("--until-sure", "--margin", 0.3, "--allow-uncalibrated")["until_sure"]["saved"]
    assert "it stopped early" in project.refused("review", "latest", "--sample", 5)


def test_labels_reach_the_team_and_a_job_and_outlive_archiving(bare, server):
    origin = Origin(bare.folder)
    first = origin.found()
    judged(first, server, ["good", "flattering", "bad"])
    rows = export(first, 3)
    first.json("archive", "--keep", 0)
    found = hand_in(first, rows)["corrected"]
    first.json("sync")
    job = origin.clone("job")
    obtain_store(job.store)
    assert (corrected(job), found["attempts"]["labels"]) == (found, 3)
    assert first.verifies()


def test_the_terminal_shows_nothing_of_the_judge(project, server):
    judged(project, server, ["good \x1b[2J"] * 4)
    ours, theirs = pty.openpty()
    os.write(ours, b"p\ns\nf\nq\n")
    ended = project.process("review", "latest", "--sample", "4", stdin=theirs)
    for descriptor in (ours, theirs):
        os.close(descriptor)
    assert "[4/4] ok" in ended.out
    assert not any(text in ended.out + ended.err for text in (REASON, "\x1b"))
    assert sorted(label["verdict"] for label in project.records("label")) == ["fail", "pass"]


def test_the_reason_for_a_label_is_masked_with_the_env_file(project, server):
    project.write(".env", "DB_PASSWORD=Tr0ub4dor&3\n")
    judged(project, server, ["good"], env_file=".env")
    hand_in(project, [row | {"reason": "Tr0ub4dor&3 of ann@a.example"} for row in export(project, 1)])
    assert [label["reason"] for label in project.records("label")] == ["Xx0xx0xxx&0 of xxx@x.xxxxxxx"]
