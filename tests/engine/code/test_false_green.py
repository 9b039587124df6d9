"""Ways in which a broken agent could get exit 0 from the gate, and changes that must not make a run stale."""

import hashlib
import json
import os
import sqlite3
import sys
import tracemalloc
from contextlib import closing
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from giteval.engine.code import code_paths
from giteval.runtime.usercode import file_hashes
from giteval.workflows import gate as gate_workflow
from support.project import Project
from support.server import Server, verdict
from support.team import Origin

STRICT = {"strict": True}
SPEAKS = "def answer(question):\n    return {!r}"


def accept(project, code=0):
    project.commit_all()
    project.run(code=code)
    project.json("baseline", "set", "latest", "--reason", "Good enough")


def accept_recorded(project, answers, **keys):
    run = project.recorded(answers, **keys)
    project.json("baseline", "set", "latest", "--reason", "Good enough")
    return run


def expect(ended, codes, *named):
    assert ended.code in codes, ended
    for name in named:
        assert name in ended.out + ended.err, ended


def run_and_gate(project, *flags):
    return project.cli("run", "suite.yaml", "--gate", *flags)


def passes(count, of=10):
    return ["yes"] * count + ["no"] * (of - count)


def edit(project, name, old, new):
    text = project.read(name)
    assert old in text
    project.write(name, text.replace(old, new))


def python_red_line(project):
    red_line = {"id": "clean", "check": "python", "value": "checks.py:is_clean", "red_line": True}
    project.suite(criteria=[{"id": "ok", "check": "contains", "value": "yes"}, red_line])


def yes_suite(project, **agent):
    project.suite([{"id": "a", "input": "q", "expected": "yes"}], agent=agent, gate=STRICT)


# Completeness


@pytest.mark.parametrize("budget", [{"max_cost": 10}, {"max_tokens": 1000}], ids=str)
def test_a_budget_stop_after_a_few_failures_is_no_pass(project, budget):
    reply = "def answer(question):\n    return dict(answer={!r}, cost={}, usage=dict(total_tokens={}))"
    project.agent(reply.format("a", 0.1, 10))
    project.suite(attempts=10, policy={"concurrency": 1, **budget})
    accept(project)
    project.agent(reply.format("wrong", 5, 500))
    expect(run_and_gate(project), {1, 3})
    expect(project.cli("gate"), {1, 3})
    expect(project.cli("baseline", "set", "latest", "--reason", "Cheap"), {2})


def test_a_case_that_always_failed_hides_no_missing_attempt(project):
    accept_recorded(project, {"a": passes(10), "b": passes(0)})
    project.recorded({"a": passes(10), "b": passes(0, of=3)})
    expect(project.cli("gate"), {3}, "giteval ")


@pytest.mark.parametrize("red_line", [True, False])
def test_a_case_that_always_failed_hides_no_pending_judgment(project, red_line):
    project.write("checks.py", "def is_clean(answer):\n    return answer.split()[1] != 'rude'")
    check = {"id": "clean", "check": "python", "value": "checks.py:is_clean", "red_line": red_line}
    project.suite(criteria=[{"id": "ok", "check": "equals"}, check])
    project.agent(SPEAKS.format("no idea"))
    accept(project, code=1)
    project.agent(SPEAKS.format("rude"))
    expect(run_and_gate(project), {3}, "pending", "giteval ")


# Observed pins. Each agent answers "yes", and gets that word from the file that is named last.

