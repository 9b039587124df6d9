"""The cases that `run --failed` takes."""

from giteval.errors import refusal
from giteval.records.definitions import Definitions
from giteval.store import catalog
from giteval.store.store import Store
from giteval.wording import listed


def failed_last_time(store: Store, definitions: Definitions, notices: list[str]) -> set[str]:
    """Those that did not pass in the newest run that has them, so a run of other cases hides none."""
    scope = definitions.suite.name
    unseen = set(definitions.cases)
    failed: dict[str, str] = {}
    for run in catalog.newest_first(store, scope):
        for case in catalog.open_counts(store, run.id).cases.values():
            if case.id in unseen and case.verdict not in ("pass", "short"):
                failed[case.id] = run.id[-6:]
            unseen.discard(case.id)
        if run.is_as_written or not unseen:
            break
    if not failed:
        why = f"{scope} has no run yet" if len(unseen) == len(definitions.cases) else "no case failed last time"
        raise refusal("refused", "--failed", f"{why}, so there is nothing to run. Leave it out to run every case.")
    notices.append(f"--failed took the cases that did not pass in run {listed(dict.fromkeys(failed.values()))}.")
    return set(failed)
