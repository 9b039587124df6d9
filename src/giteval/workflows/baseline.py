"""`giteval baseline`: a person accepts a run as the one that later runs are held to."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.acceptance import objections_to, uncalibrated
from giteval.analysis.lineage import leading_to, newest_revisions
from giteval.engine.code.staleness import staleness, uncommitted_code
from giteval.engine.gate.accept_commands import baseline_path
from giteval.engine.gate.inputs import drift_since
from giteval.engine.gate.sharing import repository_to_push, share, steps_left
from giteval.engine.maskers import masked_reason
from giteval.engine.outcome import StorePath, commit_notices
from giteval.engine.review.conflicts import Clash, clash, refuse_clashes, unseen_revisions
from giteval.engine.revision.joining import join_revisions
from giteval.engine.revision.retention import keep_traces
from giteval.errors import GitevalError, Problem, refusal
from giteval.records.base import now
from giteval.records.calibrations import Calibration
from giteval.records.judgments import Baseline, Revision
from giteval.reports.exports.git_text import baseline_listing, baseline_message
from giteval.reports.words.findings import Wording, sentence
from giteval.store import catalog
from giteval.store.layout import baseline_listing_of
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.store.team import baseline_file, syncing
from giteval.store.write.commits import Commit, commit, tag_name
from giteval.suites.files.text import shown


@dataclass(frozen=True)
class Accepted:
    hash: str
    record: Baseline
    evaluation: Evaluation
    tag: str | None
    commit: Commit
    notices: list[str]
    # The baseline file, where there is a giteval.toml.
    file: Path | None = None
    # The files of the code that it wrote or removed.
    touched: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Viewed:
    """What a page showed: the run's newest revisions, and the baselines in force. None where it does not say."""

    revisions: Collection[str] | None = None
    baselines: Collection[str] | None = None


def _clashes(store: Store, evaluation: Evaluation, viewed: Viewed) -> Iterator[Clash]:
    where = f"run {evaluation.run.id}"
    yield from unseen_revisions(store, evaluation.run.id, viewed.revisions or [evaluation.revision_hash or ""])
    current = catalog.in_force(store, evaluation.run.scope).current
    if viewed.baselines is not None and set(viewed.baselines) != set(current):
        lead = "the baseline has changed; reload."
        yield from [clash(baseline, where, lead) for baseline in current.values()] or [Clash(Problem(where, lead))]


def _made_by_someone_else(store: Store, latest: Evaluation) -> Iterator[Problem]:
    """In a shared store, `latest` may be a run that the person has never seen."""
    if latest.run.author == store.author or not (changes := staleness(store, latest).changes):
        return
    own = next((run for run in catalog.newest_first(store, latest.run.scope) if run.author == store.author), None)
    yours = f"Your own newest run is {own.id}: `giteval baseline set {own.id[-6:]}` accepts that, and " if own else ""
    yield Problem(
        "",
        f"it is the latest, but {latest.run.author} made it from other code: {'; '.join(changes)}. "
        f"{yours}`giteval baseline set {latest.short}` accepts this one all the same.",
    )


def set_baseline(
    name: str,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    reason: str | None = None,
    allow_uncalibrated: bool = False,
    viewed: Viewed | None = None,
) -> Accepted:
    """With `viewed`, it refuses if the run or the baseline has changed since, and joins several clones' reviews.

    Without it, any revision will do.
    """
    store = find_store(store_path)
    evaluation = _chosen(store, name, scope)
    if viewed:
        refuse_clashes(_clashes(store, evaluation, viewed))
        if len(viewed.revisions or ()) > 1:
            evaluation = join_revisions(store, evaluation.run.id, evaluation.definitions.hash)
    made = _accept(store, evaluation, reason, allow_uncalibrated=allow_uncalibrated)
    if made.file:
        steps = ", then ".join(f"`{step}`" for step in steps_left(store, made.hash, made.file))
        made.notices.append(f"Wrote {shown(made.file)}. To share it, run {steps}.")
    return made


def set_and_push(
    name: str,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    reason: str | None = None,
    allow_uncalibrated: bool = False,
) -> tuple[Accepted, str | None]:
    """Also gives what kept it from being shared, if anything did. Asking again then only finishes that."""
    store = syncing.obtain_store(store_path, for_job=False)
    repository = repository_to_push(store)
    if name.partition("@")[0] == "latest":
        # A sync may bring newer runs, which the person has not seen.
        name = "@".join(filter(None, [_chosen(store, name, scope).run.id, name.partition("@")[2]]))
    if problem := syncing.sync(store, push=False).problem:
        raise refusal("unreachable", "--push", f"{problem} The baseline has not moved.")
    store = find_store(store_path)
    evaluation = _chosen(store, name, scope)
    if (store.team or repository.prefix) and (edited := uncommitted_code(store, evaluation)):
        fix = "The branch may lack them. Commit the code, and accept a run of that."
        raise refusal("refused", f"run {evaluation.run.id}", f"it was made with {edited}. {fix}")
    sole = catalog.in_force(store, evaluation.run.scope).sole
    if sole and sole[1].revision == evaluation.revision_hash and reason in (None, sole[1].reason):
        path = baseline_path(store, evaluation) if store.team else None
        notices = ["This run was the baseline already, so it was not accepted again."]
        made = Accepted(*sole, evaluation, _tag_of(store, *sole), Commit(), notices, path, (path,) if path else ())
    else:
        made = _accept(store, evaluation, reason, allow_uncalibrated=allow_uncalibrated)
    return made, made.commit.problem or share(store, repository, made.record, made.tag, list(made.touched))