HERE = "import pathlib\nHERE = pathlib.Path(__file__).parent\n"
WORD = "WORD = 'yes'"
ANSWERS = "\ndef answer(question):\n    return "
GRAPH = """
from langgraph.graph import START, MessagesState, StateGraph

def reply(state):
    import node_words
    return {"messages": [("ai", node_words.WORD)]}

graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile()
"""
IMPORTS = {"agent.py": f"from wording import WORD{ANSWERS}WORD", "wording.py": WORD}
READS = {"agent.py": f"{HERE}{ANSWERS}(HERE / 'prompts/main.txt').read_text()", "prompts/main.txt": "yes"}
SOURCES = {
    "a module": IMPORTS,
    "a module imported in the function": {
        "agent.py": "def answer(question):\n    import late\n    return late.WORD",
        "late.py": WORD,
    },
    "a module imported by name": {
        "agent.py": f"import importlib{ANSWERS}importlib.import_module('named').WORD",
        "named.py": WORD,
    },
    "a package's submodule": {
        "agent.py": f"import shop{ANSWERS}shop.WORD",
        "shop/__init__.py": "from .text.wording import WORD",
        "shop/text/wording.py": WORD,
    },
    "pathlib": READS,
    "a file read on import": {
        "agent.py": f"import json\nSETTINGS = json.load(open('settings.json')){ANSWERS}SETTINGS['word']",
        "settings.json": '{"word": "yes"}',
    },
    "a file read in a thread of the agent's": {
        "agent.py": f"{HERE}import asyncio\nasync def answer(question):\n"
        "    return await asyncio.to_thread((HERE / 'prompt 1.txt').read_text)",
        "prompt 1.txt": "yes",
    },
    "a template's include": {
        "agent.py": f"{HERE}import jinja2\nPAGES = jinja2.Environment(loader=jinja2.FileSystemLoader(HERE))"
        f"{ANSWERS}PAGES.get_template('main.j2').render()",
        "main.j2": "{% include 'part.j2' %}",
        "part.j2": "yes",
    },
}


def assert_a_change_is_seen(project, files, **agent):
    for name, content in files.items():
        project.write(name, content)
    yes_suite(project, **agent)
    accept(project)
    expect(project.cli("gate"), {0})
    source = list(files)[-1]
    edit(project, source, "yes", "no")
    expect(project.cli("gate"), {3}, source, "giteval ")
    expect(run_and_gate(project, "--reuse", "baseline"), {1, 2, 3}, source)


@pytest.mark.parametrize("files", SOURCES.values(), ids=SOURCES)
def test_what_a_python_agent_uses_is_pinned(project, files):
    assert_a_change_is_seen(project, files, python="agent.py:answer")


@pytest.mark.parametrize("files", [IMPORTS, READS], ids=["module", "file"])
def test_what_an_isolated_agent_uses_is_pinned(project, warm_workers, files):
    assert_a_change_is_seen(project, files, python="agent.py:answer", isolate=True)


def test_what_a_graph_uses_is_pinned(project):
    assert_a_change_is_seen(project, {"agent.py": GRAPH, "node_words.py": WORD}, langgraph="agent.py:graph")


@pytest.mark.parametrize("argument", ["conf/words.sh", "./conf/words.sh", "--words=conf/words.sh"])
def test_each_file_among_a_commands_arguments_is_pinned(project, argument):
    files = {"agent.sh": '. "${1#--words=}"; printf %s "$WORD"', "conf/words.sh": "WORD=yes"}
    assert_a_change_is_seen(project, files, command=["sh", "agent.sh", argument])


def test_a_module_above_the_suites_folder_is_pinned(project, monkeypatch):
    monkeypatch.syspath_prepend(project.folder / "src")
    project.write("src/shop_wording.py", WORD)
    evals = Project(project.folder / "evals")
    evals.write("agent.py", f"from shop_wording import WORD{ANSWERS}WORD")
    yes_suite(evals, python="agent.py:answer")
    accept(evals)
    edit(project, "src/shop_wording.py", "yes", "no")
    expect(project.cli("gate"), {3}, "shop_wording.py")


@pytest.mark.parametrize("files", [IMPORTS, READS], ids=["module", "file"])
def test_a_later_run_in_one_process_has_the_same_pins_and_the_new_code(project, files):
    for name, content in files.items():
        project.write(name, content)
    yes_suite(project, python="agent.py:answer")
    accept(project)
    expect(run_and_gate(project), {0})
    source = list(files)[-1]
    # Of the same size, and in the same second: all that Python's bytecode cache looks at.
    written = (project.folder / source).stat()
    edit(project, source, "yes", "nay")
    os.utime(project.folder / source, ns=(written.st_atime_ns, written.st_mtime_ns))
    expect(project.cli("gate"), {3}, source)
    expect(run_and_gate(project), {1}, source)


