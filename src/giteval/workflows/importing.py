"""`giteval import`: a suite from another tool's case file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from giteval.errors import invalid_plan, refusal
from giteval.model_names import SMALL_MODEL
from giteval.records.encoding.codec import as_text
from giteval.reports.escaping import one_line
from giteval.suites.cases.column_names import plain_name
from giteval.suites.files.tables import DOCUMENTS, ReadOptions, read_document, read_rows, rows_in
from giteval.suites.files.text import shown
from giteval.suites.importers import datasets, langsmith
from giteval.suites.importers.base import Imported, criteria_in
from giteval.suites.importers.columns import NAMES
from giteval.suites.importers.promptfoo import reader as promptfoo
from giteval.wording import counted, listed


def _read(file: Path, encoding: str | None, columns: Mapping[str, str]) -> Imported:
    known = {
        *NAMES["input"],
        *NAMES["turns"],
        *NAMES["scenario"],
        *(plain_name(part) for name in columns.values() for part in (name, name.split(".")[0])),
    }

    def header_score(cells: list[str]) -> int:
        return sum(c.strip().startswith("__") or plain_name(c) in known or langsmith.recognises([c]) for c in cells)

    document: Any = None
    if file.suffix.lower() in DOCUMENTS:
        document = read_document(file, encoding)
        if promptfoo.is_config(document):
            if columns:
                raise invalid_plan(shown(file), "promptfoo's configuration has no columns. Remove `--column`.")
            return promptfoo.read(document, file, encoding)
        rows = rows_in(document, shown(file))
    else:
        rows = read_rows(file, ReadOptions(encoding), header_score)
    if not rows:
        raise invalid_plan(shown(file), "this file holds no cases.")
    if not any(map(promptfoo.recognises, rows)):
        imported = datasets.read(rows, columns, shown(file))
    elif columns:
        raise invalid_plan(shown(file), "in promptfoo's tests, every variable is input. Remove `--column`.")
    else:
        imported = promptfoo.read({"tests": rows}, file, encoding)
    if isinstance(document, dict):
        imported.leave_out_keys(document, [key for key in document if document[key] == rows], shown(file), "the file's")
    return imported


def import_cases(
    file: Path, out: Path, *, encoding: str | None = None, columns: Mapping[str, str] | None = None
) -> tuple[Imported, list[Path]]:
    """Also returns the files that it wrote."""
    imported = _read(file, encoding, columns or {})
    if not imported.cases:
        reasons = "".join(f" Not translated: {entry}." for entry in imported.untranslated[:3])
        raise invalid_plan(shown(file), f"this file holds no cases that can be imported.{reasons}")
    answers = out.with_suffix(".answers.jsonl")
    written = [out, answers] if imported.answers else [out]
    for path in filter(Path.exists, written):
        raise refusal("refused", path, "this file exists. Name another with --out.")
    criteria = [criterion for case in imported.cases for criterion in criteria_in(case)]
    needs_judge = any("check" not in criterion for criterion in criteria)
    suite = {
        "suite": re.sub(r"\W+", "-", out.stem).strip("-")[:80] or "imported",
        "agent": {"recorded": answers.name} if imported.answers else imported.agent or {"python": "agent.py:answer"},
        **({"judge": {"model": SMALL_MODEL}} if needs_judge else {}),
        **({"attempts": 1} if imported.answers else {}),
        "cases": imported.cases,
    }
    if undecided := [case["id"] for case in imported.cases if not criteria_in(case)]:
        imported.notices.append(
            f"Nothing decides {counted(len(undecided), 'case')} yet, so add `criteria`: {listed(undecided, 3)}."
        )
    if any("simulated_user" in case for case in imported.cases):
        imported.note(f"Each `simulated_user` in {out.name} names a model to start from.")
    if not imported.answers and not imported.agent_is_known:
        imported.note(f"Point `agent` in {out.name} at your own agent.")
    if imported.answers and (unanswered := len(imported.cases) - len(imported.answers)):
        imported.note(f"The file has no answer for {counted(unanswered, 'case')}. Add them to {answers.name}.")
    if needs_judge:
        imported.note(f"Some criteria need an LLM judge; `judge` in {out.name} names one to start from.")
    remarks = [
        f"Imported from {file.name} ({imported.tool}). {imported.description}".strip(),
        *imported.notices,
        *(f"Not translated: {u}" for u in imported.untranslated),
    ]
    body = yaml.safe_dump(suite, sort_keys=False, allow_unicode=True, width=120)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(("".join(f"# {one_line(remark)}\n" for remark in remarks) + body).encode())
    if imported.answers:
        answers.write_bytes("".join(f"{as_text(answer)}\n" for answer in imported.answers).encode())
    return imported, written
