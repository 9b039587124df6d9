"""Today's code on the stores that releases wrote. `history.py` and `team_history.py` say what is in them."""

import pytest

from support.project import Project

from .fixture import IN_REPO, RELEASES, TEAM
from .history import REASON


def for_each(name, values_of):
    pairs = [(release, value) for release in RELEASES.values() for value in values_of(release)]
    return pytest.mark.parametrize(("release", name), pairs, ids=str)


def only(release):
    return pytest.mark.parametrize("release", [release], ids=str)


each_baseline = for_each("scope", lambda release: release.history.REVIEWED)
each_reviewed = for_each("scope", lambda release: filter(release.history.REVIEWED.get, release.history.REVIEWED))


REWORDED = {
    " calls made and ": " attempts made and ",
    "ran one round, so its jitter was not measured;": (
        "was asked once about each answer, so how much it varies is unknown."
    ),
}


def reworded(stored):
    """A sentence for people may be put more plainly."""
    for old, new in REWORDED.items() if isinstance(stored, str) else ():
        stored = stored.replace(old, new)
    return stored


def differences(stored, today, path=""):
    """Every stored key must keep its value. New keys may be added."""
    if isinstance(stored, dict) and isinstance(today, dict):
        for key, value in stored.items():
            yield from differences(value, today[key], f"{path}.{key}") if key in today else [f"{path}.{key} is gone"]
    elif isinstance(stored, list) and isinstance(today, list) and len(stored) == len(today):
        for index, pair in enumerate(zip(stored, today, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif reworded(stored) != today or isinstance(stored, bool) != isinstance(today, bool):
        yield f"{path} was {stored!r}, and is {today!r}"


def frozen_commit(project, branch):
    """From the bundle, since a push moves the remote's branch."""
    return project.git("bundle", "list-heads", project.release.bundle, f"refs/heads/{branch}").split()[0]


def assert_nothing_was_rewritten(project, accepted=None):
    """Only the generated pages and the baseline file of `accepted` may change, and the logs of baselines may grow."""
    changed = ("diff", "--name-only", "--no-renames", "--diff-filter=a", "--relative")
    in_code = project.git(*changed, frozen_commit(project, "main"), "--", ":!eval-data")
    assert in_code == (f"{accepted}.baseline" if accepted and project.release.is_team else "")
    store, frozen = Project(project.store), frozen_commit(project, project.release.store_branch)
    for name in store.git(*changed, frozen).splitlines():
        if name.startswith("baselines/") and name.endswith(".txt"):
            assert store.read(name).startswith(store.git("show", f"{frozen}:./{name}"))
        else:
            assert name.startswith("0-review/") or name == "README.md"
    assert project.verifies()


def as_frozen(release, name, *keys):
    shown = release.frozen("show")[f"show {release.runs[name]}"]
    return {key: shown[key] for key in keys}


def assert_reviews_hold(project, scope, result):
    if reviewed := project.release.history.REVIEWED[scope]:
        case, criterion = reviewed
        rows = project.json("show", result["run"], "--case", case)["rows"]
        rulings = {(row[f"criterion.{criterion}.verdict"], row[f"criterion.{criterion}.reason"]) for row in rows}
        assert rulings == {("pass", REASON)}
        if scope == "desk":
            assert [row["metric.answer_relevancy"] for row in rows] == [0.75, 0.75]
    assert list(differences(as_frozen(project.release, scope, "summary", "criteria", "metrics"), result)) == []


def assert_labels_hold(project):
    stored = as_frozen(project.release, "desk", "corrected")
    assert stored["corrected"]["criteria"]["tone"]["labels"] == 3
    assert list(differences(stored, project.json("show", project.release.runs["desk"]))) == []


def test_differences_allow_new_keys_and_nothing_else():
    assert list(differences({"a": [{"b": 1}]}, {"a": [{"b": 1, "c": 2}], "d": 3})) == []
    for today in ({}, {"a": []}, {"a": [{}]}, {"a": [{"b": 2}]}, {"a": [{"b": True}]}, {"a": [{"b": 1}, {"b": 1}]}):
        assert list(differences({"a": [{"b": 1}]}, today))


def test_a_new_clone_gets_the_store_and_verifies(release, tmp_path):
    released = release.clone(tmp_path)
    if release.is_team:
        assert not released.store.exists()
        released.json("sync")
        assert len(Project(released.store).git("tag", "--list", "baseline/*").split()) == len(
            released.records("baseline")
        )
    result = released.json("verify")
    assert (result["ok"], result["problems"], result["uncommitted"]) == (True, [], 0)
    assert result["records"] == sum(path.suffix == ".json" for path in released.files())


@for_each("command", lambda release: release.history.readings(release.runs))
def test_it_gives_the_same_results(released, server, command):
    for line, stored in released.release.frozen(command).items():
        assert list(differences(stored, released.json(*line.split(), code=None))) == [], line
    assert (server.requests, released.calls()) == ([], [])
    for repository, branch in ((released, "main"), (Project(released.store), released.release.store_branch)):
        assert repository.git("status", "--porcelain") == ""
        assert repository.git("rev-parse", "HEAD") == frozen_commit(released, branch)


@each_baseline
def test_the_unchanged_agent_is_no_change_and_reviews_and_calibration_hold(released, server, scope):
    result = released.json("run", f"{scope}.yaml", "--gate", "--strict")
    gate = result["gate"]
    assert (gate["verdict"], gate["before"]["run"], gate["flips"]) == ("no_change", released.release.runs[scope], [])
    assert (gate["agent_changes"], gate["judge_changes"], gate["waivers"]) == ([], [], [])
    assert (len(released.calls()), server.requests) == (result["attempts"], [])
    assert_reviews_hold(released, scope, result)
    # A judge with no calibration in force would be refused here.
    assert released.json("baseline", "set", result["run"])["waived"] == []
    assert_nothing_was_rewritten(released, accepted=scope)


@only(TEAM)
@pytest.mark.parametrize("is_new_code", [False, True], ids=["main", "branch"])
def test_the_unchanged_agent_is_no_change_in_a_job(release, released, server, is_new_code):
    if is_new_code:
        released.write("unused.py", "UNUSED = 1\n")
        released.commit_all()
    scopes = list(release.history.REVIEWED)
    job = released.json("ci", *(f"{scope}.yaml" for scope in scopes))
    for scope, gate in zip(scopes, job["suites"], strict=True):
        assert (gate["verdict"], gate["waivers"]) == ("no_change", [])
        # On main a job may take the baseline's own run, which is then compared with the baseline before it.
        if is_new_code or gate["run"] != release.runs[scope]:
            assert (gate["before"]["run"], gate["flips"], gate["judge_changes"]) == (release.runs[scope], [], [])
            assert is_new_code or gate["agent_changes"] == []
        assert_reviews_hold(released, scope, released.json("show", gate["run"]))
    assert server.requests == []
    assert_labels_hold(released)
    assert_nothing_was_rewritten(released)


@only(TEAM)
def test_labels_outlive_judging_again_and_the_draw_goes_on(release, released, tmp_path):
    released.json("judge", release.runs["desk"], "--fresh")
    assert_labels_hold(released)
    asked = released.json("review", release.runs["desk"], "--sample", 4, "--export", tmp_path / "sample.csv")
    assert (asked["corrected"]["drawn"], len(asked["sample"])) == (4, 1)
    assert_nothing_was_rewritten(released)


@only(TEAM)
def test_the_short_run_is_filled_with_only_the_calls_that_it_saved(release, released):
    saved = as_frozen(release, "short", "until_sure")["until_sure"]["saved"]
    result = released.json("resume", release.runs["short"])
    assert (len(released.calls()), result["passes"]) == (saved, 12)
    released.json("baseline", "set", result["run"])
    assert_nothing_was_rewritten(released, accepted="steady")


@only(TEAM)
def test_the_review_of_a_check_lapses_when_its_data_file_changes(released):
    released.write("data/banned.txt", "obviously\n")
    assert released.json("run", "words.yaml", code=1)["summary"]["fail"] == 1


@only(IN_REPO)
def test_a_judge_that_the_calibration_does_not_cover_is_asked_and_refused(released, server):
    released.write("shapes.yaml", released.read("shapes.yaml").replace("temperature: 0", "temperature: 1"))
    run = released.json("run", "shapes.yaml", code=None)["run"]
    assert server.requests
    assert "uncalibrated" in released.refused("baseline", "set", run)


def test_the_open_run_resumes_and_sends_only_what_it_lacks(released):
    result = released.json("resume", released.release.runs["open"])
    assert (result["run"], result["sealed"], result["passes"]) == (released.release.runs["open"], True, 2)
    assert released.calls() == ["How long does shipping take?"]
    assert_nothing_was_rewritten(released)


@each_baseline
def test_every_attempt_of_a_baseline_is_reused(released, server, scope):
    result = released.json("run", f"{scope}.yaml", "--reuse", "baseline")
    assert (result["reused"], released.calls(), server.requests) == (result["attempts"], [], [])
    assert_reviews_hold(released, scope, result)
    assert_nothing_was_rewritten(released)


@each_baseline
def test_judging_a_baseline_again_asks_nothing_and_changes_nothing(released, server, scope):
    result = released.json("judge", "baseline", "--scope", scope)
    assert (server.requests, released.calls()) == ([], [])
    assert_reviews_hold(released, scope, result)
    assert_nothing_was_rewritten(released)


@each_reviewed
def test_reviews_hold_when_the_suite_gains_a_description(released, server, scope):
    released.write(f"{scope}.yaml", released.read(f"{scope}.yaml") + "description: Now described.\n")
    result = released.json("run", f"{scope}.yaml", "--gate", "--strict")
    assert (result["gate"]["verdict"], server.requests) == ("no_change", [])
    assert_reviews_hold(released, scope, result)


def test_the_report_builds(released):
    built = released.json("report")
    assert built["runs"] == len(released.release.runs)
    site = "".join(page.read_text(encoding="utf-8") for page in released.folder.glob("giteval-report/**/*.html"))
    assert [run for run in released.release.runs.values() if run not in site] == []
    assert_nothing_was_rewritten(released)
