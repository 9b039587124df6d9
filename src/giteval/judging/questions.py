"""What an LLM judge is shown, and how the rounds of its answer become one score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from giteval.analysis.statistics import quantile
from giteval.analysis.text import sentences
from giteval.judging.parsing import Reading, UnusableError
from giteval.judging.sample import Sample
from giteval.records.base import Input, Json
from giteval.records.codec import as_text, digest
from giteval.records.definitions import Judge
from giteval.records.judgments import JudgeCall, Round
from giteval.runtime.templating import template, variables_of


@dataclass(frozen=True)
class JudgeInput:
    """The whitelist. No earlier judgment, pass rate, baseline or diagnosis has a way in."""

    input: Input
    answer: str
    contexts: list[dict[str, Json]] | None = None
    fused_context: str | None = None
    entities: list[str] | None = None
    citations: list[str] | None = None
    hops: int | None = None
    expected: list[str] | None = None
    rubric: str | None = None
    # Whether `contexts` or `fused_context` were shortened to fit.
    cut: bool = False

    @property
    def sentences(self) -> list[str]:
        return sentences(self.answer)

    @classmethod
    def of(cls, sample: Sample, rubric: str | None = None) -> "JudgeInput":
        attempt = sample.attempt
        return cls(
            input=sample.case.input,
            answer=sample.answer,
            contexts=sample.field("contexts"),
            fused_context=attempt.fused_context,
            entities=attempt.entities,
            citations=attempt.citations,
            hops=sample.hops,
            expected=sample.case.expected,
            rubric=rubric,
        )

    def fitted(self, limit: int) -> "JudgeInput":
        """Every chunk keeps its place and a fair share, so that the last are not simply lost."""
        contexts, fused = self.contexts or [], self.fused_context
        lengths = sorted(len(context["text"]) for context in contexts)
        if sum(lengths) <= limit and len(fused or "") <= limit:
            return self
        # The longest share that fits once the shorter chunks have taken only what they need.
        shares = ((limit - sum(lengths[:whole])) // (len(lengths) - whole) for whole in range(len(lengths)))
        share = max(shares, default=limit)
        shortened = self.contexts and [{**context, "text": context["text"][:share]} for context in contexts]
        return replace(self, contexts=shortened, fused_context=fused and fused[:limit], cut=True)


_SHOWN = frozenset({*JudgeInput.__dataclass_fields__, "sentences"})
PROMPT_VARIABLES = _SHOWN | {"data"}


@dataclass(frozen=True)
class Question:
    request: str
    messages: list[dict[str, str]]
    rounds: int
    read: Callable[[JudgeCall], Reading]
    cut: bool

    @property
    def quorum(self) -> int:
        return self.rounds // 2 + 1

    def is_usable(self, call: JudgeCall) -> bool:
        try:
            self.read(call)
        except UnusableError:
            return False
        return True


def render(source: str, shown: JudgeInput) -> list[dict[str, str]]:
    """A template's `system` and `user` blocks, or all of it as the user's message."""
    used = {name: getattr(shown, name) for name in sorted(variables_of(source) & _SHOWN)}
    # Made from the data, so the data cannot hold it and close its own tag.
    fence = digest(used)[:8]

    def data(name: str, value: Json) -> str:
        return f"<{name}-{fence}>\n{as_text(value)}\n</{name}-{fence}>"

    compiled, variables = template(source), {**used, "data": data}
    parts = {
        role: "".join(compiled.blocks[role](compiled.new_context(variables)))
        for role in ("system", "user")
        if role in compiled.blocks
    }
    parts = parts if "user" in parts else {"user": compiled.render(variables)}
    return [{"role": role, "content": text.strip()} for role, text in parts.items()]


def ask(judge: Judge, prompt: str, shown: JudgeInput, rounds: int, read: Callable[[JudgeCall], Reading]) -> Question:
    source, fitted = judge.prompts[prompt], shown.fitted(judge.context_chars)
    messages = render(source, fitted)
    cut = fitted.cut and bool(variables_of(source) & {"contexts", "fused_context"})
    return Question(digest([judge.model.name, judge.model.params, messages]), messages, rounds, read, cut)


@dataclass(frozen=True)
class Consensus:
    """The median of the usable rounds. With too few of them, `pending` is set and `score` is not."""

    pending: bool
    score: float | None
    reason: str
    rounds: list[Round]
    iqr: float | None = None
    details: Json = None
    warnings: list[str] = field(default_factory=list)

    @property
    def model(self) -> str | None:
        return ", ".join(dict.fromkeys(round_.model for round_ in self.rounds)) or None


def consensus(
    judge: Judge,
    question: Question,
    calls: Sequence[tuple[str, JudgeCall]],
    derive: Callable[[Reading], Reading] = lambda reading: reading,
) -> Consensus:
    """`derive` turns a reading that several metrics share into this metric's."""
    rounds, readings = [], []
    for name, call in calls:
        try:
            reading = derive(question.read(call))
            readings.append(reading)
        except UnusableError as error:
            reading = Reading(None, str(error))
        rounds.append(Round(call=name, model=call.model, score=reading.score, reason=reading.reason))
    scored = sorted((reading for reading in readings if reading.score is not None), key=lambda r: r.score or 0)
    if len(readings) - len(scored) >= question.quorum:
        return Consensus(False, None, next(r.reason for r in readings if r.score is None), rounds)
    if len(scored) < question.quorum:
        why = next((r.reason for r in rounds if r.score is None), "the judge was not asked; run `giteval judge`")
        share = f"{len(scored)} of {question.rounds} rounds were usable: " if question.rounds > 1 else ""
        return Consensus(True, None, share + why, rounds)
    scores = [reading.score or 0 for reading in scored]
    iqr = round(quantile(scores, 0.75) - quantile(scores, 0.25), 12) if len(scores) > 1 else None
    warnings = [f"The judge saw {judge.context_chars:,} characters of a longer context."] if question.cut else []
    if iqr is not None and iqr > judge.iqr_threshold:
        warnings.append(f"The rounds disagree: their interquartile range is {iqr:.2f}.")
    middle = scored[(len(scored) - 1) // 2]
    return Consensus(False, median(scores), middle.reason, rounds, iqr, middle.details, warnings)
