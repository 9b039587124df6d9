"""Five changes that a later release is likely to make, each made here and tried on the released store.

They are made in a copy of the package, to definitions that are found by name, in whichever module has them.
"""

import ast
import json
import os
import shutil
import subprocess

import pytest

from support import warm
from support.project import ROOT

from .fixture import IN_REPO

# One process for all the commands. It has imported litellm, and forgets today's giteval to import the copy.
DRIVER = """
import json, sys

for name in [name for name in sys.modules if name.partition(".")[0] == "giteval"]:
    del sys.modules[name]

from giteval.cli.main import invoke
from giteval.cli.output import Output

for arguments in json.loads(sys.argv[1]):
    invoke([*arguments, "--json"], Output(owns_process=False))
"""


def assigns(statement, name):
    match statement:
        case ast.Assign(targets=[ast.Name(id=target)]) | ast.AnnAssign(target=ast.Name(id=target)):
            return target == name
    return False


class Source:
    def __init__(self, package):
        self.package = package

    def _change(self, word, is_wanted, change):
        """Changes the one node that is wanted. Only modules that hold `word` are parsed."""
        texts = {file: file.read_text(encoding="utf-8") for file in self.package.rglob("*.py")}
        trees = {file: ast.parse(text) for file, text in texts.items() if word in text}
        found = [(file, node) for file, tree in trees.items() for node in ast.walk(tree) if is_wanted(node)]
        assert len(found) == 1, (word, found)
        [(file, node)] = found
        change(node)
        file.write_text(ast.unparse(trees[file]), encoding="utf-8")

    def add_to_class(self, name, code):
        def is_wanted(node):
            return isinstance(node, ast.ClassDef) and node.name == name

        self._change(f"class {name}", is_wanted, lambda node: node.body.extend(ast.parse(code).body))

    def add_to_check(self, name, code):
        def is_wanted(node):
            body = node.body if isinstance(node, ast.ClassDef) else []
            return any(assigns(line, "name") and getattr(line.value, "value", None) == name for line in body)

        self._change(name, is_wanted, lambda node: node.body.extend(ast.parse(code).body))

    def add_after_constant(self, name, code):
        def insert(module):
            place = next(place for place, line in enumerate(module.body, 1) if assigns(line, name))
            module.body[place:place] = ast.parse(code).body

        def is_wanted(node):
            return isinstance(node, ast.Module) and any(assigns(line, name) for line in node.body)

        self._change(name, is_wanted, insert)

    def pass_on(self, field, *, to, like):
        """Where a record is built with `like=something.like`, also passes `field=something.field`."""

        def source_in(node):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) == to:
                given = (keyword.value for keyword in node.keywords if keyword.arg == like)
                return next((value.value for value in given if getattr(value, "attr", None) == like), None)
            return None

        def add(call):
            call.keywords.append(ast.keyword(field, ast.Attribute(source_in(call), field, ast.Load())))

        self._change(f"{to}(", source_in, add)


def later_release(folder):
    package = folder / "giteval"
    shutil.copytree(ROOT / "src/giteval", package)
    source = Source(package)

    source.add_to_class("Context", "score: float | None = None")

    source.add_after_constant("FORMAT", "FORMAT += 1")

    source.add_to_class("Case", "locale: str | None = None")
    source.add_to_class("CaseSpec", "locale: str | None = None")
    source.pass_on("locale", to="Case", like="setup")

    source.add_to_check("json_schema", "version = 99")

    source.add_after_constant("METRICS", 'METRICS["warmth"] = _judged("B10", "warmth", "the answer alone")')
    source.add_after_constant("TRACKS", 'TRACKS["warmth"] = lambda subject: Asking(JudgeInput.of(subject.sample))')
    shutil.copytree(ROOT / "templates", package / "templates")
    prompts = package / "templates/judge/v1/metrics"
    (prompts / "warmth.j2").write_text((prompts / "conciseness.j2").read_text().replace("Task:", "Task: warmth."))
    return folder


@pytest.mark.parametrize("release", [IN_REPO], ids=str)
def test_they_leave_an_older_store_as_it_was(released, server, tmp_path):
    localised = released.read("orders.yaml").replace("id: unknown", "id: unknown, locale: nb", 1)
    released.write("localised.yaml", localised)
    commands = [
        ["run", "desk.yaml", "--gate", "--strict"],
        ["run", "orders.yaml", "--gate", "--strict"],
        ["run", "localised.yaml", "--gate"],
        ["judge", IN_REPO.runs["shapes"], "--metrics", "warmth"],
    ]
    environment = os.environ | {"PYTHONPATH": str(later_release(tmp_path / "later"))}
    command = [warm.python("litellm"), "-c", DRIVER, json.dumps(commands)]
    printed = subprocess.check_output(command, env=environment, text=True)
    desk, orders, new_field, new_metric = map(json.loads, printed.splitlines())

    # It has contexts, reviews and a calibration, and does not use json_schema. Its text checks have later versions.
    assert (desk["gate"]["verdict"], desk["gate"]["comparable"]) == ("no_change", True)
    [remark] = desk["gate"]["remarks"]
    assert "corrected contains, exact_match, not_contains, token_f1 since" in remark
    assert desk["judge_spend"]["calls"] == 0
    assert orders["gate"]["verdict"] == "no_change"
    assert "corrected json_schema" in orders["gate"]["remarks"][0]
    assert new_field["gate"]["scene"]["edited"] == {"unknown": ["locale"]}
    assert new_metric["metrics"]["warmth"] is not None
    assert len(server.requests) == new_metric["judge_spend"]["calls"]
    assert all("warmth" in request.prompt for request in server.requests)
