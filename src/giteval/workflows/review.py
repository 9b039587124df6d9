"""`giteval review`: a person's judgments. What they overrule stays in the store."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from giteval.analysis import review_queue
from giteval.analysis.bindings import Bindings
from giteval.analysis.evaluation import Evaluation, JudgedAttempt
from giteval.analysis.review_queue import Item
from giteval.analysis.verdicts import reaches
from giteval.errors import GitevalError, Problem, nearest, refusal
from giteval.records.base import now
from giteval.records.calibrations import Calibration
from giteval.records.judgments import Judgment, Review
from giteval.reports import sheets
from giteval.reports.escaping import from_spreadsheet
from giteval.runtime.settle import settle_text
from giteval.store import catalog
from giteval.store.journal import Journal
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.suites.labels import read_label
from giteval.suites.layouts import LABELS
from giteval.suites.places import where
from giteval.suites.tables import Reading, read_table
from giteval.workflows.outcome import Outcome, StorePath
from giteval.workflows.revising import Draft, holding, masker_for, publish

Selection = Literal["queue", "all", "proposals", "spot_checks"]


@dataclass(frozen=True)
class Ruling:
    """`verdict` is pass, fail or pending; for an observed metric it is a score."""

    case: str
    attempt: int
    criterion: str
    verdict: str | float
    reason: str
    same_answer: bool = False
    where: str = "review"


def judged(store: Store, name: str, scope: str | None) -> Evaluation:
    evaluation = catalog.resolve(store, name, scope)
    if evaluation.revision is None:
        raise refusal(
            "refused", f"run {evaluation.run.id}", f"it is not judged yet. Run `giteval resume {evaluation.short}`."
        )
    return evaluation


def labelled_inputs(store: Store) -> set[str]:
    return {example.digest for record in store.all(Calibration).values() for example in record.examples}


def select(
    name: str, store_path: StorePath, scope: str | None, selection: Selection, case: str | None, criterion: str | None
) -> tuple[Evaluation, list[Item]]:
    store = find_store(store_path)
    evaluation = judged(store, name, scope)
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
    if file.exists():
        raise refusal("refused", file, "this file exists, and may hold labels. Name a new one.")
    file.write_bytes(sheets.labels(evaluation, items))


def read_rulings(file: Path, name: str, store_path: StorePath, scope: str | None, encoding: str | None) -> list[Ruling]:
    """Rows with no label are left alone."""
    run_id, rulings, problems = catalog.resolve_id(find_store(store_path), name, scope), [], []
    for row in read_table(file, LABELS, Reading(encoding)).rows:
        if not row.get("label"):
            continue
        label, slots = read_label(row["label"]), str(row.get("attempt", "")).replace(",", " ").split()
        if label is None or not slots or not all(slot.isdecimal() for slot in slots):
            problems.append(Problem(where(row), "`label` must be pass or fail, and `attempt` one number or more."))
        elif row.get("run", run_id) != run_id:
            problems.append(Problem(where(row), f"this row is from run {row['run']}, not {run_id}."))
        else:
            case, criterion, reason = (
                from_spreadsheet(str(row.get(key) or "")) for key in ("case", "criterion", "reason")
            )
            reason = reason or f"Labelled in {file.name}."
            rulings += [Ruling(case, int(slot), criterion, label, reason, where=where(row)) for slot in slots]
    if problems or not rulings:
        raise GitevalError("refused", problems or [Problem(str(file), "no row has a `label`. Fill some in.")])
    return rulings


def review(name: str, rulings: Sequence[Ruling], store_path: StorePath = None, *, scope: str | None = None) -> Outcome:
    """All of them make one revision, or none if any is wrong."""
    store = find_store(store_path)
    run_id = catalog.resolve_id(store, name, scope)
    with holding(store, run_id) as journal:
        parent = judged(store, run_id, None)
        if "@" in name and catalog.resolve(store, name, scope).revision_hash != parent.revision_hash:
            raise refusal("refused", name, f"only the newest revision, {parent.name}, can be reviewed.")
        return publish_rulings(store, journal, parent, Bindings.of(parent), rulings, "review")


def publish_rulings(
    store: Store,
    journal: Journal,
    parent: Evaluation,
    bindings: Bindings,
    rulings: Sequence[Ruling],
    action: str,
    joins: Sequence[str] = (),
) -> Outcome:
    masker, made, problems = masker_for(parent.definitions), dict[tuple[str, str, bool], Judgment](), []
    for ruling in rulings:
        try:
            for target, name, judgment in _judgments(parent, ruling, store.author):
                is_metric = judgment.criterion is None
                if made.get((target.hash, name, is_metric), judgment).verdict != judgment.verdict:
                    raise refusal("refused", ruling.where, "an earlier row gives this attempt the other label.")
                made[target.hash, name, is_metric] = judgment
        except GitevalError as error:
            problems += error.problems
    if problems:
        raise GitevalError("refused", problems)
    for (attempt, subject, _), judgment in made.items():
        judgment = judgment.model_copy(update={"reason": masker.text(settle_text(judgment.reason))})
        bindings.bind(attempt, subject, store.put(judgment, parent.run.id, durable=True), judgment)
    attempts = {digest: parent.attempt(digest) for case in parent.cases.values() for digest in case.attempts}
    draft = Draft(store, parent, parent.definitions, list(parent.cases), attempts, bindings)
    assert parent.revision is not None
    return publish(draft, journal, action, joins=list(joins), checker=parent.revision.checker)


def _judgments(parent: Evaluation, ruling: Ruling, author: str) -> Iterator[tuple[JudgedAttempt, str, Judgment]]:
    def refuse(message: str) -> GitevalError:
        return refusal("refused", ruling.where, message)

    if ruling.case not in parent.cases:
        raise refuse(f"the run has no case {ruling.case!r}. {nearest(ruling.case, parent.cases)}")
    answered = [a for a in parent.attempts_at(ruling.case) if a.attempt.outcome == "answered"]
    named = next((a for a in answered if a.attempt.slot == ruling.attempt), None)
    if named is None:
        slots = ", ".join(str(a.attempt.slot) for a in answered) or "none"
        raise refuse(f"attempt {ruling.attempt} of {ruling.case!r} has no answer to review. These have: {slots}.")
    is_score = not isinstance(ruling.verdict, str)
    bound = parent.metric_bindings if is_score else parent.bindings
    if ruling.criterion not in bound(named.hash):
        kind = "metric" if is_score else "criterion"
        raise refuse(f"that attempt has no {kind} {ruling.criterion!r}. {nearest(ruling.criterion, bound(named.hash))}")
    if not ruling.reason.strip():
        raise refuse("a review needs a reason.")
    alike = [a for a in answered if a.attempt.answer == named.attempt.answer and ruling.criterion in bound(a.hash)]
    if parent.judgment(bound(named.hash)[ruling.criterion]).verdict == "not_applicable":
        raise refuse(f"{ruling.criterion} does not apply to that attempt, so it can have no score.")

    def overrule(target: JudgedAttempt, overruled: str, verdict: str, score: float | None = None) -> Judgment:
        fields = parent.judgment(overruled).model_dump(include={"criterion", "metric", "input"})
        signed = Review(author=author, reviewed_at=now(), run=parent.run.id, attempt=target.hash, overrules=overruled)
        fields |= {"verdict": verdict, "score": score, "reason": ruling.reason, "review": signed}
        return Judgment(by="person", version="review/1", **fields)

    for target in alike if ruling.same_answer else [named]:
        overruled = bound(target.hash)[ruling.criterion]
        if isinstance(ruling.verdict, str):
            yield target, ruling.criterion, overrule(target, overruled, ruling.verdict)
            continue
        yield target, ruling.criterion, overrule(target, overruled, "scored", ruling.verdict)
        # A criterion on this metric follows the person's score.
        for criterion in (c for c, _ in target.judgments if c.metric == ruling.criterion):
            verdict = "pass" if reaches(ruling.verdict, criterion.threshold) else "fail"
            yield (
                target,
                criterion.id,
                overrule(target, parent.bindings(target.hash)[criterion.id], verdict, ruling.verdict),
            )
