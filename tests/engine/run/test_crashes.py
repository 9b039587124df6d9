import errno
import json
import os
import signal

import pytest

from benchmarks import crashes
from giteval.store.store import Store
from giteval.store.write.journal import Journal
from support.project import by_id, wait_until

# Waits at each case that has a file named after it.
BLOCKING = """
import time
def answer(q):
    log(q)
    while pathlib.Path(__file__).with_name(f"hold-{q}").exists():
        time.sleep(0.02)
    return q
"""
CASES = list("123456789")


@pytest.fixture
def nine(project):
    project.agent(BLOCKING)
    project.suite(CASES, policy={"concurrency": 1})
    return project


def stop_at(project, case, number, *command):
    hold = project.write(f"hold-{case}", "")
    process = project.spawn(*command, "--json")
    try:
        wait_until(lambda: case in project.calls())
        process.send_signal(number)
        out, err = process.communicate(timeout=60)
    finally:
        process.kill()
    hold.unlink()
    assert "Traceback" not in err
    return process.returncode, out


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_stopped_during_case_seven_of_nine(nine, number):
    code, out = stop_at(nine, "7", number, "run", "suite.yaml")
    if number != signal.SIGKILL:
        assert (code, json.loads(out)["summary"]["pass"], nine.json("verify")["uncommitted"]) == (3, 6, 0)
    assert nine.verifies()
    shown = nine.json("show")
    assert [(case["valid"], case["unknown"]) for case in shown["cases"]] == [(1, 0)] * 6 + [(0, 1), (0, 0), (0, 0)]

    resumed = nine.json("resume", "latest", code=3)
    assert (nine.calls(), by_id(resumed)["7"]["verdict"], resumed["sealed"]) == (CASES, "incomplete", False)

    replaced = nine.json("resume", "latest", "--replace-unknown")
    assert (nine.calls(), by_id(replaced)["7"]["unknown"], replaced["sealed"]) == ([*CASES, "7"], 1, True)
    assert nine.verifies()


def test_the_resume_is_killed_too(nine):
    stop_at(nine, "3", signal.SIGKILL, "run", "suite.yaml")
    stop_at(nine, "6", signal.SIGKILL, "resume", "latest")
    assert nine.json("resume", "latest", code=3)["summary"] == {"pass": 7, "fail": 0, "pending": 0, "incomplete": 2}
    assert nine.calls() == CASES


def test_commit_after_a_kill_carries_the_unknown_call_to_other_clones(nine):
    nine.commit_all()
    stop_at(nine, "8", signal.SIGKILL, "run", "suite.yaml")
    nine.json("commit")
    clone = nine.clone_with_store("elsewhere")
    clone.json("resume", "latest", code=3)
    assert clone.calls() == ["9"]


def test_files_that_a_power_cut_emptied_come_back_from_the_journal(nine):
    stop_at(nine, "5", signal.SIGKILL, "run", "suite.yaml")
    for path in nine.files():
        if path.parent.name in ("attempts", "cases"):
            path.write_bytes(b"")
    assert nine.json("resume", "latest", code=3)["summary"]["pass"] == 8
    assert (nine.calls(), nine.verifies()) == (CASES, True)


def test_two_processes_cannot_drive_one_run(nine):
    hold = nine.write("hold-2", "")
    process = nine.spawn("run", "suite.yaml")
    try:
        wait_until(lambda: "2" in nine.calls())
        for verb in ("resume", "seal", "judge"):
            assert nine.json(verb, "latest", code=2)["error"] == "run_locked"
        assert "right now" in nine.json("show")["notices"][0]
    finally:
        hold.unlink()
        process.communicate(timeout=60)
    assert (process.returncode, nine.calls()) == (0, CASES)


@pytest.mark.parametrize("writes", [14, 17, 20])
def test_a_full_disk_loses_no_finished_attempt(project, monkeypatch, writes):
    """From some write on, nothing fits until the run's reserve is freed, and then only the journal does."""
    project.agent("import time\ndef answer(q):\n    log(q)\n    time.sleep(0.01 * int(q))\n    return q")
    project.suite(CASES)
    left = iter(range(writes))

    def filling(original, *, fits_in_reserve):
        def write(*arguments, **options):
            has_reserve = any(project.store.glob(".git/giteval/*/runs/*.reserve"))
            if next(left, None) is None and (has_reserve or not fits_in_reserve):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return original(*arguments, **options)

        return write

    with monkeypatch.context() as patch:
        patch.setattr(Store, "write", filling(Store.write, fits_in_reserve=False))
        patch.setattr(Journal, "append", filling(Journal.append, fits_in_reserve=True))
        assert "No space left" in project.refused("run", "suite.yaml")
    assert project.verifies()
    assert project.json("resume", "latest")["summary"]["pass"] == 9
    assert sorted(project.calls()) == CASES


@pytest.fixture
def short(project):
    """An open run in which `b` could not connect."""
    project.agent(
        "def answer(q):\n    log(q)\n    if q == 'b' and pathlib.Path('down').exists():\n"
        "        raise ConnectionError\n    return q"
    )
    project.write("docs/a.md", "text")
    project.suite(["a", "b"], policy={"replacements": 0}, collection="docs")
    down = project.write("down", "")
    project.run(code=3)
    down.unlink()
    return project


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.agent(), "the file agent.py changed"),
        (lambda p: p.write("docs/a.md", "other"), "a.md"),
        (lambda p: p.suite(["a", "b", "c"], collection="docs"), "case c was added"),
        (lambda p: p.suite(["a", "b"], collection="docs", policy={"timeout": 5}), "policy.timeout"),
    ],
)
def test_resume_refuses_a_changed_agent_or_scene(short, change, message):
    change(short)
    assert message in short.refused("resume", "latest")
    assert len(short.calls()) == 2


def test_resuming_a_sealed_run_makes_a_new_one_that_refers_to_it(short):
    sealed = short.json("seal", "latest")
    assert (sealed["sealed"], sealed["summary"]["incomplete"]) == (True, 1)
    before = short.files()
    resumed = short.json("resume", "latest")
    assert (resumed["resume_of"], resumed["summary"]["pass"], resumed["reused"]) == (sealed["run"], 2, 2)
    assert [attempt["case"] for attempt in short.attempts(resumed["run"])] == ["b"]
    assert before.items() <= short.files().items()
    assert "already continues it" in short.refused("resume", sealed["run"])
    assert "nothing was sent" in short.json("resume", "latest")["notices"][0]
    assert (len(short.calls()), short.verifies()) == (3, True)


def test_a_collection_that_changed_during_the_run_is_reported_at_the_seal(project):
    project.write("docs/a.md", "text")
    project.agent("def answer(q, session):\n    (session.collection / 'a.md').write_text('edited')\n    return q")
    project.suite(collection="docs")
    assert project.run()["caveats"] == ["The collection changed during the run: a.md."]
    assert project.records("seal")[0]["changed_documents"] == ["a.md"]


def test_kills_at_random_moments(tmp_path, benchmarks_in_process):
    tally = crashes.trial_many(tmp_path, kills=3, seed=1)
    assert (tally.killed_while_running, tally.killed_with_unfinished_attempts) == (3, 3)
    assert (tally.lost, tally.sent_twice, tally.verified) == (0, 0, 3)
