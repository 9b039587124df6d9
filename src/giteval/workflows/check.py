"""`giteval check`: preflight alone, with the calls that a run would make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from giteval.errors import GitevalError
from giteval.judging.metrics import outlook
from giteval.store.location import find_store
from giteval.suites.scorecards import MetricChoice
from giteval.workflows.outcome import StorePath
from giteval.workflows.preflight import preflight


@dataclass(frozen=True)
class Checked:
    suite: str
    cases: int
    calls: int
    judge_calls: int
    not_applicable: dict[str, str]
    notices: list[str]


def check(
    suite: Path,
    store_path: StorePath = None,
    *,
    cases: Sequence[str] | None = None,
    models: Mapping[str, str] | None = None,
    choice: MetricChoice | None = None,
) -> Checked:
    store, notices = None, []
    try:
        store = find_store(store_path)
    except GitevalError:
        if store_path:
            raise
        notices.append("There is no store yet. Run `giteval init` before the first run.")
    plan = preflight(store, suite, cases, models, choice)
    definitions = plan.suite.definitions
    judge_calls = sum(outlook.most_judge_calls(definitions, case) for case in plan.cases)
    absent = outlook.inapplicable(definitions, plan.cases)
    notices = [*plan.suite.notices, *outlook.notices(absent), *notices]
    return Checked(definitions.suite.name, len(plan.cases), plan.calls, judge_calls, absent, notices)
