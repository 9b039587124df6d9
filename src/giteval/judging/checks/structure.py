"""Checks on an answer that is JSON."""

from dataclasses import replace
from functools import cache
from typing import Any

import orjson

from giteval.analysis.answers.json_matching import JsonMatcher
from giteval.analysis.answers.json_values import json_in, parsed
from giteval.analysis.sample import UNKNOWN, Sample
from giteval.judging.checks.base import Check, CheckError, require_world
from giteval.judging.outcomes import Decided, Grade, Pending
from giteval.records.definitions import Case
from giteval.records.encoding.codec import as_text
from giteval.wording import listed, preview, quoted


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
    name = "json_schema"

    def configure(self, case: Case) -> None:
        if not isinstance(self.criterion.value, dict):
            raise CheckError("json_schema needs a schema as its `value`, or the path of a .json file.")
        self._validator = _validator(as_text(self.criterion.value))

    def check(self, sample: Sample) -> Grade:
        try:
            document = orjson.loads(sample.answer)
        except orjson.JSONDecodeError as error:
            return Decided(f"is not JSON: {error}", passed=False)
        if problem := next(self._validator.iter_errors(document), None):
            return Decided(f"{problem.json_path}: {preview(problem.message, 200)}", passed=False)
        return Decided("fits the schema", passed=True)


class JsonMatch(Check):
    name = "json_match"
    options = ("exact", "unordered", "tolerance", "of")
    yields_to_plugin = True

    def configure(self, case: Case) -> None:
        self._matcher = replace(JsonMatcher.of(self.criterion), partial=not self.criterion.exact)
        value = self.criterion.value
        if self.criterion.of:
            require_world(self.criterion, case)
            self.reads = ("world",)
        if value is not None and not isinstance(value, str):
            self._golds = [value]
            return
        self._golds = []
        for text in self.texts(case.expected, "expected"):
            if not (gold := parsed(text)):
                fix = 'Write a mapping, or JSON such as {"size": "M"}.'
                raise CheckError(f"json_match needs JSON to compare with, and {quoted(text)} is not. {fix}")
            self._golds += gold

    def check(self, sample: Sample) -> Grade:
        if self.criterion.of and sample.attempt.world is None:
            return Pending(UNKNOWN["world"])
        if not (found := [sample.field("world")] if self.criterion.of else json_in(sample.answer)):
            return Decided("holds no whole JSON value", passed=False)
        differences = min((self._differences(found, gold) for gold in self._golds), key=len)
        if differences:
            return Decided(("in the world, " if self.criterion.of else "") + listed(differences), passed=False)
        subject = "the world" if self.criterion.of else "its JSON"
        return Decided(f"{subject} {'equals' if self.criterion.exact else 'holds'} the value", passed=True)

    def _differences(self, found: list[Any], gold: Any) -> list[str]:
        """The last value of the gold's kind is the answer: a footnote such as [1] is not."""
        actual = next((value for value in reversed(found) if type(value) is type(gold)), found[-1])
        return self._matcher.differences(actual, gold)
