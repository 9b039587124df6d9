"""What a person who rules on an answer is shown: everything that its grader could read, but not its verdict."""

from giteval.analysis.calls.tool_calls import show_recorded_call
from giteval.analysis.human.review_queue import INCIDENTAL, ReviewItem, shown_for_review
from giteval.analysis.human.sampling import LabelRequest
from giteval.analysis.sample import NAMED_ONLY, Sample, judge_reads
from giteval.records.definitions import Criterion
from giteval.records.encoding.codec import as_text
from giteval.reports.words import phrases
from giteval.reports.words.conversations import Speech, of_input

# Each fact is one text or more, such as the chunks of a retrieval.
ShownFacts = dict[str, list[str]]
ORDER = (
    *("input", "conversation", "expected", "fused_context", "contexts", "citations", "entities", "hops"),
    *("expected_tools", "tool_calls", "unconfirmed_calls", "world", "answer", "rule", "also_recorded"),
)


def _texts(sample: Sample, name: str) -> list[str]:
    value = sample.field(name)
    if name == "contexts":
        return [f"[{c.reference or rank}] {c.text}" for rank, c in enumerate(sample.attempt.contexts or (), 1)]
    if name in ("answer", "expected"):
        return [text or "(empty)" for text in dict.fromkeys([sample.answer] if name == "answer" else value or ())]
    if name == "tool_calls" and value:
        return list(map(as_text, value))
    # That no tool was called, or that the world is empty, is evidence too.
    return [as_text(value)] if value or (value is not None and name in NAMED_ONLY) else []


class Said(str):
    """A message as one line, which a page shows as a speech."""

    speech: Speech

    @classmethod
    def of(cls, speech: Speech) -> "Said":
        calls = "".join(f" [{show_recorded_call(call)}]" for _, call in speech.calls)
        said = cls(f"{speech.speaker.lower()}: {speech.text}{calls}")
        said.speech = speech
        return said


def _message(message: dict[str, object]) -> str:
    asked = f" (interrupts: {as_text(message['interrupts'])})" if "interrupts" in message else ""
    return Said.of(Speech(str(message["role"]), f"{as_text(message['content'])}{asked}"))


def _read(whole: Sample, criterion: Criterion, reads: tuple[str, ...], rule: list[str]) -> ShownFacts:
    sample = whole.about(criterion)
    found = {name: _texts(sample, name) for name in reads}
    if sample.attempt.turns:
        found["conversation"] = list(map(_message, sample.field("input")))
    found["input"] = [] if sample.attempt.turns else [*map(Said.of, of_input(sample.input))] or [as_text(sample.input)]
    if criterion.turn and not criterion.check:
        # The case's gold is for its last answer.
        found["expected"] = []
    found["rule"] = rule
    others = [name for name in found if name not in (*ORDER, "turns")]
    found["also_recorded"] = [f"{name}: {text}" for name in others for text in found[name]]
    return {name: found[name] for name in ORDER if found.get(name)}


def to_label(ask: LabelRequest) -> ShownFacts:
    criterion = ask.criterion
    # Without `min`, which is on the judge's scale and which a label outlives.
    rule = ask.rubric or criterion.judge or f"Its {title(criterion.metric or '').lower()} is good enough."
    return _read(Sample(ask.case, ask.attempt), criterion, judge_reads(criterion), [rule])


def to_review(item: ReviewItem) -> ShownFacts:
    """Of a card for several attempts, what differs between them is left out."""
    criterion = item.criterion
    first, *others = (Sample(item.case, judged.attempt) for judged in item.attempts)
    differing = {name for name in INCIDENTAL if any(other.field(name) != first.field(name) for other in others)}
    reads = tuple(name for name in shown_for_review(criterion) if name not in differing)
    rule = phrases.rule(criterion) if criterion.value is None else f"{criterion.check} {as_text(criterion.value)}"
    return _read(first, criterion, reads, list(filter(None, [rule, item.rubric])))


def flat(facts: ShownFacts) -> dict[str, str]:
    return {name: "\n".join(texts) for name, texts in facts.items()}


def title(fact: str) -> str:
    return fact.replace("_", " ").capitalize()
