"""The workflows that `init` writes for each kind of store, run step by step."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

from giteval.runtime.job_variables import is_incidental
from support.actions import BOT, Actions, merge_group, pull_request, push, schedule, shell
from support.isolation import copy_team, template_folder
from support.project import ROOT, Project
from support.server import error, verdict

GITHUB = ROOT / "templates/ci/github.yml"
WRITTEN = ".github/workflows/giteval.yml"
pytestmark = [
    pytest.mark.usefixtures("warm_commands"),
    pytest.mark.skipif(not (shutil.which("jq") or os.environ.get("CI")), reason="needs jq on PATH"),
]


def publish(project, folder):
    project.git("init", "-q", "--bare", "-b", "main", folder)
    project.git("remote", "add", "origin", folder.as_uri())
    project.git("push", "-q", "--follow-tags", "-u", "origin", "main")
    return Project(folder)


def start(folder, *init, **keys):
    """A project whose agent answers with the text of reply.txt. Its main branch has a baseline, and is pushed."""
    project = Project(folder / "project")
    project.write(".gitignore", "*.pyc\n")
    project.agent("import pathlib\ndef answer(q): return pathlib.Path(__file__).with_name('reply.txt').read_text()")
    project.write("reply.txt", "a")
    project.suite(**{"attempts": 6} | keys)
    project.git("init", "-q", "-b", "main")
    project.json("init", *init)
    project.commit_all()
    accept_a_run(project)
    project.commit_all()
    publish(project, folder / "code.git")
    return project


def accept_a_run(project):
    project.run()
    project.json("baseline", "set", "latest")


def push_change(project, reply="b", branch="change"):
    project.git("switch", "-q", "-c", branch, "main")
    project.write("reply.txt", reply)
    project.commit_all()
    project.git("push", "-q", "-u", "origin", branch)


def follow_the_comment(project, comment):
    commands = re.search(r"(?s)```sh\n(.*?)```", comment)[1]
    done = shell(commands.replace("…", "Intended"), project.folder, os.environ)
    assert done.returncode == 0, done.stdout


@pytest.fixture(scope="module")
def team_template(tmp_path_factory):
    with template_folder(tmp_path_factory) as folder:
        project = start(folder, "--branch", "eval-data", "--workflow", "github")
        project.json("sync")
        push_change(project)
    return folder


@pytest.fixture(scope="module")
def beside_template(tmp_path_factory):
    with template_folder(tmp_path_factory) as folder:
        push_change(start(folder, "--in-repo", "--workflow", "github"))
    return folder


@pytest.fixture(scope="module")
def dedicated_template(tmp_path_factory):
    with template_folder(tmp_path_factory) as folder:
        publish(Project(start(folder).store), folder / "store.git")
    return folder


def copied(template, folder):
    copy_team(template, folder)
    return Project(folder / "project")


@pytest.fixture
def team(team_template, tmp_path):
    """On a pushed branch that regresses."""
    return copied(team_template, tmp_path)


@pytest.fixture
def beside(beside_template, tmp_path):
    """The same, with the store beside the code."""
    return copied(beside_template, tmp_path)


@pytest.fixture
def dedicated(dedicated_template, tmp_path):
    """On main, with a store that has a remote, and no workflow yet."""
    return copied(dedicated_template, tmp_path)


@pytest.fixture
def origin(tmp_path):
    return Project(tmp_path / "code.git")


@pytest.fixture
def store(tmp_path):
    return Project(tmp_path / "store.git")


def actions_of(project, origin):
    return Actions(project.folder / WRITTEN, project.folder.parent, origin)


def add_workflow_and_change(dedicated, system="github"):
    dedicated.json("init", "--workflow", system)
    dedicated.commit_all()
    dedicated.git("push", "-q")
    push_change(dedicated)


class GitLab:
    """Runs the script that `init` writes, in a clone that is checked out as GitLab's runner does it."""

    def __init__(self, project, origin):
        project.json("init", "--workflow", "gitlab")
        self.job = yaml.safe_load(project.read(".gitlab-ci.yml"))["giteval"]
        self.origin = origin

    def run(self, ref, **variables):
        runner = self.runner = Project(Path(tempfile.mkdtemp(dir=self.origin.folder.parent)))
        runner.git("init", "-q")
        runner.git("remote", "add", "origin", self.origin.folder.as_uri())
        runner.git("fetch", "-q", "--depth=100", "origin", ref)
        runner.git("checkout", "-q", "--detach", "FETCH_HEAD")
        script = "\n".join(["set -x", *(line for line in self.job["script"] if not line.startswith("pip "))])
        given = {"PROJECT_DIR": str(runner.folder), "PROJECT_ID": "1", "DEFAULT_BRANCH": "main"} | variables
        return shell(script, runner.folder, os.environ | self.job["variables"] | {f"CI_{k}": given[k] for k in given})

    def merge_request(self, ref="change", **variables):
        request = {"TARGET_BRANCH_NAME": "main", "SOURCE_BRANCH_NAME": "change", "PROJECT_ID": "1"}
        request = {f"MERGE_REQUEST_{key}": value for key, value in request.items()}
        return self.run(ref, PIPELINE_SOURCE="merge_request_event", **request, **variables)


