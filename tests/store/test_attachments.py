"""An attachment is kept, shared, checked and erased as any record is."""

from giteval.engine.ci.base_suite import suite_at
from giteval.engine.code.worktree import Worktree
from giteval.store.location import find_store
from giteval.suites.loader import load_suite
from support.media import b64, parts_sent, png
from support.pull_requests import Team
from support.team import Origin, holders

OWN, SHARED = png(1, 100), png(2, 100)
ANY = [{"id": "ok", "check": "not_contains", "value": "dog"}]


def test_a_teammate_judges_it_and_erasing_a_case_takes_only_its_own(tmp_path, server):
    origin = Origin(tmp_path)
    first = origin.found()
    first.agent("def answer(given):\n    return 'A cat.'")
    first.write("own.png", OWN)
    first.write("shared.png", SHARED)
    both = {"photos": [{"file": "own.png"}, {"file": "shared.png"}]}
    cases = [{"id": "a", "input": both}, {"id": "b", "input": {"file": "shared.png"}}]
    first.suite(cases, judge=server.judge(concurrency=1), criteria=[{"judge": "Right."}])
    first.run()
    first.json("sync")

    second = origin.member("second")
    second.json("judge", "latest", "--fresh")
    assert list(map(parts_sent, server.requests[2:])) == [[OWN, SHARED], [SHARED]]

    assert second.cli("erase", "--matching", b64(OWN)[500:504], "--reason", "-", "--yes").code == 0
    assert holders(b64(OWN)[:200], second) != []
    second.json("erase", "--case", "a", "--reason", "Asked", "--yes")
    assert (holders(b64(OWN)[:200], second), "own.png" in str(second.records("case"))) == ([], False)
    assert holders(b64(SHARED)[:200], second) != []
    second.json("verify")
    second.json("report")
    assert [file.read_bytes() for file in second.folder.glob("giteval-report/attachments/*")] == [SHARED]

    next(second.store.glob("defs/attachments/*")).unlink()
    assert "defs/attachments" in second.cli("verify").out


def test_a_job_notices_an_edited_file_that_the_agent_ignores(tmp_path):
    team = Team(tmp_path)
    team.origin.found().agent("def answer(given):\n    return 'A cat.'")
    team.author.write("data/a.png", OWN)
    team.author.lines("data/cases.jsonl", [{"id": "a", "input": {"file": "a.png"}}])
    team.author.suite("data/cases.jsonl", criteria=ANY, agent={"python": "agent.py:answer", "ignore": ["data/**"]})
    team.push()
    team.origin.clone("runner")
    team.accept(team.main_job(code=3)["run"])

    team.branch("edit")
    team.author.write("data/a.png", SHARED)
    assert "case a (input) was edited" in team.job(code=3)["comment"].replace("\\", "")
    suite = load_suite(team.runner.folder / "suite.yaml")
    paths = Worktree(suite, find_store(team.runner.store)).paths
    base, fault = suite_at(paths, paths.files_at(team.runner.git("rev-parse", "HEAD^")), "suite.yaml", suite)
    assert (base.attachment(base.cases["a"].input["file"]).content, fault) == (OWN, None)