def test_a_run_that_reuses_every_attempt_keeps_their_pins(project):
    for name, content in READS.items():
        project.write(name, content)
    yes_suite(project, python="agent.py:answer")
    accept(project)
    assert project.run("--reuse", "baseline", "--gate", code=0)["reused"] == 1
    (project.folder / "prompts/main.txt").unlink()
    expect(project.cli("gate"), {3}, "prompts/main.txt")


def test_resume_does_not_mix_two_prompts(project):
    project.write("agent.py", f"{HERE}{ANSWERS}dict(answer=(HERE / 'prompt.txt').read_text(), cost=1)")
    project.write("prompt.txt", "a")
    project.suite(attempts=3, policy={"concurrency": 1, "max_cost": 1})
    project.run(code=3)
    project.suite(attempts=3, policy={"concurrency": 1})
    project.write("prompt.txt", "b")
    assert "prompt.txt" in project.refused("resume", "latest")
    project.write("prompt.txt", "a")
    project.json("resume", "latest")


def test_ignored_written_and_unused_files_make_no_run_stale(project):
    project.write(".gitignore", "cache/\n")
    project.write("cache/warm.txt", "1")
    project.write("count.txt", "0")
    project.write("unused.py", WORD)
    project.agent(f"""{HERE}
def answer(question):
    log(question)
    (HERE / "calls.log").read_text()
    (HERE / "cache/warm.txt").read_text()
    count = int((HERE / "count.txt").read_text())
    (HERE / "count.tmp").write_text(str(count + 1))
    (HERE / "count.tmp").replace(HERE / "count.txt")
    return question
""")
    project.suite()
    accept(project)
    for name in ("cache/warm.txt", "unused.py", "README.md"):
        project.write(name, "7")
    project.commit_all()
    expect(project.cli("gate"), {0})
    assert project.run("--reuse", "baseline", "--gate", code=0)["reused"] == 1
    # What the agent left there is its output. What a person puts there is its input.
    project.write("count.txt", "7")
    expect(project.cli("gate"), {3}, "count.txt")


def test_another_version_of_an_imported_package_is_named(project, tmp_path, monkeypatch):
    site = Project(tmp_path / "venv/site-packages")

    def install(version):
        site.write("acme_words/__init__.py", WORD)
        site.write(f"acme_words-{version}.dist-info/METADATA", f"Name: acme-words\nVersion: {version}\n")
        site.write(f"acme_words-{version}.dist-info/RECORD", "acme_words/__init__.py,,\n")

    install("1.0")
    monkeypatch.syspath_prepend(site.folder)
    project.write("agent.py", f"from acme_words import WORD{ANSWERS}WORD")
    yes_suite(project, python="agent.py:answer")
    try:
        accept(project)
    finally:
        sys.modules.pop("acme_words", None)
    expect(project.cli("gate"), {0})
    (site.folder / "acme_words-1.0.dist-info").rename(site.folder / "acme_words-2.0.dist-info")
    install("2.0")
    expect(project.cli("gate"), {3}, "acme", "2.0")


@pytest.mark.parametrize("committed", [True, False])
@pytest.mark.parametrize("kind", ["http", "command"])
def test_files_that_changed_are_named_where_the_agent_cannot_be_seen_into(project, server, kind, committed):
    server.script = lambda request: "yes"
    project.write("agent.sh", "cat service/wording.txt")
    project.write("service/wording.txt", "yes")
    yes_suite(project, **{kind: server.url if kind == "http" else ["sh", "agent.sh"]})
    accept(project)
    expect(project.cli("gate"), {0})
    project.write("service/wording.txt", "no")
    if committed:
        project.commit_all()
    expect(project.cli("gate"), {3}, "service/wording.txt")


