import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.project import Project
from support.server import Server

settings.register_profile(
    "quick", derandomize=True, max_examples=150, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """Real git, with a home and an identity of its own, and none of this machine's keys or proxies."""
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text("[user]\nname = Test Model\nemail = test@example.invalid\n[gc]\nauto = 0\n")
    for name in list(os.environ):
        ours = name.startswith(("GIT_", "LANGSMITH", "LANGCHAIN", "OPENAI", "ANTHROPIC")) or name == "GITEVAL_STORE"
        if ours or name.upper().endswith(("_API_KEY", "_PROXY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_EDITOR", "true")
    return home


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """An empty folder, which is the working directory."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return Project(folder)


@pytest.fixture
def project(bare):
    """A repository with a store beside the code."""
    bare.git("init", "-q", "-b", "main")
    bare.json("init", "--in-repo", "--no-starter")
    return bare


@pytest.fixture
def installed_commands(monkeypatch):
    """Puts `giteval`, `git-eval` and `pytest` on PATH, as an active virtual environment does."""
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("GITEVAL_PUBLIC_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GITEVAL_PUBLIC_DATA does not name a folder")
    return Path(folder)
