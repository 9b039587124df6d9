import io
import json
import os
import subprocess
import sys
import tarfile
from functools import cache

import pytest

from support.isolation import copy_team, template_folder
from support.project import ROOT

from .fixture import RELEASES, TEAM, Clone, judge_environment, scripted_judge


@pytest.fixture(params=RELEASES.values(), ids=str)
def release(request):
    """Each in turn, unless the test has a parameter of this name."""
    return request.param


@pytest.fixture(scope="session")
def template_of(tmp_path_factory):
    @cache
    def template(release):
        with template_folder(tmp_path_factory) as folder:
            release.check_out(folder)
        return folder

    return template


@pytest.fixture
def released(release, template_of, tmp_path, monkeypatch, server):
    """A fresh clone of the released project, as the working directory. `server` is its judge."""
    copy_team(template_of(release), tmp_path)
    server.script = scripted_judge
    for name, value in judge_environment(server).items():
        monkeypatch.setenv(name, value)
    project = Clone(release, tmp_path)
    monkeypatch.chdir(project.folder)
    return project


@pytest.fixture(scope="session")
def in_last_release(tmp_path_factory):
    """Runs a command of that release in a project."""
    packed = subprocess.run(["git", "archive", TEAM.commit, "src", "templates"], cwd=ROOT, capture_output=True)
    if packed.returncode:
        pytest.skip("this clone lacks the release's commit")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as files:
        files.extractall(folder)
    source = str(folder / "src")
    program = f"import runpy, sys; sys.path.insert(0, {source!r}); runpy.run_module('giteval', run_name='__main__')"

    def run(project, *arguments):
        command = [sys.executable, "-c", program, *arguments, "--json"]
        # Its judge calls from another process, which must be of that release too.
        environment = os.environ | {"PYTHONPATH": source}
        done = subprocess.run(command, cwd=project.folder, env=environment, capture_output=True)
        return json.loads(done.stdout) | {"exit": done.returncode}

    return run
