import hashlib
import json
import shutil
import subprocess

import pytest

from giteval.store.write import commits
from support import warm
from support.project import Project, messages


def with_a_suite(project):
    project.agent()
    project.suite(["a", "b"])
    project.write(".gitignore", "calls.log\n")
    project.commit_all()
    return project


@pytest.fixture
def ready(project):
    return with_a_suite(project)


@pytest.fixture
def beside(in_repo):
    return with_a_suite(in_repo)


def test_records_are_named_by_their_bytes_and_readable(project):
    project.recorded({"问题": ["你好"]})
    files = {path: data for path, data in project.files().items() if path.suffix == ".json"}
    assert {json.loads(data)["kind"] for data in files.values()} >= {"suite", "case", "run", "seal", "revision"}
    for path, data in files.items():
        record = json.loads(data)
        assert path.stem == hashlib.sha256(data).hexdigest()[:16]
        assert (record["format"], list(record)) == (3, sorted(record))
        assert str(project.folder).encode() not in data
    assert any("你好".encode() in data for data in files.values())


def test_a_dedicated_store_is_its_own_repository_and_leaves_the_code_clean(bare, isolated):
    bare.git("init", "-q")
    (isolated / ".gitconfig").write_text("")
    bare.git("config", "user.name", "Only Here")
    bare.git("config", "user.email", "here@example.invalid")
    bare.json("init", "--no-starter")
    assert bare.git("status", "--porcelain") == ""
    ran = bare.recorded({"a": ["no"]})
    assert Project(bare.store).git("log", "--format=%an: %s").splitlines() == [
        f"Only Here: Run s {ran['run'][-6:]}: 1 failed, 0 passed of 1 case",
        "Only Here: Start the evaluation store",
    ]
    assert bare.json("init")["created"] is False


def test_the_store_is_found_by_flag_then_variable_then_upwards(ready, monkeypatch):
    ready.json("init", "--store", "../other")
    ran = ready.run()
    (ready.folder / "deep/er").mkdir(parents=True)
    assert Project(ready.folder / "deep/er").json("show")["run"] == ran["run"]
    monkeypatch.setenv("GITEVAL_STORE", "../other")
    assert ready.json("log")["runs"] == []
    assert len(ready.json("log", "--store", "eval-data")["runs"]) == 1


def test_the_users_work_is_never_touched(beside):
    beside.write("staged.txt", "staged")
    beside.git("add", "staged.txt")
    beside.write("staged.txt", "then edited")
    beside.write("untracked.txt", "loose")
    before = beside.git("status", "--porcelain"), beside.git("diff"), beside.git("diff", "--cached")
    beside.run()
    beside.json("baseline", "set", "latest")
    assert (beside.git("status", "--porcelain"), beside.git("diff"), beside.git("diff", "--cached")) == before
    assert all(
        name.startswith("eval-data/") for name in beside.git("diff", "--name-only", "HEAD~2", "HEAD").split("\n")
    )


def test_a_run_pins_the_code_commit_and_whether_it_was_dirty(ready):
    head = ready.git("rev-parse", "HEAD")
    assert ready.records("run", ready.run()["run"])[0]["code"] == {"commit": head, "dirty": False}
    ready.agent("def answer(q): return q")
    assert ready.records("run", ready.run()["run"])[0]["code"]["dirty"] is True


def test_runs_are_named_by_id_prefix_short_name_and_revision(ready):
    first, second = ready.run(), ready.run()
    again = ready.json("judge", first["run"])
    assert ready.json("show", "latest")["run"] == second["run"]
    assert ready.json("show", first["run"][:-1])["revision"] == again["revision"]
    assert ready.json("show", f"{first['run'][-6:]}@{first['revision'][:6]}")["revision"] == first["revision"]
    assert "2 runs start so" in ready.refused("show", "2")
    assert [run["run"] for run in ready.json("log")["runs"]] == [second["run"], first["run"]]


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("damage", ["edited", "deleted"])
@pytest.mark.parametrize("folder", ["attempts", "revisions", "cases"])
def test_verify_names_the_damaged_record(ready, folder, damage, committed):
    ready.run()
    victim = next(path for path in ready.files() if path.parent.name == folder)
    victim.write_bytes(victim.read_bytes() + b" ") if damage == "edited" else victim.unlink()
    if committed:
        ready.store_repo.commit_all()
    [problem] = ready.json("verify", code=1)["problems"]
    assert problem["where"] == victim.relative_to(ready.store).as_posix()
    assert f"was {damage}" in problem["message"]


