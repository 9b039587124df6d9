"""The end of every workflow that makes a revision: its verdict if one was asked for, its page, and the commit."""

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.decision import Gate
from giteval.engine.gate.above_floor import regression_above_floor
from giteval.engine.gate.inputs import JobRules, comparison_with_baseline, gate_against_baseline
from giteval.engine.gate.preferring import preference_rules
from giteval.engine.outcome import Outcome, commit_notices
from giteval.engine.revision.draft import Draft, store_revision
from giteval.engine.revision.pair_judging import ask_about_pairs
from giteval.engine.revision.scoring import DraftScorer
from giteval.records.base import now
from giteval.records.verdicts import GateVerdict
from giteval.reports.exports.git_text import revision_message, verdict_message
from giteval.reports.exports.markdown import review_page
from giteval.store.store import Store
from giteval.store.write.commits import commit
from giteval.store.write.journal import Journal


def commit_about(store: Store, evaluation: Evaluation, verb: str, what: str, notices: list[str]) -> Outcome:
    """For records about a run that make no revision."""
    message = f"{verb} {evaluation.run.scope} {evaluation.short}: {what}\n\nRun: {evaluation.run.id}"
    result = commit(store, message, [evaluation.run])
    return Outcome(evaluation, result, notices + commit_notices(store, result))


def publish(draft: Draft, journal: Journal, job: JobRules | None = None, scorer: DraftScorer | None = None) -> Outcome:
    """With the `scorer` that judged the draft, the judge is also asked what `gate.prefer` needs."""
    evaluation, notices = store_revision(draft)
    if evaluation.run.bisect and draft.action in ("run", "resume"):
        # It has no verdict and no page, and the search commits all its probes at once.
        return Outcome(evaluation, notices=notices)
    notices += _ask_preferences(draft, evaluation, scorer) if scorer else []
    gate = gate_against_baseline(draft.store, evaluation, draft.gate, job=job) if draft.gate else None
    outcome = commit_revision(draft.store, journal, evaluation, draft.parent if draft.parent.revision else None, gate)
    outcome.notices[:0] = notices
    return outcome


def _ask_preferences(draft: Draft, evaluation: Evaluation, scorer: DraftScorer) -> list[str]:
    """Gives notices."""
    store, rubric = draft.store, (draft.gate or evaluation.definitions.suite.gate).prefer
    if not (rubric and evaluation.definitions.judge) or evaluation.run.matrix or scorer.stop.is_set():
        return []
    if (comparison := comparison_with_baseline(store, evaluation)) is None:
        return []
    rules = preference_rules(evaluation)
    asked = ask_about_pairs(store, [comparison], rubric, rules, scorer.options, scorer.stop, scorer.shared)
    notices = asked.notices(rules.judge)
    if any(run.id != evaluation.run.id for run in asked.holders):
        return commit_about(store, comparison.before, "Compare", f"with {evaluation.short}", notices).notices
    return notices


def commit_revision(
    store: Store, journal: Journal, evaluation: Evaluation, parent: Evaluation | None, gate: Gate | None
) -> Outcome:
    if gate:
        _store_verdict(store, gate)
    _put_page(store, evaluation, gate, parent)
    result = commit(store, revision_message(evaluation, gate), [evaluation.run])
    if not result.problem:
        journal.discard()
    regression, notices = (None, []) if gate else regression_above_floor(store, evaluation)
    return Outcome(evaluation, result, notices + commit_notices(store, result), gate=gate or regression)


def commit_verdict(store: Store, gate: Gate) -> Outcome:
    """On a revision that is stored already."""
    evaluation = gate.after
    if not (name := _store_verdict(store, gate)):
        return Outcome(evaluation, gate=gate)
    _put_page(store, evaluation, gate, None, f"-{name[:8]}")
    result = commit(store, verdict_message(gate), [evaluation.run])
    return Outcome(evaluation, result, commit_notices(store, result), gate=gate)


def _put_page(
    store: Store, evaluation: Evaluation, gate: Gate | None, parent: Evaluation | None, ending: str = ""
) -> None:
    gate = gate and gate.for_readers
    comparison = gate.comparison if gate else comparison_with_baseline(store, evaluation)
    name = evaluation.name.replace("@", "-") + ending
    store.put_page(evaluation.run.scope, name, review_page(evaluation, comparison, gate, parent))


def _store_verdict(store: Store, gate: Gate) -> str | None:
    """Not where it would say nothing new, so that a job that is run again adds no commit."""
    evaluation = gate.after
    assert evaluation.revision_hash is not None
    verdict = GateVerdict(
        revision=evaluation.revision_hash,
        baseline=gate.comparison.before.reference if gate.comparison else None,
        decision=gate.decision,
        author=store.author,
        decided_at=now(),
    )
    # Whoever accepts a red run has seen the base that it names. A green one only has to be green still.
    incidental = {
        "author": True,
        "decided_at": True,
        "decision": {"base": {"commit"}} if gate.exit_code else {"base", "remarks"},
    }
    said = [earlier.model_dump(exclude=incidental) for earlier in (*evaluation.verdicts[-1:], verdict)]
    if gate.accepted or said[:-1] == said[-1:]:
        return None
    return store.put(verdict, evaluation.run.id, durable=True)
