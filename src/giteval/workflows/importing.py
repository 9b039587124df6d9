"""`giteval import`: a suite from another tool's case file."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from giteval.errors import invalid_plan, refusal
from giteval.model_names import SMALL_MODEL
from giteval.records.encoding.codec import as_text
from giteval.reports.escaping import one_line
from giteval.suites.files.text import shown
from giteval.suites.importers.base import Imported, criteria_in
from giteval.suites.importers.peers import read_peer_file
from giteval.wording import counted, listed


def import_cases(
    file: Path, out: Path, *, encoding: str | None = None, columns: Mapping[str, str] | None = None
) -> tuple[Imported, list[Path]]:
    """Also returns the files that it wrote."""
    imported = read_peer_file(file, encoding, columns or {})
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
