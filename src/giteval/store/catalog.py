"""Finds runs, revisions and baselines by the names that users give them."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from giteval.analysis.choosing.matrix import MatrixReading
from giteval.analysis.evaluation import Counts, Evaluation
from giteval.analysis.lineage import newest_revisions, not_superseded
from giteval.errors import GitevalError, Problem, nearest, refusal
from giteval.records.base import Record
from giteval.records.judgments import Baseline, Revision
from giteval.records.keeping import Bulk
from giteval.records.replay.marks import ReplaySource
from giteval.records.runs import Run
from giteval.store import layout
from giteval.store.git.history import whereabouts
from giteval.store.store import Store
from giteval.store.team import baseline_file
from giteval.store.team.baseline_file import BaselineFile

_RUN_ID = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{6}")
_MATRIX_ID = re.compile(r"[0-9a-f]{12}")


def run_ids(store: Store) -> list[str]:
    return list(filter(_RUN_ID.fullmatch, store.names(layout.RUNS)))


def newest_first(
    store: Store, scope: str | None = None, *, bisecting: bool = False, with_variants: bool = False
) -> Iterator[Run]:
    """Reads no more runs than the caller takes. Probes and a matrix's runs are listed only on request."""
    by_second: dict[str, list[str]] = {}
    for run_id in reversed(run_ids(store)):
        by_second.setdefault(run_id.partition("-")[0], []).append(run_id)
    for ids in by_second.values():
        runs = [run for run_id in ids for run in store.all(Run, run_id).values()]
        runs.sort(key=lambda run: run.started_at, reverse=True)
        runs = [run for run in runs if with_variants or not run.matrix]
        yield from (run for run in runs if scope in (None, run.scope) and bool(run.bisect) == bisecting)


def scopes(store: Store) -> list[str]:
    return sorted({run.scope for run_id in run_ids(store) for run in store.all(Run, run_id).values()})


def baselines(store: Store, scope: str | None = None) -> dict[str, Baseline]:
    return {digest: b for digest, b in store.all(Baseline).items() if scope in (None, b.scope)}


@dataclass
class InForce:
    """By hash. A scope with a baseline file that cannot be trusted has a problem, and no baseline."""

    current: dict[str, Baseline] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    # Whether `giteval sync` would settle a problem, where accepting another run would only hide it.
    needs_sync: bool = False

    @property
    def runs(self) -> set[str]:
        return {baseline.run for baseline in self.current.values()}

    @property
    def sole(self) -> tuple[str, Baseline] | None:
        """With its hash. None if there are several, as after a merge."""
        return next(iter(self.current.items())) if len(self.current) == 1 else None


def baseline_files(store: Store, ref: str | None = None) -> list[BaselineFile]:
    return baseline_file.find(store.team.root, ref) if store.team else []


def in_force(store: Store, scope: str | None = None, *, ref: str | None = None) -> InForce:
    """With a giteval.toml the checkout's baseline files decide, or those of `ref`. Without, the records do."""
    if not store.team:
        return InForce(not_superseded(baselines(store, scope)))
    files = baseline_files(store, ref)
    named = [file for file in files if scope in (None, *file.scopes)]
    result = InForce()
    spoiled = set()
    # With no file that names the scope, the one that should may be among those that are damaged.
    for file in named or [file for file in files if _may_be_of(store, file, scope)]:
        [digest] = file.records[:1] or [""]
        if fault := _fault(store, file):
            where = os.path.relpath(file.path)
            result.problems.append(Problem(f"{ref}:{where}" if ref else where, fault))
            result.needs_sync |= len(file.records) == 1 and not _is_stored(store, digest)
            spoiled |= file.scopes
        else:
            result.current[digest] = store.get(Baseline, digest)
    result.current = {digest: b for digest, b in result.current.items() if b.scope not in spoiled}
    return result


def _is_stored(store: Store, digest: str) -> bool:
    return store.raw(Baseline, digest) is not None


def named_records(store: Store, file: BaselineFile) -> dict[str, Baseline]:
    """Those that the store has. A hash is matched whole, though a record's file name holds only its start."""
    found = {digest: store.raw(Baseline, digest) for digest in file.records}
    whole = [d for d, data in found.items() if data and store.erasures.name_of(store.path_of(Baseline, d), data) == d]
    return {digest: store.get(Baseline, digest) for digest in whole}


def _may_be_of(store: Store, file: BaselineFile, scope: str | None) -> bool:
    return not file.scopes or any(record.scope == scope for record in named_records(store, file).values())


