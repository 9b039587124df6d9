"""`giteval ci` holds a change to its base branch as that is now."""

import json
import random

import pytest

from support.isolation import template_folder
from support.pull_requests import AGENT, Team, findings

CASES = ["a", "b", "c", "d"]
N = 10


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    with template_folder(tmp_path_factory) as folder:
        team = Team.found(folder, CASES, broken=["c", "d"], attempts=N)
        team.branch("first")
    return team


@pytest.fixture(scope="module")
def case_added(template, tmp_path_factory):
    with template_folder(tmp_path_factory) as folder:
        team = template.copy_to(folder)
        suite(team, [*CASES, "new"])
        verdict = team.job(code=0)
        team.merge()
    return team, verdict


@pytest.fixture(scope="module")
def cases_fixed(template, tmp_path_factory):
    with template_folder(tmp_path_factory) as folder:
        team = template.copy_to(folder)
        team.breaks()
        verdict = team.job(code=0)
    return team, verdict


@pytest.fixture
def team(template, tmp_path):
    """Its baseline passes 20 of 40 attempts. The author is on a new branch."""
    return template.copy_to(tmp_path)


@pytest.fixture
def grown(case_added, tmp_path):
    """A pull request that added the case `new` has been merged. Gives the team, and the verdict of that job."""
    team, verdict = case_added
    return team.copy_to(tmp_path), verdict


@pytest.fixture
def fixing(cases_fixed, tmp_path):
    """The author's branch fixes every case, and is not merged yet. Gives the team, and the verdict of its job."""
    team, verdict = cases_fixed
    return team.copy_to(tmp_path), verdict


def suite(team, cases, **keys):
    team.author.suite(cases, attempts=N, **keys)


def site_says(team):
    team.author.json("sync")
    team.author.json("report")
    return team.author.read("giteval-report/index.html").partition("<h2>")[2].partition("</h2>")[0]


def test_a_case_that_main_gained_is_held_to_main(grown):
    team, added = grown
    assert (added["calls"], added["verdict"]) == (N, "no_change")
    assert "no change" in site_says(team)

    team.branch("breaks")
    team.breaks("c", "d", "new")
    broken = team.job(code=1)
    assert (findings(broken), findings(broken, "baseline")) == (["passes_fell", "cases_fell"], [])
    assert (broken["base"]["run"], [flip["case"] for flip in broken["base"]["flips"]]) == (added["run"], ["new"])
    assert ([flip["case"] for flip in broken["worse"]], "at 1 of the 5 cases" in broken["comment"]) == (["new"], True)
    assert "Against main: 1 case fell by more than chance: new." in broken["comment"]
    assert "| new | pass 10/10 → fail 0/10 |" in broken["comment"]
    assert "| broken.json | changed, used by the agent |" in broken["comment"]
    assert "regressed" in site_says(team)
    assert "Against the baseline and main: regressed." in team.origin.git("log", "-1", "--format=%B", "eval-data")


@pytest.mark.parametrize("cases", [CASES, [*CASES, {"id": "new", "input": "new", "expected": ["new", "wrong"]}]])
def test_removing_or_editing_a_case_of_main_must_be_accepted(grown, cases):
    team, _ = grown
    team.branch("edits")
    suite(team, cases)
    edited = team.job(code=3)
    assert (findings(edited, "base"), edited["calls"]) == (["cases_changed"], 0)
    team.accept(edited["run"])
    assert team.job(code=0)["accepted"]
    team.author.write("settings.json", "{}")
    assert team.job(code=0)["calls"] == len(cases) * N


def test_a_gain_that_was_merged_cannot_be_undone_until_a_person_accepts_that(fixing):
    team, fixed = fixing
    assert fixed["verdict"] == "improved"
    team.merge("rebase")
    assert team.main_job(code=0)["calls"] == 0

    team.branch("undoes")
    team.breaks("c", "d")
    undone = team.job(code=1)
    # It is the very code of the baseline.
    assert (undone["calls"], findings(undone, "base")) == (0, ["passes_fell", "cases_fell"])
    team.accept(undone["run"])
    team.job(code=0)
    team.author.write("settings.json", "{}")
    team.job(code=0)
    team.merge()
    team.main_job(code=0)
    team.branch("later")
    team.author.write("settings.json", "[]")
    team.job(code=0)


def test_an_acceptance_does_not_waive_what_main_gains_afterwards(team):
    team.breaks("a", "c", "d")
    team.accept(team.job(code=1)["run"])
    team.branch("adds")
    suite(team, [*CASES, "new"])
    team.job(code=0)
    team.merge()
    team.author.git("switch", "-q", "first")
    team.author.git("merge", "-q", "--no-edit", "main")
    team.job(code=0)
    suite(team, CASES)
    assert findings(team.job(code=3)) == ["cases_changed"]


