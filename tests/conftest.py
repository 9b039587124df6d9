import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from giteval.runtime.llm.client import load_litellm
from support import warm
from support.isolation import copy_project, isolate, template_project
from support.project import Project
from support.server import Server

settings.register_profile(
    "quick", derandomize=True, max_examples=150, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


MEMORY_DISK = "/dev/shm"


def has_memory_disk():
    """In a container it is often small, or refuses to run the hooks that tests write."""
    if not os.access(MEMORY_DISK, os.W_OK):
        return False
    disk = os.statvfs(MEMORY_DISK)
    return disk.f_bavail * disk.f_frsize > 4 * 2**30 and not disk.f_flag & os.ST_NOEXEC


def pytest_configure():
    # As the command does. At the default, the collector walks all of litellm's objects again and again.
    gc.set_threshold(50_000)
    if has_memory_disk():
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY_DISK)


def pytest_collection_modifyitems(items):
    # Or one worker may be at the start of such a test when the others have ended.
    items.sort(key=lambda item: not item.get_closest_marker("long"))


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """Gives the home folder."""
    home = tmp_path_factory.mktemp("home")
    isolate(home, monkeypatch)
    return home


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """An empty folder, which is the working directory."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return Project(folder)


@pytest.fixture(scope="session")
def project_template(tmp_path_factory):
    with template_project(tmp_path_factory) as template:
        return template


@pytest.fixture
def project(bare, project_template):
    """A repository with a store beside the code."""
    return copy_project(project_template, bare)


@pytest.fixture
def installed_commands(monkeypatch):
    """Puts `giteval`, `git-eval` and `pytest` on PATH, as an active virtual environment does."""
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


@pytest.fixture
def warm_commands(installed_commands, monkeypatch):
    """The same commands, forked."""
    monkeypatch.setenv("PATH", str(warm.commands()), prepend=os.pathsep)


@pytest.fixture
def warm_workers(monkeypatch):
    """Forks the processes that giteval starts for an agent."""
    monkeypatch.setattr(sys, "executable", warm.python())


@pytest.fixture
def benchmarks_in_process(monkeypatch):
    """A benchmark starts a process for each command, and each would import LangGraph again."""

    def execute(folder, arguments):
        ended = Project(folder).cli(*arguments)
        return subprocess.CompletedProcess(arguments, ended.code, ended.out, ended.err)

    monkeypatch.setattr("benchmarks.common.execute", execute)


@pytest.fixture
def server():
    # Or a test's judge would start a process of its own, or not, by which tests came before.
    load_litellm()
    with Server() as running:
        yield running


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("GITEVAL_PUBLIC_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GITEVAL_PUBLIC_DATA does not name a folder")
    return Path(folder)
