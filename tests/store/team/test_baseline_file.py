"""The baseline as a file in the code, in real clones of a bare repository."""

import shlex

import pytest

from giteval.reports.exports.markdown import COMMENT_LIMIT
from giteval.store import catalog
from giteval.store.location import find_store
from support.isolation import copy_team, template_folder
from support.project import Project
from support.team import Origin

FILE = "suite.baseline"
CASES = ["a", "b", "<<<<<<< c", "record: d\u2028"]


def answer(project, wrong=""):
    """Commits an agent that gets the cases in `wrong` wrong, and runs it."""
    project.write("agent.py", f"def answer(question):\n    return 'no' if question in {list(wrong)!r} else question\n")
    project.commit_all()
    return project.run()["run"]


def accept(project, run="latest", reason="Intended"):
    made = project.json("baseline", "set", run, "--reason", reason)
    project.commit_all("Accept")
    return made


def current(project):
    return [baseline["run"] for baseline in project.json("baseline", "list")["baselines"] if baseline["current"]]


def reasons(project, *arguments):
    return " ".join(project.json("gate", *arguments, code=3)["reasons"])


def clone(project, name):
    return Origin(project.folder.parent).member(name)


def commands(project):
    return project.read("../comment.md").partition("```sh\n")[2].partition("\n```")[0].split("\n")


def follow(project, lines):
    for program, *arguments in map(shlex.split, lines):
        if program == "git":
            project.git(*arguments)
        else:
            project.json(*arguments)


def start(tmp_path, *options):
    project = Project(tmp_path / "first")
    project.suite([{"id": name, "input": name[0], "expected": name[0]} for name in CASES], gate={"strict": True})
    project.write(".gitignore", "__pycache__/\n")
    project.git("init", "-q", "-b", "main")
    project.git("remote", "add", "origin", Origin(tmp_path).folder.as_uri())
    project.commit_all()
    project.json("init", *options)
    project.first = answer(project)
    accept(project, reason="The first\nrecord: one")
    project.git("push", "-q", "-u", "origin", "main")
    return project


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    with template_folder(tmp_path_factory) as folder:
        project = start(folder, "--branch", "eval-data")
        project.json("sync")
    return project


@pytest.fixture
def team(template, tmp_path):
    copy_team(template.folder.parent, tmp_path)
    project = Project(tmp_path / "first")
    project.first = template.first
    return project


def test_a_baseline_moves_with_a_rebase_and_a_squash_merge_and_no_sooner(team, monkeypatch):
    team.git("switch", "-qc", "work")
    run = answer(team, "a")
    assert accept(team)["supersedes"] != []
    changed = [line for line in team.git("show", "--format=", "-U0").split("\n") if line.startswith(("+ ", "- "))]
    assert changed == ["-  a: pass 1/1", "+  a: fail 0/1"]
    assert team.json("gate")["verdict"] == "no_change"
    team.json("sync")

    team.git("switch", "-q", "main")
    assert current(team) == [team.first]
    assert team.json("show", "baseline")["run"] == team.first
    assert team.json("gate", run, code=1)["verdict"] == "regressed"
    team.json("report", "--out", "../site")
    monkeypatch.chdir(team.folder)
    assert catalog.in_force(find_store(), "s", ref="work").runs == {run}

    team.commit_all("Meanwhile")
    team.git("rebase", "-q", "main", "work")
    assert current(team) == [run]
    team.git("switch", "-q", "main")
    team.git("merge", "--squash", "work")
    team.commit_all("Squashed")
    team.git("push", "-q")
    new = clone(team, "new")
    assert current(new) == [run]
    new.json("gate")
    new.write("agent.py", "def answer(question):\n    return 'other code'\n")
    assert "stale" in reasons(new)


def test_two_branches_that_both_accept_conflict_and_a_new_acceptance_follows_both(team):
    hashes = []
    for name in "ab":
        team.git("switch", "-qc", name, "main")
        answer(team, name)
        hashes.append(accept(team)["baseline"])
    assert team.json("verify")["notices"] == []
    team.git("merge", "a", check=False)
    assert FILE in team.git("diff", "--name-only", "--diff-filter=U")
    team.git("checkout", "--ours", "agent.py")
    assert "conflict markers" in " ".join(team.run("--gate", code=3)["gate"]["reasons"])
    assert accept(team)["supersedes"] == sorted(hashes)
    team.json("gate")


def test_an_unpushed_record_names_who_must_sync(team):
    team.git("-C", "eval-data", "config", "user.name", "Ada")
    author = accept(team)["author"]
    team.git("push", "-q")
    other = clone(team, "other")
    assert f"{author} must run `giteval sync`" in other.refused("compare", "baseline", "latest")
    assert f"{author} must run `giteval sync`" in reasons(other, "--markdown", "../comment.md")
    assert commands(other) == [""]
    team.json("sync")
    other.json("sync")
    other.json("gate")


def test_a_file_that_its_record_does_not_bear_out_is_no_baseline(team):
    text = team.read(FILE)
    digest = text.partition("record: ")[2][:64]
    flipped = digest[:-1] + ("0" if digest[-1] != "0" else "1")
    for edited, said in [
        (text.replace(digest, digest[:40]), "64 digits"),
        (text.replace(digest, flipped), "is not the hash"),
        (text.replace("a: pass", "a: fail"), "line 10 disagrees"),
        (text.replace("  b: pass 1/1\n", ""), "disagrees"),
        (text + "  z: pass 1/1\n", "line 13 disagrees"),
        (text.replace("suite: s", "suite: t"), "line 2 disagrees"),
        (text.replace("The first", "Another"), "line 6 disagrees"),
        ("", "64 digits"),
    ]:
        team.write(FILE, edited.encode())
        assert said in reasons(team), edited
        assert said in team.refused("show", "baseline")
    team.write(FILE, b"\xff\0")
    assert "64 digits" in reasons(team, "latest")
    team.write(".secrets.baseline", "{}")
    for encoding in ("utf-8-sig", "utf-16"):
        team.write(FILE, text.replace("\n", "\r\n").encode(encoding))
        team.json("gate")


