"""Runs a metric's tracks and merges them into one grade."""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from statistics import fmean

from giteval.analysis.sample import JUDGE_READS, Sample
from giteval.analysis.scorecard import TRACKS_APART, are_apart
from giteval.judging.backends.embedding import Nearest, NearestPhrases
from giteval.judging.grader import Grader, Reply, Request
from giteval.judging.llm.parsing import read_verdict
from giteval.judging.llm.questions import JudgeInput, Question, build_question, consensus, fields_read
from giteval.judging.metrics import cost, retrieval
from giteval.judging.metrics.base import Measure, NotApplicableError, PendingError, Subject
from giteval.judging.metrics.judged import TRACKS, Asking
from giteval.judging.outcomes import Evidence, Grade, NotApplicable, Pending, Scored, held_to, score_of, verdict_of
from giteval.records import identity
from giteval.records.definitions import Criterion, Definitions, Scorecard
from giteval.records.judgments import Track
from giteval.records.metrics import METRICS
from giteval.records.settings import Merge
from giteval.wording import beside

_RECENT_SUBJECTS = 32
METRIC_ROUNDS = 3
Rule = Callable[[Subject], Measure]

RULES: dict[str, Rule] = retrieval.RULES | cost.RULES
_MERGES: dict[str, Callable[[list[float]], float]] = {"max": max, "min": min, "avg": fmean}
_RETRIEVAL_READS = ("contexts", "fused_context", "entities", "expected", "expected_entities", "aliases", "sources")


def built_in_reads(name: str) -> tuple[str, ...]:
    """The fields that a built-in or rubric metric can depend on."""
    special = {
        "source_grounded": ("answer", "citations", "sources", "source_names"),
        "citation_f1": (*JUDGE_READS, "source_names"),
        "token_efficiency": ("answer", "expected"),
        "end_to_end_norm": ("latency",),
        "multi_hop_accuracy": (*JUDGE_READS, "multi_hop"),
    }
    by_dimension = {
        "A": (*_RETRIEVAL_READS, "source_names"),
        "D": ("timings", "counters", "step_totals", "trace_status"),
    }
    return special.get(name) or by_dimension.get(METRICS[name].dimension if name in METRICS else "", JUDGE_READS)


def _attempted(compute: Callable[[], Measure]) -> Track:
    try:
        score, reason, evidence, call = compute()
    except NotApplicableError as error:
        return Track(state="not_applicable", reason=str(error))
    except PendingError as error:
        return Track(state="pending", reason=str(error))
    return Track(state="scored", score=score, reason=reason, evidence=evidence, call=call)


def merge(tracks: dict[str, Track], policy: Merge) -> Track:
    """A pending track leaves the result pending, since its score could have decided it."""
    named = policy.removesuffix("_only")
    used = [tracks[named]] if named in tracks else list(tracks.values())
    for state in ("pending", "scored", "not_applicable"):
        if found := [track for track in used if track.state == state]:
            break
    scores = [track.score for track in found if track.score is not None]
    if len(scores) < 2:
        return found[0]
    reason = "; ".join(f"{name} {track.score:.2f}: {track.reason}" for name, track in tracks.items())
    return Track(state="scored", score=_MERGES[policy](scores), reason=f"{policy} of {reason}")


class Subjects:
    """Lets the metrics of one attempt share what is costly to work out from it."""

    def __init__(self, scorecard: Scorecard, titles: Mapping[str, str]) -> None:
        self._scorecard = scorecard
        self._titles = titles
        self._recent: OrderedDict[int, Subject] = OrderedDict()

    def of(self, sample: Sample) -> Subject:
        if id(sample) not in self._recent:
            self._recent[id(sample)] = Subject(sample, self._scorecard, self._titles)
            if len(self._recent) > _RECENT_SUBJECTS:
                self._recent.popitem(last=False)
        return self._recent[id(sample)]


