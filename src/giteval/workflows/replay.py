"""`giteval replay`: one attempt again, in the foreground, with nothing stored."""

from bdb import BdbQuit
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from giteval.analysis.divergences import Rerun
from giteval.engine.outcome import StorePath
from giteval.engine.run.foreground import run_again
from giteval.engine.run.preflight import Plan, preflight
from giteval.engine.suite_files import required_suite
from giteval.errors import refusal
from giteval.execution.agents.base import Observable
from giteval.execution.wire.offline import not_sent, offline
from giteval.execution.wire.taps import install_taps, remove_taps
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.wording import listed

# Never closed, and held so that they are not collected.
_guards: list[ExitStack] = []


def replay(
    name: str,
    store_path: StorePath = None,
    *,
    case: str,
    attempt: int | None = None,
    scope: str | None = None,
    suite: Path | None = None,
    live: bool = False,
    stays_offline: bool = False,
    on_error: Callable[[BaseException], object] = lambda error: None,
) -> Rerun:
    """Without `attempt`, it is the first that did not pass."""
    store = find_store(store_path)
    run = catalog.resolve(store, name, scope, any_head=True)
    was = run.attempt_asked_for(case, attempt)
    path = required_suite(store, run, suite)

    def on_own_error(error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt | BdbQuit):
            raise KeyboardInterrupt
        if isinstance(error, Exception):
            on_error(error)

    with ExitStack() as guard:
        refused = [] if live else guard.enter_context(offline())
        # Before the agent is imported, and also for one that is not heard.
        install_taps(guard)
        guard.callback(remove_taps, guard)
        if stays_offline:
            # A library may send its traces when the process exits.
            _guards.append(guard.pop_all())
        plan = preflight(store, path, [case], run.run.repeatable_overrides, stored_ids=run.definitions.cases)
        _refuse_unguarded(plan, live=live)
        rerun = run_again(store, plan, run, was, asks_judge=live, on_error=on_own_error)
    if refused:
        said = plan.suite.masker.text(listed(dict.fromkeys(refused)))
        return replace(rerun, refused=said, notices=[not_sent(said)])
    if rerun.state == "pending" and plan.suite.definitions.judge and not live:
        rerun.notices.append("The judge is asked about a new answer only with --live.")
    return rerun


def _refuse_unguarded(plan: Plan, *, live: bool) -> None:
    """What runs in another process can be held back only by the proxy."""
    where, agent = plan.suite.where("agent"), plan.agent
    if agent.traits.is_recorded:
        raise refusal("refused", where, "recorded answers cannot be asked again. `giteval show` has them.")
    is_elsewhere = plan.adapter.observable is not Observable.PROCESS and not agent.traits.is_imported
    if is_elsewhere and not (live or agent.is_heard):
        fix = "Pass --live to call it" + ("." if agent.traits.is_server else ", or record it with `capture: proxy`.")
        raise refusal("refused", where, f"giteval cannot hear this agent, so it has no recording. {fix}")
