"""The built-in checks. Building one for a case validates it, which is what preflight does."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import orjson

from giteval.analysis.text import exact_match, listed, mentions, names_source, preview, quoted, token_f1
from giteval.judging.sample import Finding, Sample, against, decided
from giteval.records.codec import as_text
from giteval.records.definitions import Case, Criterion

# Raised whenever a built-in check would decide some input differently.
CHECKER = 1
_REGEX_SECONDS = 5


class CheckError(Exception):
    """The criterion cannot be used as it is written."""


class Check:
    reads: tuple[str, ...] = ("answer",)
    options: ClassVar[tuple[str, ...]] = ()
    is_built_in: ClassVar[bool] = True

    def __init__(self, criterion: Criterion, case: Case) -> None:
        self.criterion = criterion
        self.version = f"{criterion.check}/{CHECKER}"
        for option, is_set in (("min", criterion.min is not None), ("ignore_case", criterion.ignore_case)):
            if is_set and option not in self.options:
                raise CheckError(f"`{option}` means nothing to the check {criterion.check}. Remove it.")
        self.configure(case)

    def configure(self, case: Case) -> None:
        raise NotImplementedError

    def __call__(self, sample: Sample) -> Finding:
        raise NotImplementedError

    def texts(self, default: list[str] | None, name: str) -> list[str]:
        """The criterion's `value`, or else the case's field `name`."""
        value = self.criterion.value
        if value is None:
            self.reads = (*self.reads, name)
        values = default if value is None else [value] if isinstance(value, str) else value
        if not values and value is None:
            raise CheckError(f"{self.criterion.check} has nothing to look for. Set `value`, or the case's `{name}`.")
        if not isinstance(values, list) or not all(isinstance(item, str) for item in values):
            raise CheckError("`value` must be text or a list of texts. Quote it if it starts with `{` or `[`.")
        return values or [""]

    def needles(self, default: list[str] | None, name: str) -> list[str]:
        values = self.texts(default, name)
        if "" in values:
            fix = "To require an empty answer, use equals or exact_match."
            raise CheckError(f"{self.criterion.check} has nothing to look for: any answer holds empty text. {fix}")
        return values

    def fold(self, text: str) -> str:
        return text.casefold() if self.criterion.ignore_case else text


def _either(texts: list[str]) -> str:
    unique = list(dict.fromkeys(texts))
    return " or ".join(quoted(text, 60) for text in unique[:3]) + (" or others" if len(unique) > 3 else "")


class Equals(Check):
    options = ("ignore_case",)

    def configure(self, case: Case) -> None:
        self._golds = self.texts(case.expected, "expected")
        self._shown = _either(self._golds)

    def __call__(self, sample: Sample) -> Finding:
        answer, golds = self.fold(sample.answer), list(map(self.fold, self._golds))
        if answer in golds:
            return decided(True, f"equals {self._shown}")
        nearly = answer.split() in [gold.split() for gold in golds]
        return decided(False, f"differs from {self._shown}{' only in white space' if nearly else ''}")


class Contains(Check):
    options = ("ignore_case",)
    wanted: ClassVar[bool] = True

    def configure(self, case: Case) -> None:
        self._needles = self.needles(case.expected, "expected")
        self._shown = _either(self._needles)

    def __call__(self, sample: Sample) -> Finding:
        answer = self.fold(sample.answer)
        if found := next((needle for needle in self._needles if self.fold(needle) in answer), None):
            return decided(self.wanted, f"contains {quoted(found, 60)}")
        return decided(not self.wanted, f"does not contain {self._shown}")


class NotContains(Contains):
    wanted = False


@cache
def _compile(pattern: str, ignore_case: bool) -> Any:
    # Unlike `re`, it can give up on a pattern that backtracks for ever.
    import regex

    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError) as error:
        raise CheckError(f"{pattern!r} is not a valid regular expression: {error}.") from None


class Regex(Check):
    options = ("ignore_case",)
    wanted: ClassVar[bool] = True

    def configure(self, case: Case) -> None:
        sources = self.needles(case.expected, "expected")
        self._patterns = [_compile(source, self.criterion.ignore_case) for source in sources]
        self._shown = " or ".join(f"/{preview(source)}/" for source in sources)

    def __call__(self, sample: Sample) -> Finding:
        for pattern in self._patterns:
            if match := pattern.search(sample.answer, timeout=_REGEX_SECONDS):
                return decided(self.wanted, f"{quoted(match[0], 60)} matches /{preview(pattern.pattern)}/")
        return decided(not self.wanted, f"nothing matches {self._shown}")


class NotRegex(Regex):
    wanted = False


class ExactMatch(Check):
    def configure(self, case: Case) -> None:
        self._golds = self.texts(case.expected, "expected")

    def __call__(self, sample: Sample) -> Finding:
        matches = exact_match(sample.answer, self._golds)
        return decided(matches, f"{'matches' if matches else 'does not match'} {_either(self._golds)}")


class TokenF1(ExactMatch):
    options = ("min",)

    def __call__(self, sample: Sample) -> Finding:
        score, least = token_f1(sample.answer, self._golds), self.criterion.threshold
        return against(score, least, f"F1 is {score:.2f} against {_either(self._golds)}, and needs {least:g}")


@cache
def _validator(schema_text: str) -> Any:
    import jsonschema
    from referencing import Registry

    schema = orjson.loads(schema_text)
    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise CheckError(f"`value` is not a valid JSON Schema: {preview(error.message, 200)}.") from None
    # An empty registry, so that a `$ref` is never fetched.
    return kind(schema, registry=Registry())


class JsonSchema(Check):
    def configure(self, case: Case) -> None:
        if not isinstance(self.criterion.value, dict):
            raise CheckError("json_schema needs a schema as its `value`, or the path of a .json file.")
        self._validator = _validator(as_text(self.criterion.value))

    def __call__(self, sample: Sample) -> Finding:
        try:
            document = orjson.loads(sample.answer)
        except orjson.JSONDecodeError as error:
            return decided(False, f"is not JSON: {error}")
        if problem := next(self._validator.iter_errors(document), None):
            return decided(False, f"{problem.json_path}: {preview(problem.message, 200)}")
        return decided(True, "fits the schema")


class Cites(Check):
    reads = ("answer", "citations")

    def configure(self, case: Case) -> None:
        self._sources = self.needles([name for name, grade in case.sources.items() if grade], "sources")

    def __call__(self, sample: Sample) -> Finding:
        citations = sample.attempt.citations
        for source in self._sources:
            if any(names_source(c, source) for c in citations or ()) or (
                citations is None and mentions(sample.answer, source)
            ):
                return decided(True, f"cites {source}")
        return decided(False, f"cites {listed(citations or ['nothing'], 3)}, not {' or '.join(self._sources[:3])}")


class ToolCalled(Check):
    reads = ("tools",)

    def configure(self, case: Case) -> None:
        if not self.criterion.value:
            raise CheckError("tool_called needs the tool's name as its `value`.")
        self._tools = self.needles(None, "value")

    def __call__(self, sample: Sample) -> Finding:
        called = sample.attempt.tools
        if called is None:
            return Finding("pending", "the agent gave neither a whole trace nor `tools`, so its calls are unknown")
        if missing := [tool for tool in self._tools if tool not in called]:
            return decided(
                False, f"did not call {listed(missing)}; called {listed(dict.fromkeys(called)) or 'no tool'}"
            )
        return decided(True, f"called {listed(self._tools)}")


class MaxLatency(Check):
    reads = ("latency",)
    show: ClassVar[Callable[[float], str]] = "{:.3g} s".format

    def configure(self, case: Case) -> None:
        try:
            self._limit = float(self.criterion.value)
        except (TypeError, ValueError):
            self._limit = math.nan
        if not 0 <= self._limit < math.inf:
            raise CheckError(f"{self.criterion.check} needs a number of 0 or more as its `value`.")

    def __call__(self, sample: Sample) -> Finding:
        amount, show = sample.field(self.reads[0]), type(self).show
        if amount is None:
            return Finding("pending", f"the {self.reads[0]} is unknown")
        within = amount <= self._limit
        return decided(within, f"{show(amount)} is {'within' if within else 'over'} {show(self._limit)}")


class MaxCost(MaxLatency):
    reads = ("cost",)
    show = "${:.4g}".format


BUILT_IN: dict[str, type[Check]] = {
    "equals": Equals,
    "contains": Contains,
    "not_contains": NotContains,
    "regex": Regex,
    "not_regex": NotRegex,
    "exact_match": ExactMatch,
    "token_f1": TokenF1,
    "json_schema": JsonSchema,
    "cites": Cites,
    "tool_called": ToolCalled,
    "max_latency": MaxLatency,
    "max_cost": MaxCost,
}