class MetricGrader:
    def __init__(
        self,
        definitions: Definitions,
        name: str,
        subjects: Subjects,
        rule: Rule | None,
        fingerprint: str,
        reads: tuple[str, ...],
    ) -> None:
        self._name = name
        self._subjects = subjects
        self._rule = rule
        self._card = definitions.suite.scorecard
        self._judge = definitions.judge
        # With no judge, a rule track stands alone.
        self._prompt = definitions.metric_prompt(name) if self._judge or not rule else None
        self.fingerprint = fingerprint
        self.reads = reads
        if self._judge and self._prompt:
            self.fingerprint += f" {identity.judge_label(self._judge, self._prompt)}"
            # A prompt of the user's may show the judge more than the built-in one does.
            self.reads = tuple(dict.fromkeys([*reads, *fields_read(self._judge.prompts[self._prompt])]))

    def requests(self, sample: Sample) -> Sequence[Request]:
        subject = self._subjects.of(sample.for_models)
        requests: list[Request] = []
        if self._name == "context_recall" and self._card.embedding:
            with suppress(NotApplicableError):
                if candidates := retrieval.embedding_candidates(subject):
                    requests.append(NearestPhrases.of(self._card.embedding, candidates))
        if self._prompt and isinstance(asking := self._asking(subject), Asking):
            requests.append(self._question(self._prompt, asking))
        return requests

    def _asking(self, subject: Subject) -> Asking | Track:
        """What to ask the judge, or the LLM track where there is no need to."""
        if self._judge is None:
            return Track(state="not_applicable", reason="the suite has no judge")
        if custom := self._card.custom.get(self._name):
            scale = self._card.scale_of(self._name)
            return Asking(JudgeInput.of(subject.sample, custom.rubric, scale), partial(read_verdict, scale=scale))
        try:
            asking = TRACKS[self._name](subject)
        except NotApplicableError as error:
            return Track(state="not_applicable", reason=str(error))
        return asking if isinstance(asking, Asking) else Track(state="scored", score=asking.score, reason=asking.reason)

    def _question(self, prompt: str, asking: Asking) -> Question:
        assert self._judge is not None
        question = build_question(self._judge, prompt, asking.shown, self._judge.rounds or METRIC_ROUNDS, asking.read)
        if question.cut:
            return replace(question, derive=lambda reading: asking.when_cut(asking.derive(reading)))
        return replace(question, derive=asking.derive)

    def grade(self, sample: Sample, replies: Sequence[Reply]) -> Grade:
        subject = self._subjects.of(sample)
        by_kind = {type(reply.request): reply for reply in replies}
        tracks = {}
        evidence = Evidence()
        if embedded := by_kind.get(NearestPhrases):
            tracks["rule"] = _attempted(partial(retrieval.context_recall, subject, Nearest.of(embedded)))
        elif self._rule:
            tracks["rule"] = _attempted(partial(self._rule, subject))
        if self._judge and Question in by_kind:
            heard = consensus(self._judge, by_kind[Question])
            state = verdict_of(heard.grade)
            score = score_of(heard.grade)
            tracks["llm"] = Track(state=state, score=score, reason=heard.grade.reason, evidence=heard.details)
            evidence = heard.grade.evidence
        elif self._prompt and isinstance(unasked := self._asking(self._subjects.of(sample.for_models)), Track):
            tracks["llm"] = unasked
        return _merged(tracks, self._card.merge, evidence)


def _merged(tracks: dict[str, Track], policy: Merge, heard: Evidence) -> Grade:
    warnings = list(heard.warnings)
    if len(tracks) == 2 and are_apart(tracks["rule"].score, tracks["llm"].score):
        warnings.append(f"The rule and LLM tracks are more than {TRACKS_APART} apart.")
    evidence = replace(heard, tracks=tracks, warnings=warnings)
    merged = merge(tracks, policy)
    if merged.score is not None:
        return Scored(merged.reason, merged.score, evidence=evidence)
    return (Pending if merged.state == "pending" else NotApplicable)(merged.reason, evidence=evidence)


class ThresholdGrader:
    """A criterion that holds a metric to its `min`."""

    def __init__(self, metric: Grader, criterion: Criterion) -> None:
        self.fingerprint = metric.fingerprint
        self.reads = metric.reads
        self._metric = metric
        self._criterion = criterion

    def requests(self, sample: Sample) -> Sequence[Request]:
        return self._metric.requests(sample)

    def grade(self, sample: Sample, replies: Sequence[Reply]) -> Grade:
        grade = self._metric.grade(sample, replies)
        name = self._criterion.metric
        least = self._criterion.threshold
        if isinstance(grade, NotApplicable):
            return Pending(f"{name} does not apply: {grade.reason}", evidence=grade.evidence)
        if isinstance(grade, Scored):
            reason = f"{name} is {beside(grade.score, least)}, and needs {least:.12g}: {grade.reason}"
            return held_to(least, replace(grade, reason=reason))
        return grade
