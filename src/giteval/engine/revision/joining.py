"""Merges the revisions that two branches made of one run."""

from collections.abc import Sequence
from dataclasses import dataclass

from giteval.analysis.bindings import Bindings
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.human.disagreements import Disagreement
from giteval.analysis.lineage import ancestry, newest_revisions
from giteval.engine.revision.draft import Draft, holding, rebinding
from giteval.engine.revision.publish import publish
from giteval.errors import GitevalError, Problem, refusal
from giteval.records import identity
from giteval.records.judgments import Revision
from giteval.store import catalog
from giteval.store.store import Store


@dataclass(frozen=True)
class Merge:
    # It is of the revision whose rules are kept, with what the others add to it.
    draft: Draft
    disagreements: list[Disagreement]


def join_revisions(store: Store, run_id: str, suite: str) -> Evaluation:
    """The run, with its newest revisions joined if it has several. Those under the rules of `suite` come first."""
    if len(newest_revisions(store.all(Revision, run_id))) < 2:
        return catalog.open_run(store, run_id)
    with holding(store, run_id) as journal:
        merged = merge(store, run_id, suite=suite)
        refuse_disagreements(run_id, merged.disagreements)
        return publish(merged.draft, journal).evaluation


def refuse_disagreements(run_id: str, disagreements: Sequence[Disagreement]) -> None:
    if disagreements:
        fix = "in a terminal, or add --case, --attempt, --criterion, --verdict and --reason, or --import."
        on_page = "Two reviewers disagree. At the top of the run's page, choose who is right and join the reviews."
        decide = Problem("--join", f"Decide with `giteval review {run_id} --join` {fix}", on_page)
        raise GitevalError("diverged", [*(Problem("they disagree", str(d)) for d in disagreements), decide])


def merge(store: Store, run_id: str, named: str | None = None, suite: str | None = None) -> Merge:
    """Where judges disagree, the `named` revision's judgments are kept. It stores nothing."""
    revisions = store.all(Revision, run_id)
    tips = [catalog.open_run(store, run_id, tip) for tip in newest_revisions(revisions)]
    if len(tips) < 2:
        raise refusal("refused", f"run {run_id}", "it has one newest revision, so there is nothing to join.")
    lines = {tip.name: ancestry(revisions, str(tip.revision_hash)) for tip in tips}
    common = set.intersection(*map(set, lines.values()))
    judged = [t for t in tips if any(revisions[d].action != "review" for d in lines[t.name] if d not in common)]
    judged = [tip for tip in judged if tip.definitions.hash == suite] or judged
    chosen = [tip for tip in tips if tip.revision_hash == named]
    main = max(chosen or judged or tips, key=lambda tip: len(_attempts(tip)))
    others = [tip for tip in tips if tip is not main]
    bindings = Bindings.of(main)
    if not (chosen or all(_merge_judgments(main, tip, bindings) for tip in judged if tip is not main)):
        choices = " or ".join(tip.name for tip in judged)
        on_page = (
            f"Two clones each judged this run again, and disagree. `giteval show {run_id[-6:]}` says how to join them."
        )
        fix = f"Say whose to keep, with `giteval review RUN@REVISION --join`: {choices}."
        raise refusal("diverged", f"run {run_id}", f"both branches judged it again, and they disagree. {fix}", on_page)
    old_reviews = {digest for revision in common for digest in revisions[revision].reviews}
    disagreements = _merge_reviews(main, others, old_reviews, bindings)
    return Merge(rebinding(store, main, bindings, [str(tip.revision_hash) for tip in others]), disagreements)


def _attempts(evaluation: Evaluation) -> set[str]:
    return {attempt for case in evaluation.cases.values() for attempt in case.attempts}


def _merge_judgments(main: Evaluation, other: Evaluation, bindings: Bindings) -> bool:
    """Takes what `other` decided and `main` left pending. False if their rules, attempts or verdicts differ."""
    if other.definitions.hash != main.definitions.hash or not _attempts(other) <= _attempts(main):
        return False
    for case in other.cases.values():
        for attempt in case.attempts:
            for topic, digest in other.bound(attempt, case.id):
                name, table = (topic, bindings.metrics) if isinstance(topic, str) else (topic.id, bindings.criteria)
                if (current := table.get(attempt, {}).get(name, digest)) == digest:
                    continue
                ours, theirs = main.judgment(current), other.judgment(digest)
                if "person" in (ours.by, theirs.by) or theirs.verdict in ("pending", ours.verdict):
                    continue
                if ours.verdict != "pending":
                    return False
                bindings.bind(attempt, name, digest, theirs)
    return True


def _merge_reviews(main: Evaluation, others: list[Evaluation], old: set[str], bindings: Bindings) -> list[Disagreement]:
    disagreements = []
    for other in others:
        for attempt, subject, ours in main.reviews():
            name = subject if isinstance(subject, str) else subject.id
            there = other.bindings(attempt).get(name)
            is_taken_back = ours.review and ours.review.overrules == there and main.bindings(attempt).get(name) in old
            if there and is_taken_back:
                bindings.bind(attempt, name, there, other.judgment(there))
        for attempt, subject, theirs in other.reviews():
            is_metric = isinstance(subject, str)
            name = subject if isinstance(subject, str) else subject.id
            digest = (other.metric_bindings if is_metric else other.bindings)(attempt)[name]
            current = (bindings.metrics if is_metric else bindings.criteria).get(attempt, {}).get(name)
            if digest in old or current is None:
                continue
            ours = main.judgment(current)
            is_bound = any(identity.same_topic(topic, subject) for topic, _ in main.bound(attempt))
            if not is_bound or ours.input != theirs.input:
                continue
            if ours.by != "person" or current in old:
                bindings.bind(attempt, name, digest, theirs)
            elif (ours.verdict, ours.score) != (theirs.verdict, theirs.score):
                disagreements.append(Disagreement(main.attempt(attempt), name, (ours, theirs)))
    return disagreements
