"""Runs a GitHub workflow's own shell steps on this machine, against real clones and a stand-in `gh`."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field

import yaml

from support.project import Project

BOT = "github-actions[bot]"
REPOSITORY = "team/agent"
# Keeps a pull request's comments in a file, and leaves `--jq` to jq.
_GH = """
import json, pathlib, subprocess, sys

file = pathlib.Path(sys.argv[0]).parents[1] / "comments.json"
comments, words = json.loads(file.read_text()), sys.argv[1:]
if words[:2] == ["pr", "comment"]:
    body = pathlib.Path(words[words.index("--body-file") + 1]).read_text()
    comments.append({"id": len(comments), "user": {"login": "github-actions[bot]"}, "body": body})
elif "PATCH" in words:
    number = int(words[words.index("PATCH") + 1].removeprefix("repos/team/agent/issues/comments/"))
    comments[number]["body"] = pathlib.Path(words[-1].removeprefix("body=@")).read_text()
else:
    assert words[:4] == ["api", "--paginate", "repos/team/agent/issues/1/comments", "--jq"]
    subprocess.run(["jq", "-r", words[4], file], check=True)
file.write_text(json.dumps(comments))
"""
# Notes what each `giteval ci` is given, and hands over to the real command.
_GITEVAL = """
import json, os, pathlib, sys

folder = pathlib.Path(sys.argv[0]).parent
if sys.argv[1] == "ci":
    (folder / "given.json").write_text(json.dumps([sys.argv[2:], dict(os.environ)]))
os.environ["PATH"] = os.environ["PATH"].removeprefix(f"{folder}{os.pathsep}")
os.execvp("giteval", ["giteval", *sys.argv[1:]])
"""


def pull_request(branch="change", *, source=REPOSITORY, actor="someone"):
    event = {"action": "synchronize", "number": 1, "pull_request": {"head": {"repo": {"full_name": source}}}}
    refs = {"ref": "refs/pull/1/merge", "head_ref": branch, "base_ref": "main"}
    return {"event_name": "pull_request", "event": event, "actor": actor, **refs}


def merge_group(code, branch="change"):
    """Queues `branch`, whose merge is the branch itself."""
    base = code.git("rev-parse", "main")
    ref = f"refs/heads/gh-readonly-queue/main/pr-1-{base}"
    code.git("update-ref", ref, branch)
    group = {"head_ref": ref, "base_ref": "refs/heads/main", "base_sha": base}
    event = {"action": "checks_requested", "merge_group": group}
    return {"event_name": "merge_group", "event": event, "actor": "someone", "ref": ref}


def push(before="0" * 40):
    return {"event_name": "push", "event": {"before": before}, "actor": "someone", "ref": "refs/heads/main"}


def schedule():
    return {"event_name": "schedule", "event": {}, "actor": "someone", "ref": "refs/heads/main"}


def evaluate(expression, context):
    def look_up(path):
        value = context
        for key in path.split("."):
            value = value.get(key, "") if isinstance(value, dict) else ""
        return repr(value)

    python = expression.replace("!cancelled()", "True").replace("&&", " and ").replace("||", " or ")
    python = re.sub(r"\b(github|secrets)\.[\w.]+", lambda found: look_up(found[0]), python)
    return eval(f"({python})")


def expand(text, context):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(evaluate(found[1], context)), str(text))


@dataclass
class Job:
    """`codes` has the exit code of each shell step that ran, and `arguments` and `variables` are `giteval ci`'s."""

    clone: Project
    codes: dict = field(default_factory=dict)
    printed: str = ""
    arguments: list = field(default_factory=list)
    variables: dict = field(default_factory=dict)

    @property
    def failed(self):
        return {name: code for name, code in self.codes.items() if code}


class Actions:
    """`code` is the repository that the host would hold."""

    def __init__(self, workflow, folder, code):
        self.job = yaml.safe_load(workflow.read_bytes())["jobs"]["gate"]
        self.folder, self.code = folder, code
        host = Project(folder)
        host.write("bin/gh", f"#!{sys.executable} -IS{_GH}").chmod(0o755)
        host.write("bin/giteval", f"#!{sys.executable} -IS{_GITEVAL}").chmod(0o755)
        self._comments = host.write("comments.json", "[]")

    @property
    def comments(self):
        return [comment["body"] for comment in json.loads(self._comments.read_text())]

    def post(self, *comments):
        listed = [{"id": n, "user": {"login": login}, "body": body} for n, (login, body) in enumerate(comments)]
        self._comments.write_text(json.dumps(listed))

    def run(self, github, secrets=None):
        """A pull request's event keeps the commit that it was first run with, as when its job is run again."""
        if "head_ref" in github and self.code:
            github["event"]["pull_request"]["head"].setdefault("sha", self.code.git("rev-parse", github["head_ref"]))
        job = Job(Project(self.folder / f"job-{len(list(self.folder.glob('job-*')))}"))
        job.clone.folder.mkdir()
        context = {"github": github | {"repository": REPOSITORY}, "secrets": secrets or {}}
        event = Project(self.folder).write("event.json", json.dumps(github["event"]))
        variables = os.environ | {
            "PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_EVENT_NAME": github["event_name"],
            "GITHUB_EVENT_PATH": str(event),
            "GITHUB_BASE_REF": github.get("base_ref", ""),
            "GITHUB_HEAD_REF": github.get("head_ref", ""),
            "GITHUB_REF": github["ref"],
            "GITHUB_REF_NAME": github["ref"].split("/", 2)[2],
            "GITHUB_RUN_ID": job.clone.folder.name.removeprefix("job-"),
            "GITHUB_RUN_ATTEMPT": "1",
        }
        assert evaluate(self.job.get("if", "True"), context), "a skipped job counts as a pass"
        for step in self.job["steps"]:
            condition = step.get("if", "True").removeprefix("${{").removesuffix("}}")
            runs = evaluate(condition, context) and (not job.failed or "cancelled()" in condition)
            if runs and step.get("uses", "").startswith("actions/checkout"):
                self._check_out(job.clone, {k: expand(v, context) for k, v in step.get("with", {}).items()}, github)
            elif runs and "run" in step and step["name"] != "Install":
                own = {k: expand(v, context) for k, v in (self.job.get("env", {}) | step.get("env", {})).items()}
                where = (self.job.get("defaults", {}).get("run", {}) | step).get("working-directory", "")
                done = shell(step["run"], job.clone.folder / where, variables | own)
                job.codes[step["name"]] = done.returncode
                job.printed += done.stdout
        if (given := self.folder / "bin/given.json").exists():
            job.arguments, job.variables = json.loads(given.read_text())
            given.unlink()
        return job

    def _check_out(self, clone, options, github):
        clone.git("init", "-q")
        clone.git("remote", "add", "origin", self.code.folder.as_uri())
        fetch = ("fetch", "-q", "--no-tags", f"--depth={options['fetch-depth']}", "origin")
        if github["ref"].startswith("refs/heads/"):
            branch = github["ref"].removeprefix("refs/heads/")
            clone.git(*fetch, branch)
            clone.git("checkout", "-qB", branch, f"origin/{branch}")
            return
        commit = options.get("ref") or self._merge(github["event"]["pull_request"]["head"]["sha"])
        clone.git(*fetch, commit)
        clone.git("checkout", "-q", "--detach", commit)

    def _merge(self, head):
        """Of a branch that is up to date with main."""
        return self.code.git("commit-tree", "-p", "main", "-p", head, "-m", "Merge", f"{head}^{{tree}}")


def shell(script, folder, variables):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(["bash", "-ec", script], cwd=folder, env=variables, text=True, **pipes)