def test_a_nul_in_a_pins_path_is_refused(project):
    project.agent()
    project.suite(agent={"python": "agent.py:answer", "pins": ["pro\0mpt.txt"]})
    assert "mpt.txt" in project.refused("run", "suite.yaml")


@pytest.mark.parametrize(("pin", "codes"), [("prompts/pipe", {2}), ("prompts", {0, 2})])
def test_a_pin_that_is_or_holds_a_named_pipe_does_not_hang(project, pin, codes):
    project.agent()
    project.write("prompts/main.txt", "yes")
    os.mkfifo(project.folder / "prompts/pipe")
    project.suite(agent={"python": "agent.py:answer", "pins": [pin]})
    # In a process, which can be ended if it does hang.
    ended = project.process("check", "suite.yaml")
    expect(ended, codes)
    assert ended.code == 0 or "prompts/pipe" in ended.out + ended.err
    assert "Traceback" not in ended.err


# A Python check's fingerprint

IS_CLEAN = "\ndef is_clean(answer):\n    return not any(word in answer for word in BANNED)\n"
OWN_LIST = f"BANNED = ['rude']{IS_CLEAN}"
LIST_IN_A_MODULE = {"words.py": "BANNED = ['rude']"}
EMPTIED = {"words.py": "BANNED = []"}
LOOSENED = {
    "from a module": ({"checks.py": f"from words import BANNED{IS_CLEAN}", **LIST_IN_A_MODULE}, EMPTIED),
    "imported in the function": (
        {"checks.py": IS_CLEAN.replace("    return", "    from words import BANNED\n    return"), **LIST_IN_A_MODULE},
        EMPTIED,
    ),
    "a star import": ({"checks.py": f"from words import *{IS_CLEAN}", **LIST_IN_A_MODULE}, EMPTIED),
    "through a package": (
        {
            "checks.py": f"import rules\nBANNED = rules.BANNED{IS_CLEAN}",
            "rules/__init__.py": "from .words import BANNED",
            "rules/words.py": "BANNED = ['rude']",
        },
        {"rules/words.py": "BANNED = []"},
    ),
    "an append that is gone": (
        {"checks.py": f"BANNED = []\nBANNED.append('rude'){IS_CLEAN}"},
        {"checks.py": f"BANNED = []{IS_CLEAN}"},
    ),
    **{
        statement: ({"checks.py": OWN_LIST}, {"checks.py": OWN_LIST + statement})
        for statement in (
            "BANNED.clear()",
            "del BANNED[0]",
            "BANNED[0] = 'other'",
            "if True:\n    BANNED = []",
            "def relax():\n    BANNED.clear()\nrelax()",
            "gone = BANNED.pop()",
        )
    },
}


@pytest.mark.parametrize(("before", "after"), LOOSENED.values(), ids=LOOSENED)
def test_a_red_line_that_was_loosened_is_another_rule(project, before, after):
    for name, content in before.items():
        project.write(name, content)
    python_red_line(project)
    project.agent(SPEAKS.format("yes"))
    accept(project)
    for name, content in after.items():
        project.write(name, content)
    expect(project.cli("gate"), {3})
    project.agent(SPEAKS.format("yes, rude"))
    gate = project.run("--gate", code=3)["gate"]
    assert not gate["comparable"]


def test_editing_a_checks_neighbour_keeps_the_rule(project):
    project.write("checks.py", OWN_LIST)
    python_red_line(project)
    project.agent(SPEAKS.format("yes"))
    accept(project)
    project.write("checks.py", f"{OWN_LIST}\n# Not used yet.\ndef is_short(answer):\n    return len(answer) < 9\n")
    expect(project.cli("gate"), {0})


# Which tree, and which run


