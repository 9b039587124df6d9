"""Checks stored answers again, in memory, where a release has corrected a built-in check or metric."""

import threading
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from giteval.analysis.bindings import Bindings
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.sample import as_graded
from giteval.judging.engine import GradingEngine, GradingLimits
from giteval.judging.masked.originals import Originals
from giteval.judging.masked.unmasking import Unmasker
from giteval.judging.masked.written import WrittenGold
from giteval.judging.memory import Memory
from giteval.judging.registry import Graders, is_built_in_check, versions_used
from giteval.judging.scheduler import CallScheduler
from giteval.records import identity
from giteval.records.base import R, Record
from giteval.records.encoding.formats import hash_record
from giteval.records.findings import RulesDiffer
from giteval.records.identity import Topic
from giteval.records.judgments import JudgeCall, Judgment
from giteval.records.source import Stored
from giteval.runtime.masking.secrets import Masker


@dataclass(frozen=True)
class AlignedRules:
    """Two results under the same versions of the built-in rules, as far as that could be had."""

    before: Evaluation
    after: Evaluation
    remarks: list[RulesDiffer]
    obstacles: list[RulesDiffer]


class MemoryKeeper:
    run: str | None = None

    def __init__(self) -> None:
        self.judgments: dict[str, Judgment] = {}

    def add(self, record: Record, *, durable: bool = False) -> str:
        name = hash_record(record)
        if isinstance(record, Judgment):
            self.judgments[name] = record
        return name

    def secure(self, call: JudgeCall) -> None:
        pass

    def adopt(self, stored: Stored[R]) -> None:
        pass


def _topics(evaluation: Evaluation) -> list[Topic]:
    return [*evaluation.definitions.criteria.values(), *evaluation.definitions.suite.scorecard.metrics]


def _differing(topics: list[Topic], first: dict[str, int], second: dict[str, int]) -> set[str]:
    """The built-in rules by which some topic is decided otherwise."""
    by_rule = {identity.built_in_rule(topic): topic for topic in topics}
    return {rule for rule, t in by_rule.items() if identity.fingerprint(t, first) != identity.fingerprint(t, second)}


def align_rules(before: Evaluation, after: Evaluation) -> AlignedRules:
    if before.revision is None or after.revision is None:
        return AlignedRules(before, after, [], [])
    today = versions_used(before.definitions)
    rules = _differing(_topics(after), before.revision.versions, after.revision.versions) & today.keys()
    sides = []
    remarks = []
    obstacles = []
    for side, versions in ((before, before.revision.versions), (after, after.revision.versions)):
        stale = sorted(rules & _differing(_topics(side), versions, today))
        if newer := [rule for rule in stale if versions.get(rule, 1) > today[rule]]:
            obstacles.append(RulesDiffer(run=side.short, rules=newer, are_newer=True))
        again = [] if newer else sorted({*stale, *_checks_of_thinking(side)})
        checked = _rechecked(side, again, keeps_thinking=not after.agent.drops_thinking) if again else side
        if again and (stale or _verdicts(checked) != _verdicts(side)):
            remarks.append(RulesDiffer(run=side.short, rules=again, are_newer=False))
        sides.append(checked)
    return AlignedRules(sides[0], sides[1], remarks, obstacles)


def _checks_of_thinking(evaluation: Evaluation) -> set[str]:
    """The built-in checks of the cases in whose answers an earlier release left a reasoning block."""
    attempts = (evaluation.attempt(name) for case in evaluation.cases.values() for name in case.attempts)
    # A run with any newer attempt was judged without them.
    earlier = takewhile(lambda attempt: not attempt.is_thinking_handled, attempts)
    cases = {attempt.case for attempt in earlier if as_graded(attempt) is not attempt}
    criteria = (criterion for case in cases for criterion in evaluation.definitions.criteria_of(case))
    return set(map(identity.built_in_rule, filter(is_built_in_check, criteria)))


def _verdicts(evaluation: Evaluation) -> list[str | None]:
    return [judgment.verdict if judgment else None for judged in evaluation for _, judgment in judged.judgments]


def _rechecked(evaluation: Evaluation, rules: list[str], *, keeps_thinking: bool) -> Evaluation:
    """People's rulings stand, and no model is asked: a metric's LLM track is read from its stored calls."""
    assert evaluation.revision is not None
    definitions = evaluation.definitions
    bindings = Bindings.of(evaluation)
    memory = Memory(definitions)
    memory.learn_bound_calls(evaluation)
    keeper = MemoryKeeper()
    graders = Graders(definitions, Path(), Masker(), evaluation.titles)
    scheduler = CallScheduler({}, memory, keeper, threading.Event())
    unmasker = Unmasker(definitions, graders, Masker(), WrittenGold(definitions, {}), Originals(evaluation))
    engine = GradingEngine(
        definitions, graders, memory, scheduler, keeper, bindings, GradingLimits(rules=rules), unmasker
    )
    cases = []
    for case in evaluation.cases.values():
        attempts = {name: evaluation.attempt(name) for name in case.attempts}
        for name, attempt in attempts.items():
            for topic, digest in evaluation.bound(name, case.id):
                if identity.built_in_rule(topic) in rules and evaluation.judgment(digest).by != "person":
                    bindings.unbind(name, topic)
            engine.take(name, attempt.model_copy(update={"is_thinking_handled": True}) if keeps_thinking else attempt)
        engine.close_case(case.id)
        cases.append(bindings.result(definitions, case.id, attempts, is_short=evaluation.is_short))
    changes = {"cases": cases, "bindings": bindings.criteria, "metric_bindings": bindings.metrics}
    return evaluation.amended(evaluation.revision.model_copy(update=changes), keeper.judgments)
