"""People's rulings, as judgments in a new revision."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from giteval.analysis.evaluation import Evaluation, JudgedAttempt
from giteval.analysis.sample import Sample
from giteval.analysis.verdicts import reaches
from giteval.engine.maskers import masker_for
from giteval.engine.outcome import Outcome
from giteval.engine.review.conflicts import Clash, Place, clash, refuse_clashes
from giteval.engine.revision.draft import Draft
from giteval.engine.revision.publish import publish
from giteval.errors import GitevalError, Problem, nearest, refusal
from giteval.records import identity
from giteval.records.base import now
from giteval.records.judgments import Judgment, Review
from giteval.runtime.jsonable import jsonable_text
from giteval.store import catalog
from giteval.store.store import Store
from giteval.store.write.journal import Journal

# As a verdict, it takes a person's ruling back, and puts in force what that overruled.
UNDO = "undo"


@dataclass(frozen=True)
class Ruling:
    """`verdict` is pass, fail, pending or `UNDO`; for an observed metric it is a score."""

    case: str
    attempt: int
    criterion: str
    verdict: str | float
    reason: str
    same_answer: bool = False
    where: str = "review"
    # The revision that the person saw, or the start of its hash. With none, it overrules whatever is in force.
    seen: str | None = None
    is_from_sheet: bool = False

    @property
    def place(self) -> Place:
        return self.case, self.attempt, self.criterion

    @property
    def sheet(self) -> str | None:
        return self.seen if self.is_from_sheet else None


def refuse_outdated(store: Store, newest: Evaluation, rulings: Sequence[Ruling]) -> None:
    """Refuses rulings on what has changed since the person saw it. `publish_rulings` refuses invalid ones."""
    revisions = {name: catalog.open_run(store, newest.run.id, name) for name in {r.seen for r in rulings} if name}
    clashes = []
    can_overrule = True
    for ruling in rulings:
        if not ruling.seen or (seen := revisions[ruling.seen]).revision_hash == newest.revision_hash:
            continue
        with suppress(GitevalError):
            for target, name, judgment in _judgments(newest, ruling, store.author):
                lead = f"{name} of attempt {target.attempt.slot} at {ruling.case!r}:"
                asked, before = _in_force(seen, target.hash, name, judgment)
                asks, current = _in_force(newest, target.hash, name, judgment)
                if not (before and current and asked == asks):
                    text = f"{lead} its answer, criterion or gold has changed since. Reload it, or export it again."
                    clashes.append(Clash(Problem(ruling.where, text), ruling.place))
                    can_overrule = False
                elif _substance(before) != _substance(current) and not _corrects_own_row(ruling, current, store.author):
                    clashes.append(clash(current, ruling.where, lead, ruling.place))
    refuse_clashes(clashes, {"run": newest.name} if can_overrule else None)


def _in_force(evaluation: Evaluation, attempt: str, name: str, like: Judgment) -> tuple[object, Judgment | None]:
    """What was asked (the rule, the gold and the answer), and the judgment that this revision has on it."""
    has_attempt = evaluation.bindings(attempt) or evaluation.metric_bindings(attempt)
    for topic, digest in evaluation.bound(attempt) if has_attempt else ():
        if topic == name if like.criterion is None else not isinstance(topic, str) and topic.id == name:
            judgment = evaluation.judgment(digest)
            return (identity.topic_key(topic), judgment.input), judgment
    return None, None


def _substance(judgment: Judgment) -> object:
    """Leaves out the calls, and the error of a judge that was down, since asking again changes those."""
    said = None if judgment.verdict == "pending" else judgment.reason
    return judgment.verdict, judgment.score, said, judgment.review


def _corrects_own_row(ruling: Ruling, current: Judgment, author: str) -> bool:
    """Whether the same person made `current` from the same sheet. A sheet may be imported again as it is filled in."""
    signed = current.review
    return bool(ruling.sheet and signed and (signed.sheet, signed.author) == (ruling.sheet, author))


def publish_rulings(draft: Draft, journal: Journal, rulings: Sequence[Ruling]) -> Outcome:
    store, parent = draft.store, draft.parent
    masker = masker_for(parent, for_storing=True)
    made: dict[tuple[str, str, bool], Judgment] = {}
    restored: dict[tuple[str, str], str | None] = {}
    problems = []
    for ruling in rulings:
        try:
            for target, name, judgment in _judgments(parent, ruling, store.author):
                is_metric = judgment.criterion is None
                if made.get((target.hash, name, is_metric), judgment).verdict != judgment.verdict:
                    raise refusal("refused", ruling.where, "an earlier row gives this attempt the other label.")
                made[target.hash, name, is_metric] = judgment
                if ruling.verdict == UNDO:
                    restored[target.hash, name] = _overruled_by_review(parent, target.hash, name)
        except GitevalError as error:
            problems += error.problems
    if problems:
        raise GitevalError("refused", problems)
    for (attempt, subject, _), judgment in made.items():
        if not (digest := restored.get((attempt, subject))):
            judgment = judgment.model_copy(update={"reason": masker.text(jsonable_text(judgment.reason))})
        draft.bindings.bind(attempt, subject, digest or store.put(judgment, parent.run.id, durable=True), judgment)
    return publish(draft, journal)


def _overruled_by_review(evaluation: Evaluation, attempt: str, criterion: str) -> str | None:
    """None unless a person ruled on this very attempt."""
    signed = evaluation.judgment(evaluation.bindings(attempt)[criterion]).review
    return signed.overrules if signed and (signed.run, signed.attempt) == (evaluation.run.id, attempt) else None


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
    scale = parent.definitions.suite.scorecard.scale_of(ruling.criterion)
    if not (isinstance(ruling.verdict, str) or scale.holds(ruling.verdict)):
        raise refuse(f"the scores of {ruling.criterion} go from {scale}.")
    if not (ruling.reason.strip() or ruling.verdict == UNDO):
        raise refuse("a review needs a reason.")
    case = parent.definitions.cases[ruling.case]
    reviewed = Sample(case, named.attempt)
    alike = [
        a
        for a in answered
        if ruling.criterion in bound(a.hash) and (a is named or reviewed.is_known_to_match(Sample(case, a.attempt), ()))
    ]
    if parent.judgment(bound(named.hash)[ruling.criterion]).verdict == "not_applicable":
        raise refuse(f"{ruling.criterion} does not apply to that attempt, so it can have no score.")

    def overrule(target: JudgedAttempt, overruled: str, verdict: str, score: float | None = None) -> Judgment:
        fields = parent.judgment(overruled).model_dump(include={"criterion", "metric", "input"})
        signed = Review(
            author=author,
            reviewed_at=now(),
            run=parent.run.id,
            attempt=target.hash,
            overrules=overruled,
            sheet=ruling.sheet,
        )
        fields |= {"verdict": verdict, "score": score, "reason": ruling.reason, "review": signed}
        return Judgment(by="person", version="review/1", **fields)

    for target in alike if ruling.same_answer else [named]:
        overruled = bound(target.hash)[ruling.criterion]
        if ruling.verdict == UNDO:
            if (earlier := _overruled_by_review(parent, target.hash, ruling.criterion)) is None:
                raise refuse(
                    f"nobody has ruled on attempt {target.attempt.slot} of this run, so there is nothing to undo."
                )
            yield target, ruling.criterion, parent.judgment(earlier)
            continue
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
