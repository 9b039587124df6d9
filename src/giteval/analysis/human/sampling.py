"""Which attempts of a run people are asked about, in what order, and what they have said."""

from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from giteval.analysis.evaluation import Evaluation, JudgedAttempt
from giteval.analysis.lineage import not_superseded
from giteval.records import identity
from giteval.records.definitions import Case, Criterion
from giteval.records.encoding.codec import digest
from giteval.records.labels import Draw, Label, LabelVerdict
from giteval.records.runs import Attempt


@dataclass(frozen=True)
class LabelRequest:
    """One criterion of one drawn attempt. It holds no judgment, so nothing that is made from it can show one."""

    hash: str
    attempt: Attempt
    case: Case
    criterion: Criterion
    # A custom metric's.
    rubric: str | None
    # Changes when a label would no longer hold. The letter keeps a spreadsheet from reading it as a number.
    mark: str
    # Those in force. Two branches can leave several.
    labels: dict[str, Label]

    @property
    def place(self) -> tuple[str, int, str]:
        return self.case.id, self.attempt.slot, self.criterion.id

    @property
    def verdict(self) -> LabelVerdict | None:
        said = {label.verdict for label in self.labels.values() if label.verdict}
        return said.pop() if len(said) == 1 else None


def obstacle(evaluation: Evaluation) -> str | None:
    """Why no sample of this run's attempts would stand for it."""
    definitions = evaluation.definitions
    resume = f"`giteval resume {evaluation.short}`"
    if not any(map(definitions.is_judged, definitions.criteria.values())):
        return "no judge decides any of its criteria, so there is nothing to correct."
    if evaluation.is_short:
        return f"it stopped early, so its attempts are no fair sample. {resume} makes the rest."
    if not (evaluation.revision and evaluation.sealed):
        return f"it is unfinished, and may get more attempts. Run {resume} or `giteval seal {evaluation.short}`."
    return None


class Sampling:
    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        draws = evaluation.records.all(Draw, evaluation.run.id).values()
        self.ever_drawn = {attempt for draw in draws for attempt in draw.attempts}

    def judged_criteria(self, judged: JudgedAttempt) -> list[Criterion]:
        criteria = (criterion for criterion, _ in judged.judgments if judged.attempt.outcome == "answered")
        return [criterion for criterion in criteria if self.evaluation.definitions.is_judged(criterion)]

    @cached_property
    def population(self) -> list[JudgedAttempt]:
        """Shuffled by the run's random id alone, so that every clone draws the same and none can draw again."""
        run = self.evaluation.run.id
        return sorted(
            filter(self.judged_criteria, self.evaluation),
            key=lambda judged: digest([run, judged.attempt.case, judged.attempt.slot]),
        )

    @cached_property
    def drawn(self) -> list[JudgedAttempt]:
        """Stops at the first attempt that was not drawn. New rules can add attempts, and gaps would bias it."""
        return list(takewhile(lambda judged: judged.hash in self.ever_drawn, self.population))

    @cached_property
    def _labels(self) -> dict[tuple[str, str], dict[str, Label]]:
        """Those in force, by attempt and what they are about."""
        records = self.evaluation.records
        found: dict[tuple[str, str], dict[str, Label]] = {}
        for name, label in not_superseded(records.all(Label, self.evaluation.run.id)).items():
            rules, case = records.definitions(label.suite), self.evaluation.attempt(label.attempt).case
            for criterion in rules.criteria_of(case):
                if criterion.id == label.criterion:
                    found.setdefault((label.attempt, identity.label_key(rules, case, criterion)), {})[name] = label
        return found

    @cached_property
    def asks(self) -> list[LabelRequest]:
        return [self._ask(judged, criterion) for judged in self.drawn for criterion in self.judged_criteria(judged)]

    def _ask(self, judged: JudgedAttempt, criterion: Criterion) -> LabelRequest:
        rules, case = self.evaluation.definitions, judged.attempt.case
        about = identity.label_key(rules, case, criterion)
        rubric = rules.metric_rubric(criterion)
        labels = self._labels.get((judged.hash, about), {})
        return LabelRequest(judged.hash, judged.attempt, rules.cases[case], criterion, rubric, f"s{about[:8]}", labels)

    @property
    def waiting(self) -> list[LabelRequest]:
        return [ask for ask in self.asks if ask.verdict is None]

    @property
    def lapsed(self) -> int:
        """How many of those that wait have a label under another criterion or gold answer."""
        labelled = {(label.attempt, label.criterion) for group in self._labels.values() for label in group.values()}
        return sum(not ask.labels and (ask.hash, ask.criterion.id) in labelled for ask in self.asks)
