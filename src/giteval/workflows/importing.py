"""`giteval import`: a suite from another tool's case file."""

import re
from pathlib import Path
from typing import Any

import yaml

from giteval.analysis.text import counted, listed
from giteval.errors import invalid_plan, refusal
from giteval.records.codec import as_text
from giteval.reports.escaping import one_line
from giteval.suites.importers import datasets, promptfoo
from giteval.suites.importers.base import Imported
from giteval.suites.json_reader import read_json
from giteval.suites.tables import Reading, plain_name, read_rows, rows_in
from giteval.suites.text import shown
from giteval.suites.yaml_reader import read_yaml

_JUDGE = {"model": "openai/gpt-4o-mini"}


def _header_score(cells: list[str]) -> int:
    return sum(cell.strip().startswith("__") or plain_name(cell) in datasets.INPUT_NAMES for cell in cells)


def _read(file: Path, encoding: str | None) -> Imported:
    config: dict[str, Any] = {}
    if file.suffix.lower() in (".yaml", ".yml", ".json"):
        document = (read_json if file.suffix.lower() == ".json" else read_yaml)(file, encoding)
        if isinstance(document, dict) and "tests" in document:
            config, document = document, document["tests"]
            if not isinstance(document, list) or any(isinstance(test, str) for test in document):
                raise invalid_plan(shown(file), "its `tests` name other files. Import each of those instead.")
        rows = rows_in(document, shown(file))
    else:
        rows = read_rows(file, Reading(encoding), _header_score)
    if not rows:
        raise invalid_plan(shown(file), "this file holds no cases.")
    return promptfoo.read(rows, config) if any(map(promptfoo.recognises, rows)) else datasets.read(rows)


def import_cases(file: Path, out: Path, *, encoding: str | None = None) -> tuple[Imported, list[Path]]:
    """Also returns the files that it wrote."""
    imported, answers = _read(file, encoding), out.with_suffix(".answers.jsonl")
    written = [out, answers] if imported.answers else [out]
    for path in filter(Path.exists, written):
        raise refusal("refused", path, "this file exists. Name another with --out.")
    criteria = [criterion for case in imported.cases for criterion in case.get("criteria", ())]
    needs_judge = any("check" not in criterion for criterion in criteria)
    suite = {
        "suite": re.sub(r"\W+", "-", out.stem).strip("-")[:80] or "imported",
        "agent": {"recorded": answers.name} if imported.answers else imported.agent or {"python": "agent.py:answer"},
        **({"judge": _JUDGE} if needs_judge else {}),
        **({"attempts": 1} if imported.answers else {}),
        "cases": imported.cases,
    }
    if undecided := [case["id"] for case in imported.cases if "criteria" not in case]:
        imported.notices.append(
            f"Nothing decides {counted(len(undecided), 'case')} yet, so add `criteria`: {listed(undecided, 3)}."
        )
    imported.notices += [] if imported.answers else [f"Point `agent` in {out.name} at your own agent."]
    imported.notices += [
        f"Some criteria need an LLM judge; `judge` in {out.name} names one to start from."
    ] * needs_judge
    remarks = [
        f"Imported from {file.name} ({imported.tool}).",
        *imported.notices,
        *(f"Not translated: {u}" for u in imported.untranslated),
    ]
    body = yaml.safe_dump(suite, sort_keys=False, allow_unicode=True, width=120)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(("".join(f"# {one_line(remark)}\n" for remark in remarks) + body).encode())
    if imported.answers:
        answers.write_bytes("".join(f"{as_text(answer)}\n" for answer in imported.answers).encode())
    return imported, written
