"""`giteval baseline`: a person accepts a run as the one that later runs are held to."""

from collections.abc import Iterator
from dataclasses import dataclass

from giteval.analysis.calibration import standings
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.lineage import current_baselines
from giteval.analysis.text import listed
from giteval.errors import GitevalError, Problem
from giteval.records.base import now
from giteval.records.calibrations import Calibration
from giteval.records.judgments import Baseline
from giteval.reports.history import baseline_listing, baseline_message
from giteval.runtime.settle import settle_text
from giteval.store import catalog
from giteval.store.commits import Commit, commit, tag_name
from giteval.store.location import find_store
from giteval.workflows.outcome import StorePath, commit_notices
from giteval.workflows.retention import keep_traces
from giteval.workflows.revising import masker_for, run_folders


@dataclass(frozen=True)
class Accepted:
    hash: str
    record: Baseline
    evaluation: Evaluation
    tag: str | None
    commit: Commit
    notices: list[str]


def _objections(evaluation: Evaluation) -> Iterator[str]:
    cases, short = evaluation.cases.values(), evaluation.short
    if not evaluation.sealed or evaluation.revision is None:
        yield f"it is open or not yet judged. Complete it with `giteval resume {short}`."
    if absent := [name for name in evaluation.definitions.cases if name not in evaluation.cases]:
        yield f"it covers only some of the suite's cases, and lacks {listed(absent)}. `run --reuse {short}` adds them."
    if short_of_n := [case.id for case in cases if case.valid < case.n]:
        yield f"it is short of N valid attempts in {listed(short_of_n)}. Run `giteval resume {short}`."
    if pending := [case.id for case in cases if any(tally.pending for tally in case.criteria.values())]:
        yield f"judgments are pending in {listed(pending)}. Run `giteval judge {short}` or `giteval review {short}`."


def set_baseline(
    name: str,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    reason: str | None = None,
    allow_uncalibrated: bool = False,
) -> Accepted:
    store = find_store(store_path)
    evaluation = catalog.resolve(store, name, scope)
    run, objections, waived = evaluation.run, list(_objections(evaluation)), set()
    for judge in standings(evaluation):
        if judge.state == "missing" and (allow_uncalibrated or evaluation.definitions.suite.gate.allow_uncalibrated):
            waived.add(judge.criterion)
        elif judge.state != "calibrated":
            objections.append(str(judge))
    everything = current_baselines(catalog.baselines(store))
    for twin in {b.scope for b in everything.values() if b.scope.casefold() == run.scope.casefold()} - {run.scope}:
        objections.append(f"its scope would overlap with {twin!r} where file names ignore case. Rename the suite.")
    if objections:
        raise GitevalError("refused", [Problem(f"run {run.id}", text) for text in objections])
    assert evaluation.revision_hash is not None
    current = {digest: baseline for digest, baseline in everything.items() if baseline.scope == run.scope}
    record = Baseline(
        scope=run.scope,
        run=run.id,
        revision=evaluation.revision_hash,
        supersedes=sorted(current),
        waived=sorted(waived),
        author=store.author,
        reason=masker_for(evaluation.definitions).text(settle_text(reason)) if reason else None,
        accepted_at=now(),
    )
    notices = keep_traces(store, (evaluation.attempt(d) for case in evaluation.cases.values() for d in case.attempts))
    for earlier in current.values():
        if (file := catalog.open_baseline(store, earlier).run.suite_file) != run.suite_file:
            notices.append(
                f"The baseline before was made from another file, {file}. Suites that share a name share a baseline."
            )
    digest = store.put(record, durable=True)
    store.write(f"{Baseline.FOLDER}/{run.scope}.txt", baseline_listing(evaluation).encode())
    # Its run may never have been committed, and a baseline must not dangle.
    folders = [Baseline.FOLDER, Calibration.FOLDER, *run_folders(run)]
    result = commit(store, baseline_message(record, evaluation), folders)
    tag = tag_name(digest, record) if store.repository.resolve(f"refs/tags/{tag_name(digest, record)}") else None
    if result.id and not tag:
        notices.append("git refused to make the tag. The record is what counts, so the baseline is set all the same.")
    return Accepted(digest, record, evaluation, tag, result, notices + commit_notices(store, result))


def list_baselines(
    store_path: StorePath = None, scope: str | None = None
) -> tuple[list[tuple[Baseline, bool]], list[str]]:
    """Each baseline and whether it is current, newest first; and notices."""
    records = catalog.baselines(find_store(store_path), scope)
    current = current_baselines(records)
    ordered = sorted(records, key=lambda digest: (digest in current, records[digest].accepted_at), reverse=True)
    scopes = [baseline.scope for baseline in current.values()]
    notices = [
        f"A merge left {name} with {scopes.count(name)} current baselines. `giteval baseline set RUN` settles it."
        for name in sorted(set(scopes))
        if scopes.count(name) > 1
    ]
    return [(records[digest], digest in current) for digest in ordered], notices
