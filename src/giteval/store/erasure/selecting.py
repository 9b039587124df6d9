"""The records that belong to a run or to a case, and to nothing else."""

from collections.abc import Iterable, Iterator

from giteval.records.base import Record
from giteval.records.choosing.preferences import Preference
from giteval.records.definitions import Case, Criterion, Suite
from giteval.records.diagnoses import Conclusion, Suggestion
from giteval.records.encoding.attachments import Attachment, name_in
from giteval.records.encoding.formats import texts_named
from giteval.records.judgments import JudgeCall, Judgment, Revision
from giteval.records.labels import Label
from giteval.records.replay.traffic import Traffic
from giteval.records.runs import Attempt, Run, Text, Trace
from giteval.records.verdicts import GateVerdict
from giteval.store import catalog, layout
from giteval.store.erasure.copies import withheld_files
from giteval.store.store import WITHHELD, Store

_REMARKS = (Suggestion, Conclusion, Label)
_OF_ATTEMPTS: tuple[type[Record], ...] = (Attempt, Trace, Traffic, Text, Judgment, JudgeCall, Preference, *_REMARKS)


def selected_paths(store: Store, run_id: str | None, case: str | None, scope: str | None) -> set[str]:
    """With both, they are the case's in that run. An attempt also goes from the runs that carried or replayed it."""
    runs = [run for name in catalog.run_ids(store) for run in store.all(Run, name).values()]
    runs = [run for run in catalog.unpruned(store, runs) if scope in (None, run.scope)]
    chosen = {
        name: attempt.run
        for run in runs
        if run_id in (None, run.id) or run.replay
        for name, attempt in catalog.open_run(store, run.id, any_head=True).stored_attempts().items()
        if case in (None, attempt.case) and run_id in (None, run.id, *(attempt.drawn_in if attempt.replayed else ()))
    }
    withheld = [path for path, _ in withheld_files(store)]
    paths = set(store.paths(GateVerdict, run_id) if run_id and case is None else ())
    for run in runs:
        carried = {name for names in run.carried.values() for name in names}
        compared = {record.other_attempt for record in store.all(Preference, run.id).values()}
        if run.id in chosen.values() or not (carried | compared).isdisjoint(chosen):
            held = {path for kind in _OF_ATTEMPTS for path in store.paths(kind, run.id)}
            held.update(path for path in withheld if layout.run_of(path) == run.id)
            paths |= held - set(_used_by_others(store, run.id, set(chosen)))
    if case is not None and run_id is None:
        paths.update(_definitions(store, case, scope))
    return paths


def _used_by_others(store: Store, run: str, chosen: set[str]) -> Iterator[str]:
    attempts = {name: attempt for name, attempt in store.all(Attempt, run).items() if name not in chosen}
    yield from _with_texts(store, Attempt, attempts, run)
    yield from _with_texts(store, Trace, filter(None, (attempt.trace for attempt in attempts.values())), run)
    yield from _with_texts(store, Traffic, filter(None, (attempt.traffic for attempt in attempts.values())), run)
    tables = (table for r in store.all(Revision, run).values() for table in (r.bindings, r.metric_bindings))
    bound = {name for table in tables for attempt in table.keys() - chosen for name in table[attempt].values()}
    yield from _with_texts(store, Judgment, bound, run)
    calls = {call for name in bound for call in store.get(Judgment, name, run).calls()}
    pairs = {n: p for n, p in store.all(Preference, run).items() if chosen.isdisjoint((p.attempt, p.other_attempt))}
    yield from _with_texts(store, Preference, pairs, run)
    calls.update(round_.call for record in pairs.values() for round_ in record.rounds)
    yield from _with_texts(store, JudgeCall, calls, run)
    for kind in _REMARKS:
        others = (name for name, remark in store.all(kind, run).items() if vars(remark)["attempt"] not in chosen)
        yield from _with_texts(store, kind, others, run)


def _with_texts(store: Store, kind: type[Record], names: Iterable[str], run: str) -> Iterator[str]:
    for path in (store.path_of(kind, name, run) for name in names):
        yield path
        data = store.read(path) or store.read(f"{WITHHELD}/{path}") or b""
        yield from _with_texts(store, Text, texts_named(data), run)


def _definitions(store: Store, case_id: str, scope: str | None) -> Iterator[str]:
    """Every version of the case, and the criteria and attachments that are its alone."""
    cases, suites = store.all(Case), store.all(Suite).values()
    in_scope = {name for suite in suites if scope in (None, suite.name) for name in suite.cases}
    own = {name for name in in_scope if cases[name].id == case_id}
    shared = {name for key, case in cases.items() if key not in own for name in case.criteria}
    shared.update(name for suite in suites for name in suite.criteria)
    yield from (store.path_of(Case, name) for name in own)
    yield from (store.path_of(Criterion, name) for key in own for name in set(cases[key].criteria) - shared)
    attached = {key: set(map(name_in, case.attachments or ())) for key, case in cases.items()}
    kept = {name for key in cases.keys() - own for name in attached[key]}
    yield from (store.path_of(Attachment, name) for key in own for name in attached[key] - kept)
