"""Who ran, judged, overruled and accepted what."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from giteval.analysis.explanation import plain_verdict
from giteval.analysis.human.calibration import show_kappa
from giteval.analysis.lineage import deed
from giteval.analysis.verdicts import summarise
from giteval.records.choosing.preferences import Preference
from giteval.records.diagnoses import Conclusion
from giteval.records.judgments import Baseline, Judgment, Revision
from giteval.records.keeping import Bulk, Erasure
from giteval.records.labels import Draw, Label
from giteval.reports.site.model import RunView, Site
from giteval.reports.words.phrases import ruling_change
from giteval.wording import counted

_VERBS = {
    "run": "judged",
    "resume": "resumed",
    "seal": "closed",
    "judge": "judged again",
    "review": "reviewed",
    "join": "joined reviews",
}


class Overruling(NamedTuple):
    case: str
    attempt: int
    criterion: str
    deed: str
    change: str
    reason: str


class Event(NamedTuple):
    at: str
    author: str
    verb: str
    detail: str
    # The arguments of `Links.record`.
    record: tuple[str, str, str | None]
    view: RunView | None
    rulings: Sequence[Overruling] = ()


def revision_outcome(revision: Revision) -> str:
    return ", ".join(
        f"{count:,} {plain_verdict(verdict)}" for verdict, count in summarise(revision.cases).items() if count
    )


def _outcome(judgment: Judgment) -> str:
    return f"{judgment.score:.3f}" if judgment.verdict == "scored" else judgment.verdict.replace("_", " ")


def _bound(revision: Revision, attempt: str) -> dict[tuple[bool, str], str]:
    tables = {True: revision.metric_bindings, False: revision.bindings}
    return {(kind, name): digest for kind, table in tables.items() for name, digest in table.get(attempt, {}).items()}


def _rulings(view: RunView, revision: Revision) -> Iterator[Overruling]:
    evaluation = view.evaluation
    parent = view.revisions.get(revision.parent or "")
    changed = set(revision.reviews) ^ set(parent.reviews if parent else ())
    for case in revision.cases if parent and changed else ():
        for attempt in case.attempts:
            earlier = _bound(parent, attempt) if parent else {}
            for key, digest in _bound(revision, attempt).items():
                if (was := earlier.get(key, digest)) != digest and changed & {was, digest}:
                    old, new = evaluation.judgment(was), evaluation.judgment(digest)
                    is_undone = bool(old.review and old.review.overrules == digest)
                    change = "taken back" if is_undone else ruling_change(_outcome(old), _outcome(new))
                    done, reason = ("took back", old.reason) if is_undone else (deed(old, new), new.reason)
                    yield Overruling(case.id, evaluation.attempt(attempt).slot, key[1], done, change, reason)


def _run_events(view: RunView) -> Iterator[Event]:
    evaluation = view.evaluation
    run = evaluation.run
    records = evaluation.records
    code = (
        f"code at {run.code.commit[:7]}{', with changes' if run.code.dirty else ''}"
        if run.code and run.code.commit
        else ""
    )
    yield Event(run.started_at, run.author, "ran", code, ("Run", evaluation.run_hash, run.id), view)
    bulks = records.all(Bulk, run.id) if view.pruning else {}
    listed_in = {digest: ("Bulk", name, run.id) for name, bulk in bulks.items() for digest in bulk.revisions}
    for digest, revision in view.revisions.items():
        rulings = list(_rulings(view, revision)) if revision.action in ("review", "join") else []
        deeds = {ruling.deed for ruling in rulings}
        record = listed_in.get(digest, ("Revision", digest, run.id))
        yield Event(
            revision.created_at,
            revision.author,
            deeds.pop() if revision.action == "review" and len(deeds) == 1 else _VERBS[revision.action],
            counted(len(rulings), "ruling") if rulings else revision_outcome(revision),
            record,
            view,
            rulings,
        )
    batches: dict[tuple[str, str, str, str | None], list[str]] = {}
    for digest, conclusion in records.all(Conclusion, run.id).items():
        batches.setdefault(
            (conclusion.concluded_at, conclusion.author, conclusion.layer, conclusion.reason), []
        ).append(digest)
    for (at, author, layer, reason), digests in batches.items():
        detail = f"{layer} for {counted(len(digests), 'attempt')}{f': {reason}' if reason else ''}"
        yield Event(at, author, "concluded", detail, ("Conclusion", digests[0], run.id), view)


def _sample_events(view: RunView) -> Iterator[Event]:
    run, records = view.evaluation.run.id, view.evaluation.records
    for digest, draw in records.all(Draw, run).items():
        detail = counted(len(draw.attempts), "attempt")
        yield Event(draw.drawn_at, draw.author, "drew a sample", detail, ("Draw", digest, run), view)
    batches: dict[tuple[str, str], dict[str, Label]] = {}
    for digest, label in records.all(Label, run).items():
        batches.setdefault((label.labelled_at, label.author), {})[digest] = label
    for (at, author), labels in batches.items():
        said = Counter(label.verdict for label in labels.values())
        changed = sum(bool(label.supersedes and label.verdict) for label in labels.values())
        detail = f"{said[None]:,} taken back" if said[None] else f"{said['pass']:,} pass, {said['fail']:,} fail"
        detail += f"; replaces {counted(changed, 'earlier label')}" if changed else ""
        yield Event(at, author, "labelled blind", detail, ("Label", min(labels), run), view)


def _preference_events(view: RunView) -> Iterator[Event]:
    run = view.evaluation.run.id
    # What is left of a pruned run has no choice that a person made.
    for digest, made in ({} if view.pruning else view.evaluation.records.all(Preference, run)).items():
        if made.by == "person":
            detail = f"a {made.outcome} against {made.other_run[-6:]}: {made.reason}"
            yield Event(
                made.decided_at, made.author, "chose between answers", detail, ("Preference", digest, run), view
            )


def _why_accepted(site: Site, baseline: Baseline) -> str:
    view = site.view_of(baseline)
    has_regressed = view and view.accepted == baseline and view.standing[0] == "regressed"
    return view.acceptance if view and has_regressed else baseline.reason or ""


def events(site: Site) -> list[Event]:
    """Newest first."""
    sources = (_run_events, _sample_events, _preference_events)
    found = [event for view in site.views if view.is_newest for source in sources for event in source(view)]
    for digest, baseline in site.baselines.items():
        record = ("Baseline", digest, None)
        found.append(
            Event(
                baseline.accepted_at,
                baseline.author,
                "accepted as baseline",
                _why_accepted(site, baseline),
                record,
                site.view_of(baseline),
            )
        )
    for digest, made in site.calibrations.items():
        detail = f"{made.version.model} on {made.criterion}: kappa {show_kappa(made.agreement.kappa)}"
        found.append(Event(made.created_at, made.author, "calibrated", detail, ("Calibration", digest, None), None))
    for digest, removal in site.removals.items():
        if isinstance(removal, Erasure):
            detail = f"{counted(len(removal.records), 'record')}: {removal.reason}"
            found.append(Event(removal.erased_at, removal.author, "erased", detail, ("Erasure", digest, None), None))
        else:
            detail = f"{counted(len(removal.runs), 'run')} older than {removal.older_than_days:g} days"
            found.append(Event(removal.pruned_at, removal.author, "pruned", detail, ("Pruning", digest, None), None))
    return sorted(found, key=lambda event: (event.at, event.record[:2]), reverse=True)
