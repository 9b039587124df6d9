"""Keeps tests apart from this machine, and lets them share a folder that is costly to make."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.project import Project

# Without the last two, git syncs each commit to disk and starts one more process after it.
GIT_CONFIG = """\
[user]
name = Test Model
email = test@example.invalid
[gc]
auto = 0
[maintenance]
auto = false
[core]
fsync = none
"""


def isolate(home, monkeypatch):
    """Real git, with a home and an identity of its own, and none of this machine's keys or proxies."""
    (home / ".gitconfig").write_text(GIT_CONFIG)
    for name in list(os.environ):
        ours = (
            name.startswith(("GIT_", "GITHUB_", "CI_", "LANGSMITH", "LANGCHAIN", "OPENAI", "ANTHROPIC"))
            or name == "GITEVAL_STORE"
        )
        if ours or name.upper().endswith(("_API_KEY", "_PROXY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_EDITOR", "true")


@contextmanager
def template_folder(tmp_path_factory):
    """An empty folder, for a module's or session's fixture to fill. Tests get it by `copy_team`."""
    folder = tmp_path_factory.mktemp("template")
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(tmp_path_factory.mktemp("home"), monkeypatch)
        monkeypatch.chdir(folder)
        yield folder


@contextmanager
def template_project(tmp_path_factory, in_repo=False):
    """A repository with a store, to fill likewise. Tests get it by `copy_project`."""
    with template_folder(tmp_path_factory) as folder:
        project = Project(folder)
        project.git("init", "-q", "-b", "main")
        project.json("init", "--no-starter", *["--in-repo"] * in_repo)
        if not in_repo:
            project.commit_all("Start")
        yield project


def copy_project(template, empty):
    shutil.copytree(template.folder, empty.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.sample"))
    return empty


def copy_team(template, folder):
    """Copies a folder of repositories, whose remotes and worktrees then lead to the copies."""
    copy_project(Project(template), Project(folder))
    for name in ("config", "gitdir", ".git"):
        for file in filter(Path.is_file, folder.rglob(name)):
            file.write_bytes(file.read_bytes().replace(bytes(template), bytes(folder)))
