"""However an agent or a check reaches a file, a change that alters a fresh run's verdicts is never green.

Each tracked file is changed in turn, and a fresh run says whether that mattered.
"""

import os
import sys
from dataclasses import dataclass, field

import pytest

from support import warm
from support.project import Project

HERE = "import glob, importlib, os, pathlib, subprocess, sys\nHERE = pathlib.Path(__file__).parent\n"
WORD = "WORD = 'yes'\n"
PRINTS = f"{WORD}print(WORD)\n"
NATIVE = """
import ctypes
def native(path):
    libc, text = ctypes.CDLL(None), ctypes.create_string_buffer(9)
    libc.read(libc.open(os.fsencode(path), 0), text, 8)
    return text.value.decode()
"""
FORKED = """
import multiprocessing
def forked():
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("fork").Process(target=lambda: theirs.send(next(HERE.glob("*/w*")).read_text())).start()
    return ours.recv()
"""


@dataclass
class Way:
    """`word` is an expression that gives "yes", until one of `files` has it replaced."""

    word: str
    files: dict
    prelude: str = ""
    links: dict = field(default_factory=dict)
    keys: dict = field(default_factory=dict)


# Names are put together, so that no literal gives them away.
WAYS = {
    "import": Way("words.WORD", {"words.py": WORD}, "import words"),
    "late import": Way("importlib.import_module('wo' + 'rds').WORD", {"words.py": WORD}),
    "open": Way("(HERE / f'{\"no\"}tes.md').read_text()", {"notes.md": "yes"}),
    "open at import": Way("TEXT", {"notes.md": "yes"}, "TEXT = (HERE / ('no' + 'tes.md')).read_text()"),
    "open to update": Way("open(HERE / 'state.json', 'r+').read()", {"state.json": "yes"}),
    "glob": Way("''.join(open(name).read() for name in glob.glob(f'{HERE}/parts/*'))", {"parts/one.md": "yes"}),
    "listed, not opened": Way("'yes' * (next(HERE.glob('kb/*')).stat().st_size == 3)", {"kb/one.md": "yes"}),
    "folder descriptor": Way(
        "os.read(os.open('o' + 'ne.md', 0, dir_fd=os.open(HERE / 'kb', 0)), 9).decode()", {"kb/one.md": "yes"}
    ),
    "symlink": Way("(HERE / 'link' / ('o' + 'ne.md')).read_text()", {"parts/one.md": "yes"}, links={"link": "parts"}),
    "symlink from outside": Way(
        "(HERE.parent / 'link' / ('o' + 'ne.md')).read_text()", {"one.md": "yes"}, links={"../link": "project"}
    ),
    "child process": Way(
        "subprocess.check_output([sys.executable, '-Sm', 'tools.' + 'ser' + 'ver'], cwd=HERE, text=True).strip()",
        {"tools/server.py": PRINTS},
    ),
    "an event that cannot be read": Way(
        "subprocess.check_output(['sh', '-c', 'cat */w*'], cwd=bytes(HERE), text=True)", {"parts/word.md": "yes"}
    ),
    "shell": Way("os.popen(f'cat {HERE}/*/w*').read()", {"parts/word.md": "yes"}),
    "os.system": Way("'no' if os.system(f'grep -q yes {HERE}/*/w*') else 'yes'", {"parts/word.md": "yes"}),
    "fork": Way("forked()", {"parts/word.md": "yes"}, FORKED),
    "native code": Way("native(HERE / ('no' + 'tes.md'))", {"notes.md": "yes"}, NATIVE),
    "env_file": Way("os.environ['WORD']", {"settings.env": "WORD=yes"}, keys={"env_file": "settings.env"}),
    "baseline suffix": Way("(HERE / 'prompt.baseline').read_text()", {"prompt.baseline": "yes", "prompt.yaml": "a: b"}),
}
# No way reads it, and only a file that matters is held to anything.
UNREAD = ["README.md"]
AS_AGENT = "def answer(question):\n    return {}\n"
AS_CHECK = "def is_right(answer):\n    return answer == ({})\n"