def test_without_a_file_there_is_no_baseline_and_the_stores_own_is_offered(team):
    (team.folder / FILE).unlink()
    said = reasons(team)
    assert "s has no baseline" in said
    accept(team, said.partition("keep it with `giteval baseline set ")[2].partition("`")[0])
    assert current(team) == [team.first]


def test_a_renamed_suite_takes_its_file_along(team):
    team.git("mv", "suite.yaml", "renamed.yaml")
    assert "`git mv` this file" in reasons(team, "latest")
    team.json("run", "renamed.yaml")
    accept(team)
    assert [path.name for path in team.folder.glob("*.baseline")] == ["renamed.baseline"]
    team.json("gate")
    team.write("renamed.yaml", team.read("renamed.yaml").replace("suite: s", "suite: t").encode())
    assert "is named t" in team.refused("baseline", "set", "latest")
    team.suite(file="renamed.yml", suite="u")
    team.json("run", "renamed.yml")
    assert "would both keep their baseline in renamed.baseline" in team.refused("baseline", "set", "latest")


def test_the_comments_commands_accept_a_removed_and_an_edited_case_from_a_folder_below(team):
    team.suite([{"id": "a", "input": "z", "expected": "z"}, "b"])
    team.write("docs/notes.md", "")
    team.commit_all()
    below = Project(team.folder / "docs")
    below.json("run", "../suite.yaml", "--gate", "--markdown", "../../comment.md", code=3)
    assert "Type this in docs/" in team.read("../comment.md")
    follow(below, commands(team))
    assert team.read(FILE).endswith("cases:\n  a: pass 1/1\n  b: pass 1/1\n")
    assert team.git("status", "--porcelain") == ""
    clone(team, "new").json("gate")


def test_the_comments_commands_accept_a_run_that_another_clone_made_on_a_merge_commit(team):
    team.git("switch", "-qc", "work")
    team.write("agent.py", "def answer(question):\n    return 'no'\n")
    team.commit_all()
    team.git("push", "-q", "-u", "origin", "work")
    job = clone(team, "job")
    job.git("switch", "-q", "--detach")
    job.git("merge", "-q", "--no-ff", "--no-edit", "origin/work")
    run = job.run("--gate", "--markdown", "../comment.md", code=1)["run"]
    job.json("sync")
    lines = commands(job)
    assert lines == [f'giteval baseline set {run} --reason "…" --push']
    follow(team, lines)
    team.json("gate", "--markdown", "../comment.md")
    assert commands(team) == [""]
    job.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "work")
    job.json("sync")
    assert current(job) == [run]


def test_the_comment_names_a_dedicated_stores_branch_and_offers_no_run_that_would_be_refused(tmp_path):
    project = start(tmp_path)
    project.git("init", "-q", "--bare", "../store.git")
    project.git("-C", "eval-data", "remote", "add", "origin", tmp_path / "store.git")
    project.git("-C", "eval-data", "switch", "-qc", "pr-7")
    run = answer(project, "a")
    project.git("-C", "eval-data", "push", "-qu", "origin", "pr-7")
    project.json("gate", "--markdown", "../comment.md", code=1)
    lines = commands(project)
    assert "git -C eval-data switch pr-7" in lines
    project.run("--cases", "a", "--gate", "--markdown", "../comment.md", code=1)
    comment = project.read("../comment.md")
    assert "baseline set" not in comment
    assert "--reuse" in comment
    assert len(comment.encode()) <= COMMENT_LIMIT
    project.git("push", "-q")
    other = project.clone("other")
    other.git("clone", "-q", "-b", "pr-7", tmp_path / "store.git", "eval-data")
    other.git("-C", "eval-data", "switch", "-qc", "elsewhere", "HEAD~1")
    follow(other, lines)
    project.git("-C", "eval-data", "pull", "-q", "--no-rebase", "--no-edit")
    assert current(project) == [run]


def test_beside_the_code_verify_fails_the_second_branch_that_sets_a_baseline(tmp_path):
    project = start(tmp_path, "--in-repo")
    for name in "ab":
        project.git("switch", "-qc", name, "main")
        run = answer(project, name)
        project.git("push", "-qu", "origin", name)
        project.json("gate", "--markdown", "../comment.md", code=1)
        assert commands(project) == ["git pull", f'giteval baseline set {run} --reason "…" --push']
        follow(project, commands(project))
        project.json("verify", "--since", "main")
    assert not (project.folder / FILE).exists()
    project.git("branch", "idle", "main")
    project.git("branch", "-f", "main", "a")
    [problem] = project.json("verify", "--since", "main", "--only-new", code=1)["problems"]
    assert "Merge main, run the suite, and set the baseline again" in problem["message"]
    project.git("push", "-q", "origin", "main")
    job = project.cli("ci", "suite.yaml", "--base", "main")
    assert job.code != 0
    assert "set the baseline again" in job.out + job.err
    project.git("merge", "-q", "--no-edit", "-X", "ours", "main")
    assert "2 current baselines" in " ".join(project.json("verify")["notices"])
    project.json("verify", "--since", "main", code=1)
    accept(project, run)
    assert project.json("verify", "--since", "main")["notices"] == []
    project.git("switch", "-q", "idle")
    project.json("verify", "--since", "main")