def merge(origin, branch="change"):
    """Gives the push's event."""
    before = origin.git("rev-parse", "main")
    origin.git("update-ref", "refs/heads/main", branch)
    return push(before)


def runs_on(repository, branch):
    return len({*re.findall(r"runs/([^/]+)/", repository.git("ls-tree", "-r", "--name-only", branch))})


@pytest.fixture(scope="module", params=["--branch=eval-data", "--in-repo", "--remote=../store.git"])
def workflow(request, tmp_path_factory):
    with template_folder(tmp_path_factory) as folder:
        project = Project(folder)
        project.git("init", "-q", "-b", "main")
        project.json("init", request.param, "--workflow", "github")
    return folder / WRITTEN


@pytest.mark.skipif(not (shutil.which("actionlint") or os.environ.get("CI")), reason="needs actionlint on PATH")
def test_the_workflows_pass_actionlint(workflow):
    done = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_each_event_starts_the_job_and_no_script_holds_an_expression(workflow):
    document = yaml.safe_load(workflow.read_bytes())
    assert list(document[True]) == ["pull_request", "merge_group", "push", "schedule"]  # YAML 1.1 reads `on` as true.
    assert not [step for step in document["jobs"]["gate"]["steps"] if "${{" in step.get("run", "")]


def test_the_job_of_each_kind_of_store_differs_only_in_its_checkout(workflow):
    written, template = (yaml.safe_load(file.read_bytes()) for file in (workflow, GITHUB))
    for document in (written, template):
        assert document["jobs"]["gate"]["steps"].pop(0)["uses"].startswith("actions/checkout@")
    assert written == template


def test_every_event_has_the_same_variables_and_only_a_schedule_reruns(team, origin):
    actions = actions_of(team, origin)
    actions.job["steps"] = [step for step in actions.job["steps"] if step.get("name") == "Evaluate"]
    jobs = [actions.run(event) for event in (pull_request(), merge_group(origin), push(), schedule())]
    chosen = [{name: value for name, value in job.variables.items() if not is_incidental(name)} for job in jobs]
    assert chosen == [chosen[0] | {"OPENAI_API_KEY": ""}] * 4
    assert ["--rerun" in job.arguments for job in jobs] == [False, False, False, True]


def test_a_fork_and_dependabot_are_told_that_nothing_was_evaluated(workflow, team, origin, tmp_path):
    actions = Actions(workflow, tmp_path, origin)
    fork = actions.run(pull_request(source="stranger/agent"))
    bot = actions.run(pull_request(actor="dependabot[bot]"))
    assert (fork.failed, bot.failed) == ({"Stop at a fork": 3}, {"Stop at Dependabot without secrets": 3})
    assert "Nothing was evaluated: a fork" in fork.printed
    assert "Nothing was evaluated: Dependabot" in bot.printed


def test_only_the_comment_with_the_marker_is_edited(tmp_path):
    actions = Actions(GITHUB, tmp_path, None)
    step = next(step for step in actions.job["steps"] if step.get("name") == "Comment")
    others = [(BOT, "Other\n<!-- giteval: s2 -->"), ("someone", "Quoted\n<!-- giteval: s -->"), (BOT, "Coverage")]
    actions.post(*others)
    for text in ("First", "Second"):
        body = f"{text}\n<!-- giteval: s -->\n"
        actions.job["steps"] = [{"name": "Evaluate", "run": f"printf '{body}' > comment.md"}, step]
        actions.job.pop("defaults", None)
        assert not actions.run(pull_request()).failed
        assert actions.comments == [*(body for _, body in others), body]


