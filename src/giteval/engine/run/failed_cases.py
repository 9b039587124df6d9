"""The cases that `run --failed` takes."""

from giteval.engine.run.preflight import Plan
from giteval.errors import refusal
from giteval.store import catalog
from giteval.store.store import Store
from giteval.wording import listed


def failed_last_time(store: Store, plan: Plan) -> set[str]:
    """Those that did not pass in this variant's newest run that has them, so a run of other cases hides none."""
    definitions = plan.suite.definitions
    scope = definitions.suite.name
    unseen = set(definitions.cases)
    failed: dict[str, str] = {}
    for run in catalog.newest_first(store, scope, with_variants=bool(plan.variant.label)):
        if run.overrides != plan.stored_variant or run.bisect:
            continue
        for case in catalog.open_counts(store, run.id).cases.values():
            if case.id in unseen and case.verdict not in ("pass", "short"):
                failed[case.id] = run.id[-6:]
            unseen.discard(case.id)
        if run.is_in_full or not unseen:
            break
    if not failed:
        never = f"{scope} has no run {'of this variant ' * bool(plan.variant.label)}yet"
        why = never if len(unseen) == len(definitions.cases) else "no case failed last time"
        raise refusal("refused", "--failed", f"{why}, so there is nothing to run. Leave it out to run every case.")
    runs = listed(dict.fromkeys(failed.values()))
    plan.suite.notices.append(f"--failed took the cases that did not pass in run {runs}.")
    return set(failed)
