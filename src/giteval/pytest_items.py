"""A suite as pytest items: one for each case, all answered by one run."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import click
import pytest

from giteval.engine.outcome import Outcome
from giteval.engine.run.preflight import load_rules, refuse_problems
from giteval.errors import GitevalError
from giteval.records.settings import GateSettings
from giteval.reports.escaping import one_line
from giteval.reports.terminal import comparisons, results
from giteval.runtime.environment import restoring_environment
from giteval.workflows.run import run


class SuiteFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        if hasattr(self.config, "workerinput") and "loadfile" not in " ".join(self.config.workerinput["mainargv"]):
            raise self.CollectError("each xdist worker would run and pay for the suite. Add --dist loadfile.")
        try:
            with restoring_environment():
                suite = load_rules(self.path, answers_only=True)
            refuse_problems(suite.problems)
        except GitevalError as error:
            raise self.CollectError(str(error)) from None
        for case in suite.definitions.cases.values():
            item = CaseItem.from_parent(self, name=one_line(case.id))
            item.case = case.id
            item.extra_keyword_matches.update(case.tags)
            yield item
        if self.config.getoption("giteval_gate"):
            yield GateItem.from_parent(self, name="(gate)")

    @property
    def is_gated(self) -> bool:
        """Only if the gate's own item will run, or `-k` could turn a failure green."""
        return any(isinstance(item, GateItem) and item.parent is self for item in self.session.items)

    @cached_property
    @restoring_environment()
    def _outcome(self) -> Outcome | GitevalError:
        """One run of the cases that were selected, made when the first of them is due."""
        cases = [item.case for item in self.session.items if item.parent is self and isinstance(item, CaseItem)]
        try:
            outcome = run(
                self.path,
                self.config.getoption("giteval_store"),
                cases=cases,
                # Each case is a test, and a short one has no verdict.
                until_sure=False,
                gate=GateSettings() if self.is_gated else None,
            )
        except GitevalError as error:
            return error
        for notice in outcome.notices:
            self.warn(pytest.PytestWarning(one_line(notice)))
        if outcome.interrupted:
            pytest.exit(f"interrupted; `giteval resume {outcome.evaluation.short}` continues it")
        return outcome

    def outcome(self) -> Outcome:
        if isinstance(self._outcome, GitevalError):
            pytest.fail(str(self._outcome), pytrace=False)
        return self._outcome


class _SuiteItem(pytest.Item):
    parent: SuiteFile

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: object = None) -> str:
        return (
            str(excinfo.value) if excinfo.errisinstance(pytest.fail.Exception) else str(super().repr_failure(excinfo))
        )


class CaseItem(_SuiteItem):
    case: str

    def runtest(self) -> None:
        evaluation = self.parent.outcome().evaluation
        result = evaluation.cases[self.case]
        if result.verdict == "pass" and not result.has_pending_criterion:
            return
        lines = [*results.case_lines(evaluation, result), f"More: giteval show {evaluation.short} --case {self.name}"]
        if self.parent.is_gated and result.verdict == "fail":
            pytest.xfail(click.unstyle(lines[0]))
        pytest.fail(click.unstyle("\n".join(lines)), pytrace=False)


class GateItem(_SuiteItem):
    def runtest(self) -> None:
        decision = self.parent.outcome().gate
        assert decision is not None
        if decision.exit_code:
            pytest.fail(click.unstyle(comparisons.gate(decision)), pytrace=False)