def test_a_case_that_no_run_covers_must_pass_on_its_own(team):
    team.branch("main")
    suite(team, [*CASES, "new"])
    team.push()
    team.branch("breaks")
    team.breaks("c", "d", "new")
    assert findings(team.job(code=3)) == ["cases_uncovered"]
    team.main_job(code=0)
    assert team.job(code=1)["calls"] == 0
    team.breaks("c", "d")
    team.job(code=0)


def test_a_run_of_an_earlier_main_still_shows_a_gain(fixing):
    team, _ = fixing
    team.merge()
    team.author.write("README.md", "Only prose changed.")
    team.push()
    team.branch("undoes")
    team.breaks("c")
    team.job(code=1)
    team.branch("main")
    team.author.write("settings.json", "{}")
    team.push()
    team.author.git("switch", "-q", "undoes")
    assert findings(team.job(code=3))[-1] == "base_not_run"


def test_the_job_on_main_stays_red_for_what_a_push_broke(grown):
    team, _ = grown
    team.breaks("c", "d", "new")
    team.push()
    first = team.main_job(code=1)
    again = team.main_job("--rerun", code=1)
    assert again["calls"] == 5 * N
    assert f"This same code regressed in an earlier job: see run {first['run'][-6:]}." in again["comment"]


@pytest.mark.parametrize("error", ["giteval.InfrastructureError('down', retry_after=0)", "KeyError(question)"])
def test_an_added_case_that_gets_no_answer_is_not_green(team, error):
    failing = (
        f"import giteval\ndef answer(question):\n    if question == 'new':\n        raise {error}\n    return question"
    )
    team.author.agent(failing)
    suite(team, [*CASES, "new"], policy={"replacements": 0})
    assert findings(team.job(code=3)) in (["cases_incomplete"], ["cases_unanswered"])


def test_a_conflict_that_is_settled_with_the_older_baseline_is_not_green(fixing):
    team, fixed = fixing
    team.accept(fixed["run"])
    team.merge()
    team.branch("older")
    team.author.git("checkout", "main~1", "--", "suite.baseline", "broken.json")
    behind = team.job(code=3)
    assert findings(behind) == ["baseline_behind"]
    assert "Accept this run" not in behind["comment"]


def overrule(team, run, case):
    team.author.json("sync")
    ruling = ("--case", case, "--attempt", 1, "--criterion", "ok", "--same-answer", "--verdict", "pass")
    team.author.json("review", run, *ruling, "--reason", "Model-labelled: near enough.")
    team.author.json("sync")


def test_an_author_cannot_overrule_a_red_job_into_a_green_one(team):
    team.breaks("a", "c", "d")
    run = team.job(code=1)["run"]
    overrule(team, run, "a")
    overruled = team.job(code=3)
    assert findings(overruled) == ["overruled"]
    assert "| a | ok | 10 | Test Model | Model-labelled: near enough. |" in overruled["comment"]
    assert "cannot tell" in site_says(team)
    team.author.write("README.md", "The reviews go with the attempts.")
    carried = team.job(code=3)
    team.accept(carried["run"])
    team.job(code=0)
    team.author.write("settings.json", "{}")
    team.job(code=0)


def test_an_overrule_that_decides_nothing_is_only_named(team):
    team.author.write("settings.json", "{}")
    overrule(team, team.job(code=0)["run"], "c")
    assert "Overruled failures" in team.job(code=0)["comment"]


def test_a_review_of_mains_run_does_not_lower_it(grown):
    team, added = grown
    run = added["run"]
    team.author.json("sync")
    ruling = ("--case", "new", "--attempt", 1, "--criterion", "ok", "--same-answer", "--verdict", "fail")
    team.author.json("review", run, *ruling, "--reason", "Model-labelled.")
    team.author.json("sync")
    team.branch("breaks")
    team.breaks("c", "d", "new")
    team.job(code=1)


def test_a_run_that_stops_early_still_shows_its_gains_and_is_held_to_mains(team):
    team.branch("main")
    suite(team, CASES, gate={"until_sure": True, "margin": 0.5})
    team.push()
    team.branch("fixes")
    team.breaks("d")
    assert team.job(code=0)["calls"] < 4 * N
    team.merge()
    team.branch("undoes")
    team.breaks("c", "d")
    team.author.write("settings.json", "{}")
    assert "cases_fell" in findings(team.job(code=1), "base")


