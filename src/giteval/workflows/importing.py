"""`giteval import`: cases from another tool's file or from production, as a new suite or added to one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from giteval.engine.production.exports.files import export_files, is_trace_export
from giteval.engine.production.known import KnownCases
from giteval.engine.production.privacy import Privacy
from giteval.engine.production.reading import TrafficChoice, TrafficCounts, TrafficReader
from giteval.errors import invalid_plan, refusal
from giteval.model_names import SMALL_MODEL
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.reports.escaping import one_line
from giteval.runtime.masking.personal.clues import ClueKind
from giteval.runtime.masking.personal.own_text import OwnText
from giteval.runtime.masking.secrets import Masker
from giteval.suites.editing.changes import SuiteChange, load_for_editing
from giteval.suites.editing.row_files import FileEdit, RowFile, answers_beside
from giteval.suites.editing.yaml_rows import as_yaml
from giteval.suites.files.places import Fields
from giteval.suites.files.text import MAX_YAML_BYTES, shown
from giteval.suites.importers.base import Imported, criteria_in
from giteval.suites.importers.peers import read_peer_file
from giteval.suites.loader import LoadedSuite
from giteval.suites.personal import collection_text, masks_names, name_finder
from giteval.wording import counted, listed


@dataclass(frozen=True)
class ImportResult:
    imported: Imported
    files: list[Path]
    # Cases that the suite has already, or had until someone dropped them.
    known: int
    undecided: list[str]
    # None for another tool's cases.
    tally: TrafficCounts | None
    replaced: dict[ClueKind, int]


def import_cases(
    paths: Sequence[Path],
    suite_file: Path,
    choice: TrafficChoice,
    *,
    adds: bool = False,
    keep_personal: bool = False,
    mask_names: bool = False,
) -> ImportResult:
    """With `adds`, a suite that exists gains the new cases."""
    suite = load_for_editing(suite_file) if adds and suite_file.exists() else None
    if suite is None and suite_file.exists():
        raise refusal("refused", suite_file, "this file exists. Add to it with --into, or name another with --out.")
    files = export_files(paths)
    known = KnownCases(suite)
    privacy = _privacy(suite, keep_personal, mask_names)
    tally = None
    if choice.is_log or any(is_trace_export(file, choice.encoding) for file in files[:3]):
        reader = TrafficReader(files, choice, privacy, known)
        imported, tally = reader.read(), reader.tally
        imported.notices += privacy.notices() if imported.cases else []
    elif files[1:] or choice.where or choice.sample or mask_names:
        what = (
            "several files, `--where`, `--sample` and `--mask-names` are for traffic, and this is no export of traces."
        )
        raise refusal("usage", shown(files[0]), f"{what} If it is a log of chats, add `--from production`.")
    else:
        imported = _of_peer(files[0], choice, known, privacy)
    has_shared = suite is not None and bool(suite.document.get("criteria"))
    undecided = [case["id"] for case in imported.cases if not criteria_in(case) and not has_shared]
    if suite:
        written = _add(imported, suite) if imported.cases else []
    else:
        written = _write(imported, suite_file, listed((file.name for file in files), 3), is_traffic=tally is not None)
    if undecided:
        fix = f"Give them gold with `giteval serve {suite_file}`, or give the suite `criteria`."
        imported.note(f"Nothing decides {counted(len(undecided), 'case')} yet: {listed(undecided, 3)}. {fix}")
    return ImportResult(imported, written, known.met, undecided, tally, privacy.replaced)


def _privacy(suite: LoadedSuite | None, keep_personal: bool, mask_names: bool) -> Privacy:
    document, base = (suite.document, suite.base) if suite else (Fields(""), Path())
    masker = suite.masker.for_own_text() if suite else Masker()
    own = OwnText(lambda _: collection_text(document, base))
    return Privacy(
        masker, keep_personal, name_finder(document, base) if mask_names or masks_names(document) else None, own
    )


def _of_peer(file: Path, choice: TrafficChoice, known: KnownCases, privacy: Privacy) -> Imported:
    imported = read_peer_file(file, choice.encoding, choice.columns)
    if not imported.cases:
        reasons = "".join(f" Not translated: {entry}." for entry in imported.untranslated[:3])
        raise invalid_plan(shown(file), f"this file holds no cases that can be imported.{reasons}")
    if imported.answers and not any(map(criteria_in, imported.cases)):
        if privacy.details_of([imported.cases, imported.answers], {}).has_numbers_or_emails:
            fix = "Add `--from production` to have them replaced, or `--keep-personal` to take the file as it is."
            raise invalid_plan(shown(file), f"this has answers and no gold, as a log does, and people's details. {fix}")
        imported.note("If this is a log from production, use `--from production`, which replaces people's details.")
    known.take_out_of(imported)
    return imported


def _note_gaps(imported: Imported, suite: str, answers: str, *, is_recorded: bool) -> None:
    if any("simulated_user" in case for case in imported.cases):
        imported.note(f"Each `simulated_user` in {suite} names a model to start from.")
    unanswered = len(imported.cases) - len({line["case"] for line in imported.answers})
    if is_recorded and unanswered:
        imported.note(f"The file has no answer for {counted(unanswered, 'case')}. Add them to {answers}.")


def _needs_judge(imported: Imported) -> bool:
    return any("check" not in criterion for case in imported.cases for criterion in criteria_in(case))


def _with_attempts(imported: Imported, usual: int) -> list[dict[str, Json]]:
    """A case has as many attempts as it has recorded answers."""
    counts = Counter(line["case"] for line in imported.answers)
    return [
        case if counts[case["id"]] in (0, usual) else case | {"attempts": counts[case["id"]]} for case in imported.cases
    ]


def _write(imported: Imported, out: Path, source: str, *, is_traffic: bool) -> list[Path]:
    answers = answers_beside(out)
    if imported.answers and answers.exists():
        raise refusal("refused", answers, "this file exists. Name another with --out.")
    attempts = max(Counter(line["case"] for line in imported.answers).values(), default=0)
    suite = {
        "suite": re.sub(r"\W+", "-", out.stem).strip("-")[:80] or "imported",
        "agent": {"recorded": answers.name} if imported.answers else imported.agent or {"python": "agent.py:answer"},
        **({"judge": {"model": SMALL_MODEL}} if _needs_judge(imported) or is_traffic else {}),
        **({"attempts": attempts} if attempts else {}),
        "cases": _with_attempts(imported, attempts),
    }
    _note_gaps(imported, out.name, answers.name, is_recorded=bool(imported.answers))
    if not imported.answers and not imported.agent_is_known:
        imported.note(f"Point `agent` in {out.name} at your own agent.")
    if _needs_judge(imported):
        imported.note(f"Some criteria need an LLM judge; `judge` in {out.name} names one to start from.")
    remarks = [
        f"Imported from {source} ({imported.tool}). {imported.description}".strip(),
        *imported.notices,
        *(f"Not translated: {u}" for u in imported.untranslated if not is_traffic),
    ]
    text = ("".join(f"# {one_line(remark)}\n" for remark in remarks) + as_yaml(suite)).encode()
    if len(text) > MAX_YAML_BYTES:
        raise refusal(
            "refused", out, f"this would be over a suite's limit of {MAX_YAML_BYTES // 2**20} MiB. Import less."
        )
    lines = "".join(f"{as_text(line)}\n" for line in imported.answers).encode()
    edits = [FileEdit(out, None, text), *([FileEdit(answers, None, lines)] if lines else [])]
    for edit in edits:
        edit.apply()
    return [edit.path for edit in edits]


def _add(imported: Imported, suite: LoadedSuite) -> list[Path]:
    cases, answers = RowFile.of_cases(suite), RowFile.of_answers(suite)
    is_recorded = suite.agent is not None and suite.agent.record.traits.is_recorded
    usual = next((case.attempts for name, case in suite.written.items() if "attempts" not in suite.case_rows[name]), 0)
    rows = _with_attempts(imported, usual) if is_recorded else imported.cases
    change = SuiteChange(suite)
    with change.checked({row["id"]: row for row in rows}):
        change.make(cases.adding(rows))
        if imported.answers:
            # A line whose case was deleted by hand would become a second attempt.
            held = {row.get("case") for row in answers.read()}
            change.make(answers.adding([line for line in imported.answers if line["case"] not in held]))
    _note_gaps(imported, suite.path.name, answers.path.name, is_recorded=is_recorded)
    if imported.answers and not is_recorded:
        imported.note(f"Runs call the suite's own agent. `serve` shows the answers in {answers.path.name}.")
    if _needs_judge(imported) and not suite.document.get("judge"):
        imported.note(
            f"Some criteria need an LLM judge. Add one to the suite, as in `judge: {{model: {SMALL_MODEL}}}`."
        )
    return [Path(shown(edit.path)) for edit in change.edits]
