"""`giteval demo`: a small real project, and the bad change that it gets."""

import itertools
import shutil
from dataclasses import dataclass
from pathlib import Path

from giteval.errors import refusal
from giteval.runtime.assets import TEMPLATES
from giteval.store.git.repository import GitError, Repository
from giteval.store.location import create_store, make_repository
from giteval.store.team.config import DEFAULT_NAME

BAD_CHANGE_SUBJECT = "Index only the headings, to shrink the index"
BAD_CHANGE = ("return terms(block.text)", "return terms(block.text.splitlines()[0])")


@dataclass(frozen=True)
class Project:
    folder: Path

    @property
    def suite(self) -> Path:
        return self.folder / "suite.yaml"

    @property
    def store(self) -> Path:
        return self.folder / DEFAULT_NAME


def create(folder: Path | None) -> Project:
    names = (f"giteval-demo-{number}".removesuffix("-1") for number in itertools.count(1))
    folder = (folder or next(path for path in map(Path, names) if not path.exists())).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise refusal("refused", folder, "this is in use. Name a new or empty folder.")
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(TEMPLATES / "demo", folder, ignore=ignore, copy_function=shutil.copyfile, dirs_exist_ok=True)
    make_repository(folder, Repository(folder.parent))
    if Repository(folder).author is None:
        # A machine that has never used git can still watch the demo.
        Repository(folder).run("config", "user.name", "giteval demo")
        Repository(folder).run("config", "user.email", "demo@giteval.invalid")
    _commit(folder, "Add the help-desk agent and its suite")
    create_store(folder / DEFAULT_NAME, in_repo=True)
    return Project(folder)


def make_bad_change(project: Project) -> None:
    agent = project.folder / "agent.py"
    agent.write_bytes(agent.read_bytes().replace(BAD_CHANGE[0].encode(), BAD_CHANGE[1].encode()))
    _commit(project.folder, BAD_CHANGE_SUBJECT)


def _commit(folder: Path, message: str) -> None:
    try:
        Repository(folder).run("add", "--all")
        Repository(folder).run("commit", "--quiet", f"--message={message}")
    except GitError as error:
        raise refusal("git_failed", folder, f"git said: {error}") from None
