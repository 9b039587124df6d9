"""The grader of each criterion and metric, and the versions of the built-in ones."""

from collections.abc import Mapping
from functools import cache, partial
from importlib import metadata
from pathlib import Path

from giteval.analysis.sample import FIELDS
from giteval.errors import nearest
from giteval.judging.checks import actions, conduct, reading, structure, text  # noqa: F401 - defining a check registers it
from giteval.judging.checks.base import BUILT_IN, Check, CheckError
from giteval.judging.checks.function import FunctionCheck
from giteval.judging.functions import UserFunction, is_score, load_function, load_plugin
from giteval.judging.grader import FixedGrader, Grader
from giteval.judging.llm.rubric import RubricGrader
from giteval.judging.metrics.base import Measure, NotApplicableError, PendingError, Subject
from giteval.judging.metrics.grader import RULES, MetricGrader, Subjects, ThresholdGrader, built_in_reads
from giteval.judging.metrics.local import LocalGrader
from giteval.judging.outcomes import Pending
from giteval.records import identity
from giteval.records.definitions import Case, Criterion, CustomMetric, Definitions
from giteval.records.encoding.codec import digest
from giteval.records.identity import Topic
from giteval.records.metrics import METRICS
from giteval.records.settings import Scale, scale_from
from giteval.runtime.masking.secrets import Masker


def versions_used(definitions: Definitions) -> dict[str, int]:
    """Today's version of each built-in check and metric that the suite uses."""
    known = {name: rule.version for rules in (BUILT_IN, METRICS) for name, rule in rules.items()}
    used = {*map(identity.built_in_rule, definitions.criteria.values()), *definitions.suite.scorecard.metrics}
    return {name: known[name] for name in sorted(used & known.keys())}


def asks_llm(definitions: Definitions, topic: Topic) -> bool:
    metric = identity.metric_of(topic)
    by_rubric = isinstance(topic, Criterion) and topic.judge
    return bool(definitions.judge and (definitions.metric_prompt(metric) if metric else by_rubric))


def is_built_in_check(criterion: Criterion) -> bool:
    check = BUILT_IN.get(criterion.check or "")
    return check is not None and not (check.yields_to_plugin and check.name in _plugins())


@cache
def _plugins() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group="giteval.checks")}


def _code_label(frozen: Criterion | CustomMetric) -> str:
    modules = frozen.modules or frozen.uses
    return f"python/{(digest(modules) if modules else frozen.code or '')[:12]}"


class Graders:
    """Builds the graders of one suite. `base` is where users' functions are, each of which is loaded once."""

    def __init__(
        self, definitions: Definitions, base: Path, masker: Masker, titles: Mapping[str, str] | None = None
    ) -> None:
        self._definitions = definitions
        self._masker = masker
        self._subjects = Subjects(definitions.suite.scorecard, titles or {})
        self._base = base
        # By `identity.function_of`.
        self.in_use: dict[str, UserFunction] = {}

    def function(self, name: str, frozen: Criterion | CustomMetric) -> UserFunction:
        if name not in self.in_use:
            target = frozen.python if isinstance(frozen, CustomMetric) else name
            self.in_use[name] = load_function(self._base, str(target), frozen)
            self.in_use[name].find_attachment = self._definitions.attachment
        return self.in_use[name]

    def for_criterion(self, criterion: Criterion, case: Case) -> Grader:
        if criterion.metric:
            return ThresholdGrader(self.for_metric(criterion.metric), criterion)
        if criterion.judge and self._definitions.judge:
            return RubricGrader(self._definitions.judge, criterion)
        try:
            return self.check(criterion, case)
        except CheckError as error:
            return self._unavailable(f"{criterion.check}/0", error)

    def check(self, criterion: Criterion, case: Case) -> Check:
        """Raises `CheckError` for one that cannot be used."""
        name = criterion.check or ""
        if is_built_in_check(criterion):
            return BUILT_IN[name](criterion, case)
        if name == "python":
            if not isinstance(criterion.value, str):
                raise CheckError("a python check needs `value: file.py:function`.")
            function = self.function(criterion.value, criterion)
            return FunctionCheck(criterion, case, function, _code_label(criterion), self._masker)
        if name not in _plugins():
            raise CheckError(f"unknown check {name!r}. {nearest(name, [*BUILT_IN, 'python', *_plugins()])}")
        entry = _plugins()[name]
        function = self.in_use[name] = load_plugin(self._base, name, entry, {"value": criterion.value})
        function.find_attachment = self._definitions.attachment
        label = f"{name}/{entry.dist.version if entry.dist else 0}"
        return FunctionCheck(criterion, case, function, label, self._masker)

    def for_metric(self, name: str) -> Grader:
        if local := self._definitions.local_judge_of(name):
            return LocalGrader(local)
        custom = self._definitions.suite.scorecard.custom.get(name)
        build = partial(MetricGrader, self._definitions, name, self._subjects)
        if not (custom and custom.python):
            version = METRICS[name].version if name in METRICS else 1
            return build(RULES.get(name), f"{name}/{version}", built_in_reads(name))
        try:
            function = self.function(name, custom)
        except CheckError as error:
            return self._unavailable(_code_label(custom), error)
        return build(partial(self._measure, function, scale_from(custom.scale)), _code_label(custom), function.reads)

    def _unavailable(self, fingerprint: str, error: CheckError) -> Grader:
        """Such as a function whose file is not in this clone. It could have read any field."""
        return FixedGrader(fingerprint, FIELDS, Pending(self._masker.text(str(error))))

    def _measure(self, function: UserFunction, scale: Scale, subject: Subject) -> Measure:
        try:
            result, reason = function(subject.sample)
        except CheckError as error:
            raise PendingError(self._masker.text(f"the metric failed: {error}")) from None
        reason = self._masker.text(reason or f"it returned {str(result)[:80]}")
        if result is None:
            raise NotApplicableError(reason)
        if not is_score(result, scale):
            raise PendingError(f"{reason}; a metric returns a score from {scale}, or None")
        return Measure(float(result), reason)
