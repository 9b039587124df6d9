"""Finds runs, revisions and baselines by the names that users give them."""

import re
from collections.abc import Iterator

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.lineage import current_baselines, heads
from giteval.errors import nearest, refusal
from giteval.records.judgments import Baseline, Revision
from giteval.records.runs import Run
from giteval.records.source import Records
from giteval.store.store import Store

_RUN_ID = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{6}")


def run_ids(store: Store) -> list[str]:
    return list(filter(_RUN_ID.fullmatch, store.names("runs")))


def newest_first(store: Store, scope: str | None = None) -> Iterator[Run]:
    """Reads no more runs than the caller takes."""
    by_second: dict[str, list[str]] = {}
    for run_id in reversed(run_ids(store)):
        by_second.setdefault(run_id.partition("-")[0], []).append(run_id)
    for ids in by_second.values():
        runs = [run for run_id in ids for run in store.all(Run, run_id).values()]
        runs.sort(key=lambda run: run.started_at, reverse=True)
        yield from (run for run in runs if scope in (None, run.scope))


def scopes(store: Store) -> list[str]:
    """Every judged run leaves a page under its scope, which is quicker to find than each run."""
    return [name for name in store.names("0-review") if not name.startswith(".")]


def baselines(store: Records, scope: str | None = None) -> dict[str, Baseline]:
    return {digest: b for digest, b in store.all(Baseline).items() if scope in (None, b.scope)}


def open_run(store: Records, run_id: str, revision: str | None = None, *, any_head: bool = False) -> Evaluation:
    """`revision` may be a prefix. `any_head` is for readers that show a split instead of refusing."""
    runs = store.all(Run, run_id)
    if len(runs) != 1:
        raise refusal("damaged_store", f"run {run_id}", "its run record is missing. See `giteval verify`.")
    [(run_hash, run)] = runs.items()
    if revision and len(revision) == 64:
        return Evaluation(store, run_hash, run, revision, store.get(Revision, revision, run_id))
    revisions = store.all(Revision, run_id)
    if revision:
        chosen = [digest for digest in revisions if digest.startswith(revision)]
        if len(chosen) != 1:
            known = nearest("", [digest[:8] for digest in revisions])
            raise refusal("unknown_run", f"{run_id}@{revision}", f"no single revision starts so. {known}")
    else:
        chosen = heads({digest: record.parents() for digest, record in revisions.items()})
        if len(chosen) > 1 and not any_head:
            listed = ", ".join(f"{run_id}@{digest[:8]} by {revisions[digest].author}" for digest in chosen)
            message = (
                f"two branches revised this run, so it has {len(chosen)} newest revisions: {listed}. "
                f"Name one, or join them with `giteval review {run_id} --join`."
            )
            raise refusal("diverged", f"run {run_id}", message)
    if not chosen:
        return Evaluation(store, run_hash, run, None, None)
    return Evaluation(store, run_hash, run, chosen[0], revisions[chosen[0]])


def open_baseline(store: Records, baseline: Baseline) -> Evaluation:
    return open_run(store, baseline.run, baseline.revision)


def sole_baseline(store: Store, scope: str) -> Evaluation | None:
    current = list(current_baselines(baselines(store, scope)).values())
    return open_baseline(store, current[0]) if len(current) == 1 else None


def resolve(store: Store, name: str, scope: str | None = None, *, any_head: bool = False) -> Evaluation:
    run_name, _, revision = name.partition("@")
    if run_name == "baseline":
        baseline = _current_baseline(store, scope)
        return open_run(store, baseline.run, revision or baseline.revision)
    return open_run(store, resolve_id(store, run_name, scope), revision or None, any_head=any_head)


def resolve_id(store: Store, name: str, scope: str | None = None) -> str:
    name = name.partition("@")[0]
    if name == "baseline":
        return _current_baseline(store, scope).run
    if name == "latest":
        if latest := next(newest_first(store, scope), None):
            return latest.id
        advice = f"of scope {scope!r}. {nearest(scope, scopes(store))}" if scope else "yet."
        raise refusal("unknown_run", name, f"there is no run {advice} `giteval run SUITE` makes one.")
    # The random part alone is the short name that commands print.
    ids = run_ids(store)
    matches = [i for i in ids if i[-6:] == name] or [i for i in ids if name and i.startswith(name)]
    if len(matches) != 1:
        found = f"{len(matches)} runs start so, such as {matches[-1]}" if matches else "there is no such run"
        raise refusal("unknown_run", name, f"{found}. `giteval log` lists the runs.")
    return matches[0]


def _current_baseline(store: Store, scope: str | None) -> Baseline:
    current = list(current_baselines(baselines(store, scope)).values())
    if not current:
        raise refusal("no_baseline", "baseline", "there is none. Accept a run with `giteval baseline set RUN`.")
    if len(names := sorted({baseline.scope for baseline in current})) > 1:
        raise refusal("ambiguous_scope", "baseline", f"say which with --scope: {', '.join(names)}.")
    if len(current) > 1:
        runs = " and ".join(baseline.run for baseline in current)
        message = f"a merge left {len(current)} current baselines, {runs}. `giteval baseline set RUN` settles it."
        raise refusal("two_baselines", "baseline", message)
    return current[0]