def set_up(project, way, role):
    for name, text in way.files.items():
        project.write(name, text)
    for name, target in way.links.items():
        (project.folder / name).symlink_to(target)
    code = f"{HERE}{way.prelude}\n"
    keys = dict(way.keys)
    if role == "check":
        project.write("agent.py", AS_AGENT.format("'yes'"))
        project.write("checks.py", code + AS_CHECK.format(way.word))
        keys["criteria"] = [{"id": "ok", "check": "python", "value": "checks.py:is_right"}]
    else:
        project.write("agent.py", code + AS_AGENT.format(way.word))
    accept(project, **keys)


def accept(project, **keys):
    """With a job's run, so that `ci` could use it again."""
    project.write(".gitignore", "__pycache__/\n")
    project.write("README.md", "Say yes.")
    project.suite([{"id": "a", "input": "Well?", "expected": "yes"}], gate={"strict": True}, **keys)
    project.commit_all()
    project.json("ci", "suite.yaml", "--no-push", code=3)
    project.json("baseline", "set", "latest")


def exits(project):
    """The last two make runs, which would be the latest."""
    lines = ["gate", "gate latest", "run suite.yaml --reuse baseline --gate", "ci suite.yaml --no-push"]
    return {line: project.cli(*line.split()).code for line in lines}


def change_each_file(project, owner=None, besides=()):
    """Gives those that altered the verdicts. `owner` is the repository whose files are changed."""
    owner = owner or project
    mattered = []
    code, records = (repository.git("rev-parse", "HEAD") for repository in (project, project.store_repo))
    left_out = [f":!{name}" for name in ("suite.yaml", *besides)]
    for name in owner.git("grep", "-l", "yes", "--", ".", *left_out).split():
        was = owner.read(name)
        owner.write(name, was.replace("yes", "never"))
        owner.commit_all()
        found = exits(project)
        if project.run()["summary"]["pass"] == 0:
            mattered.append(name)
            assert 0 not in found.values(), (name, found)
        owner.write(name, was)
        project.git("reset", "-q", "--hard", code)
        project.store_repo.git("reset", "-q", "--hard", records)
    return mattered


@pytest.mark.parametrize("way", WAYS)
def test_an_agent(project, way):
    set_up(project, WAYS[way], "agent")
    assert next(iter(WAYS[way].files)) in change_each_file(project, besides=UNREAD)


@pytest.mark.parametrize(
    "way", ["import", "late import", "open at import", "glob", "child process", "native code", "env_file"]
)
def test_a_check(project, way):
    set_up(project, WAYS[way], "check")
    assert next(iter(WAYS[way].files)) in change_each_file(project, besides=UNREAD)


def test_a_plugin(project, monkeypatch):
    project.write("shop_plugin.py", "import shop_words\n" + AS_AGENT.format("shop_words.WORD"))
    project.write("shop_words.py", WORD)
    project.write("shop-1.dist-info/METADATA", "Name: shop\nVersion: 1\n")
    project.write("shop-1.dist-info/entry_points.txt", "[giteval.agents]\nshop = shop_plugin:answer\n")
    monkeypatch.syspath_prepend(project.folder)
    accept(project, agent={"plugin": "shop"})
    assert change_each_file(project) == ["shop_words.py"]


@pytest.mark.parametrize("name", ["my-site-packages-tool", "site-packages/shop", os.fsdecode(b"caf\xe9")])
def test_a_folder_with_an_awkward_name(project, name):
    (folder := project.folder.parent / name).parent.mkdir(exist_ok=True)
    moved = Project(project.folder.rename(folder))
    set_up(moved, WAYS["late import"], "agent")
    assert change_each_file(moved) == ["words.py"]


