"""`giteval review --sample`: a random draw of attempts, and people's blind labels of it. They make no revision."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from giteval.analysis.human.sampling import LabelRequest, Sampling, obstacle
from giteval.engine.maskers import masker_for
from giteval.engine.outcome import Outcome, StorePath
from giteval.engine.review.conflicts import Place, clash, refuse_clashes, unseen_by
from giteval.engine.review.sheets import Sheet
from giteval.engine.revision.publish import commit_about
from giteval.errors import GitevalError, Problem, nearest, refusal
from giteval.records.base import now
from giteval.records.labels import Draw, Label, LabelVerdict
from giteval.runtime.jsonable import jsonable_text
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.wording import counted


@dataclass(frozen=True)
class GivenLabel:
    case: str
    attempt: int
    criterion: str
    # None takes a label back.
    verdict: LabelVerdict | None
    reason: str = ""
    # Of the `LabelRequest` that the person saw.
    mark: str = ""
    where: str = "label"
    # The labels that were in force when it was asked. With None, it replaces any.
    seen: Collection[str] | None = None

    @property
    def place(self) -> Place:
        return self.case, self.attempt, self.criterion


def _open(store: Store, name: str, scope: str | None) -> Sampling:
    evaluation = catalog.resolve_judged(store, name, scope)
    if problem := obstacle(evaluation):
        raise refusal("refused", f"run {evaluation.run.id}", problem)
    return Sampling(evaluation)


def draw(
    name: str,
    size: int,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    criterion: str | None = None,
    again: bool = False,
) -> tuple[Outcome, list[LabelRequest]]:
    """Grows the sample to `size` attempts. Returns what still lacks a label, or with `again` the whole sample."""
    store = find_store(store_path)
    sampling = _open(store, name, scope)
    evaluation, population = sampling.evaluation, sampling.population
    if not population:
        raise refusal("refused", f"run {evaluation.run.id}", "it has no answer for a judge to decide.")
    known = {rule.id for judged in population for rule in sampling.judged_criteria(judged)}
    if criterion is not None and criterion not in known:
        raise refusal("refused", "--criterion", f"no judge decides {criterion!r}. {nearest(criterion, known)}")
    notices = []
    if size > len(population):
        notices.append(f"The run has only {counted(len(population), 'judged attempt')}, so all are drawn.")
    elif size < len(sampling.drawn):
        notices.append(f"The sample already has {counted(len(sampling.drawn), 'attempt')}, and never shrinks.")
    outcome = Outcome(evaluation, notices=notices)
    if new := [judged.hash for judged in population[:size] if judged.hash not in sampling.ever_drawn]:
        store.put(Draw(attempts=new, author=store.author, drawn_at=now()), evaluation.run.id, durable=True)
        outcome = commit_about(store, evaluation, "Sample", f"{counted(len(new), 'attempt')} drawn", notices)
        sampling = Sampling(evaluation)
    asks = sampling.asks if again else sampling.waiting
    return outcome, [ask for ask in asks if criterion in (None, ask.criterion.id)]


def read_labels(sheet: Sheet, name: str, store_path: StorePath, scope: str | None) -> list[GivenLabel]:
    run_id = catalog.resolve_id(find_store(store_path), name, scope)
    return [GivenLabel(*e.place, e.verdict, e.reason, e.mark, e.where) for e in sheet.entries(run_id, blind=True)]


def _paired(sampling: Sampling, given: Sequence[GivenLabel]) -> list[tuple[LabelRequest, GivenLabel]]:
    asks = {ask.place: ask for ask in sampling.asks}
    chosen: dict[Place, GivenLabel] = {}
    problems = []
    for one in given:
        place = one.place
        if place not in asks:
            what = f"{one.criterion!r} of attempt {one.attempt} at {one.case!r}"
            fix = f"`giteval review {sampling.evaluation.short} --sample N --export FILE` lists what is."
            said = f"{what} is not in the run's random sample."
            problems.append(Problem(one.where, f"{said} {fix}", f"{said} Reload the page."))
        elif one.mark not in ("", asks[place].mark):
            problems.append(Problem(one.where, "the criterion or gold answer has changed. Export or reload it."))
        elif chosen.setdefault(place, one).verdict != one.verdict:
            problems.append(Problem(one.where, "an earlier row gives this attempt the other label."))
    if problems:
        raise GitevalError("refused", problems)
    return [(asks[place], one) for place, one in chosen.items()]


def label(name: str, given: Sequence[GivenLabel], store_path: StorePath = None, *, scope: str | None = None) -> Outcome:
    """Stores all the labels in one commit, or none if one is invalid."""
    store = find_store(store_path)
    sampling = _open(store, name, scope)
    evaluation = sampling.evaluation
    new = [(ask, one) for ask, one in _paired(sampling, given) if ask.verdict != one.verdict]
    if not new:
        return Outcome(evaluation, notices=["These labels were stored already."])
    clashes = [
        clash(other, one.where, "this label has changed.", one.place)
        for ask, one in new
        for other in unseen_by(one.seen, ask.labels)
        if other.verdict not in (None, one.verdict)
    ]
    clashed = {found.place for found in clashes}
    shown = [name for ask, one in new if one.place in clashed for name in ask.labels]
    refuse_clashes(clashes, {"labels": " ".join(shown)})
    masker = masker_for(evaluation, for_storing=any(one.reason.strip() for _, one in new))
    labelled_at = now()
    for ask, one in new:
        record = Label(
            attempt=ask.hash,
            criterion=ask.criterion.id,
            suite=evaluation.definitions.hash,
            verdict=one.verdict,
            reason=masker.text(jsonable_text(one.reason.strip())) or None,
            supersedes=sorted(ask.labels),
            author=store.author,
            labelled_at=labelled_at,
        )
        store.put(record, evaluation.run.id, durable=True)
    changed = sum(bool(ask.verdict and one.verdict) for ask, one in new)
    notices = [f"This changes {counted(changed, 'earlier label')}, as the audit log shows."] if changed else []
    what = counted(len(new), "blind label") + " taken back" * all(one.verdict is None for _, one in new)
    return commit_about(store, evaluation, "Label", what, notices)
