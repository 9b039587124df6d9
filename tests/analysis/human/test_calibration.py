import pytest

from giteval.analysis.human.calibration import agreement
from giteval.records.calibrations import Example
from support.server import error, verdict

RUBRIC = {"id": "ok", "judge": "The answer is good."}


def agree(**counts):
    """Keyed label first, then the judge's verdict, or `none` for no score."""
    pairs = [name.split("_") for name, count in counts.items() for _ in range(count)]
    scores = {"pass": 1, "fail": 0, "none": None}
    examples = [
        Example(where="", digest=f"{index:064x}", input="", answer="", label=label, score=scores[said], reason="")
        for index, (label, said) in enumerate(pairs)
    ]
    return agreement(examples, 0.55)


def test_kappa_by_hand():
    result = agree(pass_pass=20, pass_fail=5, fail_pass=10, fail_fail=15)
    assert (result.kappa, result.sensitivity, result.specificity, result.passed) == (0.4, 0.8, 0.6, False)
    assert result.interval == pytest.approx((0.125, 0.618), abs=0.001)


@pytest.mark.parametrize(
    ("counts", "reason"),
    [
        ({"pass_pass": 17, "pass_fail": 3, "fail_pass": 3, "fail_fail": 17}, None),
        ({"pass_pass": 10, "fail_fail": 9, "fail_none": 1}, None),
        ({"pass_pass": 10, "fail_fail": 9}, "needs 20"),
        ({"pass_pass": 30}, "Kappa is undefined"),
        ({"pass_pass": 10, "fail_fail": 10, "pass_none": 5}, "unscored examples as disagreements"),
    ],
)
def test_the_bar(counts, reason):
    result = agree(**counts)
    assert result.passed == (reason is None)
    assert reason is None or reason in " ".join(result.reasons)


def test_perfect_agreement_on_twenty_is_not_certainty():
    assert agree(pass_pass=10, fail_fail=10).interval[0] < 0.7


@pytest.fixture
def ready(project, server):
    server.script = lambda request: verdict(0.8 if "good" in request.shown("answer") else 0.1, "because")
    gold = [{"input": "question a", "expected": "yes", "answer": f"{word} {n}", "label": label}
            for n in range(10) for word, label in (("good", "pass"), ("bad", "fail"))]  # fmt: skip
    project.lines("gold.jsonl", gold)
    project.recorded({"a": ["good 0"]}, judge=server.judge(), criteria=[RUBRIC])
    return project


def calibrate(project, *more, code=0):
    return project.json("calibrate", "suite.yaml", "--criterion", "ok", "--gold", "gold.jsonl", *more, code=code)


def test_calibration_asks_what_scoring_asks_and_unlocks_the_baseline(ready, server):
    assert "uncalibrated" in ready.refused("baseline", "set", "latest")
    result = calibrate(ready)
    assert (result["kappa"], result["examples"], result["passed"]) == (1, 20, True)
    assert server.requests[0].body in [request.body for request in server.requests[1:]]
    assert ready.json("baseline", "set", "latest")["waived"] == []
    assert (ready.run("--gate")["exit"], ready.verifies(), ready.json("verify")["uncommitted"]) == (0, True, 0)


@pytest.mark.parametrize(
    ("judge", "criterion", "voided"),
    [
        ({"model": "openai/other"}, {}, True),
        ({"params": {"temperature": 1}}, {}, True),
        ({"prompt": "mine.j2"}, {}, True),
        ({}, {"judge": "The answer is great."}, True),
        ({}, {"min": 0.9}, True),
        ({"timeout": 5, "concurrency": 9}, {"min": 0.6}, False),
    ],
)
def test_what_voids_a_calibration(ready, server, judge, criterion, voided):
    calibrate(ready)
    ready.write("mine.j2", '{{ rubric }} {{ data("answer", answer) }}')
    ready.recorded({"a": ["good 0"]}, judge=server.judge(**judge), criteria=[RUBRIC | criterion])
    ready.json("baseline", "set", "latest", code=2 if voided else 0)


def test_a_failed_calibration_supersedes_a_good_one_and_cannot_be_waived(ready, server):
    calibrate(ready)
    server.in_turn(verdict(1, "I like | everything"))
    result = calibrate(ready, code=1)
    assert ready.read(result["report"]).count(r"I like \| everything") == 10
    assert "failed its calibration" in ready.refused("baseline", "set", "latest", "--allow-uncalibrated")


def test_an_outage_is_not_a_failed_calibration(ready, server):
    server.in_turn(error(401))
    assert calibrate(ready, code=2)["error"] == "judge_unreachable"
    assert ready.records("calibration") == []


def test_a_missing_calibration_is_waived_visibly(ready):
    assert ready.json("baseline", "set", "latest", "--allow-uncalibrated")["waived"] == ["ok"]
    assert "uncalibrated" in ready.run("--gate", code=3)["gate"]["reasons"][0]
    assert "--allow-uncalibrated" in ready.json("gate", "--allow-uncalibrated")["waivers"][0]


def test_a_fallback_needs_its_own_calibration(ready, server):
    calibrate(ready)
    scripted = server.script
    server.script = lambda request: error(402) if request.body["model"] == "scripted" else scripted(request)
    ready.recorded({"a": ["good 0"]}, judge=server.judge(fallback="openai/second"), criteria=[RUBRIC])
    assert "--fallback" in ready.refused("baseline", "set", "latest")
    calibrate(ready, "--fallback")
    server.requests.clear()
    ready.json("judge", "latest")
    assert (server.requests, ready.json("baseline", "set", "latest")["waived"]) == ([], [])


def test_rubrics_on_single_cases_share_one_calibration_from_the_stores_reviews(project, server):
    server.script = lambda request: verdict(float("good" in request.shown("answer")))
    answers = {f"c{n}": ["good", "bad"] for n in range(11)}
    cases = [{"id": name, "input": name, "criteria": [{"id": "ok", "judge": f"Suits {name}."}]} for name in answers]
    project.recorded(answers, cases=cases, criteria=[], judge=server.judge())
    rows = "".join(
        f"c{n},{slot},ok,{label},Model-labelled.\n" for n in range(10) for slot, label in ((1, "pass"), (2, "fail"))
    )
    project.write("labels.csv", "case,attempt,criterion,label,reason\n" + rows)
    project.json("review", "latest", "--import", "labels.csv")
    result = project.json("calibrate", "suite.yaml", "--criterion", "ok")
    assert (result["examples"], [item["answer"] for item in result["proposals"]]) == (20, ["bad", "good"])
    assert len(result["spot_checks"]) == 2
    assert project.json("baseline", "set", "latest")["waived"] == []


def test_a_gold_file_borrows_the_suites_columns_and_takes_its_own(project, server):
    project.write("cases.csv", "Frage\nWann?")
    project.write("gold.csv", "Frage;Antwort;Urteil\nWann?;Früh;pass".encode("cp1252"))
    project.suite("cases.csv", columns={"input": "Frage"}, judge=server.judge(), criteria=[{"id": "ok", "judge": "x"}])
    command = ("calibrate", "suite.yaml", "--criterion", "ok", "--gold", "gold.csv", "--encoding", "cp1252")
    assert "--column answer=NAME" in project.refused(*command)
    project.json(*command, "--column", "answer=Antwort", "--column", "label=Urteil", code=1)
    assert [(r.shown("question"), r.shown("answer")) for r in server.requests] == [("Wann?", "Früh")]