def test_since_limits_how_far_back_verify_looks(ready):
    shutil.rmtree(ready.store / "runs" / ready.run()["run"])
    ready.store_repo.commit_all("Lose a whole run")
    ready.run()
    assert "was deleted in commit" in messages(ready.json("verify", code=1))
    ready.json("verify", "--since", "HEAD~2", code=1)
    ready.json("verify", "--since", "HEAD~1", code=0)
    assert "no such commit" in ready.refused("verify", "--since", "--output=x")


def test_verify_finds_a_reference_that_was_never_committed(ready):
    ready.store_repo.git("checkout", "-q", "--detach")
    ready.run()
    next(path for path in ready.files() if path.parent.name == "judgments").unlink()
    assert "dangling" in messages(ready.json("verify", code=1))


def test_verify_sees_a_merge_that_dropped_records(ready):
    ready.store_repo.git("checkout", "-q", "-b", "side")
    ready.run()
    ready.store_repo.git("checkout", "-q", "main")
    ready.store_repo.commit_all()
    ready.store_repo.git("merge", "-q", "-s", "ours", "side")
    assert "was deleted" in messages(ready.json("verify", code=1))


def test_an_edited_record_is_neither_shown_nor_committed(ready):
    ready.run()
    victim = next(path for path in ready.files() if path.parent.name == "judgments")
    victim.write_bytes(victim.read_bytes().replace(b'"pass"', b'"fail"'))
    assert "was edited" in ready.refused("review", "latest")
    ready.json("baseline", "set", "latest")
    assert ready.store_repo.git("log", "--diff-filter=M", "--format=%h") == ""


def test_a_newer_format_asks_for_an_upgrade(ready):
    data = b'{"format": 99, "kind": "baseline"}'
    ready.write(f"eval-data/baselines/{hashlib.sha256(data).hexdigest()[:16]}.json", data)
    assert "upgrade giteval" in ready.refused("baseline", "list")


def test_two_branches_merge_without_conflict(ready):
    ready.store_repo.git("checkout", "-q", "-b", "side")
    ready.run()
    ready.store_repo.git("checkout", "-q", "main")
    ready.run()
    ready.store_repo.git("merge", "-q", "side")
    assert len(ready.json("log")["runs"]) == 2
    assert ready.verifies()


def test_a_clone_with_autocrlf_has_the_same_identities(beside):
    beside.write("cases.csv", 'id,input,expected\na,"x\ny",x\n')
    beside.write("docs/a.md", "# A\n\nText\n")
    beside.suite("cases.csv", collection="docs", criteria=[{"check": "contains"}])
    beside.commit_all()
    beside.run()
    beside.json("baseline", "set", "latest")
    clone = beside.clone("windows", "-c", "core.autocrlf=true")
    assert b"\r\n" in (clone.folder / "cases.csv").read_bytes()
    gate = clone.run("--gate", code=0)["gate"]
    assert (gate["comparable"], gate["agent_changes"], clone.verifies()) == (True, [], True)


def test_a_shallow_clone_without_tags_gates_and_says_what_verify_could_not_do(beside):
    beside.run()
    tag = beside.json("baseline", "set", "latest")["tag"]
    assert beside.git("cat-file", "-t", tag) == "tag"
    clone = beside.clone("shallow", "--depth=1", "--no-tags")
    assert clone.run("--gate", code=0)["gate"]["verdict"] == "no_change"
    assert "could not check the history" in clone.cli("verify").out


def test_a_linked_worktree_with_spaces_and_chinese_in_its_path(beside):
    tree = Project(beside.folder.parent / "我的 tree [1]")
    beside.git("worktree", "add", "-q", "-b", "side", tree.folder)
    assert tree.run()["commit"] == beside.git("rev-parse", "side")
    assert (tree.git("status", "--porcelain"), beside.json("log")["runs"], tree.verifies()) == ("", [], True)


def test_a_store_that_is_a_submodule(bare):
    bare.json("init", "--store", "../results", "--no-starter")
    bare.git("init", "-q")
    bare.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../results", "eval-data")
    assert bare.recorded({"a": ["yes"]})["commit"] == Project(bare.store).git("rev-parse", "HEAD")
    assert bare.verifies()


def test_a_sparse_checkout_reads_from_git_and_commits_outside_its_cone(beside):
    beside.run()
    beside.json("baseline", "set", "latest")
    beside.git("sparse-checkout", "set", "--cone", "eval-data/baselines")
    assert not (beside.store / "runs").exists()
    ran = beside.run("--gate", code=0)
    assert ran["commit"]
    assert (len(beside.json("log")["runs"]), beside.verifies()) == (2, True)