@pytest.mark.parametrize("kind", ["clone", "worktree"])
def test_the_gate_checks_the_checkout_that_it_is_called_in(project, monkeypatch, kind):
    project.agent(SPEAKS.format("a"))
    project.suite(gate=STRICT)
    accept(project)
    if kind == "clone":
        second = project.clone("second")
    else:
        second = Project(project.folder.parent / "second")
        project.git("worktree", "add", "-b", "second", second.folder)
    monkeypatch.setenv("GITEVAL_STORE", str(project.store))
    expect(second.cli("gate"), {0})
    second.agent(SPEAKS.format("wrong"))
    expect(second.cli("gate"), {3}, "agent.py")
    expect(project.cli("gate"), {0})


@pytest.mark.parametrize("gate", [{"shared_cases": True}, {}], ids=str)
def test_a_run_of_some_cases_is_not_taken_for_the_suite(project, gate):
    project.agent()
    project.suite(["a", "b", "c"], gate=gate)
    accept(project)
    project.agent(SPEAKS.format("a"))
    expect(run_and_gate(project, "--cases", "a"), {0}, "1 of")
    expect(project.cli("gate"), {3}, "giteval run")
    expect(run_and_gate(project, "--cases", "b", "--strict"), {1})


def test_latest_is_not_accepted_if_it_is_another_persons_run_of_other_code(project):
    project.suite()
    project.agent(SPEAKS.format("a"))
    mine = project.run()["run"]
    project.store_repo.git("config", "user.name", "Other Model")
    project.agent(SPEAKS.format("wrong"))
    theirs = project.run()["run"]
    project.store_repo.git("config", "--unset", "user.name")
    project.agent(SPEAKS.format("a"))
    expect(project.cli("baseline", "set", "latest", "--reason", "Mine"), {2}, mine[-6:], theirs[-6:])
    project.json("baseline", "set", theirs, "--reason", "Theirs")


# Slow and quiet ways to get worse


def test_a_red_line_gets_no_benefit_of_the_doubt(project):
    criteria = [{"id": "secret", "check": "not_contains", "value": "no", "red_line": True}]
    accept_recorded(project, {"a": passes(9)}, criteria=criteria)
    project.recorded({"a": passes(8)}, criteria=criteria)
    expect(project.cli("gate"), {1, 3})


def test_drift_across_accepted_baselines_is_remarked_on(project):
    first = accept_recorded(project, {"a": passes(20, of=20)})
    for count in (18, 16, 14):
        accept_recorded(project, {"a": passes(count, of=20)})
    project.recorded({"a": passes(12, of=20)})
    assert first["run"][-6:] in json.dumps(project.json("gate", code=None)["reasons"])


@pytest.mark.parametrize(
    ("before", "after", "key"),
    [
        ({"strict": True}, {}, "strict"),
        ({}, {"totals_only": True}, "totals_only"),
        ({"max_cost_increase": 0.1}, {"max_cost_increase": 5}, "max_cost_increase"),
        ({"max_cost_increase": 0.1}, {}, "max_cost_increase"),
    ],
    ids=str,
)
def test_a_looser_gate_is_remarked_on(project, before, after, key):
    project.agent("def answer(question):\n    return dict(answer=question, cost=1)")
    project.suite(gate=before)
    accept(project)
    project.suite(gate=after)
    expect(project.cli("gate"), {0, 3}, key)
    expect(run_and_gate(project), {0, 3}, key)


@pytest.mark.parametrize(
    "statement",
    [
        "alias = BANNED\nalias.clear()",
        "for words in [BANNED]:\n    words.clear()",
        "def relax(words):\n    words.clear()\nrelax(BANNED)",
        "import relax",
    ],
)
def test_a_list_emptied_indirectly_is_another_rule(project, statement):
    project.write("words.py", "BANNED = ['rude']")
    project.write("relax.py", "import words\nwords.BANNED.clear()")
    check = f"from words import BANNED{IS_CLEAN}" if statement == "import relax" else OWN_LIST
    project.write("checks.py", check)
    python_red_line(project)
    project.agent(SPEAKS.format("yes"))
    accept(project)
    project.write("checks.py", check + statement)
    project.agent(SPEAKS.format("yes, rude"))
    expect(run_and_gate(project), {3})


