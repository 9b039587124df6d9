import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import benchmarks.common
from giteval.runtime.llm import callers
from giteval.runtime.llm.client import load_litellm
from support import warm
from support.isolation import copy_project, isolate, template_project
from support.project import ROOT, Project
from support.providers import Shopkeeper, serve_models
from support.replaying import Shop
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


def pytest_configure(config):
    # As the command does. At the default, the collector walks all of litellm's objects again and again.
    gc.set_threshold(50_000)
    if has_memory_disk():
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY_DISK)
    if hasattr(config, "workerinput"):
        warm.share(config.workerinput["warm"])


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["warm"] = str(warm.home())


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, to work while another waits out a deadline, a backoff or Ray."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("PYTEST_XDIST_AUTO_NUM_WORKERS") or cores + 1)


def pytest_collection_modifyitems(items):
    def place(item):
        # Each run walks all imported modules several times, so tests that may import litellm's thousands come last.
        needs_a_model = not {"server", "rich_template", "judge_in_process"}.isdisjoint(item.fixturenames)
        # Or one worker may be at the start of a long test when the others have ended.
        return not item.get_closest_marker("long"), needs_a_model

    items.sort(key=place)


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
    """A repository of code, with the store that `giteval init` makes: a repository of its own in eval-data/."""
    return copy_project(project_template, bare)


@pytest.fixture(scope="session")
def in_repo_template(tmp_path_factory):
    with template_project(tmp_path_factory, in_repo=True) as template:
        return template


@pytest.fixture
def in_repo(bare, in_repo_template):
    """A repository that holds the records beside the code. For tests that are about that."""
    return copy_project(in_repo_template, bare)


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

    monkeypatch.setattr(benchmarks.common, "execute", execute)


@pytest.fixture(scope="session", autouse=True)
def judge_in_own_process():
    """A run's judge has its own process unless litellm is imported, which here would depend on earlier tests."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(callers, "sys", SimpleNamespace(modules={}, executable=warm.judges_python()))
        yield


@pytest.fixture
def judge_in_process(monkeypatch):
    """As where the agent has imported litellm. Gives litellm, whose settings and callbacks are put back afterwards."""
    litellm = load_litellm()
    monkeypatch.setattr(callers, "sys", sys)
    monkeypatch.setattr(litellm, "cache", None)
    for name, value in list(vars(litellm).items()):
        if isinstance(value, list) and name.endswith(("callback", "callbacks")):
            monkeypatch.setattr(litellm, name, list(value))
    return litellm


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def node_clients(monkeypatch):
    """Lets a Node program `require` the SDKs that `make test` installs."""
    modules = ROOT / ".venv-node/node_modules"
    if not modules.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Node's clients are not installed")
    monkeypatch.setenv("NODE_PATH", str(modules))


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("GITEVAL_PUBLIC_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GITEVAL_PUBLIC_DATA does not name a folder")
    return Path(folder)


@pytest.fixture
def shop(project, server, monkeypatch):
    return Shop(project, server, monkeypatch)


@pytest.fixture
def framework_example(project, server, monkeypatch, request):
    """Makes the project the example that the test's parameter names, with one attempt and a scripted model."""
    if request.param == "node":
        request.getfixturevalue("node_clients")
    serve_models(server, monkeypatch, Shopkeeper())
    shutil.copytree(ROOT / "examples/frameworks", project.folder, dirs_exist_ok=True)
    project.write("suite.yaml", project.read(f"{request.param}.yaml") + "attempts: 1\n")
