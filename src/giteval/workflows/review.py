"""`giteval review`: a person's judgments. What they overrule stays in the store."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from giteval.analysis.bindings import Bindings
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.human import review_queue
from giteval.analysis.human.review_queue import Item
from giteval.engine.outcome import Outcome, StorePath
from giteval.engine.review.rulings import Ruling, publish_rulings, refuse_clashes
from giteval.engine.revision.draft import holding, rebinding
from giteval.errors import GitevalError, Problem, nearest, refusal
from giteval.records.calibrations import Calibration
from giteval.reports.escaping import from_spreadsheet
from giteval.reports.exports import sheets
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.suites.cases.labels import read_label
from giteval.suites.cases.layouts import LABELS
from giteval.suites.files.places import where
from giteval.suites.files.tables import ReadOptions, read_table

Selection = Literal["queue", "all", "proposals", "spot_checks"]


def labelled_inputs(store: Store) -> set[str]:
    return {example.digest for record in store.all(Calibration).values() for example in record.examples}


def select(
    name: str, store_path: StorePath, scope: str | None, selection: Selection, case: str | None, criterion: str | None
) -> tuple[Evaluation, list[Item]]:
    store = find_store(store_path)
    evaluation = catalog.resolve_judged(store, name, scope)
    for option, value, known in (("case", case, evaluation.cases), ("criterion", criterion, evaluation.criteria)):
        if value is not None and value not in known:
            raise refusal("refused", f"--{option}", f"the run has no {option} {value!r}. {nearest(value, known)}")
    pick: dict[Selection, Callable[[list[Item]], list[Item]]] = {
        "queue": review_queue.queue,
        "all": list,
        "proposals": lambda items: review_queue.proposals(items, labelled_inputs(store)),
        "spot_checks": review_queue.spot_checks,
    }
    return evaluation, pick[selection](review_queue.all_items(evaluation, case, criterion))


def export_labels(evaluation: Evaluation, items: Sequence[Item], file: Path) -> None:
    sheets.write_new(file, sheets.labels(evaluation, items))


def read_rulings(file: Path, name: str, store_path: StorePath, scope: str | None, encoding: str | None) -> list[Ruling]:
    """Rows with no label are left alone."""
    run_id = catalog.resolve_id(find_store(store_path), name, scope)
    rulings = []
    problems = []
    for row in read_table(file, LABELS, ReadOptions(encoding)).rows:
        if not row.get("label"):
            continue
        label = read_label(row["label"])
        slots = str(row.get("attempt", "")).replace(",", " ").split()
        if label is None or not slots or not all(slot.isdecimal() for slot in slots):
            problems.append(Problem(where(row), "`label` must be pass or fail, and `attempt` one number or more."))
        elif row.get("run", run_id) != run_id:
            problems.append(Problem(where(row), f"this row is from run {row['run']}, not {run_id}."))
        else:
            case, criterion, reason = (
                from_spreadsheet(str(row.get(key) or "")) for key in ("case", "criterion", "reason")
            )
            reason = reason or f"Labelled in {file.name}."
            run, _, revision = str(row.get("metadata", {}).get(sheets.REVISION, "")).partition("@")
            seen = revision if run == run_id else None
            ruling = Ruling(case, 0, criterion, label, reason, where=where(row), seen=seen, is_from_sheet=True)
            rulings += [replace(ruling, attempt=int(slot)) for slot in slots]
    if problems or not rulings:
        raise GitevalError("refused", problems or [Problem(str(file), "no row has a `label`. Fill some in.")])
    return rulings


def review(name: str, rulings: Sequence[Ruling], store_path: StorePath = None, *, scope: str | None = None) -> Outcome:
    """All of them make one revision, or none if any is wrong or its judgment has changed since the revision named."""
    store = find_store(store_path)
    run_id = catalog.resolve_id(store, name, scope)
    with holding(store, run_id, to_review=True) as journal:
        parent = catalog.resolve_judged(store, run_id, None)
        if "@" in name:
            seen = catalog.resolve(store, name, scope).name.partition("@")[2]
            rulings = [replace(ruling, seen=seen) for ruling in rulings]
        refuse_clashes(store, parent, rulings)
        return publish_rulings(rebinding(store, parent, Bindings.of(parent)), journal, rulings)
