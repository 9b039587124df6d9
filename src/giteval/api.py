"""The Python API. Its results are the `--json` keys, so the records behind them stay free to change."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import click

from giteval.analysis.gate.decision import Gate
from giteval.engine.outcome import Outcome
from giteval.errors import GitevalError, Problem, nearest, refusal
from giteval.records.choosing.variants import Variant
from giteval.records.settings import GateSettings, Merge
from giteval.reports.exports import as_json
from giteval.reports.terminal import comparisons, results
from giteval.reports.words import findings
from giteval.runtime.environment import restoring_environment
from giteval.suites.files.places import Fields
from giteval.suites.scorecards import MetricChoice
from giteval.suites.validation import validate
from giteval.workflows import compare as comparing
from giteval.workflows import gate as gating
from giteval.workflows import judge as judging
from giteval.workflows import run as running
from giteval.workflows import show as showing

File = str | os.PathLike[str]


class Result:
    """A run as one revision judged it. Printing it gives what `giteval show` prints."""

    def __init__(self, outcome: Outcome) -> None:
        if outcome.interrupted:
            # All is stored by now. A loop around the call must stop too.
            raise KeyboardInterrupt
        self._outcome = outcome
        evaluation = outcome.evaluation
        self.run: str = evaluation.run.id
        self.revision: str | None = evaluation.revision_hash
        self.summary: dict[str, int] = {verdict: count for verdict, count in evaluation.summary.items()}  # noqa: C416
        self.passed: bool = (outcome.gate or evaluation).exit_code == 0

    def to_dict(self) -> dict[str, Any]:
        gated = {"gate": as_json.gate(self._outcome.gate)} if self._outcome.gate else {}
        return as_json.result(self._outcome.evaluation) | {"notices": self._outcome.notices, **gated}

    def cases(self) -> list[dict[str, Any]]:
        """One flat row for each case, for `pandas.DataFrame`."""
        return [
            {key: value for key, value in case.items() if not isinstance(value, dict)}
            | {f"metric.{name}": mean for name, mean in case["metrics"].items()}
            for case in self.to_dict()["cases"]
        ]

    def attempts(self) -> list[dict[str, Any]]:
        """One flat row for each attempt, lost ones included."""
        return as_json.attempts(self._outcome.evaluation, self._outcome.evaluation.cases)

    def __repr__(self) -> str:
        return click.unstyle(results.result(self._outcome.evaluation, self._outcome.notices))


class Comparison:
    """What changed between two results, and the gate's verdict on it."""

    def __init__(self, decision: Gate) -> None:
        self._decision = decision
        self.verdict: str = decision.verdict
        self.reasons: list[str] = findings.reasons(decision) + findings.notes(decision)
        self.passed: bool = decision.exit_code == 0

    def to_dict(self) -> dict[str, Any]:
        return as_json.gate(self._decision)

    def flips(self) -> list[dict[str, Any]]:
        return list(self.to_dict()["flips"])

    def __repr__(self) -> str:
        return click.unstyle(comparisons.gate(self._decision))


def _name(run: Result | str) -> str:
    return run if isinstance(run, str) else f"{run.run}@{run.revision or ''}"


def _listed(names: str | Sequence[str] | None) -> Sequence[str]:
    return [names] if isinstance(names, str) else names or ()


def _gate_settings(rules: dict[str, Any]) -> GateSettings:
    problems: list[Problem] = []
    settings = validate(GateSettings, Fields("the gate's rules").like(rules), problems)
    if problems or settings is None:
        raise GitevalError("usage", problems)
    return settings


def _metric_choice(metrics: str | Sequence[str] | None, merge: Merge | None) -> MetricChoice:
    if merge is not None and merge not in get_args(Merge):
        raise refusal("usage", "merge", f"{merge!r} is no way to merge. {nearest(str(merge), get_args(Merge))}")
    return MetricChoice(_listed(metrics), merge)


@restoring_environment()
def run(
    suite: File,
    *,
    store: File | None = None,
    cases: str | Sequence[str] | None = None,
    tags: str | Sequence[str] | None = None,
    models: Mapping[str, str] | None = None,
    params: Mapping[str, Any] | None = None,
    variant: str | None = None,
    metrics: str | Sequence[str] | None = None,
    merge: Merge | None = None,
    reuse: Result | str | None = None,
    replay: Result | str | bool | None = None,
    fresh: bool = False,
    until_sure: bool | None = None,
) -> Result:
    """Runs a suite, judges it and commits it. It also works inside a running event loop, which it blocks."""
    choice = _metric_choice(metrics, merge)
    source = _name(reuse) if reuse else None
    return Result(
        running.run(
            Path(suite),
            store,
            cases=_listed(cases),
            tags=_listed(tags),
            variant=Variant(variant, params or {}, models or {}),
            choice=choice,
            reuse=source,
            replay=_name(replay) if isinstance(replay, Result) else replay,
            fresh=fresh,
            until_sure=until_sure,
        )
    )


async def arun(suite: File, **options: Any) -> Result:
    """`run`, without blocking the caller's event loop."""
    return await asyncio.to_thread(run, suite, **options)


@restoring_environment()
def judge(
    run: Result | str = "latest",
    *,
    store: File | None = None,
    scope: str | None = None,
    suite: File | None = None,
    cases: str | Sequence[str] | None = None,
    tags: str | Sequence[str] | None = None,
    metrics: str | Sequence[str] | None = None,
    merge: Merge | None = None,
    fresh: bool = False,
) -> Result:
    """Makes a new revision from stored answers."""
    choice = _metric_choice(metrics, merge)
    file = Path(suite) if suite else None
    return Result(
        judging.judge(
            _name(run),
            store,
            scope=scope,
            suite=file,
            cases=_listed(cases),
            tags=_listed(tags),
            choice=choice,
            fresh=fresh,
        )
    )


def load(run: Result | str = "latest", *, store: File | None = None, scope: str | None = None) -> Result:
    return Result(showing.show(_name(run), store, scope=scope))


@restoring_environment()
def compare(
    before: Result | str,
    after: Result | str,
    *,
    store: File | None = None,
    scope: str | None = None,
    prefer: str | None = None,
    **rules: Any,
) -> Comparison:
    """`prefer` is a rubric to choose between their answers by. `rules` are keys of `gate:`, such as `strict=True`."""
    flags = _gate_settings(rules)
    return Comparison(comparing.compare(_name(before), _name(after), store, scope=scope, flags=flags, prefer=prefer))


@restoring_environment()
def gate(
    run: Result | str | None = None, *, store: File | None = None, scope: str | None = None, **rules: Any
) -> Comparison:
    """With no run it takes the latest, and only if that matches the working tree."""
    return Comparison(gating.gate(_name(run) if run else None, store, scope=scope, flags=_gate_settings(rules)))