def _fault(store: Store, file: BaselineFile) -> str | None:
    mend = "Restore the file with git, or write it again with `giteval baseline set RUN`."
    if file.is_conflicted:
        return (
            "it has conflict markers, since two branches each accepted a run. Neither run is of the merged code: "
            "run the suite again, and accept that run with `giteval baseline set RUN`."
        )
    if len(file.records) != 1:
        return f"it needs one `record:` line with a hash of 64 digits. {mend}"
    [digest] = file.records
    if not _is_stored(store, digest):
        return (
            f"it names the baseline record {digest[:12]}, which this store lacks. Run `giteval sync`. If it is still "
            f"missing, it was never pushed: {file.author} must run `giteval sync` in the clone where they accepted it."
        )
    if not (baseline := named_records(store, file).get(digest)):
        return f"its `record:` line is not the hash of the record. One was edited; see `giteval verify`. {mend}"
    counts = open_counts(store, baseline.run, baseline.revision)
    # The file is the code's, and so still has whatever was erased from the store.
    is_erased = baseline.erased or any(case.erased for case in counts.definitions.cases.values())
    if line := file.first_difference(baseline_file.render(digest, baseline, counts), only_names=bool(is_erased)):
        return f"line {line} disagrees with the baseline's record, {digest[:12]}. {mend}"
    if not file.has_suite:
        return "no suite file of that name is beside it. If the suite was moved or renamed, `git mv` this file with it."
    return None


def unnamed_baseline(store: Store, scope: str | None) -> str:
    """For a checkout without a baseline file: what the store holds from other branches, or from before giteval.toml."""
    if not store.team:
        return ""
    text = f" A `{baseline_file.BASELINE_SUFFIX}` file beside the suite decides it, and none in this checkout names it."
    if not (held := not_superseded(baselines(store, scope))):
        return text
    newest = max(held.values(), key=lambda baseline: baseline.accepted_at)
    return (
        f"{text} The store holds one that {newest.author} accepted on another branch, or before there was a "
        f"giteval.toml. Merge that branch, or keep it with `giteval baseline set {newest.run}@{newest.revision[:8]}`."
    )


def splits(store: Store, current: dict[str, Baseline]) -> list[str]:
    """What to say of each scope that has more than one current baseline."""
    names = [baseline.scope for baseline in current.values()]
    cause = "Its baseline files leave" if store.team else "A merge left"
    return [
        f"{cause} {name} with {names.count(name)} current baselines. `giteval baseline set RUN` settles it."
        for name in sorted(set(names))
        if names.count(name) > 1
    ]


def _run_record(store: Store, run_id: str) -> tuple[str, Run]:
    runs = store.all(Run, run_id)
    if len(runs) != 1:
        elsewhere = whereabouts(store.repository, run_id)
        message = f"its run record is missing: {elsewhere}" if elsewhere else None
        raise refusal("damaged_store", f"run {run_id}", message or "its run record is missing. See `giteval verify`.")
    return next(iter(runs.items()))


def open_counts(store: Store, run_id: str, revision: str | None = None) -> Evaluation:
    """For a reader of verdicts and counts alone, which needs no fetch and works for a pruned run."""
    revisions = store.revision_counts(run_id) if store.bulks else {}
    name = revision or next(iter(newest_revisions(revisions)), "")
    if name not in revisions:
        return open_run(store, run_id, revision, any_head=True)
    return Counts(store, *_run_record(store, run_id), name, revisions[name])


def open_run(store: Store, run_id: str, revision: str | None = None, *, any_head: bool = False) -> Evaluation:
    """`revision` may be a prefix. `any_head` is for readers that show a split instead of refusing."""
    run_hash, run = _run_record(store, run_id)
    if revision and len(revision) == 64:
        return Evaluation(store, run_hash, run, revision, store.get(Revision, revision, run_id))
    revisions = store.all(Revision, run_id)
    if revision:
        chosen = [digest for digest in revisions if digest.startswith(revision)]
        if len(chosen) != 1:
            known = nearest("", [digest[:8] for digest in revisions])
            raise refusal("unknown_run", f"{run_id}@{revision}", f"no single revision starts so. {known}")
    else:
        chosen = newest_revisions(revisions)
        if len(chosen) > 1 and not any_head:
            on_page = (
                "This run was also reviewed in another clone. Reload, and join the reviews at the top of the page."
            )
            listed = ", ".join(f"{run_id}@{digest[:8]} by {revisions[digest].author}" for digest in chosen)
            message = (
                f"two branches revised this run, so it has {len(chosen)} newest revisions: {listed}. "
                f"Name one, or join them with `giteval review {run_id} --join`."
            )
            raise refusal("diverged", f"run {run_id}", message, on_page)
    if not chosen:
        return Evaluation(store, run_hash, run, None, None)
    return Evaluation(store, run_hash, run, chosen[0], revisions[chosen[0]])


def open_matrix(store: Store, name: str) -> MatrixReading | None:
    """None unless this is the id of one that still has a run."""
    every = newest_first(store, with_variants=True) if _MATRIX_ID.fullmatch(name) else ()
    if not (
        runs := [run.id for run in unpruned(store, (run for run in every if run.matrix and run.matrix.id == name))]
    ):
        return None
    fetch(store, runs)
    return MatrixReading([open_run(store, run) for run in runs])


def open_baseline(store: Store, baseline: Baseline) -> Evaluation:
    return open_run(store, baseline.run, baseline.revision)