def test_a_team_on_github_accepts_a_regression_and_queues_it(team, origin):
    actions = actions_of(team, origin)
    job = actions.run(pull_request(actor="dependabot[bot]"), {"OPENAI_API_KEY": "unused"})
    assert job.failed == {"Evaluate": 1}, job.printed
    follow_the_comment(team, *actions.comments)
    assert origin.git("diff", "--name-only", "main", "change").split() == ["reply.txt", "suite.baseline"]
    job = actions.run(pull_request(), {"OPENAI_API_KEY": "unused"})
    assert (job.failed, len(actions.comments)) == ({}, 1), job.printed
    assert "made 0 attempts" in job.printed

    push_change(team, "c", "queued")
    event = merge_group(origin, "queued")
    before = origin.git("for-each-ref"), actions.comments
    assert actions.run(event).failed == {"Evaluate": 1}
    assert (origin.git("for-each-ref"), actions.comments) == before


def test_a_team_on_github_reuses_the_run_of_a_merged_request_and_gates_a_direct_push(team, origin):
    actions = actions_of(team, origin)
    actions.run(pull_request())
    follow_the_comment(team, *actions.comments)
    actions.post()
    job = actions.run(merge(origin))
    assert (job.failed, runs_on(origin, "eval-data")) == ({}, 2), job.printed
    assert "made 0 attempts" in job.printed

    for event, reply in [(push(origin.git("rev-parse", "main")), "c"), (schedule(), "d")]:
        team.write("reply.txt", reply)
        team.git("checkout", "main", "--", "suite.baseline")
        team.commit_all()
        team.git("push", "-q", "origin", "HEAD:main")
        assert actions.run(event).failed == {"Evaluate": 1}
    assert (runs_on(origin, "eval-data"), actions.comments) == (4, [])


def test_a_team_on_gitlab(team, origin):
    gitlab = GitLab(team, origin)
    fork = gitlab.merge_request(PROJECT_ID="2")
    assert (fork.returncode, "\nNothing was evaluated" in fork.stdout) == (3, True)
    before = origin.git("rev-parse", "eval-data")
    done = gitlab.merge_request()
    assert done.returncode == 1, done.stdout
    assert "<failure" in gitlab.runner.read(gitlab.job["artifacts"]["reports"]["junit"])
    assert "baseline set" in gitlab.runner.read(*gitlab.job["artifacts"]["paths"])
    assert origin.git("rev-parse", "eval-data") != before


@pytest.mark.parametrize("source", ["push", "schedule"])
def test_gitlab_gates_the_default_branch(source, team, origin):
    pushed_from = merge(origin)["event"]["before"]
    before = pushed_from if source == "push" else "0" * 40
    done = GitLab(team, origin).run("main", PIPELINE_SOURCE=source, COMMIT_BRANCH="main", COMMIT_BEFORE_SHA=before)
    assert (done.returncode, runs_on(origin, "eval-data")) == (1, 2), done.stdout
    assert ("junit.xml --rerun" in done.stdout) == (source == "schedule")


@pytest.mark.parametrize(
    ("source", "branch", "requests", "has_pipeline", "has_job"),
    [
        ("merge_request_event", None, "team/agent!1", True, True),
        ("push", "change", "team/agent!1", False, False),
        ("push", "change", None, True, False),
        ("push", None, None, True, False),
        ("push", "main", None, True, True),
        ("push", "main", "team/agent!2", True, True),
        ("schedule", "main", None, True, True),
        ("schedule", "change", "team/agent!1", True, False),
    ],
)
def test_gitlab_starts_one_pipeline_for_a_merge_request(source, branch, requests, has_pipeline, has_job):
    known = {"PIPELINE_SOURCE": source, "COMMIT_BRANCH": branch, "OPEN_MERGE_REQUESTS": requests}

    def allows(rules):
        for rule in rules:
            python = rule.get("if", "True").replace("$CI_", "").replace("&&", "and").replace("||", "or")
            if eval(python, known | {"DEFAULT_BRANCH": "main"}):
                return rule.get("when") != "never"
        return False

    document = yaml.safe_load((ROOT / "templates/ci/gitlab.yml").read_bytes())
    assert (allows(document["workflow"]["rules"]), allows(document["giteval"]["rules"])) == (has_pipeline, has_job)


