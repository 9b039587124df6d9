"""`giteval check`: preflight alone, with what a run would take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from giteval.engine.outcome import StorePath
from giteval.engine.run.estimating import Estimate, blind_budgets, estimate
from giteval.engine.run.preflight import Plan, preflight
from giteval.errors import GitevalError
from giteval.judging.metrics import outlook
from giteval.records.choosing.variants import Variant
from giteval.runtime.llm.retirement import retirement_notices
from giteval.store.location import find_store
from giteval.suites.scorecards import MetricChoice


@dataclass(frozen=True)
class Checked:
    suite: str
    cases: int
    calls: int
    judge_calls: int
    not_applicable: dict[str, str]
    notices: list[str]
    estimate: Estimate


def check(
    suite: Path,
    store_path: StorePath = None,
    *,
    cases: Sequence[str] | None = None,
    tags: Sequence[str] | None = None,
    variant: Variant | None = None,
    choice: MetricChoice | None = None,
) -> Checked:
    store = None
    notices = []
    try:
        store = find_store(store_path)
    except GitevalError:
        if store_path:
            raise
        notices.append("There is no store yet. Run `giteval init` before the first run.")
    plan = preflight(store, suite, cases, variant, choice, tags)
    definitions = plan.suite.definitions
    judge_calls = sum(outlook.most_judge_calls(definitions, case) for case in plan.cases)
    absent = outlook.inapplicable(definitions, plan.cases)
    retired = retirement_notices(_models(plan), date.today())
    notices = [*plan.suite.notices, *retired, *blind_budgets(plan), *outlook.notices(absent), *notices]
    return Checked(
        definitions.suite.name, len(plan.cases), plan.calls, judge_calls, absent, notices, estimate(store, plan)
    )


def _models(plan: Plan) -> Iterator[str]:
    yield from plan.agent.models.values()
    for client in plan.agent.clients.values():
        yield from (client[key] for key in ("model", "model_name") if isinstance(client.get(key), str))
    definitions = plan.suite.definitions
    judges = [*(definitions.judge.models() if definitions.judge else ()), definitions.suite.scorecard.embedding]
    yield from (judge.name for judge in judges if judge)
