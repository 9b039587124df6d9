"""Scores, cost and latency in a comparison, the limits on them, scales, and the floor."""

import random

import pytest

import giteval
from support.pull_requests import Team, findings
from support.server import verdict

CASES = [f"c{number}" for number in range(20)]
SCORED = {"custom_metrics": {"helpfulness": {"python": "scores.py:helpful", "dimension": "B"}}}


def noisy(project, seed, *, score=0.77, tokens=100, **keys):
    chance = random.Random(seed)

    def reply():
        count = round(tokens * chance.uniform(0.8, 1.2))
        spent = {"cost": count / 1e5, "usage": {"total_tokens": count}, "latency": chance.uniform(0.5, 2)}
        return {"answer": "yes", "metadata": {"score": score + chance.uniform(-0.15, 0.15)}, **spent}

    project.write("scores.py", "def helpful(metadata): return metadata['score']")
    return project.recorded({case: [reply() for _ in range(3)] for case in CASES}, **SCORED, **keys)


def kinds(result):
    return [finding["kind"] for finding in result["findings"]]


def test_what_moved_is_said_first_with_no_limit_and_a_limit_breaks_only_beyond_noise(project):
    noisy(project, 0)
    project.json("baseline", "set", "latest")
    noisy(project, 1, score=0.69, tokens=135)
    moved = project.json("gate", "--markdown", "comment.md")
    assert [reason.partition(" by more than chance")[0] for reason in moved["reasons"]] == [
        *("helpfulness fell", "Cost an attempt rose", "Tokens an attempt rose", "Passes did not change"),
    ]
    by_name = {figure["name"]: figure for figure in moved["figures"]}
    assert by_name["tokens"]["interval"][0] < 0.35 < by_name["tokens"]["interval"][1]
    assert by_name["overall"]["change"] == pytest.approx(by_name["helpfulness"]["change"])
    assert (by_name["latency"]["significant"], "95% interval" in project.read("comment.md")) == (False, True)
    limits = {"max_metric_drop": {"overall": 0.02}, "max_cost_increase": 0.5}
    noisy(project, 1, score=0.69, tokens=135, gate=limits)
    assert [f.get("metric") for f in project.json("gate", code=1)["findings"] if f["kind"] == "limit_broken"] == [
        "overall"
    ]
    noisy(project, 2, score=0.76, gate={"max_metric_drop": {"helpfulness": 0}})
    within = project.json("gate")
    assert kinds(within) == ["limit_within_noise", "passes_steady"]
    assert "could have gone unseen" in within["reasons"][0]
    assert kinds(project.json("gate", "--strict", code=1)) == ["limit_broken"]


def test_model_calls_are_a_figure(project):
    project.agent(
        """
        def answer(question, session):
            for _ in range(session.params["calls"]):
                session.step("model", "llm")
            return question
        """
    )
    project.suite(attempts=6, agent={"python": "agent.py:answer", "params": {"calls": 1}})
    runs = [project.run("--param", f"calls={calls}")["run"] for calls in (2, 3)]
    assert project.json("compare", *runs)["reasons"][0].startswith(
        "Model calls an attempt rose by more than chance: 2.00 → 3.00"
    )


def test_one_verdict_of_a_judge_that_ten_attempts_share_is_one_opinion(project, server):
    keys = {"judge": server.judge(rounds=1), "custom_metrics": {"kind": {"rubric": "Is kind."}}}
    runs = []
    for score in (0.8, 0.7):
        server.in_turn(verdict(score))
        runs.append(project.recorded({case: ["yes"] * 10 for case in "abc"}, **keys)["run"])
    [figure] = project.json("compare", *runs)["figures"]
    assert (figure["change"], figure["significant"]) == (pytest.approx(-0.1), False)


def test_a_scale_is_asked_for_thresholded_and_shown(project, server):
    server.script = lambda request: verdict({"good": 4, "poor": 3, "odd": 0.9}[request.shown("answer")])
    project.write("scores.py", "def stars(answer): return 7 if answer == 'odd' else 5")
    keys = {
        "judge": server.judge(rounds=1),
        "criteria": [{"id": "kind", "judge": "Is kind.", "scale": [1, 5]}, {"metric": "stars", "min": 4.5}],
        "custom_metrics": {"stars": {"python": "scores.py:stars", "scale": [1, 5], "dimension": "B"}},
        "redact": [r"(?<=: )\d", "[a-f]{2}[0-9]"],
    }
    ran = project.recorded({name: [name] for name in ("good", "poor", "odd")}, **keys)
    assert [case["verdict"] for case in ran["cases"]] == ["pass", "fail", "pending"]
    assert "a number from 1 to 5" in server.requests[0].prompt
    assert (ran["criteria"]["kind"]["score"], ran["metrics"]["stars"], ran["metrics"]["B"]) == (3.5, 5, 1)
    assert "no number from 1 to 5" in project.cli("show", "--case", "odd").out
    score = ("review", "latest", "--case", "good", "--attempt", 1, "--criterion", "stars", "--reason", "Meh", "--score")
    assert "go from 1 to 5" in project.refused(*score, 0.5)
    assert project.json(*score, 4)["cases"][0]["verdict"] == "fail"