class History:
    """What a team's pull requests do, and what must hold of main."""

    def __init__(self, team, chance):
        self.team, self.chance = team, chance
        self.gold = {name: [name] for name in CASES}
        self.broken = {"c", "d"}

    def changed(self, kind, number):
        gold, broken = dict(self.gold), set(self.broken)
        case = self.chance.choice(
            sorted(broken & gold.keys() if kind == "fix" else gold.keys() - broken) or sorted(gold)
        )
        if kind == "add":
            gold[f"new{number}"] = [f"new{number}"]
        elif kind == "remove" and len(gold) > 2:
            del gold[case]
        elif kind == "edit":
            gold[case] = [*gold[case], "wrong"]
        if kind != "add":
            (broken.discard if kind == "fix" else broken.add)(case)
        return gold, broken

    def pull_request(self, number):
        team, chance = self.team, self.chance
        gold, broken = self.changed(chance.choice(["add", "add", "fix", "break", "break", "edit", "remove"]), number)
        team.branch(f"change{number}")
        suite(team, [{"id": name, "input": name, "expected": answers} for name, answers in gold.items()])
        team.breaks(*broken)
        team.author.write("README.md", f"Change {number}.")
        result = team.job(code=None)
        passed_on_main = {name for name in self.gold if name not in self.broken or "wrong" in self.gold[name]}
        lost = {name for name in passed_on_main if gold.get(name) != self.gold[name]} | (
            passed_on_main & broken - self.broken
        )
        assert bool(result["exit"]) >= bool(lost), (number, lost, result["reasons"])
        assert bool(result["exit"]) <= bool(lost or not self.gold.items() <= gold.items()), result["reasons"]
        if result["exit"]:
            if chance.random() < 0.6:
                return
            team.accept(result["run"])
            team.job(code=0)
        team.merge(chance.choice(["squash", "rebase", "merge"]))
        self.gold, self.broken = gold, broken
        if chance.random() < 0.3:
            assert team.main_job(code=0)["calls"] == 0


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_no_green_job_of_a_random_history_loses_a_case_that_passed_on_main(team, seed):
    history = History(team, random.Random(seed))
    for number in range(8):
        history.pull_request(number)


def test_a_fall_from_both_names_each(grown):
    team, _ = grown
    team.branch("breaks")
    team.breaks("a", "c", "d", "new")
    comment = team.job(code=1)["comment"]
    assert "Against the baseline: 1 case fell by more than chance: a." in comment
    assert "| new |" in comment.partition("### Worse than on main")[2].partition("###")[0]


def test_an_outage_on_main_neither_lowers_it_nor_reddens_a_change(team, tmp_path):
    outage = tmp_path / "outage"
    team.author.agent(
        AGENT.replace("    broken =", f"    assert not pathlib.Path({str(outage)!r}).exists()\n    broken =")
    )
    suite(team, [*CASES, "new"])
    team.job(code=0)
    team.merge()
    outage.touch()
    team.main_job("--rerun", code=1)
    assert "`--rerun` calls the agent again" in team.main_job(code=1)["comment"]
    outage.unlink()
    team.branch("later")
    team.author.write("README.md", "More.")
    assert team.job(code=0)["calls"] == 0
    team.breaks("c", "d", "new")
    team.job(code=1)


def test_a_gain_is_found_when_prose_was_merged_before_it(fixing):
    team, _ = fixing
    team.branch("prose")
    team.author.write("README.md", "More.")
    team.job(code=0)
    team.merge()
    team.author.git("switch", "-q", "first")
    team.merge()
    team.author.git("switch", "-q", "prose")
    assert "may only be behind main" in team.job(code=1, merged=False)["comment"]
    team.branch("undoes")
    team.breaks("c", "d")
    assert "may only be behind" not in team.job(code=1)["comment"]


def test_a_clone_of_one_commit_still_knows_what_main_had(fixing):
    team, _ = fixing
    team.merge()
    team.breaks("c")
    team.push()
    team.origin.clone("shallow", "--depth=1").json("ci", "suite.yaml", code=1)


def test_beside_the_code_a_gain_that_lands_again_is_held_again(in_repo):
    def merge(*broken, code, accept=False):
        in_repo.git("switch", "-qC", "change")
        in_repo.write("broken.json", json.dumps(broken))
        in_repo.commit_all()
        run = in_repo.json("ci", "suite.yaml", "--base", "main", code=code)["suites"][0]["run"]
        if accept:
            in_repo.json("baseline", "set", run)
        in_repo.git("switch", "-qC", "main")

    in_repo.agent(AGENT)
    in_repo.suite(CASES, attempts=N)
    merge("c", "d", code=3, accept=True)
    merge(code=0)
    merge("c", "d", code=1, accept=True)
    merge(code=0)
    merge("c", "d", code=1)


def test_a_red_against_main_still_says_how_the_other_cases_behave(tmp_path):
    team = Team.found(tmp_path, ["a"], broken=[], attempts=N)
    agent = "def answer(question):\n    return {{'answer': {}, 'tool_calls': [{{'name': {}, 'args': {{}}}}]}}"
    team.branch("grows")
    team.author.agent(agent.format("question", "'find'"))
    team.accept(team.job(code=0)["run"])
    suite(team, ["a", "new"])
    team.job(code=0)
    team.merge()
    team.branch("breaks")
    team.author.agent(agent.format("'a'", "'wipe' if question == 'a' else 'find'"))
    assert "`wipe` is called: 0 of 10 → 10 of 10" in team.job(code=1)["comment"]
