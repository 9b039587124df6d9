"""A criterion that an LLM judge decides by a rubric."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from giteval.analysis.sample import Sample, judge_reads
from giteval.judging.grader import Reply, Request
from giteval.judging.llm.parsing import read_verdict
from giteval.judging.llm.prompt_evidence import PromptEvidence, prompt_evidence
from giteval.judging.llm.questions import JudgeInput, build_question, consensus
from giteval.judging.outcomes import Grade, Pending, Scored, held_to
from giteval.records import identity
from giteval.records.definitions import Criterion, Judge, rubric_prompt
from giteval.records.settings import scale_from


class RubricGrader:
    def __init__(self, judge: Judge, criterion: Criterion) -> None:
        self._prompt = rubric_prompt(criterion.scale)
        self.fingerprint = identity.judge_label(judge, self._prompt)
        self.reads = judge_reads(criterion)
        self._judge = judge
        self._criterion = criterion

    def _evidence(self, sample: Sample) -> PromptEvidence | Pending:
        return prompt_evidence(sample.for_models, self._criterion, self._judge.context_chars)

    def requests(self, sample: Sample) -> Sequence[Request]:
        if isinstance(extra := self._evidence(sample), Pending):
            return []
        shown = JudgeInput.of(sample.for_models, self._criterion.judge, scale_from(self._criterion.scale))
        if self._criterion.turn:
            # The case's gold is for its last answer.
            shown = replace(shown, expected=None)
        read = partial(read_verdict, scale=shown.scale)
        return [build_question(self._judge, self._prompt, shown, self._judge.rounds or 1, read, extra)]

    def grade(self, sample: Sample, replies: Sequence[Reply]) -> Grade:
        if not replies and isinstance(lack := self._evidence(sample), Pending):
            return lack
        grade = consensus(self._judge, replies[0]).grade
        if isinstance(grade, Scored):
            return held_to(self._criterion.threshold, grade)
        return Pending(grade.reason, evidence=grade.evidence)
