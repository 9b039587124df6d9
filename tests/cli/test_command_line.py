import json
import os
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from giteval.cli.diagnosing import LAYER
from giteval.records.diagnoses import Layer
from support.project import GITEVAL, ROOT, Project


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", *GITEVAL[1:], "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert (done.returncode, "click" in imported) == (0, True)
    assert not imported & {"litellm", "langgraph", "langchain_core", "pydantic", "git", "jinja2"}


def test_the_layers_in_the_help_are_the_real_ones():
    assert tuple(LAYER.choices) == get_args(Layer)


def test_wrong_usage_is_json_too(bare):
    assert bare.json("run", code=2)["error"] == "usage"
    assert bare.json("show", code=2)["error"] == "no_store"


def test_the_starter_runs_as_it_is_and_overwrites_nothing(bare):
    assert "Next: giteval run suite.yaml" in bare.cli("init").out
    assert bare.run(code=0)["passes"] == 20
    bare.write("agent.py", "mine")
    assert (bare.json("init", "--starter")["starter"], bare.read("agent.py")) == ([], "mine")


def test_shell_completion(installed_commands):
    asked = {"_GITEVAL_COMPLETE": "bash_complete", "COMP_WORDS": "giteval gate --tot", "COMP_CWORD": "2"}
    done = subprocess.run(["giteval"], env=os.environ | asked, capture_output=True, text=True)
    assert done.stdout.split() == ["plain,--totals-only"]


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_and_progress_are_for_a_terminal(project, monkeypatch, no_color, coloured):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    monkeypatch.setenv("NO_COLOR", no_color)
    project.recorded({"a": ["no"]})
    piped = project.process("run", "suite.yaml")
    assert ("\x1b" in piped.out, piped.err) == (False, "")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    project.process("run", "suite.yaml", stdout=theirs, stderr=theirs)
    shown = os.read(ours, 2**16)
    os.close(ours)
    os.close(theirs)
    assert (b"\x1b[" in shown, b"Running" in shown, b"FAIL" in shown) == (coloured, True, True)


def pip(*arguments):
    offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), *offline], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_copy_with_no_git_identity(bare, isolated, tmp_path, source):
    if source == "wheel":
        pip("wheel", ROOT, "--wheel-dir", tmp_path)
    elif not (ROOT / ".git").exists():
        pytest.skip("this is not a clone")
    site = tmp_path / "site"
    (isolated / ".gitconfig").write_text("[safe]\ndirectory = *\n")
    pip("install", "--no-compile", "--target", site, next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"))
    environment = os.environ | {"PYTHONPATH": str(site)}
    where = "from giteval.runtime.assets import TEMPLATES; print(TEMPLATES)"
    assert subprocess.check_output([sys.executable, "-c", where], env=environment, text=True).startswith(str(site))
    assert (site / "giteval/py.typed").exists()

    ended = bare.process("demo", "--json", cold=True, env=environment)
    told, demo = json.loads(ended.out), Project(bare.folder / "giteval-demo")
    assert (ended.code, told["gate"]["verdict"], len(told["gate"]["flips"])) == (0, "regressed", 3)
    assert {suggestion["layer"] for suggestion in told["diagnosis"]["suggestions"]} == {"retrieval"}
    assert "regressed" in Path(told["report"]).read_text(encoding="utf-8")
    assert (demo.verifies(), demo.git("status", "--porcelain")) == (True, "")


def test_the_projects_own_store_opens_whole(bare):
    store = ("--store", ROOT / "eval-data")
    assert bare.json("show", "baseline", *store)["passes"] == 54
    assert bare.json("report", *store)["runs"] >= 1
