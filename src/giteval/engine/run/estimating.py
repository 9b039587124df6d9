"""What a plan will take in calls, dollars and time, going by the last run of its suite."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from statistics import fmean
from typing import TypeVar

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.scene import agent_changes, case_changes, differences, judge_changes
from giteval.engine.run.preflight import Plan
from giteval.errors import GitevalError
from giteval.judging.metrics.outlook import most_judge_calls
from giteval.records import identity
from giteval.records.judgments import JudgeCall
from giteval.records.runs import Attempt
from giteval.runtime.llm.prices import has_price, stated_cost
from giteval.store import catalog
from giteval.store.store import Store
from giteval.wording import counted, listed

_RUNS_SEARCHED = 30
_Call = TypeVar("_Call", Attempt, JudgeCall)


@dataclass(frozen=True)
class Bill:
    """Of the agent or the judge. None is unknown, and `reasons` say why."""

    calls: int
    cost: float | None
    seconds: float | None
    reasons: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Estimate:
    """Without a `run` to go by, it has only a `reason`."""

    run: str | None = None
    reason: str | None = None
    calls: int | None = None
    cost: float | None = None
    seconds: float | None = None
    agent: Bill | None = None
    judge: Bill | None = None
    # What differs from that run, and so may move the figures.
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def estimate(store: Store | None, plan: Plan) -> Estimate:
    try:
        last = _last_answered(store, plan) if store else None
        if last is None:
            return Estimate(reason="No run of this suite has an answer yet. `giteval run SUITE --cases ID` is enough.")
        agent, judge = _agent_bill(last, plan), _judge_bill(last, plan)
        return Estimate(
            run=last.run.id,
            calls=agent.calls + judge.calls,
            cost=_both(agent.cost, judge.cost),
            seconds=_both(agent.seconds, judge.seconds),
            agent=agent,
            judge=judge,
            changes=list(_changes(last, plan)),
            notes=list(_notes(plan, agent, judge)),
        )
    except GitevalError as error:
        return Estimate(reason=f"The last run cannot be read: {error.problems[0]}")


def blind_budgets(plan: Plan) -> Iterator[str]:
    """Budgets in dollars over a model that is known beforehand to have no price."""
    definitions = plan.suite.definitions
    judge = definitions.judge
    users = [case.simulated_user.model.name for case in plan.cases if case.simulated_user]
    own = [plan.agent.models["model"]] if plan.agent.traits.is_one_model_call else []
    watched = {
        "policy": own + users if plan.suite.policy.max_cost else [],
        "judge": [model.name for model in judge.models()] if judge and judge.max_cost else [],
    }
    for block, models in watched.items():
        if unpriced := sorted({name for name in models if not has_price(definitions.suite.prices, name)}):
            yield f"`{block}.max_cost` cannot count {listed(unpriced)}, whose price is unknown. Give it in `prices`."


def _both(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second


def _last_answered(store: Store, plan: Plan) -> Evaluation | None:
    """Among the recent ones, a run of the same variant comes first."""
    every = catalog.newest_first(store, plan.suite.definitions.suite.name, with_variants=True)
    wanted = plan.stored_variant
    recent = sorted(islice(every, _RUNS_SEARCHED), key=lambda run: (run.overrides != wanted, run.matrix is not None))
    runs = (catalog.open_run(store, run.id, any_head=True) for run in catalog.obtainable(store, chain(recent, every)))
    return next((run for run in runs if run.revision and any(c.valid > c.errors for c in run.cases.values())), None)


def _scaled(
    seen: Mapping[str, Sequence[_Call]], due: Mapping[str, int], measure: Callable[[_Call], float | None]
) -> dict[str, float] | None:
    """What one call takes at each case that is due. A case that was not seen gets the mean of all."""
    measured = {case: [measure(call) for call in calls] for case, calls in seen.items() if calls}
    if not measured or any(None in measured[case] for case in (due if due.keys() <= measured.keys() else measured)):
        return None
    means = {case: fmean(value or 0 for value in values) for case, values in measured.items()}
    overall = fmean(means.values())
    return {case: means.get(case, overall) for case in due}


def _latency(call: _Call) -> float | None:
    return call.comparable_latency if isinstance(call, Attempt) else call.latency


def _bill(
    seen: Mapping[str, Sequence[_Call]],
    due: Mapping[str, int],
    concurrency: int,
    cost_of: Callable[[_Call], float | None],
) -> Bill:
    due = {case: count for case, count in due.items() if count}
    if not (calls := sum(due.values())):
        return Bill(0, 0.0, 0.0)
    if not any(seen.values()):
        return Bill(calls, None, None, ["that run has no answered attempt to go by"])
    costs, times = _scaled(seen, due, cost_of), _scaled(seen, due, _latency)
    has_tokens = any(call.usage for made in seen.values() for call in made)
    lack = "no known cost; `prices` can give a model's price" if has_tokens else "no known tokens or cost"
    reasons = [] if costs else [f"attempts of that run have {lack}"]
    reasons += [] if times else ["that run did not time its attempts"]
    return Bill(
        calls,
        sum(costs[case] * due[case] for case in due) if costs else None,
        # However many run at once, it lasts as long as its slowest call.
        max(sum(times[case] * due[case] for case in due) / concurrency, *times.values()) if times else None,
        reasons,
    )


def _cost_today(plan: Plan, model: str, call: Attempt | JudgeCall) -> float | None:
    usage = call.usage.model_dump() if call.usage else None
    return stated_cost(plan.suite.definitions.suite.prices, model, usage, call.cost)


def _agent_bill(last: Evaluation, plan: Plan) -> Bill:
    if plan.agent.traits.is_recorded:
        return Bill(plan.calls, 0.0, 0.0, ["its answers are recorded"])
    seen = {
        name: [attempt for attempt in map(last.attempt, case.attempts) if attempt.outcome == "answered"]
        for name, case in last.cases.items()
    }

    def cost_of(attempt: Attempt) -> float | None:
        # Only there are all of an attempt's tokens of one model.
        if last.agent.traits.is_one_model_call:
            return _cost_today(plan, last.agent.models["model"], attempt)
        return attempt.cost

    return _bill(seen, {case.id: case.attempts for case in plan.cases}, plan.suite.policy.concurrency, cost_of)


def _judge_calls(last: Evaluation, case: str) -> list[JudgeCall]:
    """Those that its judgments rest on, whichever run paid for them."""
    judgments = {digest for attempt in last.cases[case].attempts for _, digest in last.bound(attempt, case)}
    local = last.definitions.suite.scorecard.local_judge
    rounds = (round_ for digest in judgments for round_ in last.judgment(digest).rounds or ())
    names = {round_.call for round_ in rounds if not (local and round_.model == local.name)}
    return [call for name in names if not (call := last.records.get(JudgeCall, name, last.run.id)).error]


def _judge_bill(last: Evaluation, plan: Plan) -> Bill:
    definitions = plan.suite.definitions
    due = {case.id: most_judge_calls(definitions, case) for case in plan.cases}
    if definitions.judge is None or not any(due.values()):
        return Bill(0, 0.0, 0.0)
    seen = {name: _judge_calls(last, name) for name in last.cases}
    for name in case_changes(last.definitions, last.cases, definitions, due).shared:
        result = last.cases[name]
        is_pending = result.has_pending_criterion or any(mean.pending for mean in result.metrics.values())
        is_whole = result.valid == result.n and not result.errors and not is_pending
        if is_whole and seen[name] and most_judge_calls(last.definitions, last.definitions.cases[name]) == due[name]:
            # Equal answers are judged once, and that run shows how often they were equal.
            due[name] = min(due[name], len(seen[name]))
    return _bill(seen, due, definitions.judge.concurrency, lambda call: _cost_today(plan, call.model, call))


def _changes(last: Evaluation, plan: Plan) -> Iterator[str]:
    then, now = last.definitions, plan.suite.definitions
    names = [case.id for case in plan.cases]
    yield from (f"agent: {change}" for change in agent_changes(last.agent, plan.agent))
    yield from judge_changes(then, now, names)
    was, priced = (side.suite.model_dump(include={"prices"})["prices"] for side in (then, now))
    if not (plan.agent.traits.is_one_model_call or plan.agent.traits.is_recorded) and differences(was, priced):
        yield "`prices` changed, and the agent's cost is by the old ones"
    cases = case_changes(then, last.cases, now, names)
    if last.run.attempts_each:
        cases = cases.without_edits_of(identity.SIZE_OF_A_CASE, names)
    if cases.edited:
        yield f"{counted(len(cases.edited), 'case')} edited"
    if cases.added:
        yield f"{counted(len(cases.added), 'case')} not in that run, and taken to be like the others"


def _notes(plan: Plan, agent: Bill, judge: Bill) -> Iterator[str]:
    definitions = plan.suite.definitions
    if any(case.simulated_user for case in plan.cases):
        yield "The estimate leaves out the simulated user, whose cost and time are not stored."
    if definitions.suite.scorecard.embedding:
        yield "The estimate leaves out embeddings."
    if definitions.suite.scorecard.local_judge:
        yield "The local judge is free. The estimate leaves out its calls and their time."
    limits = (
        ("policy", plan.suite.policy.max_cost, agent),
        ("judge", definitions.judge.max_cost if definitions.judge else None, judge),
    )
    for block, limit, bill in limits:
        if limit and bill.cost and round(bill.cost, 10) > limit:
            yield f"`{block}.max_cost` is {limit:g}, which is below the estimate, so it may stop the run."
