"""Follows the manual as a reader would. The words after a block's language say what to do with it.

| Block | What happens |
|---|---|
| `title=FILE` | It is saved as that file. |
| `yaml update=FILE` | Its top-level keys replace those of that file. |
| `sh` | Each line is run, and must exit 0 unless it says `exits N`. |
| `sh not-run` | Its `giteval` lines are only parsed. |
| `python` | It is run. |
| `text` | It must be part of what the block before it printed. |

A `yaml` block that names no file is a fragment, and is only checked against the schema.
"""

import re
import shlex
import subprocess
from itertools import pairwise
from types import SimpleNamespace

import jsonschema
import openpyxl
import pytest
import yaml

from docs import generate
from giteval.analysis.sample import Sample
from giteval.judging.checks import base as checks
from giteval.judging.local import loading
from giteval.judging.local.nli import Inference, Nli
from giteval.judging.outcomes import Decided, Grade
from giteval.records.metrics import METRICS
from giteval.suites.schema import json_schema
from support.isolation import copy_project, template_folder
from support.project import ROOT, Project, by_id
from support.providers import Shopkeeper, serve_models
from support.server import chat, verdict, winner

FILES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in FILES}
GUIDES = [page for page in PAGES if page.startswith("docs/guides/")]
FRAMEWORKS = "docs/frameworks.md"
FENCE = r"(?ms)^```(\w+) ?([^\n]*)\n(.*?)^```$"
# These pages give a user nothing to type. The architecture page's example has a test of its own.
NOT_FOLLOWED = [
    "docs/architecture.md",
    "docs/benchmarks.md",
    "docs/concepts.md",
    "docs/development.md",
    "docs/reference/commands.md",
    "docs/reference/json.md",
    "docs/reference/suite.md",
]
FOLLOWED_ALONE = [page for page in PAGES if page not in [*GUIDES, *NOT_FOLLOWED, FRAMEWORKS]]
# The only commands that a page may leave untried, and why a test cannot run them.
CANNOT_RUN = {
    "pip install": "needs a package index",
    "make ": "would run these tests again",
    "giteval demo  #": "runs as `giteval demo shop` on other pages",
    "giteval serve": "never ends",
    "--ray": "needs a network namespace",
    "CI_SERVER_HOST": "needs GitLab",
}


def blocks_of(page):
    return re.findall(FENCE, PAGES[page])


def prose_of(page):
    return re.sub(FENCE, "", PAGES[page])


def assert_parses(words):
    context = generate.root_context()
    while hasattr(context.command, "commands"):
        command, words = context.command.commands[words[0]], words[1:]
        context = type(context)(command, context)
    context.command.parse_args(context, words)


def scripted_reply(request):
    """Plays the reader's service, their judge, and a model that is an agent or a simulated user."""
    if "messages" not in request.body:
        return {"answer": "It is 30 days, and shipping costs 6 euros."}
    if request.all("answer_a"):
        return winner("A" if "Gladly" in request.shown("answer_a") else "B")
    if not request.all("answer"):
        return chat("You have 30 days. [DONE]")
    is_rude = re.search(r"(?i)yourself|not my|stop|go away", request.shown("answer"))
    return verdict(0 if is_rude else 1)


