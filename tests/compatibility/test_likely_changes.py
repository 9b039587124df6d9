"""Five changes that a later release is likely to make, each made here and tried on the released store."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.project import ROOT

from .fixture import IN_REPO

CHANGES = [
    ("records/runs.py", "class Context(Frozen):\n", "    score: float | None = None\n"),
    ("records/encoding/formats.py", "\nFORMAT = ", "1 + "),
    ("records/definitions.py", '    kind: Literal["case"] = "case"\n', "    locale: str | None = None\n"),
    ("suites/schema.py", "class CaseSpec(Frozen):\n", "    locale: str | None = None\n"),
    ("suites/cases/freezing.py", "        case = Case(\n", "            locale=spec.locale,\n"),
    ("judging/checks/structure.py", '    name = "json_schema"\n', "    version = 99\n"),
    ("records/metrics.py", "    for metric in (\n", '        _judged("B10", "warmth", "the answer alone"),\n'),
    (
        "judging/metrics/judged.py",
        "Asking | Measure]] = {\n",
        '    "warmth": lambda s: Asking(JudgeInput.of(s.sample)),\n',
    ),
]
# One process for all the commands, since each would import litellm again.
DRIVER = """
import json, sys
from giteval.cli.main import invoke
from giteval.cli.output import Output

for arguments in json.loads(sys.argv[1]):
    invoke([*arguments, "--json"], Output(owns_process=False))
"""


def later_release(folder):
    package = folder / "giteval"
    shutil.copytree(ROOT / "src/giteval", package)
    shutil.copytree(ROOT / "templates", package / "templates")
    for file, anchor, addition in CHANGES:
        source = (package / file).read_text(encoding="utf-8")
        assert source.count(anchor) == 1, (file, anchor)
        (package / file).write_text(source.replace(anchor, anchor + addition), encoding="utf-8")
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
    printed = subprocess.check_output([sys.executable, "-c", DRIVER, json.dumps(commands)], env=environment, text=True)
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