def open_replayed(store: Store, source: ReplaySource | None) -> Evaluation | None:
    """The run that another was answered from. None once it is pruned, or where this branch lacks it."""
    if source is None or store.pruning_of(source.run) or not store.paths(Run, source.run):
        return None
    return open_run(store, source.run, source.revision, any_head=True)


def sole_baseline(store: Store, scope: str) -> Evaluation | None:
    sole = in_force(store, scope).sole
    return open_baseline(store, sole[1]) if sole else None


def resolve(store: Store, name: str, scope: str | None = None, *, any_head: bool = False) -> Evaluation:
    run_name, _, revision = name.partition("@")
    if run_name == "baseline":
        baseline = _current_baseline(store, scope)
        return open_run(store, baseline.run, revision or baseline.revision)
    return open_run(store, resolve_id(store, run_name, scope), revision or None, any_head=any_head)


def resolve_judged(store: Store, name: str, scope: str | None) -> Evaluation:
    evaluation = resolve(store, name, scope)
    if evaluation.revision is None:
        message = f"it is not judged yet. Run `giteval resume {evaluation.short}`."
        raise refusal("refused", f"run {evaluation.run.id}", message)
    return evaluation


def resolve_id(store: Store, name: str, scope: str | None = None) -> str:
    name = name.partition("@")[0]
    if name == "baseline":
        return _current_baseline(store, scope).run
    if name == "latest":
        if latest := next(newest_first(store, scope), None):
            return latest.id
        if (variant := next(newest_first(store, scope, with_variants=True), None)) and variant.matrix:
            message = f"there are only variants, and none is `latest`. `giteval show {variant.matrix.id}` lists them."
            raise refusal("unknown_run", name, message)
        advice = f"of scope {scope!r}. {nearest(scope, scopes(store))}" if scope else "yet."
        raise refusal("unknown_run", name, f"there is no run {advice} `giteval run SUITE` makes one.")
    # The random part alone is the short name that commands print.
    ids = run_ids(store)
    matches = [i for i in ids if i[-6:] == name] or [i for i in ids if name and i.startswith(name)]
    if not matches and (elsewhere := whereabouts(store.repository, name)):
        raise refusal("unknown_run", name, elsewhere)
    if len(matches) != 1:
        found = f"{len(matches)} runs start so, such as {matches[-1]}" if matches else "there is no such run"
        fetch = " `giteval sync` gets those made in CI or another clone." if store.team and not matches else ""
        raise refusal("unknown_run", name, f"{found}. `giteval log` lists the runs.{fetch}")
    return matches[0]


def _current_baseline(store: Store, scope: str | None) -> Baseline:
    found = in_force(store, scope)
    if found.problems:
        raise GitevalError("no_baseline", found.problems)
    if not (current := list(found.current.values())):
        message = f"there is none. Accept a run with `giteval baseline set RUN`.{unnamed_baseline(store, scope)}"
        raise refusal("no_baseline", "baseline", message)
    if len(names := sorted({baseline.scope for baseline in current})) > 1:
        raise refusal("ambiguous_scope", "baseline", f"say which with --scope: {', '.join(names)}.")
    if len(current) > 1:
        runs = " and ".join(baseline.run for baseline in current)
        message = f"a merge left {len(current)} current baselines, {runs}. `giteval baseline set RUN` settles it."
        raise refusal("two_baselines", "baseline", message)
    return current[0]


def commits_adding(store: Store, kinds: Iterable[type[Record]]) -> dict[str, str]:
    """By `path_of`, the commit that added each record of these kinds."""
    commits = store.repository.first_commits([*map(layout.pattern_of, kinds), layout.pattern_of(Bulk)])
    for run in run_ids(store) if store.bulks else ():
        for name, bulk in store.all(Bulk, run).items():
            if commit := commits.get(store.path_of(Bulk, name, run)):
                commits |= {store.path_of(Revision, revision, run): commit for revision in bulk.revisions}
    return commits


def unpruned(store: Store, runs: Iterable[Run]) -> Iterator[Run]:
    return (run for run in runs if not store.pruning_of(run.id))


def obtainable(store: Store, runs: Iterable[Run]) -> Iterator[Run]:
    """For a reader that can do without a run. Once a fetch has failed, it gives only those that are here."""
    may_fetch = True
    for run in unpruned(store, runs):
        try:
            if may_fetch:
                fetch(store, [run.id])
        except GitevalError:
            may_fetch = False
        if not (store.bulks and store.bulks.absent([run.id, *run.carried])):
            yield run


def fetch(store: Store, runs: Iterable[str]) -> int:
    """For a reader of many runs, who would else fetch them one by one. Returns how many this clone lacked."""
    return store.bulks.fetch(store.bulks.pruned.with_their_sources(runs)) if store.bulks else 0


def linked_record(store: Store, path: str) -> bytes | None:
    """What a link made by `path_of` leads to. None for any other path."""
    place = layout.place_of(path)
    return store.read(path) if place and place.run in (None, *run_ids(store)) else None
