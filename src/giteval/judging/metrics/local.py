"""`answer_correctness` as the local judge decides it, and what that judge cannot decide."""

from collections.abc import Iterator, Sequence

import orjson

from giteval.analysis.sample import JUDGE_READS, Sample
from giteval.judging.backends.local import AnswerToAssess
from giteval.judging.grader import Reply, Request
from giteval.judging.outcomes import Evidence, Grade, NotApplicable, Pending, Scored
from giteval.model_names import JUDGE_MODEL
from giteval.records import identity
from giteval.records.base import Json
from giteval.records.definitions import Case, Definitions, LocalJudge
from giteval.records.encoding.attachments import labels_in
from giteval.records.judgments import Round, Track
from giteval.records.metrics import LOCAL_METRIC, METRICS
from giteval.runtime.messages.attached import only_named, without_data
from giteval.wording import listed

BEYOND_LOCAL_JUDGE = (
    f"the local judge decides only {LOCAL_METRIC}: it follows no rubric, and NLI and embeddings were not good enough "
    f"for faithfulness. Put an LLM judge beside it, as in `judge: {{model: {JUDGE_MODEL}, local: true}}`."
)
_ONLY_TEXT = (
    "the local judge reads only text, and this has an attachment. Name an LLM judge that takes it in its place, "
    "use a check, or decide it with `giteval review`."
)


def _has_attachments(sample: Sample) -> bool:
    return bool(labels_in([sample.input, without_data(sample.answer)]) or any(only_named(sample.input)))


def gold_problem(case: Case) -> str | None:
    if case.expected is None:
        return "the local judge compares the answer with `expected`, and the case has none. Add it."
    if "expected" in (case.masked or ()):
        # Two secrets behind like masks would pass for one.
        return "the local judge cannot compare masked text, and `expected` holds some. Use a check, such as mentions."
    return None


def metrics_beyond(definitions: Definitions) -> Iterator[str]:
    """Of the observed metrics, where the local judge stands alone. A criterion has a message of its own."""
    card = definitions.suite.scorecard
    if card.local_judge is None or definitions.judge:
        return
    held = {criterion.metric for criterion in definitions.criteria.values()}
    judged = [name for name in card.metrics if definitions.metric_prompt(name) and name not in held]
    if names := [name for name in judged if not (name in METRICS and METRICS[name].has_rule)]:
        yield f"{listed(names, 40)} cannot be measured, because {BEYOND_LOCAL_JUDGE}"


class LocalGrader:
    # As for any judge, so that reviews and calibration examples are matched alike whoever decides.
    reads: tuple[str, ...] = JUDGE_READS

    def __init__(self, judge: LocalJudge) -> None:
        self.fingerprint = f"{LOCAL_METRIC}/{METRICS[LOCAL_METRIC].version} {identity.local_label(judge)}"
        self._judge = judge

    def requests(self, sample: Sample) -> Sequence[Request]:
        if gold_problem(sample.case) or _has_attachments(sample):
            return ()
        shown = sample.for_models
        return [AnswerToAssess.of(self._judge, shown.question, shown.answer, shown.case.expected or [])]

    def grade(self, sample: Sample, replies: Sequence[Reply]) -> Grade:
        if sample.case.expected is None:
            return NotApplicable("the case has no `expected`")
        if problem := gold_problem(sample.case):
            return Pending(problem)
        if _has_attachments(sample):
            return Pending(_ONLY_TEXT)
        for name, call in replies[0].calls.items():
            found: dict[str, Json] = orjson.loads(call.reply) if call.reply else {"reason": call.error}
            score, reason = found.get("score"), found["reason"]
            state = "pending" if score is None else "scored"
            track = Track(state=state, score=score, reason=reason, evidence=found.get("evidence"))
            evidence = Evidence(
                [Round(call=name, model=call.model, score=score, reason=reason)], tracks={"local": track}
            )
            return Pending(reason, evidence=evidence) if score is None else Scored(reason, score, evidence=evidence)
        return Pending("the judge was not asked; run `giteval judge`", evidence=Evidence([]))