def test_beside_the_code_a_protected_branch_loses_no_records(beside, origin):
    actions = actions_of(beside, origin)
    job = actions.run(merge(origin))
    assert (job.failed, runs_on(origin, "main")) == ({"Evaluate": 1}, 2), job.printed
    # With an app's token, that push starts a job of its own, which must start no other.
    before = origin.git("for-each-ref")
    job = actions.run(push())
    assert (job.failed, origin.git("for-each-ref")) == ({"Evaluate": 1}, before), job.printed

    beside.git("pull", "-q", "origin", "main")
    beside.write("reply.txt", "a")
    beside.write("notes.txt", "The code is new again.")
    beside.commit_all()
    beside.git("push", "-q", "origin", "HEAD:main")
    origin.write("hooks/update", '#!/bin/sh\n[ "$1" != refs/heads/main ]').chmod(0o755)
    job = actions.run(schedule())
    assert (job.failed, actions.comments) == ({}, []), job.printed
    other = re.search(r"main refused the records, so they are on the branch (giteval/records-\w+)\.", job.printed)[1]
    assert (runs_on(origin, "main"), runs_on(origin, other)) == (2, 3)


def test_beside_the_code_a_second_baseline_fails_before_its_merge(beside, origin):
    actions = actions_of(beside, origin)
    job = actions.run(pull_request())
    assert job.failed == {"Evaluate": 1}, job.printed
    follow_the_comment(beside, *actions.comments)
    job = actions.run(merge_group(origin))
    assert (list(job.codes)[-1], job.failed) == ("Evaluate", {}), job.printed
    assert len(job.clone.json("log")["runs"]) == 2

    push_change(beside, "c", "second")
    accept_a_run(beside)
    beside.git("push", "-q", "origin", "second", "change:main")
    job = actions.run(pull_request("second"))
    assert job.failed == {"Evaluate": 2}
    assert "Merge origin/main" in job.printed