class Reader:
    def __init__(self, project, server, get_demo):
        self.project, self.server, self.get_demo = project, server, get_demo

    def follow(self, page):
        printed, compared = "", 0
        for language, info, body in blocks_of(page):
            body = body.replace("http://127.0.0.1:8000", self.server.url)
            action, _, file = info.partition("=")
            if action == "title":
                self.project.write(file, body.encode())
            elif action == "update":
                updated = yaml.safe_load(self.project.read(file)) | yaml.safe_load(body)
                self.project.write(file, yaml.safe_dump(updated, sort_keys=False).encode())
            elif language == "sh" and action != "not-run":
                printed = "".join(map(self.type, body.splitlines()))
            elif language == "python":
                printed = self.execute(shlex.join(["python", "-c", body]))
            elif language == "text":
                assert body in printed, f"{page} shows\n{body}\nbut the commands printed\n{printed}"
                compared += 1
        assert compared, f"{page} shows the output of none of its examples"

    def type(self, line):
        if "# After a change" in line:
            self.server.in_turn({"answer": "No idea."})
        if " RUN " in line:
            line = line.replace("RUN", re.search(r"baseline set (\S+) --reason", self.project.read("comment.md"))[1])
        program, *words = shlex.split(line, comments=True)
        code = int(re.search(r"exits (\d)|$", line)[1] or 0)
        if program == "cd":
            self.project = Project(self.project.folder / words[0])
            return ""
        if line == "giteval demo shop":
            copy_project(self.get_demo(), self.project)
            return ""
        if program != "giteval" or ">" in words:
            return self.execute(line, code)
        ended = self.project.cli(*words)
        assert ended.code == code, f"{line}\n{ended.out}{ended.err}"
        return ended.out + ended.err

    def execute(self, line, code=0):
        done = subprocess.run(line, shell=True, cwd=self.project.folder, capture_output=True, encoding="utf-8")
        assert done.returncode == code, f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout + done.stderr


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Many pages start from the demo. It runs once, and each page gets a copy of what it left."""
    with template_folder(tmp_path_factory) as folder:
        Project(folder).json("demo", "shop")
    return Project(folder)


@pytest.fixture
def reader(bare, server, monkeypatch, warm_commands, warm_workers, request):
    server.script = scripted_reply
    for provider in ("DEEPSEEK", "DASHSCOPE", "OPENAI"):
        monkeypatch.setenv(f"{provider}_API_BASE", server.url)
        monkeypatch.setenv(f"{provider}_API_KEY", "unused")
    monkeypatch.setenv("STORE_URL", bare.store.as_uri())
    # LangSmith's plugin takes longer to import than a page's `pytest` takes to run.
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:langsmith_plugin")
    model = SimpleNamespace(window=512, length=lambda *texts: 20, infer=lambda *texts: Inference(0.99, 0.0))
    monkeypatch.setattr(Nli, "load", lambda *source: model)
    yield Reader(bare, server, lambda: request.getfixturevalue("demo"))
    loading.load_model.cache_clear()


def save_a_workbook(project):
    workbook = openpyxl.Workbook()
    for row in (["question", "reference"], ["How long do I have?", "30 days"]):
        workbook.active.append(row)
    workbook.save(project.folder / "questions.xlsx")


def add_a_remote(project):
    project.git("init", "-q", "--bare", "-b", "main", "../origin.git")
    project.git("init", "-q", "-b", "main")
    project.git("remote", "add", "origin", project.folder.parent / "origin.git")


def open_a_pull_request(project):
    add_a_remote(project)
    project.commit_all()
    project.git("push", "-q", "origin", "main", "main:refs/pull/123/head")


def allow_partial_clones(project):
    project.git("config", "--global", "uploadpack.allowFilter", "true")


# What a page says that its reader already has.
PREPARATIONS = {
    "README.md": save_a_workbook,
    "docs/reference/prune-and-erase.md": add_a_remote,
    "docs/reference/pull-requests.md": open_a_pull_request,
    "docs/reference/scale.md": allow_partial_clones,
    "docs/reference/store.md": add_a_remote,
}


def test_the_guides_can_be_followed_in_order(reader):
    for guide in GUIDES:
        reader.follow(guide)


def test_the_guide_to_frameworks_can_be_followed(reader, server, monkeypatch):
    serve_models(server, monkeypatch, Shopkeeper())
    reader.follow(FRAMEWORKS)


@pytest.mark.parametrize("page", FOLLOWED_ALONE)
def test_a_pages_examples_run_and_print_what_it_shows(reader, page):
    if page in PREPARATIONS:
        PREPARATIONS[page](reader.project)
    reader.follow(page)


def test_no_example_goes_untried_without_a_reason():
    for page in PAGES:
        for language, info, body in blocks_of(page):
            assert language != "py" or page == "docs/architecture.md", f"{page}: only a `python` block is run"
            if language == "sh" and (info == "not-run" or page in NOT_FOLLOWED):
                for line in body.splitlines():
                    assert any(words in line for words in CANNOT_RUN), (page, line)
                    if line.startswith("giteval"):
                        assert_parses(shlex.split(line, comments=True)[1:])


def test_the_architecture_pages_check_grades_answers(project, request):
    section = PAGES["docs/architecture.md"].partition("## Add a check\n")[2]
    _, _, source = re.search(FENCE, section).groups()
    request.addfinalizer(lambda: checks.BUILT_IN.pop("brief", None))
    exec(source, {"Check": checks.Check, "Decided": Decided, "Grade": Grade, "Sample": Sample})

    result = project.recorded({"short": ["word " * 50], "long": ["word " * 51]}, criteria=[{"check": "brief"}])

    assert {name: case["verdict"] for name, case in by_id(result).items()} == {"short": "pass", "long": "fail"}
    grades = {(judgment["reason"], judgment["verdict"]) for judgment in project.records("judgment")}
    assert grades == {("it has 50 words", "pass"), ("it has 51 words", "fail")}


def test_each_yaml_example_fits_the_schema():
    validator = jsonschema.Draft202012Validator(json_schema())
    for page in PAGES:
        for body in (body for language, _, body in blocks_of(page) if language == "yaml"):
            validator.validate({"suite": "s", "agent": {}, "cases": "c"} | yaml.safe_load(body))


def test_the_prose_names_each_file_that_an_example_saves():
    """A rendered page does not show a block's title."""
    for page in PAGES:
        files = [info.partition("=")[2] for _, info, _ in blocks_of(page) if "=" in info]
        assert [file for file in files if f"`{file}`" not in prose_of(page)] == [], page


def test_no_pip_command_installs_giteval_by_name():
    """The package of that name on PyPI is not this project."""
    by_name = re.compile(r"""(?i)(?:pip[x3]? install|uv add)[^`#\n]*[ '"]giteval(?![\w/]|\S* @ )""")
    assert all(map(by_name.search, ["pip install giteval", "pip install -U 'giteval[local]'"]))
    assert not any(map(by_name.search, ["pip install '.[ray]'", "pip install 'giteval[ray] @ git+URL'"]))
    assert [page for page, text in PAGES.items() if by_name.search(text)] == []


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


def test_links_lead_somewhere():
    texts = {page: prose_of(page) for page in PAGES} | {"CHANGELOG.md": (ROOT / "CHANGELOG.md").read_text("utf-8")}
    broken = []
    for page, text in texts.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (ROOT / page).parent / file if file else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append((page, file, anchor))
    assert broken == []


def anchors_of(path):
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page_and_each_guide_leads_to_the_next():
    assert [page for page in PAGES if f"({page})" not in PAGES["README.md"]] == ["README.md"]
    for guide, following in pairwise(GUIDES):
        assert f"({following.removeprefix('docs/guides/')})" in PAGES[guide].splitlines()[-1]


def test_every_metric_is_defined():
    defined = re.findall(r"(?m)^\| ([A-D]\d+) \| `(\w+)`", PAGES["docs/reference/metrics.md"])
    assert defined == [(metric.code, metric.name) for metric in METRICS.values()]
