"""The input that metrics share, and the results that a metric can have."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from giteval.analysis.sample import Sample
from giteval.judging.metrics.entities import Haystack
from giteval.records.base import Json
from giteval.records.definitions import Scorecard
from giteval.records.runs import Context


class NotApplicableError(Exception):
    """The metric's input is absent. The message is the reason."""


class PendingError(Exception):
    """Something that the metric needs has failed. The message is the reason."""


class Measure(NamedTuple):
    score: float
    reason: str
    evidence: dict[str, Json] | None = None
    call: str | None = None


def share(part: int, whole: int, what: str, evidence: dict[str, Json] | None = None) -> Measure:
    return Measure(part / whole if whole else 0.0, f"{part} of {whole} {what}", evidence)


def dcg(gains: Sequence[float]) -> float:
    return math.fsum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


@dataclass
class Subject:
    """One attempt, with what several metrics read from it worked out once."""

    sample: Sample
    scorecard: Scorecard
    titles: Mapping[str, str]

    @property
    def chunks(self) -> list[Context]:
        if self.sample.attempt.contexts is None:
            raise NotApplicableError("the agent gave no contexts")
        return self.sample.attempt.contexts

    @property
    def fused(self) -> str:
        given = self.sample.attempt.fused_context
        return "\n\n".join(chunk.text for chunk in self.chunks) if given is None else given

    @property
    def retrieved(self) -> str:
        """All the chunks, or the fused context where that is all that the agent gave."""
        chunks = self.sample.attempt.contexts
        return self.fused if chunks is None else "\n\n".join(chunk.text for chunk in chunks)

    @cached_property
    def haystack(self) -> Haystack:
        return Haystack(self.retrieved)

    def haystack_of(self, text: str) -> Haystack:
        return self.haystack if text == self.retrieved else Haystack(text)

    @cached_property
    def chunks_with_entity(self) -> list[bool]:
        return [self.holds_entity(Haystack(chunk.text)) for chunk in self.chunks]

    def level(self, haystack: Haystack, entity: str) -> str | None:
        return haystack.level(entity, self.sample.case.aliases.get(entity, ()))

    @cached_property
    def entity_levels(self) -> dict[str, str | None]:
        """How each expected entity is found in what was retrieved."""
        haystack = self.haystack
        return {entity: self.level(haystack, entity) for entity in self.sample.case.entities}

    def holds_entity(self, haystack: Haystack) -> bool:
        return any(self.level(haystack, entity) for entity in self.sample.case.entities)

    @property
    def gold_sources(self) -> dict[str, float]:
        return {source: grade for source, grade in self.sample.case.sources.items() if grade > 0}

    @property
    def sources_are_known(self) -> bool:
        return not self.chunks or any(chunk.source for chunk in self.chunks)

    def need_text(self, text: str) -> None:
        """Blank contexts make the metric not applicable. An empty list does not: it means that nothing was found."""
        if not text.strip() and (self.sample.attempt.contexts or self.sample.attempt.contexts is None):
            raise NotApplicableError("the contexts hold no text")
