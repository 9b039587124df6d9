"""The last release's own code and today's, in two clones of one remote."""

from functools import partial

import pytest

from support.project import Project
from support.team import Origin, holders

from .fixture import IN_REPO, TEAM

# In answers, contexts and gold answers.
TEXT = "free for 30"


@pytest.fixture
def old(released, in_last_release, tmp_path):
    """Runs the release in a clone of its own, which has synced."""
    run = partial(in_last_release, Origin(tmp_path).clone("old", "-b", "main"))
    assert run("sync")["exit"] == 0
    return run


def erase(project, code=0):
    return project.json("erase", "--matching", TEXT.upper(), "--reason", "Asked", "--yes", code=code)


@pytest.mark.long
@pytest.mark.parametrize("release", [TEAM], ids=str)
def test_the_release_refuses_what_it_cannot_read_and_harms_nothing(released, old, tmp_path):
    new = released.json("run", "words.yaml", code=None)["run"]
    released.json("sync")
    assert old("sync")["exit"] == 0
    for command in (("show", new), ("log",), ("verify",), ("report",)):
        refusal = old(*command)
        assert (refusal["exit"], refusal["error"]) == (2, "newer_format"), command
        assert "upgrade giteval" in refusal["problems"][0]["message"]
    its_own = old("run", "words.yaml", "--gate")["run"]
    assert old("sync")["exit"] == 0
    released.json("sync")
    assert [released.json("show", run)["run"] for run in (new, its_own)] == [new, its_own]
    assert (Origin(tmp_path).bulks(), released.verifies()) == ({new}, True)


@pytest.mark.long
@pytest.mark.parametrize("release", [TEAM], ids=str)
@pytest.mark.parametrize("command", [("sync",), ("ci", "steady.yaml")], ids=" ".join)
def test_what_the_release_pushes_back_is_erased_again(released, old, tmp_path, command):
    origin, log = Origin(tmp_path), released.json("log")["runs"]

    def on_remote():
        return origin.git("log", "-1", "--format=%h", "-i", f"-G{TEXT}", "eval-data", "--tags=baseline/*")

    erase(released)
    assert (on_remote(), holders(TEXT, released.store_repo)) == ("", [])
    assert (released.json("log")["runs"], released.verifies()) == (log, True)
    assert old("sync")["exit"] == 3
    assert on_remote() == ""
    assert old("sync", "--repair")["exit"] == 0
    assert on_remote()
    clone = released if command == ("sync",) else origin.clone("job", "-b", "main")
    assert "erased again" in " ".join(clone.json(*command, code=None)["notices"])
    assert (on_remote(), clone.verifies()) == ("", True)


def test_a_released_store_is_erased_and_its_baseline_still_gates(released):
    log = released.json("log")["runs"]
    assert erase(released, code=3 if released.release is IN_REPO else 0)["records"]
    assert holders(TEXT, Project(released.store)) == []
    assert (released.json("log")["runs"], released.verifies()) == (log, True)
    released.json("report")
    scope = "steady" if released.release.is_team else "shapes"
    assert released.json("run", f"{scope}.yaml", "--gate")["gate"]["verdict"] == "no_change"
