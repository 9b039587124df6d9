"""`giteval matrix` and `giteval swap`: one run for each variant of the agent, with all else held fixed."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from giteval.analysis.choosing.matrix import MatrixReading
from giteval.engine.outcome import StorePath
from giteval.engine.run.estimating import Estimate, blind_budgets, estimate
from giteval.engine.run.matrix import MatrixOutcome, continue_matrix, recovered, start_matrix
from giteval.engine.run.preflight import Plan, preflight
from giteval.engine.run.resuming import changes_since
from giteval.engine.run.unused_models import refuse_unreachable
from giteval.errors import refusal
from giteval.judging.metrics.outlook import most_judge_calls
from giteval.model_names import JUDGE_MODEL
from giteval.records.base import Json
from giteval.records.choosing.variants import MatrixPlace
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.suites.env_file import document_of
from giteval.suites.judges import stored_rubric
from giteval.suites.scorecards import MetricChoice
from giteval.suites.variants import crossed, named_variants


@dataclass(frozen=True)
class MatrixBill:
    """The most that a matrix can take."""

    # By each variant's label.
    estimates: list[tuple[str, Estimate]]
    calls: int
    judge_calls: int
    pair_calls: int
    notices: list[str]
    # The unfinished matrix that it continues, and the attempts which that has already.
    continues: str | None = None
    made: int = 0


@dataclass(frozen=True)
class PlannedMatrix:
    store: Store
    plans: list[Plan]
    place: MatrixPlace
    until_sure: bool
    earlier: MatrixReading | None

    @property
    def bill(self) -> MatrixBill:
        plans = self.plans
        judge_calls = sum(most_judge_calls(plan.suite.definitions, case) for plan in plans for case in plan.cases)
        pairs = sum(min(first.calls, second.calls) for first, second in combinations(plans, 2))
        notices = list(dict.fromkeys(notice for plan in plans for notice in blind_budgets(plan)))
        if plans[0].suite.policy.max_cost or plans[0].suite.policy.max_tokens:
            notices.append("The budgets under `policy` apply to each variant by itself.")
        if self.until_sure and max(case.attempts for case in plans[0].cases) < 3:
            notices.append("--until-sure first looks after 2 attempts at each case, so here it can save nothing.")
        return MatrixBill(
            [(plan.stored_variant.label, estimate(self.store, plan)) for plan in plans],
            sum(plan.calls for plan in plans),
            judge_calls,
            2 * pairs if self.place.rubric else 0,
            notices,
            self.earlier.place.id if self.earlier else None,
            sum(case.valid for run in self.earlier.runs for case in run.cases.values()) if self.earlier else 0,
        )

    def run(self, *, replace_unknown: bool = False) -> MatrixOutcome:
        if self.earlier:
            return continue_matrix(self.store, self.earlier, self.plans, replace_unknown=replace_unknown)
        return start_matrix(self.store, self.plans, self.place, until_sure=self.until_sure)


def plan_matrix(
    suite: Path,
    store_path: StorePath = None,
    *,
    params: Mapping[str, Sequence[Json]] | None = None,
    models: Mapping[str, Sequence[str]] | None = None,
    variants: Sequence[str] = (),
    cases: Sequence[str] | None = None,
    tags: Sequence[str] | None = None,
    choice: MetricChoice | None = None,
    prefer: str | None = None,
    until_sure: bool = False,
    anew: bool = False,
    role: str | None = None,
) -> PlannedMatrix:
    """It calls nothing. With no variant asked for, it takes all that the suite names."""
    store = find_store(store_path)
    names = [name.strip() for listed in variants for name in listed.split(",")]
    names = names if names or params or models else named_variants(document_of(suite))
    wanted = crossed(names, params or {}, models or {})
    plans = [preflight(store, suite, cases, variant, choice, tags) for variant in wanted]
    if len(plans) < 2:
        fix = "Give --param NAME=A,B or --model ROLE=A,B, or name some under `variants:` in the suite."
        raise refusal("usage", "matrix", f"it needs two variants or more. {fix}")
    for plan in plans:
        refuse_unreachable(plan, "--role" if role else "--model")
    first = plans[0].suite
    if prefer and first.definitions.judge is None:
        raise refusal("usage", "--prefer", f"it needs an LLM judge. Add `judge: {JUDGE_MODEL}` to the suite.")
    rubric = stored_rubric(prefer, first.masker) if prefer else None
    place = MatrixPlace(id=os.urandom(6).hex(), position=0, size=len(plans), role=role, rubric=rubric)
    earlier = None if anew else _unfinished(store, plans, place, until_sure=until_sure)
    return PlannedMatrix(store, plans, place, until_sure, earlier)


def _unfinished(store: Store, plans: Sequence[Plan], place: MatrixPlace, *, until_sure: bool) -> MatrixReading | None:
    """Your last matrix of the suite, if it is this very one and something of it is undecided."""
    runs = catalog.newest_first(store, plans[0].suite.definitions.suite.name, with_variants=True)
    last = next((run for run in catalog.unpruned(store, runs) if run.matrix and run.author == store.author), None)
    if not (last and last.matrix) or bool(last.looks) != until_sure:
        return None
    if last.matrix.model_copy(update={"id": place.id, "position": 0}) != place:
        return None
    reading = catalog.open_matrix(store, last.matrix.id)
    if reading is None or reading.absent or reading.is_settled or not reading.is_alike:
        return None
    reading = recovered(store, reading)
    is_same = (
        run.run.overrides == plan.stored_variant and not changes_since(store, run, plan)
        for run, plan in zip(reading.runs, plans, strict=True)
    )
    return reading if all(is_same) else None
