"""`giteval gate`: the comparison with the baseline, as a decision for CI. It writes nothing to the store."""

from giteval.analysis.gate.decision import Gate
from giteval.engine.code.staleness import staleness
from giteval.engine.gate.inputs import gate_against_baseline
from giteval.engine.outcome import StorePath
from giteval.errors import refusal
from giteval.records.findings import GateFinding, Stale, SuiteNotRun
from giteval.records.settings import GateSettings, with_flags
from giteval.store import catalog
from giteval.store.location import find_store


def gate(
    name: str | None = None,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    flags: GateSettings | None = None,
) -> Gate:
    store = find_store(store_path)
    if name is None and scope is None and len(scopes := catalog.scopes(store)) > 1:
        raise refusal("ambiguous_scope", "gate", f"say which suite, with --scope: {', '.join(scopes)}.")
    evaluation = catalog.resolve(store, name or "latest", scope)
    if name is not None and name.partition("@")[0] not in ("latest", "baseline"):
        return gate_against_baseline(store, evaluation, with_flags(evaluation.definitions.suite.gate, flags))
    # Nobody chose this run by its id, so it must be of the code and the whole suite that are here.
    here = staleness(store, evaluation)
    obstacles: list[GateFinding] = [Stale(changes=here.changes, suite_file=here.suite_file)] if here.changes else []
    if evaluation.unrun_cases and not evaluation.run.quick:
        obstacles.append(SuiteNotRun(cases=evaluation.unrun_cases, suite_file=here.suite_file))
    return gate_against_baseline(store, evaluation, with_flags(here.settings, flags), obstacles, here.settings)
