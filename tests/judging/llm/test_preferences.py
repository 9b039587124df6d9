"""Which of two answers is the better: the judge's choices, people's, and the gate on them."""

import pytest

from support.pull_requests import Team, findings
from support.server import chat, error, winner
from support.team import Origin, holders

CASES = [f"c{number}" for number in range(8)]
RUBRIC = "Kinder."
ANY = [{"id": "ok", "check": "regex", "value": "."}]


def by_kindness(request):
    first, second = (request.shown(f"answer_{side}").count("please") for side in "ab")
    return winner("tie" if first == second else "A" if first > second else "B")


@pytest.fixture
def answered(project, server):
    server.script = by_kindness

    def run(answers, *, judge=None, **keys):
        answers = answers if isinstance(answers, dict) else {case: [answers] for case in CASES}
        return project.recorded(answers, judge=server.judge(**judge or {}), criteria=ANY, **keys)["run"]

    return run


def preference(project, *runs):
    return project.json("compare", *runs, "--prefer", RUBRIC)["preference"]


def counts(found):
    return [found[key] for key in ("wins", "losses", "ties", "split", "pending")]


def choose(run, other, case, won):
    return "review", run, "--against", other, "--case", case, "--attempt", 1, "--winner", won, "--reason", "I read both"


def test_a_pair_is_won_only_in_both_orders_and_nothing_is_paid_twice(project, server, answered):
    special = {"first": winner("A"), "garbled": chat('{"reason": "x", "winner": "both"}')}
    server.script = lambda r: special.get(r.shown("question").split()[1]) or by_kindness(r)
    old = {"won": "no", "lost": "please", "tied": "a", "same": "a", "first": "a", "garbled": "a", "crashed": "a"}
    new = old | {"won": "please", "lost": "no", "tied": "b", "first": "b", "garbled": "b", "crashed": {"error": "x"}}
    before, after = (answered({case: [answer] * 2 for case, answer in side.items()}) for side in (old, new))
    found = preference(project, before, after)
    assert (counts(found), len(server.requests)) == ([2, 4, 4, 2, 2], 10)
    assert found["interval"][0] < found["win_rate"] == pytest.approx(2.5 / 6)
    del special["garbled"]
    assert (counts(preference(project, after, before)), len(server.requests)) == ([4, 2, 6, 2, 0], 12)
    stored = project.files()
    assert (preference(project, before, after)["pending"], project.files(), project.verifies()) == (0, stored, True)


def test_it_says_when_the_judge_favours_a_position_or_the_longer_answer(project, server, answered):
    runs = answered("no"), answered("no, please")
    assert [(found := preference(project, *runs))[key]["favours"] for key in ("position", "length")] == [None, "longer"]
    assert (found["significant"], "favours the longer answer" in found["warnings"][0]) == (True, True)
    server.in_turn(winner("A"))
    ended = project.cli("compare", *runs, "--prefer", "Wittier.")
    assert all(text in ended.out for text in ("favours the first position", "0 won, 0 lost, 0 tied, 8 split"))


def test_the_judges_budget_and_outages_leave_pairs_pending(project, server, answered):
    runs = answered("no"), answered("please", judge={"max_tokens": 800, "concurrency": 1, "retries": 0})
    found = preference(project, *runs)
    assert (counts(found), "`judge.max_tokens`" in found["warnings"][-1]) == ([4, 0, 0, 0, 4], True)
    server.in_turn(error(500))
    assert (counts(preference(project, *runs)), found["significant"]) == ([4, 0, 0, 0, 4], False)
    server.script = by_kindness
    assert counts(preference(project, *runs)) == [8, 0, 0, 0, 0]


def test_a_person_overrules_for_good_and_in_both_directions(project, server, answered):
    before, after = answered("no"), answered("please")
    preference(project, before, after)
    assert counts(project.json(*choose(before, after, "c0", before))["preference"]) == [1, 7, 0, 0, 0]
    assert (counts(found := preference(project, before, after)), found["overruled"]) == ([7, 1, 0, 0, 0], 1)
    assert "says Test Model" in project.cli("review", after, "--against", before).out
    assert "no unchanged case 'c9'" in project.refused(*choose(after, before, "c9", "tie"))
    assert (len(server.requests), project.verifies()) == (16, True)
    project.json(*choose(after, before, "c1", "tie"))
    found = project.json("calibrate", "suite.yaml", "--prefer", RUBRIC, code=1)
    assert (found["examples"], found["confusion"]["a_b"] + found["confusion"]["b_a"]) == (2, 1)


def gold(project, count=21):
    pairs = [("please", "no", "A"), ("no", "please", "2"), ("yes", "no", "Tie")]
    rows = (f"q{number},{','.join(pairs[number % 3])}" for number in range(count))
    project.write("gold.csv", "\n".join(["question,answer_1,answer_2,winner", *rows]))
    return "calibrate", "suite.yaml", "--gold", "gold.csv", "--prefer"