@pytest.mark.parametrize(
    ("criterion", "problem"),
    [
        ({"judge": "Kind.", "min": 4}, "`min` is 4, and must be from 0 to 1. Change it, or say which `scale`"),
        ({"judge": "Kind.", "scale": [1, 5], "min": 0.5}, "must be from 1 to 5"),
        ({"judge": "Kind.", "scale": [5, 1]}, "the lowest score and then the highest"),
        ({"judge": "Kind.", "scale": "1-5"}, "as in [1, 5]"),
        ({"check": "equals", "scale": [1, 5]}, "`scale` is for a `judge` criterion"),
    ],
)
def test_a_scale_that_makes_no_sense_is_refused(project, criterion, problem):
    project.agent()
    project.suite(criteria=[criterion], judge="openai/scripted")
    assert problem in project.refused("check", "suite.yaml")


def test_a_prompt_of_ones_own_must_use_the_scale(project):
    project.agent()
    project.write("own.j2", "{{ rubric }} {{ answer }} Score 0 to 1.")
    project.suite(
        criteria=[{"judge": "Kind.", "scale": [1, 5]}], judge={"model": "openai/scripted", "prompt": "own.j2"}
    )
    assert "must use `answer`, `rubric` and `scale`" in project.refused("check", "suite.yaml")


def with_wrong(project, wrong, n=1, **keys):
    answers = {case: ["no" if index < wrong else "yes"] * n for index, case in enumerate(CASES)}
    return project.recorded(answers, **{"gate": {"min_pass_rate": 0.9}} | keys)


def test_a_floor_decides_without_a_baseline(project):
    assert (with_wrong(project, 2)["exit"], project.json("gate")["verdict"]) == (0, "passed")
    assert (with_wrong(project, 3)["exit"], project.json("gate", code=1)["verdict"]) == (1, "failed")
    project.json("baseline", "set", "latest")
    assert "at most 85.0% pass" in project.json("gate", code=1)["reasons"][0]


def test_red_lines_and_undecided_attempts_decide_above_the_floor(project):
    red = [{"check": "equals", "red_line": True}]
    assert (with_wrong(project, 1, criteria=red)["exit"], project.json("gate", code=1)["verdict"]) == (1, "regressed")
    lacking = project.recorded({case: ["yes"] * (case != "c0") for case in CASES}, gate={"min_pass_rate": 0.9})
    assert (lacking["exit"], kinds(project.json("gate", code=3))) == (3, ["cases_incomplete"])


def test_a_floor_hides_no_regression(project):
    with_wrong(project, 1, n=6)
    project.json("baseline", "set", "latest")
    assert (with_wrong(project, 1, n=6)["exit"], project.json("gate")["verdict"]) == (0, "no_change")
    fallen = with_wrong(project, 2, n=6)
    assert (fallen["exit"], fallen["pass_rate"], fallen["gate"]["verdict"]) == (1, 0.9, "regressed")
    assert project.json("judge", "latest", code=1)["gate"]["verdict"] == "regressed"
    assert (giteval.load("baseline").passed, giteval.load().passed) == (True, False)


@pytest.mark.long
def test_a_branch_can_neither_lower_the_floor_nor_use_it_in_place_of_the_baseline(tmp_path):
    team = Team.found(tmp_path, list("abcd"), broken=["a"], gate={"totals_only": True})
    team.author.suite(list("abcd"), gate={"totals_only": True, "min_pass_rate": 0.7})
    team.push()
    team.branch("lower")
    team.breaks("a", "b")
    team.author.suite(list("abcd"), gate={"totals_only": True, "min_pass_rate": 0.1})
    assert findings(team.job(code=1)) == ["below_floor"]
    team.breaks("a")
    (team.author.folder / "suite.baseline").unlink()
    assert "no_baseline" in findings(team.job(code=3))