def _chosen(store: Store, name: str, scope: str | None) -> Evaluation:
    evaluation = catalog.resolve(store, name, scope)
    _refuse(evaluation, _made_by_someone_else(store, evaluation) if name.partition("@")[0] == "latest" else ())
    return evaluation


def _refuse(evaluation: Evaluation, objections: Iterable[Problem]) -> None:
    if problems := [replace(objection, where=f"run {evaluation.run.id}") for objection in objections]:
        raise GitevalError("refused", problems)


def _tag_of(store: Store, digest: str, record: Baseline) -> str | None:
    tag = tag_name(digest, record)
    return tag if store.repository.resolve(f"refs/tags/{tag}") else None


def _accept(store: Store, evaluation: Evaluation, reason: str | None, *, allow_uncalibrated: bool) -> Accepted:
    run = evaluation.run
    objections = list(objections_to(evaluation, allow_uncalibrated=allow_uncalibrated))
    everything = catalog.in_force(store).current
    for twin in {b.scope for b in everything.values() if b.scope.casefold() == run.scope.casefold()} - {run.scope}:
        objections.append(
            Problem("", f"its name overlaps with {twin!r} where file names ignore case. Rename the suite.")
        )
    _refuse(evaluation, objections)
    assert evaluation.revision_hash is not None
    current = {digest: baseline for digest, baseline in everything.items() if baseline.scope == run.scope}
    path = baseline_path(store, evaluation) if store.team else None
    replaced = [file for file in catalog.baseline_files(store) if file.path == path or file.scopes == {run.scope}]
    # A file in conflict names the baselines of both branches, and this one follows both.
    for file in replaced:
        current |= {name: b for name, b in catalog.named_records(store, file).items() if b.scope == run.scope}
    record = Baseline(
        scope=run.scope,
        run=run.id,
        revision=evaluation.revision_hash,
        supersedes=sorted(current),
        waived=uncalibrated(evaluation),
        author=store.author,
        reason=masked_reason(evaluation, reason),
        accepted_at=now(),
    )
    notices = keep_traces(store, (evaluation.attempt(d) for case in evaluation.cases.values() for d in case.attempts))
    if evaluation.revision_hash not in (newest := newest_revisions(store.all(Revision, run.id))):
        notices.append(f"{evaluation.name} is not the run's newest revision, so the baseline lacks what came after it.")
    elif newest[1:]:
        notices.append("The run was also revised in another clone, and the baseline lacks what was decided there.")
    for earlier in current.values():
        superseded = catalog.open_baseline(store, earlier)
        notices += [sentence(drift, Wording(evaluation.short)) for drift in drift_since(store, superseded, evaluation)]
        if (other := superseded.run.suite_file) != run.suite_file:
            notices.append(
                f"The baseline before was made from another file, {other}. Suites that share a name share a baseline."
            )
    digest = store.put(record, durable=True)
    if path is None:
        store.write(baseline_listing_of(run.scope), baseline_listing(evaluation).encode())
    # Its run may never have been committed, and a baseline must not dangle.
    result = commit(store, baseline_message(record, evaluation), [Baseline, Calibration, run], measured=False)
    tag = _tag_of(store, digest, record)
    if result.id and not tag:
        notices.append("git refused to make the tag. The record is what counts, so the baseline is set all the same.")
    touched = tuple(sorted({path, *(file.path for file in replaced)})) if path else ()
    if path:
        notices += _write_file(path, baseline_file.render(digest, record, evaluation), touched)
    return Accepted(digest, record, evaluation, tag, result, notices + commit_notices(store, result), path, touched)


def _write_file(path: Path, text: str, replaced: Iterable[Path]) -> list[str]:
    try:
        baseline_file.write(path, text)
    except OSError as error:
        message = f"it cannot be written ({error.strerror}), so the baseline has not moved. Fix that and set it again."
        raise refusal("refused", shown(path), message) from None
    notices = []
    for other in sorted(set(replaced) - {path}):
        other.unlink()
        notices.append(f"Removed {shown(other)}, which named a baseline of the same suite. Commit that too.")
    return notices


def list_baselines(
    store_path: StorePath = None, scope: str | None = None
) -> tuple[list[tuple[Baseline, bool]], list[str]]:
    """Each baseline and whether it is current, newest first; and notices."""
    store = find_store(store_path)
    records = catalog.baselines(store, scope)
    found = catalog.in_force(store, scope)
    current = found.current
    ordered = sorted(records, key=lambda digest: (digest in current, records[digest].accepted_at), reverse=True)
    notices = [*map(str, found.problems), *catalog.splits(store, current)]
    if records and not (current or found.problems):
        notices.append(f"No baseline is current.{catalog.unnamed_baseline(store, scope)}")
    elif current and (elsewhere := len(records) - len(leading_to(records, current))):
        notices.append(f"{elsewhere} of these did not lead to a baseline of this checkout, as on another branch.")
    return [(records[digest], digest in current) for digest in ordered], notices