def test_an_ignored_store_is_committed_without_strays(beside):
    beside.write(".gitignore", "eval-data/\n*.json\n")
    beside.write("eval-data/defs/.DS_Store", "junk")
    beside.run()
    assert beside.json("verify")["uncommitted"] == 0
    assert "DS_Store" not in beside.git("ls-files")


def start_merge_or_rebase(project, verb):
    project.git("checkout", "-q", "-b", "side")
    project.write("x", "side")
    project.commit_all()
    project.git("checkout", "-q", "main")
    project.write("x", "main")
    project.commit_all()
    project.git(verb, "side", check=False)


@pytest.mark.parametrize("state", ["detached", "merge", "rebase"])
def test_records_wait_for_commit_when_git_is_busy(beside, state):
    beside.git("checkout", "-q", "--detach") if state == "detached" else start_merge_or_rebase(beside, state)
    head = beside.git("rev-parse", "HEAD")
    ran = beside.run(code=0)
    assert state in ran["notices"][0]
    assert "giteval commit" in ran["notices"][0]
    accepted = beside.json("baseline", "set", "latest")
    assert (beside.git("rev-parse", "HEAD"), accepted["tag"], beside.run("--gate")["exit"]) == (head, None, 0)
    assert state in beside.refused("commit")
    beside.git("checkout", "-q", "main") if state == "detached" else beside.git(state, "--abort")
    beside.json("commit")
    assert ran["run"] in beside.git("log", "-1")
    assert beside.git("tag").startswith("baseline/s/")
    assert (beside.json("verify")["uncommitted"], beside.json("commit")["commit"]) == (0, None)


def hook(project, name, script):
    project.write(f"../hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    project.git("config", "core.hooksPath", project.folder.parent / "hooks")


def test_a_refusing_hook_is_heard_and_nothing_stays_staged(beside):
    hook(beside, "pre-commit", "echo not on a Friday >&2; exit 1")
    ran = beside.run(code=0)
    assert "not on a Friday" in ran["notices"][0]
    assert (beside.git("diff", "--cached", "--name-only"), beside.json("show")["run"]) == ("", ran["run"])


def test_being_called_from_a_hook(beside):
    hook(beside, "pre-commit", f"{warm.python()} -m giteval run suite.yaml")
    beside.write("x", "x")
    beside.commit_all("Mine")
    assert (beside.git("show", "--name-only", "--format=%s").split(), sorted(beside.calls())) == (
        ["Mine", "x"],
        ["a", "b"],
    )


def test_an_inherited_git_dir_does_not_misdirect_a_dedicated_store(bare, monkeypatch):
    bare.git("init", "-q")
    bare.json("init", "--no-starter")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(bare.folder / ".git"))
        patch.setenv("GIT_INDEX_FILE", str(bare.folder / ".git/index"))
        ran = bare.recorded({"a": ["yes"]})
    assert (ran["commit"], bare.git("ls-files")) == (Project(bare.store).git("rev-parse", "HEAD"), "")


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_commits_are_signed_when_the_user_signs(ready, isolated):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", isolated / "key"], check=True)
    for key, value in (("gpg.format", "ssh"), ("user.signingkey", isolated / "key"), ("commit.gpgsign", "true")):
        ready.store_repo.git("config", key, value)
    assert "SSH SIGNATURE" in ready.store_repo.git("cat-file", "commit", ready.run()["commit"])


@pytest.mark.parametrize(("layout", "git_dir"), [("ready", "eval-data/.git"), ("beside", ".git")])
def test_an_index_lock_is_never_deleted(request, monkeypatch, layout, git_dir):
    ready = request.getfixturevalue(layout)
    monkeypatch.setattr(commits, "_INDEX_PATIENCE", 0.2)
    lock = ready.write(f"{git_dir}/index.lock", "")
    assert "index.lock" in ready.run()["notices"][0]
    assert lock.exists()


@pytest.mark.parametrize(("layout", "count"), [("ready", 20), ("beside", 5)])
def test_runs_at_once_all_commit(request, layout, count):
    ready = request.getfixturevalue(layout)
    processes = [ready.spawn("run", "suite.yaml", "--json") for _ in range(count)]
    results = [json.loads(process.communicate(timeout=200)[0]) for process in processes]
    assert len({result["commit"] for result in results} - {None}) == count
    assert (ready.store_repo.git("status", "--porcelain"), ready.verifies()) == ("", True)
    assert ready.git("status", "--porcelain") == ""


def test_git_eval_is_giteval(ready, installed_commands):
    assert json.loads(ready.git("eval", "run", "suite.yaml", "--json"))["summary"]["pass"] == 2