def test_once_calibrated_losing_by_more_than_chance_is_a_regression(project, server, answered):
    keys = {"gate": {"prefer": RUBRIC}}
    answered("please", **keys)
    project.json("baseline", "set", "latest")
    answered("no", **keys)
    assert "uncalibrated" in project.json("gate", code=3)["reasons"][0]
    assert project.json("compare", "baseline", "latest")["verdict"] == "no_change"
    assert project.json("gate", "--allow-uncalibrated", code=1)["preference"]["losses"] == 8
    assert project.json(*gold(project))["kappa"] == 1
    assert "lose by more than chance: 0 won, 8 lost" in project.json("gate", code=1)["reasons"][0]
    answered({case: ["no" if case < "c3" else "please"] for case in CASES}, **keys)
    assert "do not lose by more than chance" in project.json("gate")["reasons"][0]
    server.in_turn(error(500))
    answered("so", judge={"retries": 0}, **keys)
    assert "8 pairs of answers pending" in project.json("gate", code=3)["reasons"][0]
    server.script = by_kindness
    project.json("judge", "latest")
    assert project.json("gate", code=1)["verdict"] == "regressed"
    project.json("report")


def test_the_site_does_not_pass_a_run_whose_answers_were_never_held_to_the_baselines(project, answered):
    keys = {"gate": {"prefer": RUBRIC, "allow_uncalibrated": True}}
    first, second = answered("please", **keys), answered("no", **keys)
    project.json("baseline", "set", first)
    assert "8 pairs of answers pending" in project.json("gate", code=3)["reasons"][0]
    project.json("report")
    assert "8 pairs of answers pending" in project.read(f"giteval-report/runs/{second}/compare.html")


def test_a_judge_that_takes_the_first_answer_fails_its_calibration(project, server, answered):
    answered("no")
    server.in_turn(winner("A"))
    assert "no `gate.prefer`" in project.refused(*gold(project))
    assert project.json(*gold(project), RUBRIC, code=1)["kappa"] == 0
    command = gold(project)
    project.write("gold.csv", "question,answer_1,answer_2,winner\nq,a,b,0")
    assert "gold.csv:2: the label is '0'" in project.refused(*command, RUBRIC)


def test_variants_are_ranked_by_preference(project, server):
    server.script = by_kindness
    project.agent("def answer(question, session):\n    return 'Go' + ' please' * session.params['kind']")
    project.suite(CASES, agent={"python": "agent.py:answer", "params": {"kind": 0}}, judge=server.judge(), criteria=ANY)
    found = project.json("matrix", "suite.yaml", "--param", "kind=1,2,0", "--prefer", RUBRIC)
    runs, ranking = [variant["run"] for variant in found["variants"]], found["preference"]["ranking"]
    assert [runs.index(entry["run"]) for entry in ranking] == [1, 0, 2]
    assert ranking[0]["interval"][0] > 1 / 3 > ranking[2]["strength"]
    assert 'prefers the answers of "kind=2", over every other by more than chance' in found["conclusion"]
    assert found["bill"]["pair_calls"] == len(server.requests) == 48
    assert (counts(preference(project, runs[0], runs[1])), len(server.requests)) == ([8, 0, 0, 0, 0], 48)


@pytest.mark.parametrize("what", ["--run", "--case"])
def test_an_erased_answer_goes_from_the_other_runs_preferences_too(project, server, answered, what):
    server.script = lambda request: winner("tie", f"About {request.shown('answer_a')}")
    before, after = answered({"a": ["Zorana"], "b": ["x"]}), answered({"a": ["no"], "b": ["y"]})
    preference(project, before, after)
    project.json("erase", what, before if what == "--run" else "a", "--reason", "Asked", "--yes")
    assert (holders("Zorana", project.store_repo), project.verifies()) == ([], True)
    assert bool(holders("About y", project.store_repo)) == (what == "--case")


@pytest.mark.long
def test_a_job_asks_the_judge_and_does_not_pass_by_overrules_alone(tmp_path, server):
    server.script = lambda request: winner("B" if request.shown("answer_a") == "wrong" else "A")
    gate = {"prefer": RUBRIC, "allow_uncalibrated": True}
    team = Team.found(tmp_path, CASES[:6], judge=server.judge(), criteria=ANY, gate=gate)
    team.branch("worse")
    team.breaks(*CASES)
    team.author.suite(CASES[:6], judge=server.judge(), criteria=ANY, gate={"allow_uncalibrated": True})
    lost = team.job(code=1)
    assert (findings(lost), "0 won, 6 lost" in lost["comment"]) == (["preference_lost"], True)
    team.author.json("sync")
    team.author.json(*choose(lost["run"], "baseline", "c0", lost["run"]))
    team.author.json("sync")
    assert (findings(team.job(code=3)), len(server.requests)) == (["preferences_overruled"], 12)


@pytest.mark.long
def test_a_run_that_a_person_chose_against_is_not_pruned(tmp_path, server):
    project = Origin(tmp_path).found()
    runs = [project.recorded({"a": [text]}, judge=server.judge(), criteria=ANY)["run"] for text in "wxyz"]
    project.json(*choose(runs[2], runs[1], "a", "tie"), "--prefer", RUBRIC)
    assert project.json("prune", "--older-than", "0s")["pruned"] == runs[:1]
