"""A team that works by pull requests, and a runner that tests each as it would be merged."""

import json

import pytest

from support.isolation import copy_team
from support.project import Project
from support.team import Origin

AGENT = """
import json

def answer(question):
    broken = json.loads(pathlib.Path(__file__).with_name("broken.json").read_text())
    return "wrong" if question in broken else question
"""


class Team:
    """A case is its own id, input and gold. The agent gets it right unless `broken.json` lists it."""

    def __init__(self, folder):
        self.origin = Origin(folder)
        self.author = Project(folder / "first")
        self.runner = Project(folder / "runner")

    @classmethod
    def found(cls, folder, cases, broken=(), **keys):
        origin = Origin(folder)
        origin.found().agent(AGENT)
        team = cls(folder)
        team.author.suite(cases, **keys)
        team.breaks(*broken)
        team.author.write("README.md", "A shop.\n")
        team.push()
        origin.clone("runner")
        team.accept(team.main_job(code=3)["run"])
        return team

    def copy_to(self, folder):
        copy_team(self.origin.folder.parent, folder)
        return Team(folder)

    def breaks(self, *cases):
        self.author.write("broken.json", json.dumps(sorted(cases)))

    def branch(self, name, start="origin/main"):
        self.author.git("switch", "-qC", name, start)

    def push(self):
        """The runner reads any branch but main from the author's objects, which saves two transfers a job."""
        self.author.commit_all()
        if self.author.git("branch", "--show-current") == "main":
            self.author.git("push", "-qf", "origin", "HEAD")

    def accept(self, run):
        self.author.json("sync")
        self.author.json("baseline", "set", run, "--reason", "Meant")
        self.author.json("sync")
        self.push()

    def _ci(self, arguments, code, variables):
        with pytest.MonkeyPatch.context() as job:
            for name, value in variables.items():
                job.setenv(name, value)
            ended = self.runner.json("ci", "suite.yaml", "--markdown", "comment.md", *arguments, code=code)
        return ended["suites"][0] | {"exit": ended["exit"], "comment": self.runner.read("comment.md")}

    def job(self, *arguments, code, merged=True):
        """Commits the author's branch, and runs its job."""
        if self.author.git("status", "--porcelain"):
            self.author.commit_all()
        main, branch = self.author.git("rev-parse", "origin/main", "HEAD").split()
        self._check_out(main if merged else branch)
        self.runner.git("merge", "-q", "--no-ff", "--no-edit", branch)
        return self._ci(arguments, code, {"GITHUB_BASE_REF": "main"})

    def main_job(self, *arguments, code):
        self._check_out(self.author.git("rev-parse", "origin/main"))
        return self._ci(arguments, code, {"GITHUB_REF_NAME": "main"})

    def _check_out(self, commit):
        self.runner.write(".git/objects/info/alternates", "../../../first/.git/objects")
        self.runner.git("checkout", "-qf", "--detach", commit)

    def merge(self, how="squash"):
        author = self.author
        branch = author.git("branch", "--show-current")
        if how == "rebase":
            author.git("rebase", "-q", "--force-rebase", "origin/main")
        author.git("switch", "-qC", "main", "origin/main")
        author.git(
            "merge", "-q", *{"squash": ["--squash"], "rebase": ["--ff-only"]}.get(how, ["--no-ff", "--no-edit"]), branch
        )
        if how == "squash":
            author.commit_all(f"Merge {branch}")
        author.git("push", "-q", "origin", "main")


def findings(result, against=None):
    """The kinds of those that decided."""
    deciding = (finding for finding in result["findings"] if finding["role"] == "reason")
    return [finding["kind"] for finding in deciding if against in (None, finding["against"])]
