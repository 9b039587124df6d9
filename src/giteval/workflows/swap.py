"""`giteval swap`: one run for each model in one role, with all else held fixed."""

import os
from collections.abc import Sequence
from pathlib import Path

from giteval.analysis.across_runs.swap import SwapReading, read_swap
from giteval.engine.outcome import StorePath
from giteval.engine.run.preflight import preflight
from giteval.engine.run.running import RunOrigin, start
from giteval.engine.run.unused_models import refuse_unreachable, refuse_unused
from giteval.errors import refusal
from giteval.records.runs import Swap
from giteval.store.location import find_store


def swap(
    suite: Path,
    role: str,
    models: Sequence[str],
    store_path: StorePath = None,
    *,
    cases: Sequence[str] | None = None,
    tags: Sequence[str] | None = None,
) -> tuple[SwapReading, list[str]]:
    """`models` go from the weakest to the strongest. Also returns notices."""
    if len(set(models)) < max(2, len(models)):
        raise refusal("usage", "swap", "name two different models or more, the weakest first.")
    store = find_store(store_path)
    swap_id = os.urandom(6).hex()
    runs = []
    notices: list[str] = []
    plans = [preflight(store, suite, cases, {role: model}, tags=tags) for model in models]
    refuse_unreachable(plans[0], "--role")
    for position, plan in enumerate(plans):
        outcome = start(store, plan, RunOrigin(swap=Swap(id=swap_id, role=role, position=position)))
        evaluation = outcome.evaluation
        runs.append(evaluation)
        notices += outcome.notices
        if evaluation.revision and evaluation.revision.stopped:
            fix = f"`giteval resume {evaluation.short}` continues it."
            raise refusal("stopped", f"the run with {models[position]}", f"{evaluation.revision.stopped} {fix}")
        notices += refuse_unused(evaluation, "--role")
    return read_swap(role, runs), list(dict.fromkeys(notices))