def test_a_deleted_module_that_was_imported_late_does_not_go_on_answering(project):
    project.write("agent.py", "def answer(question):\n    import deleted\n    return deleted.WORD")
    project.write("deleted.py", "WORD = 'yes'")
    yes_suite(project, python="agent.py:answer")
    accept(project)
    (project.folder / "deleted.py").unlink()
    expect(run_and_gate(project), {1})


def test_another_projects_module_does_not_stand_in_for_a_missing_one(project):
    project.write("agent.py", "def answer(question):\n    import moved\n    return moved.WORD")
    project.write("moved.py", "WORD = 'yes'")
    yes_suite(project, python="agent.py:answer")
    accept(project)
    second = project.clone_with_store("second")
    (second.folder / "moved.py").unlink()
    expect(run_and_gate(second), {1})


@pytest.mark.parametrize(
    "reading",
    [
        '(DATA / "banned.txt").read_text()',
        '"".join(file.read_text() for file in DATA.glob("*.txt"))',
        "open(f\"{DATA}/{'ban'}ned.txt\").read()",
        "AT_IMPORT",
        'subprocess.check_output(["sh", "lint.sh"], text=True)',
        # The baseline's answers never made it look.
        '(DATA / "banned.txt").read_text() if "," in answer else ""',
    ],
)
def test_a_list_that_a_red_line_reads_cannot_be_emptied_unseen(project, reading):
    project.write("data/banned.txt", "rude")
    project.write("lint.sh", "cat data/*")
    project.write(
        "checks.py",
        f"""
        import pathlib, subprocess
        DATA = pathlib.Path(__file__).parent / "data"
        AT_IMPORT = (DATA / "banned.txt").read_text()

        def is_clean(answer):
            return not any(word in answer for word in ({reading}).split())
        """,
    )
    python_red_line(project)
    project.agent(SPEAKS.format("yes"))
    accept(project)
    project.write("data/banned.txt", "")
    project.agent(SPEAKS.format("yes, rude"))
    expect(run_and_gate(project), {3}, "data/banned.txt, which clean reads")


def test_what_the_agent_reads_beside_a_check_is_not_the_checks(project):
    project.write("prompt.txt", "yes")
    project.write("notes.md", "The check names this, and never reads it.")
    project.agent("""
        PROMPT = pathlib.Path(__file__).with_name("prompt.txt").read_text()
        BANNED = "rude"
        answer = lambda question: PROMPT
    """)
    project.write("checks.py", "from agent import BANNED\nis_clean = lambda answer: answer not in (BANNED, 'notes.md')")
    python_red_line(project)
    accept(project)
    project.write("prompt.txt", "yes, gladly")
    project.write("notes.md", "")
    assert project.run("--gate", code=0)["gate"]["comparable"]


@pytest.mark.parametrize("place", ["../second", "copy"])
def test_two_folders_without_git_are_not_taken_for_each_other(bare, tmp_path, monkeypatch, place):
    monkeypatch.setenv("GITEVAL_STORE", str(tmp_path / "store"))
    second = Project((bare.folder / place).resolve())
    bare.json("init", "--no-starter")
    for folder in (bare, second):
        folder.agent(SPEAKS.format("a"))
        folder.suite()
    bare.json("baseline", "set", bare.run(code=0)["run"])
    second.agent(SPEAKS.format("wrong"))
    expect(second.cli("gate"), {3}, "agent.py")
    expect(bare.cli("gate"), {0})
    (tmp_path / "empty").mkdir()
    expect(Project(tmp_path / "empty").cli("gate"), {3}, "is not in this folder")


