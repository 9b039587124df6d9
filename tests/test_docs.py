"""Follows each page as a reader would.

A block with `title=FILE` is saved, a `python` block is run, and so is each line of an `sh` block, which must
exit 0 unless it says `# exits N`. A `text` block must be part of what the block before it printed.
"""

import re
import shlex
import subprocess

import jsonschema
import openpyxl
import pytest
import yaml

from docs import generate
from giteval.records.metrics import METRICS
from giteval.suites.schema import json_schema
from support.project import ROOT, Project
from support.server import verdict

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}
FOLLOWS = {"review.md": "judges.md"}
FENCE = r"(?ms)^```(\w+) ?([^\n]*)\n(.*?)^```$"


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def assert_parses(words):
    context = generate.root_context()
    while hasattr(context.command, "commands"):
        command, words = context.command.commands[words[0]], words[1:]
        context = type(context)(command, context)
    context.command.parse_args(context, words)


class Reader:
    def __init__(self, project, server):
        self.project, self.server, self.printed = project, server, ""

    def follow(self, page):
        for language, info, body in re.findall(FENCE, text_of(page)):
            body = body.replace("http://127.0.0.1:8000", self.server.url)
            if info.startswith("title="):
                self.project.write(info.removeprefix("title="), body.encode())
            elif language == "sh":
                self.printed = "".join(self.type(line, runs=info != "not-run") for line in body.splitlines())
            elif language == "python":
                subprocess.run(["python", "-c", body], cwd=self.project.folder, check=True)
            elif language == "text" and self.printed:
                assert body in self.printed
            if language == "yaml":
                jsonschema.validate({"suite": "s", "agent": {}, "cases": "c"} | yaml.safe_load(body), json_schema())

    def type(self, line, *, runs):
        program, *words = shlex.split(line, comments=True)
        if not runs:
            if program == "giteval":
                assert_parses(words)
            return ""
        if "# After a change" in line:
            self.server.in_turn({"answer": "No idea."})
        if program == "cd":
            self.project = Project(self.project.folder / words[0])
            return ""
        if program == "giteval" and ">" not in words:
            ended = self.project.cli(*words)
            code, printed = ended.code, ended.out + ended.err
        else:
            done = subprocess.run(line, shell=True, cwd=self.project.folder, capture_output=True, text=True)
            code, printed = done.returncode, done.stdout + done.stderr
        assert code == int(re.search(r"exits (\d)|$", line)[1] or 0), (line, printed)
        return printed


@pytest.mark.parametrize("page", [name for name in PAGES if name != "commands.md"])
def test_a_page_can_be_followed(bare, server, monkeypatch, warm_commands, page):
    server.script = lambda request: verdict(1) if "messages" in request.body else {"answer": "It is 30 days."}
    for provider in ("DEEPSEEK", "DASHSCOPE"):
        monkeypatch.setenv(f"{provider}_API_BASE", server.url)
        monkeypatch.setenv(f"{provider}_API_KEY", "unused")
    # LangSmith's plugin takes longer to import than a page's `pytest` takes to run.
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:langsmith_plugin")
    if page == "README.md":
        workbook = openpyxl.Workbook()
        for row in (["question", "reference"], ["How long do I have?", "30 days"]):
            workbook.active.append(row)
        workbook.save("questions.xlsx")
    reader = Reader(bare, server)
    for name in filter(None, (FOLLOWS.get(page), page)):
        reader.follow(name)


def test_each_commands_example_is_a_valid_command():
    contexts = [context for context in generate.commands(generate.root_context()) if context.parent]
    for context in contexts:
        example = context.command.epilog.partition("Example:")[2].partition(" > ")[0].strip()
        assert example.startswith(context.command_path)
        assert_parses(shlex.split(example)[1:])


def test_the_generated_pages_are_current():
    for name, text in generate.pages().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run `make docs`"
        assert "| None |" not in text


def test_the_schema_accepts_the_suites_that_ship_and_refuses_a_wrong_key():
    suites = [yaml.safe_load(path.read_bytes()) for path in ROOT.glob("[et]*/*/suite.yaml")]
    validator = jsonschema.Draft202012Validator(json_schema())
    assert len(suites) >= 6
    assert all(map(validator.is_valid, suites))
    assert not validator.is_valid(suites[0] | {"atempts": 1})


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page, path in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub(FENCE, "", text_of(page))):
            target = path.parent / file if file else path
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (page, anchor)
    unlisted = [page for page, path in PAGES.items() if f"({path.relative_to(ROOT)})" not in text_of("README.md")]
    assert unlisted == ["README.md"]


def test_every_metric_is_defined():
    defined = re.findall(r"(?m)^\| ([A-D]\d+) \| `(\w+)`", text_of("metrics.md"))
    assert defined == [(metric.code, metric.name) for metric in METRICS.values()]