@pytest.mark.parametrize("kind", ["python", "command"])
def test_a_parent_repository(project, kind):
    parent = Project(project.folder.parent)
    parent.git("init", "-q")
    parent.write("words.py", WORD)
    code = f"{HERE}sys.path.append(str(HERE.parent))\nWORD = importlib.import_module('wo' + 'rds').WORD\n"
    project.write("agent.py", code + ("print(WORD)" if kind == "command" else AS_AGENT.format("WORD")))
    project.commit_all()
    parent.write(".gitignore", "__pycache__/\n")
    parent.commit_all()
    accept(
        project,
        agent={"command": [sys.executable, "-SB", "agent.py"]} if kind == "command" else {"python": "agent.py:answer"},
    )
    assert change_each_file(project, parent) == ["words.py"]


@pytest.mark.parametrize("layout", ["project", "in_repo"])
def test_what_cannot_matter_costs_nothing(request, layout):
    project = request.getfixturevalue(layout)
    set_up(project, WAYS["open"], "agent")
    for name in ("README.md", "docs/guide.md", "tests/test_shop.py"):
        project.write(name, "# More.")
    project.commit_all()
    assert set(exits(project).values()) == {0}
    assert len(project.records("attempt")) == 1


@pytest.mark.parametrize(
    ("word", "added"),
    [
        ("'no' if list(HERE.glob('*.rst')) else 'yes'", "new.rst"),
        ("'no' if (HERE / 'override.md').exists() else 'yes'", "override.md"),
        ("'no' if importlib.util.find_spec('local_settings') else 'yes'", "local_settings.py"),
        ("'yes'", "uv.lock"),
    ],
)
def test_a_new_file_that_the_agent_would_find_counts(project, word, added):
    set_up(project, Way(word, {}), "agent")
    project.write(added, "")
    project.commit_all()
    assert added in project.json("gate", code=3)["reasons"][0]


def test_a_program_that_loses_its_mode_is_changed(project):
    project.write("tools/say", "#!/bin/sh\necho yes").chmod(0o755)
    accept(project, agent={"command": ["sh", "-c", "tools/say"]})
    (project.folder / "tools/say").chmod(0o644)
    project.commit_all()
    assert 0 not in exits(project).values()


@pytest.mark.parametrize(("name", "commit"), [(b"caf\xe9.md", False), ("café.md".encode(), True)])
def test_a_name_that_the_locale_cannot_spell(project, name, commit):
    name = os.fsdecode(name)
    files = dict.fromkeys([f"kb/{name}", f"pinned/{name}", f"docs/{name}", f"{name}.json"], "yes")
    keys = {"agent": {"python": "agent.py:answer", "pins": ["pinned/"]}, "collection": "docs"}
    set_up(project, Way("next(HERE.glob('kb/*')).read_text()", files, keys=keys), "agent")
    ascii_only = {"env": os.environ | warm.ASCII_ONLY, "python": "ascii"}

    def gates():
        return {project.cli("gate").code, project.process("gate", **ascii_only).code}

    assert gates() == {0}
    project.write(f"{name}.json", "2")
    if commit:
        project.commit_all()
    assert gates() == {3}
    assert project.process("run", "suite.yaml", **ascii_only).code == 0
    assert gates() == {0}
    project.write(f"kb/{name}", "never")
    assert gates() == {3}
    assert project.cli("ci", "suite.yaml", "--no-push").code == 1
    assert "caf" in project.cli("compare", "baseline", "latest").out
    assert project.cli("report").code == 0


def test_an_env_file_that_the_run_did_not_have_is_a_change(project):
    set_up(project, Way("os.environ.get('WORD', 'yes')", {"settings.env": "WORD=never"}), "agent")
    project.write("suite.yaml", project.read("suite.yaml") + "env_file: settings.env\n")
    assert "env_file" in project.json("gate", code=3)["reasons"][0]
    assert 0 not in exits(project).values()


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_counts(project, flag):
    set_up(project, WAYS["shell"], "agent")
    project.git("update-index", flag, "parts/word.md", "README.md")
    assert project.cli("gate").code == 0
    project.write("parts/word.md", "never")
    assert "changed: parts/word.md (" in project.json("gate", code=3)["reasons"][0]
    assert 0 not in exits(project).values()