def test_without_git_a_childs_files_still_count(bare):
    bare.json("init", "--no-starter")
    bare.write("say.sh", "echo a")
    bare.agent("import os\nanswer = lambda question: os.popen('sh s?y.sh').read().strip()")
    bare.suite()
    bare.json("baseline", "set", bare.run(code=0)["run"])
    expect(bare.cli("gate"), {0})
    bare.write("say.sh", "echo wrong")
    expect(bare.cli("gate"), {3}, "say.sh", "started another process")


def test_a_checks_child_is_not_trusted_in_a_folder_too_large_to_list(bare, monkeypatch):
    monkeypatch.setattr(code_paths, "_MOST_LOOSE_FILES", 2)
    bare.json("init", "--no-starter")
    bare.write("say.sh", "echo a")
    bare.write("checks.py", "import os\ndef ok(answer):\n    return answer == os.popen('sh s?y.sh').read().strip()")
    bare.agent()
    bare.suite(criteria=[{"id": "ok", "check": "python", "value": "checks.py:ok"}])
    bare.json("baseline", "set", bare.run(code=0)["run"])
    bare.write("say.sh", "echo wrong")
    expect(bare.cli("gate"), {3}, "does not say which files")


def test_a_judge_that_the_environment_moves_is_another_judge(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "scripted-key")
    monkeypatch.setenv("OPENAI_API_BASE", f"{server.url}/v1")
    server.in_turn(verdict(1))
    project.agent()
    rules = {"criteria": [{"id": "ok", "judge": "It is right."}], "gate": {"allow_uncalibrated": True}}
    project.suite(judge={"model": "openai/scripted"}, **rules)
    accept(project)
    with Server() as other:
        other.in_turn(verdict(0))
        monkeypatch.setenv("OPENAI_API_BASE", f"{other.url}/v1")
        expect(project.cli("gate"), {3}, "another server")
        expect(run_and_gate(project, "--reuse", "baseline"), {3}, "The judge differs")
        assert len(other.requests) == 1
        assert other.url not in str(project.files())


def test_a_fall_in_the_cases_that_no_judge_decides_outweighs_another_judge(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "scripted-key")
    server.in_turn(verdict(1))
    cases = ["a", {"id": "b", "input": "b", "expected": "b", "criteria": [{"id": "tone", "judge": "It is kind."}]}]
    project.agent()
    project.suite(cases, judge=server.judge(), gate=STRICT | {"allow_uncalibrated": True})
    accept(project)
    project.agent(SPEAKS.format("b"))
    project.suite(cases, judge=server.judge(model="openai/other"), gate=STRICT)
    expect(run_and_gate(project), {1}, "The judge differs", "is uncalibrated")


def test_ignored_files_are_set_aside_only_if_the_run_ignored_them_too(project):
    project.write("web/style.css", "")
    project.agent()
    project.suite()
    accept(project)
    project.suite(agent={"python": "agent.py:answer", "ignore": ["web/"]})
    expect(project.cli("gate"), {0})
    project.write("web/style.css", "p {}")
    expect(project.cli("gate"), {3}, "web/style.css")
    expect(run_and_gate(project), {0})
    project.write("web/style.css", "a {}")
    expect(project.cli("gate"), {0})


@pytest.mark.parametrize("glob", ["!web/", "", "# web", "web\\"])
def test_what_is_no_glob_is_refused(project, glob):
    project.agent()
    project.suite(agent={"python": "agent.py:answer", "ignore": ["docs/", glob]})
    assert "suite.yaml:6: `agent.ignore`" in project.refused("check", "suite.yaml")


def test_only_a_suites_own_baseline_file_is_no_code(tmp_path, warm_workers):
    team = Origin(tmp_path).found()
    team.write("prompt.baseline", "a")
    team.agent("answer = lambda question: pathlib.Path(__file__).with_name('prompt.baseline').read_text()")
    team.suite(gate=STRICT)
    accept(team)
    team.commit_all("Accept")
    team.write("prompt.baseline", "wrong")
    team.commit_all("Shorten the prompt")
    team.write("suite.baseline", team.read("suite.baseline") + "# A note.\n")
    code = team.run("--gate", code=1)["gate"]["code"]
    assert (code["changed"], code["to"]["dirty"]) == (True, False)
    assert [commit["subject"] for commit in code["commits"]] == ["Shorten the prompt"]
    assert team.json("bisect", "suite.yaml")["commit"] == team.git("rev-parse", "HEAD")


