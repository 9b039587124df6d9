import csv
import io
import os

import pytest

from support.project import by_id
from support.server import chat, verdict

RUBRIC = [{"id": "ok", "judge": "The answer is good."}]


def rule(project, case, attempt, decision, *more, code=0):
    options = ("--case", case, "--attempt", attempt, "--criterion", "ok", "--verdict", decision)
    return project.json("review", "latest", *options, "--reason", "Model-labelled.", *more, code=code)


def test_a_review_overrules_one_attempt_and_erases_nothing(project):
    first = project.recorded({"a": ["yep", "yep", "no"]}, passes=2)
    before = project.files()
    reviewed = rule(project, "a", 2, "pass")
    assert (reviewed["passes"], reviewed["parent"]) == (1, first["revision"])
    assert before.items() <= project.files().items()
    [judgment] = [j for j in project.records("judgment") if j["by"] == "person"]
    assert (judgment["review"]["author"], judgment["reason"]) == ("Test Model", "Model-labelled.")
    assert rule(project, "a", 1, "pass", "--same-answer")["summary"]["pass"] == 1
    page = next(project.store.glob(f"0-review/s/*{reviewed['revision'][:8]}.md")).read_text()
    assert "fail → pass" in page
    assert "Model-labelled." in page
    assert project.verifies()


@pytest.mark.parametrize(("case", "attempt", "message"), [("b", 1, "no case 'b'"), ("a", 2, "has no answer to review")])
def test_a_review_of_nothing_is_refused(project, case, attempt, message):
    project.recorded({"a": ["no"]})
    assert message in rule(project, case, attempt, "pass", code=2)["problems"][0]["message"]
    assert project.json("review", "latest", "--verdict", "pass", code=2)["error"] == "usage"


def test_a_review_outlives_a_new_judge_but_not_a_new_criterion(project, server):
    server.in_turn(verdict(0))
    keys = {"cases": [{"id": "a", "input": "q"}], "criteria": RUBRIC}
    project.recorded({"a": ["x"]}, judge=server.judge(), **keys)
    rule(project, "a", 1, "pass")
    project.suite(judge=server.judge(model="openai/other"), **keys)
    project.json("judge", "latest", "--suite", "suite.yaml", "--fresh", code=0)
    project.suite(judge=server.judge(), **keys | {"criteria": [{"id": "ok", "judge": "Stricter."}]})
    assert "1 review lapsed" in project.json("judge", "latest", "--suite", "suite.yaml", code=1)["notices"][0]


def test_a_later_run_takes_the_baselines_review_only_where_it_went_one_way(project):
    answers = {"all": ["yep", "yep"], "split": ["yep", "yep"]}
    project.recorded(answers)
    rule(project, "all", 1, "pass", "--same-answer")
    rule(project, "split", 1, "pass")
    project.json("baseline", "set", "latest")
    assert [case["passes"] for case in project.recorded(answers)["cases"]] == [2, 0]
    assert project.verifies()
    assert project.run("--fresh")["passes"] == 0


@pytest.fixture
def queued(project, server):
    rounds = {"clear": [1, 1, 1], "near": [0.6] * 3, "split": [0, 1, 1], "leak": [1, 1, 1]}

    def script(request):
        scores = rounds.get(request.shown("answer"))
        return verdict(scores.pop()) if scores else chat("?")

    server.script = script
    criteria = [*RUBRIC, {"id": "red", "check": "not_contains", "value": "leak", "red_line": True}]
    project.recorded(
        {name: [name, name] for name in [*rounds, "=murky"]}, judge=server.judge(rounds=3), criteria=criteria
    )
    return project


def test_the_queue_is_in_order_of_need_and_never_prompts_off_a_terminal(queued):
    queue = queued.json("review", "latest")["queue"]
    assert [(item["case"], item["concern"]) for item in queue] == [
        *(("=murky", "pending"), ("leak", "red line"), ("split", "rounds disagree"), ("near", "near the threshold"))
    ]
    assert "4 judgments to review" in queued.process("review", "latest").out
    assert [item["case"] for item in queued.json("review", "latest", "--propose")["queue"]][:2] == ["split", "near"]


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_walking_the_queue_makes_one_revision(queued):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"p\nModel-labelled.\ns\nf\nModel-labelled.\nq\n")
    assert queued.process("review", "latest", stdin=terminal).code == 0
    cases = by_id(queued.json("show"))
    assert (cases["=murky"]["verdict"], cases["split"]["verdict"], len(queued.records("revision"))) == (
        "pass",
        "fail",
        2,
    )


def test_labels_go_out_as_csv_and_come_back_as_one_revision(queued):
    queued.json("review", "latest", "--criterion", "ok", "--export", "labels.csv")
    rows = list(csv.DictReader(io.StringIO(queued.read("labels.csv").removeprefix("\ufeff"))))
    assert (rows[0]["answer"], rows[0]["attempt"], len(rows)) == ("'=murky", "1 2", 5)
    assert "may hold labels" in queued.refused("review", "latest", "--export", "labels.csv")

    def save(*labels):
        for row, label in zip(rows, labels, strict=False):
            row["label"] = label
        with open("labels.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])

    save("Pass", "maybe")
    assert "labels.csv:3" in queued.refused("review", "latest", "--import", "labels.csv")
    save("Pass", "fail")
    cases = by_id(queued.json("review", "latest", "--import", "labels.csv"))
    assert (cases["=murky"]["passes"], cases["split"]["passes"], len(queued.records("revision"))) == (2, 0, 2)


@pytest.mark.parametrize("agree", [True, False])
def test_two_branches_reviews_are_reported_and_joined(project, agree):
    project.recorded({"a": ["yep"], "b": ["yep"], "c": ["yep"]})
    project.store_repo.git("checkout", "-q", "-b", "side")
    rule(project, "a", 1, "pass")
    rule(project, "c", 1, "pass")
    project.store_repo.git("checkout", "-q", "main")
    rule(project, "b", 1, "pass")
    rule(project, "c", 1, "pass" if agree else "fail")
    project.store_repo.git("merge", "-q", "side")
    assert "Two branches" in project.json("show")["notices"][0]
    assert project.json("baseline", "set", "latest", code=2)["error"] == "diverged"
    if agree:
        joined = project.json("review", "latest", "--join")
    else:
        refusal = project.refused("review", "latest", "--join")
        assert ("case 'c'" in refusal, "case 'a'" in refusal) == (True, False)
        joined = rule(project, "c", 1, "pass", "--join")
    assert (joined["passes"], project.json("show")["notices"], project.verifies()) == (3, [], True)


def test_a_join_keeps_the_rules_of_the_branch_that_judged_again(project):
    project.recorded({"a": ["yep"], "b": ["yep"]})
    project.store_repo.git("checkout", "-q", "-b", "side")
    rule(project, "a", 1, "pass")
    project.store_repo.git("checkout", "-q", "main")
    project.suite(
        [{"id": "a", "input": "question a", "expected": "yes"}, {"id": "b", "input": "question b", "expected": "yep"}]
    )
    project.json("judge", "latest", "--suite", "suite.yaml", code=1)
    project.store_repo.git("merge", "-q", "side")
    assert project.json("review", "latest", "--join")["passes"] == 2
