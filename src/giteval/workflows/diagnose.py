"""`giteval diagnose` and `giteval conclude`. Neither changes a verdict."""

from contextlib import suppress
from dataclasses import dataclass, replace

from giteval.analysis.diagnosis.suggestions import Diagnosis, conclusions_in_force, suggest
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.text import counted, listed
from giteval.errors import GitevalError, refusal
from giteval.records.base import now
from giteval.records.diagnoses import Conclusion, Layer
from giteval.records.runs import Context
from giteval.runtime.settle import settle_text
from giteval.store.commits import Commit, commit
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.suites.loader import load_suite
from giteval.workflows.outcome import StorePath, commit_notices
from giteval.workflows.review import judged
from giteval.workflows.revising import masker_for, run_folders, suite_path


@dataclass(frozen=True)
class Diagnosed:
    diagnosis: Diagnosis
    commit: Commit
    notices: list[str]


def _pinned_blocks(store: Store, evaluation: Evaluation) -> list[Context] | None:
    """The manifest holds hashes alone, so the text comes from disk, and only if it is still the same."""
    with suppress(GitevalError):
        snapshot = load_suite(suite_path(store, evaluation)).snapshot
        if snapshot and snapshot.blocks and snapshot.record == evaluation.collection:
            return snapshot.blocks
    return None


def _diagnosis(store: Store, name: str, scope: str | None) -> tuple[Diagnosis, list[str]]:
    evaluation = judged(store, name, scope)
    manifest = evaluation.collection
    blocks = _pinned_blocks(store, evaluation) if manifest else None
    unread = manifest and not manifest.outside and blocks is None
    notices = ["The documents on disk are not those of the run, so their text was not searched."] if unread else []
    return Diagnosis(evaluation, suggest(evaluation, blocks), conclusions_in_force(evaluation)), notices


def _store_suggestions(store: Store, diagnosis: Diagnosis) -> dict[str, str]:
    """Always all of them: a report takes what is stored for the whole diagnosis."""
    return {name: store.put(record, diagnosis.evaluation.run.id) for name, record in diagnosis.suggestions.items()}


def _commit(store: Store, diagnosis: Diagnosis, verb: str, what: str, notices: list[str]) -> Diagnosed:
    evaluation = diagnosis.evaluation
    message = f"{verb} {evaluation.run.scope} {evaluation.short}: {what}\n\nRun: {evaluation.run.id}"
    result = commit(store, message, run_folders(evaluation.run))
    return Diagnosed(diagnosis, result, notices + commit_notices(store, result))


def diagnose(name: str, store_path: StorePath = None, *, scope: str | None = None) -> Diagnosed:
    store = find_store(store_path)
    diagnosis, notices = _diagnosis(store, name, scope)
    if not diagnosis.suggestions:
        return Diagnosed(diagnosis, Commit(), [])
    _store_suggestions(store, diagnosis)
    counts = ", ".join(f"{len(group)} {layer}" for layer, group in diagnosis.groups().items())
    return _commit(store, diagnosis, "Diagnose", f"suggests {counts}", notices)


def conclude(
    name: str,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    case: str | None = None,
    attempt: int | None = None,
    suggested: Layer | None = None,
    layer: Layer | None = None,
    reason: str | None = None,
) -> Diagnosed:
    """Concludes on every suggestion that fits `case`, `attempt` and `suggested`. With no `layer`, it confirms."""
    store = find_store(store_path)
    diagnosis, notices = _diagnosis(store, name, scope)
    evaluation, author = diagnosis.evaluation, store.author
    chosen = [
        suggestion
        for digest, suggestion in diagnosis.suggestions.items()
        if case in (None, evaluation.attempt(digest).case)
        and attempt in (None, evaluation.attempt(digest).slot)
        and suggested in (None, suggestion.layer)
    ]
    if not chosen:
        raise refusal(
            "refused", "conclude", f"no suggestion fits that. `giteval diagnose {evaluation.short}` lists them."
        )
    # One attempt means the last try of its slot, not the lost calls before it.
    chosen = chosen[-1:] if case and attempt else chosen
    stored, concluded_at = _store_suggestions(store, diagnosis), now()
    conclusions = [
        Conclusion(
            attempt=suggestion.attempt,
            suggestion=stored[suggestion.attempt],
            layer=layer or suggestion.layer,
            reason=masker_for(evaluation.definitions).text(settle_text(reason)) if reason else None,
            supersedes=sorted(diagnosis.conclusions.get(suggestion.attempt, ())),
            author=author,
            concluded_at=concluded_at,
        )
        for suggestion in chosen
    ]
    for conclusion in conclusions:
        store.put(conclusion, evaluation.run.id, durable=True)
    what = f"{listed(dict.fromkeys(c.layer for c in conclusions))} for {counted(len(conclusions), 'attempt')}"
    return _commit(store, replace(diagnosis, conclusions=conclusions_in_force(evaluation)), "Conclude", what, notices)
