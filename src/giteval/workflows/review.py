"""`giteval review`: a person's judgments. What they overrule stays in the store."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from giteval.analysis.bindings import Bindings
from giteval.analysis.choosing.preferences import Preferences, preferences, rubrics_between
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.human import review_queue
from giteval.analysis.human.review_queue import ReviewItem
from giteval.engine.maskers import masker_for
from giteval.engine.outcome import Outcome, StorePath
from giteval.engine.review.pair_rulings import overrule_pair
from giteval.engine.review.rulings import Ruling, publish_rulings, refuse_outdated
from giteval.engine.review.sheets import Sheet
from giteval.engine.revision.draft import holding, rebinding
from giteval.errors import nearest, refusal
from giteval.records.calibrations import Calibration
from giteval.records.choosing.preferences import PairOutcome
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.suites.judges import stored_rubric
from giteval.wording import listed

Selection = Literal["queue", "all", "proposals", "spot_checks"]


def _labelled_inputs(store: Store) -> set[str]:
    return {example.digest for record in store.all(Calibration).values() for example in record.examples}


def select(
    name: str, store_path: StorePath, scope: str | None, selection: Selection, case: str | None, criterion: str | None
) -> tuple[Evaluation, list[ReviewItem]]:
    store = find_store(store_path)
    evaluation = catalog.resolve_judged(store, name, scope)
    for option, value, known in (("case", case, evaluation.cases), ("criterion", criterion, evaluation.criteria)):
        if value is not None and value not in known:
            raise refusal("refused", f"--{option}", f"the run has no {option} {value!r}. {nearest(value, known)}")
    pick: dict[Selection, Callable[[list[ReviewItem]], list[ReviewItem]]] = {
        "queue": review_queue.queue,
        "all": list,
        "proposals": lambda items: review_queue.proposals(items, _labelled_inputs(store)),
        "spot_checks": review_queue.spot_checks,
    }
    return evaluation, pick[selection](review_queue.all_items(evaluation, case, criterion))


def read_rulings(sheet: Sheet, name: str, store_path: StorePath, scope: str | None) -> list[Ruling]:
    run_id = catalog.resolve_id(find_store(store_path), name, scope)
    default = f"Labelled in {sheet.file.name}."
    return [
        Ruling(*e.place, e.verdict, e.reason or default, where=e.where, seen=e.revision, is_from_sheet=True)
        for e in sheet.entries(run_id, blind=False)
    ]


def review(name: str, rulings: Sequence[Ruling], store_path: StorePath = None, *, scope: str | None = None) -> Outcome:
    """Stores all the rulings as one revision. It stores none if one is invalid, or is on a judgment that changed."""
    store = find_store(store_path)
    run_id = catalog.resolve_id(store, name, scope)
    with holding(store, run_id, to_review=True) as journal:
        parent = catalog.resolve_judged(store, run_id, None)
        if "@" in name:
            seen = catalog.resolve(store, name, scope).name.partition("@")[2]
            rulings = [replace(ruling, seen=seen) for ruling in rulings]
        refuse_outdated(store, parent, rulings)
        return publish_rulings(rebinding(store, parent, Bindings.of(parent)), journal, rulings)


def review_pairs(
    name: str,
    against: str,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    prefer: str | None = None,
    ruling: tuple[str, int, str, str] | None = None,
) -> tuple[Preferences, list[str]]:
    """`ruling` is a case, an attempt, the run that won or "tie", and why. Also returns notices."""
    store = find_store(store_path)
    after = catalog.resolve_judged(store, name, scope)
    before = catalog.resolve_judged(store, against, scope or after.run.scope)
    known = rubrics_between(before, after) or list(filter(None, [after.definitions.suite.gate.prefer]))
    if not prefer and len(known) != 1:
        said = f"they were compared by {listed(map(repr, known))}. Name one" if known else "name the rubric"
        raise refusal("usage", f"runs {before.short} and {after.short}", f"{said} with --prefer RUBRIC.")
    rubric = stored_rubric(prefer, masker_for(after)) if prefer else known[0]
    comparison, notices = RunComparison(before, after), []
    if ruling:
        case, attempt, winner, reason = ruling
        outcomes: dict[str, PairOutcome] = {before.run.id: "loss", after.run.id: "win", "tie": "tie"}
        chosen = winner if winner == "tie" else catalog.resolve_id(store, winner, scope or after.run.scope)
        if chosen not in outcomes:
            raise refusal("usage", "--winner", f"write {before.short}, {after.short} or tie.")
        notices = overrule_pair(store, preferences(comparison, rubric), case, attempt, outcomes[chosen], reason).notices
    return preferences(comparison, rubric), notices