def test_beside_the_code_a_pending_run_is_judged_by_the_next_job(tmp_path, origin, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    judge = {"model": "openai/judge", "api_base": server.url, "retries": 0}
    rules = {"criteria": [{"id": "ok", "judge": "It is right."}], "gate": {"allow_uncalibrated": True}}
    server.script = lambda request: verdict(1)
    project = start(tmp_path, "--in-repo", "--workflow", "github", attempts=1, judge=judge, **rules)
    push_change(project)
    server.script = lambda request: error(503)
    assert project.json("ci", "suite.yaml", code=3)["pushed"]
    server.script = lambda request: verdict(1)
    job = actions_of(project, origin).run(pull_request(), {"OPENAI_API_KEY": "unused"})
    assert (job.failed, len(job.clone.json("log")["runs"])) == ({}, 2), job.printed


def test_beside_the_code_a_job_that_is_run_again_finds_its_records_but_takes_no_later_code(beside, origin):
    actions, event = actions_of(beside, origin), pull_request()
    actions.run(event)
    assert "made 0 attempts" in actions.run(event).printed

    beside.git("pull", "-q")
    beside.write("reply.txt", "a")
    beside.commit_all()
    beside.git("push", "-q")
    before = origin.git("for-each-ref")
    job = actions.run(event)
    assert (job.failed, origin.git("for-each-ref")) == ({"Evaluate": 1}, before), job.printed
    assert "only in this clone" in actions.comments[0]


def test_beside_the_code_a_push_that_deletes_a_whole_run_stops_the_job(beside, origin):
    run = beside.run()["run"]
    beside.git("push", "-q", "origin", "change:main")
    beside.git("rm", "-rq", f"eval-data/runs/{run}")
    beside.commit_all()
    beside.git("push", "-q")
    job = actions_of(beside, origin).run(merge(origin))
    assert job.failed == {"Evaluate": 2}
    assert "was deleted in commit" in job.printed


@pytest.mark.parametrize(("kind", "runs"), [("merged_result", 2), ("merge_train", 1)])
def test_beside_the_code_gitlab_commits_to_the_merge_request_but_never_pushes_its_own_merge(beside, origin, kind, runs):
    head = origin.git("rev-parse", "change")
    merged = origin.git("commit-tree", "-p", "main", "-p", head, "-m", "Merge", "change^{tree}")
    variables = {"MERGE_REQUEST_EVENT_TYPE": kind, "MERGE_REQUEST_SOURCE_BRANCH_SHA": head}
    done = GitLab(beside, origin).merge_request(merged, **variables)
    assert (done.returncode, runs_on(origin, "change")) == (1, runs), done.stdout
    assert merged not in origin.git("rev-list", "--all")


def test_a_dedicated_store_gates_the_code_under_test_and_keeps_its_records(dedicated, origin, store):
    add_workflow_and_change(dedicated)
    actions = actions_of(dedicated, origin)
    job = actions.run(pull_request())
    assert job.failed == {"Evaluate": 1}, job.printed
    follow_the_comment(dedicated, *actions.comments)
    before = store.git("for-each-ref"), actions.comments
    job = actions.run(merge_group(origin))
    assert (job.failed, (store.git("for-each-ref"), actions.comments)) == ({}, before), job.printed
    assert store.git("rev-parse", "main") == Project(dedicated.store).git("rev-parse", "HEAD")
    assert len(dedicated.json("log")["runs"]) == 2

    # The same code reaches main without the acceptance, which counts only once its pull request is merged.
    job = actions.run(merge(origin, "change~1"))
    assert (job.failed, runs_on(store, "main")) == ({"Evaluate": 1}, 2), job.printed
    job = actions.run(merge(origin))
    assert (job.failed, runs_on(store, "main")) == ({}, 2), job.printed
    assert "made 0 attempts" in job.printed


def test_a_dedicated_store_keeps_a_weekly_run_after_another_job_has_pushed(dedicated, origin, store, isolated):
    add_workflow_and_change(dedicated)
    dedicated.run()
    Project(dedicated.store).git("push", "-q", "origin", "HEAD:refs/heads/other-job")
    other_job = f"#!/bin/sh\ngit --git-dir='{store.folder}' update-ref refs/heads/main other-job"
    hook = Project(isolated).write("hooks/post-commit", other_job)
    hook.chmod(0o755)
    dedicated.git("config", "--global", "core.hooksPath", hook.parent)
    actions = actions_of(dedicated, origin)
    job = actions.run(schedule())
    assert (job.failed, runs_on(store, "main"), actions.comments) == ({}, 3, []), job.printed


def test_a_dedicated_store_starts_from_the_baseline_that_its_remote_has(dedicated, store):
    accept_a_run(dedicated)
    newest = dedicated.json("show", "baseline")["run"]
    own = Project(dedicated.store)
    own.git("push", "-q")
    own.git("reset", "-q", "--hard", "HEAD~2")
    own.git("switch", "-qc", "pr/7")
    assert "the store is on pr/7" in dedicated.refused("init", "--workflow", "gitlab")
    own.git("switch", "-q", "main")
    away = store.folder.rename(store.folder.with_name("away"))
    assert "Could not fetch" in dedicated.refused("init", "--workflow", "gitlab")
    assert dedicated.git("status", "--porcelain") == ""
    away.rename(store.folder)
    assert "Wrote suite.baseline" in dedicated.json("init", "--workflow", "gitlab")["notices"][0]
    assert dedicated.json("show", "baseline")["run"] == newest
    assert "STORE_TOKEN" in dedicated.read(".gitlab-ci.yml")


def test_a_dedicated_store_names_a_baseline_whose_suite_is_not_here(dedicated):
    dedicated.git("rm", "-q", "suite.yaml")
    assert "s has no baseline here now" in dedicated.json("init", "--workflow", "github")["notices"][0]
    assert not list(dedicated.folder.glob("*.baseline"))


def test_a_workflow_that_pushes_a_dedicated_store_by_itself_keeps_working(dedicated, store, monkeypatch):
    dedicated.write(".github/workflows/own.yml", "run: giteval ci suite.yaml --no-push")
    assert "own.yml: this job runs giteval already" in dedicated.refused("init", "--workflow", "github")
    push_change(dedicated)
    own = Project(dedicated.store)
    own.git("switch", "-qc", "pr/1")
    monkeypatch.setenv("GITHUB_HEAD_REF", "change")
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
    dedicated.json("ci", "suite.yaml", "--no-push", "--markdown", "../comment.md", code=1)
    assert (runs_on(own, "pr/1"), runs_on(store, "main")) == (2, 1)
    assert "git -C eval-data switch pr/1" in dedicated.read("../comment.md")
