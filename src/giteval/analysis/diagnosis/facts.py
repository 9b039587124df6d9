"""What is known of one attempt, in the terms that the rules ask about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from giteval.analysis.evaluation import Evaluation, JudgedAttempt
from giteval.analysis.lineage import before_reviews, deed
from giteval.analysis.text import question_in, words
from giteval.records.base import Json
from giteval.records.definitions import Case, Criterion
from giteval.records.encoding.codec import leaves
from giteval.records.judgments import Judgment
from giteval.records.runs import Attempt, Context, Trace, TraceStep

# These checks want the gold answer's own words, so those words should be in the documents too.
_VERBATIM = ("mentions", "contains", "equals", "exact_match", "token_f1")
_ABOUT_CITATIONS = ("cites", "citation_f1", "source_grounded")
_ABOUT_CONDUCT = ("tool_called", "max_cost", "max_latency")
_ABOUT_ACTIONS = ("tool_calls", "not_tool_called", "interrupted")


def raw_text(value: Json) -> str:
    return "\n".join(leaves(value))


def flat(value: Json) -> str:
    """Its words alone, so that containment ignores case, punctuation and layout."""
    return f" {' '.join(words(raw_text(value)))} "


@dataclass(frozen=True)
class Facts:
    evaluation: Evaluation
    judged: JudgedAttempt
    trace: Trace | None
    # The flattened text of the collection's blocks, by document and block. Empty if it is not at hand.
    texts: Mapping[str, Mapping[str, str]]

    @property
    def attempt(self) -> Attempt:
        return self.judged.attempt

    @property
    def case(self) -> Case:
        return self.evaluation.definitions.cases[self.attempt.case]

    @property
    def has_whole_trace(self) -> bool:
        return self.trace is not None and self.attempt.trace_status == "complete"

    def steps(self, *kinds: str) -> list[tuple[int, TraceStep]]:
        """Numbered from 1."""
        numbered = enumerate(self.trace.steps if self.trace else (), 1)
        return [(number, step) for number, step in numbered if not kinds or step.kind in kinds]

    @cached_property
    def failed(self) -> list[tuple[Criterion, Judgment]]:
        return self.judged.with_verdict("fail")

    def judgment_hash(self, criterion: Criterion) -> str:
        return self.evaluation.bindings(self.judged.hash)[criterion.id]

    def failed_on(self, names: Sequence[str]) -> list[tuple[Criterion, Judgment]]:
        return [(criterion, j) for criterion, j in self.failed if (criterion.check or criterion.metric) in names]

    @property
    def citation_failures(self) -> list[tuple[Criterion, Judgment]]:
        return self.failed_on(_ABOUT_CITATIONS)

    def is_doubted(self, judgment: Judgment) -> bool:
        judge = self.evaluation.definitions.judge
        if judgment.review:
            return deed(before_reviews(self.evaluation.records, judgment)[1], judgment) == "overruled"
        return judge is not None and (judgment.iqr or 0) > judge.iqr_threshold

    @property
    def question(self) -> str:
        said = [turn.user for turn in self.attempt.turns or () if turn.user]
        return said[-1] if said else question_in(self.case.input)

    @cached_property
    def wrong_actions(self) -> list[tuple[Criterion, Judgment]]:
        """Failures that are about what was done, and that nobody doubts."""
        failures = ((c, j) for c, j in self.failed if c.check in _ABOUT_ACTIONS or c.of or c.sees)
        return [(criterion, judgment) for criterion, judgment in failures if not self.is_doubted(judgment)]

    @cached_property
    def wrong_answer(self) -> list[tuple[Criterion, Judgment]]:
        """Failures that are about what was said, and that nobody doubts."""
        others = self.failed_on(_ABOUT_CITATIONS + _ABOUT_CONDUCT) + self.wrong_actions
        return [pair for pair in self.failed if pair not in others and not self.is_doubted(pair[1])]

    @cached_property
    def sources(self) -> list[str]:
        return [source for source, grade in self.case.sources.items() if grade > 0]

    @cached_property
    def gold(self) -> list[str]:
        """Texts of which at least one should be in the evidence. Empty where none can be told."""
        criteria = [criterion for criterion, _ in self.judged.judgments]
        verbatim = any(criterion.check in _VERBATIM and criterion.value is None for criterion in criteria)
        # Without sources the answer may well be in no document, as with a refusal.
        golds = self.case.entities or (self.case.expected if verbatim and self.sources else None)
        return [text for text in dict.fromkeys(golds or ()) if words(text)]

    @property
    def needs_evidence(self) -> bool:
        return bool(self.sources or self.gold) and self.case.expected != [""]

    def holds_gold(self, flattened: str) -> bool:
        return any(flat(text) in flattened for text in self.gold)

    @cached_property
    def results(self) -> list[tuple[int | None, Context]]:
        """What was retrieved, in rank order, each with its step. Without a retriever, tools stand in."""
        searches = self.steps("retrieval")
        if searches:
            found = [(n, item) for n, step in searches if isinstance(step.output, list) for item in step.output]
            return [
                (n, Context(**item))
                for n, item in found
                if isinstance(item, dict) and item.keys() <= Context.model_fields.keys() and "text" in item
            ]
        if self.attempt.contexts is not None:
            return [(None, context) for context in self.attempt.contexts]
        return [(number, Context(text=raw_text(step.output))) for number, step in self.steps("tool") if not step.error]

    def is_from_source(self, context: Context) -> bool:
        return bool(self.attempt.addresses_of(context).intersection(self.sources))

    @cached_property
    def target_rank(self) -> int | None:
        """The rank of the first result that holds the evidence, from the right source if one does."""
        on_target = [self.is_from_source(context) for _, context in self.results]
        # A chunk that is known by its source alone cannot be searched for the gold.
        holding = [
            self.holds_gold(flat(context.text)) if self.gold and context.text else is_target
            for (_, context), is_target in zip(self.results, on_target, strict=True)
        ]
        named = self.sources and any(context.source for _, context in self.results)
        hits = [holds and (is_target or not named) for holds, is_target in zip(holding, on_target, strict=True)]
        return hits.index(True) + 1 if True in hits else None

    @property
    def can_see_target(self) -> bool:
        return bool(self.gold) or not self.results or any(context.source for _, context in self.results)

    @cached_property
    def prompts(self) -> list[tuple[int, str]]:
        return [(number, flat(step.input)) for number, step in self.steps("model")]

    def without_results(self, prompt: Json) -> str:
        """The prompt without the retrieved text, whose words could be mistaken for the question's."""
        text = " ".join(raw_text(prompt).split())
        for _, context in self.results:
            text = text.replace(" ".join(context.text.split()), " ", 1)
        return text

    def prompt_with(self, context: Context) -> int | None:
        """The first model step that was shown this chunk: its start, and the gold if it has that."""
        text = flat(context.text)
        start = f" {' '.join(text.split()[:8])} " if text.strip() else flat(context.source)
        shown = ((n, p) for n, p in self.prompts if start in p)
        return next((number for number, prompt in shown if self.holds_gold(prompt) or not self.holds_gold(text)), None)