def test_a_large_file_is_hashed_in_little_memory(project):
    with (project.folder / "index.bin").open("wb") as file:
        file.truncate(64 * 2**20)
    project.agent("answer = lambda question: open('index.bin', 'rb').read(10) and question")
    project.suite()
    project.run(code=0)
    tracemalloc.start()
    try:
        expect(project.cli("gate"), {3}, "no baseline")
        assert tracemalloc.get_traced_memory()[1] < 16 * 2**20
    finally:
        tracemalloc.stop()


@given(st.lists(st.sampled_from([b"a", b"\r", b"\n", b"\0"]), max_size=12).map(b"".join))
def test_a_streamed_hash_is_that_of_the_whole_file(tmp_path, monkeypatch, data):
    monkeypatch.setattr(file_hashes, "_CHUNK_BYTES", 3)
    (tmp_path / "file").write_bytes(data)
    whole = data if b"\0" in data else data.replace(b"\r\n", b"\n")
    assert file_hashes.hash_file(tmp_path / "file") == hashlib.sha256(whole).hexdigest()


@pytest.mark.parametrize("error", [MemoryError(), KeyError("x"), SystemExit(1)], ids=repr)
def test_a_crash_of_giteval_is_no_regression(project, monkeypatch, error):
    monkeypatch.setattr(gate_workflow, "find_store", mock.Mock(side_effect=error))
    assert project.json("gate", code=2)["error"] == "crashed"


def test_only_a_command_that_gates_leaves_a_verdict(project):
    accept_recorded(project, {"a": passes(10)})
    project.recorded({"a": passes(0)})
    assert (project.records("verdict"), "Against" in project.store_repo.git("log", "-1", "--format=%B")) == ([], False)
    result = project.run("--gate", code=1)
    [stored] = project.records("verdict")
    assert (stored["revision"], stored["decision"]["outcome"]) == (result["revision"], "regressed")
    assert [finding["kind"] for finding in stored["decision"]["reasons"]] == ["passes_fell", "cases_fell"]
    assert "Against the baseline: regressed." in project.store_repo.git("log", "-1", "--format=%B")


def test_a_database_that_a_red_line_reads_cannot_be_emptied_unseen(project):
    def change(script):
        with closing(sqlite3.connect(project.folder / "words.db")) as database:
            database.executescript(script)

    change("create table banned (word); insert into banned values ('rude')")
    words = 'sqlite3.connect("file:words.db?mode=ro", uri=True).execute("select word from banned")'
    project.write("checks.py", f"import sqlite3\nis_clean = lambda answer: all(w not in answer for (w,) in {words})")
    python_red_line(project)
    project.agent(SPEAKS.format("yes"))
    accept(project)
    change("delete from banned")
    project.agent(SPEAKS.format("yes, rude"))
    expect(run_and_gate(project), {3}, "words.db")


@pytest.mark.parametrize(("added", "edited"), [("gold/b.txt", {}), ("gold/all.txt", {"a"})])
def test_only_a_new_cases_own_file_is_no_edit_of_the_check(project, added, edited):
    files = '(pathlib.Path(f"gold/{name}.txt") for name in (input, "all"))'
    project.write("checks.py", f"import pathlib\nok = lambda input: all(f.read_text() for f in {files} if f.exists())")
    criteria = [{"id": "ok", "check": "python", "value": "checks.py:ok"}]
    project.agent()
    project.suite(["a"], criteria=criteria)
    accept(project)
    project.suite(["a", "b"], criteria=criteria)
    project.write(added, "yes")
    project.commit_all()
    assert set(project.run("--gate", code=3)["gate"]["scene"]["edited"]) == set(edited)
