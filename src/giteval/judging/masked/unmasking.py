"""Decides how a sample is graded when masking changed something that its grader reads.

Rules get the real text, and models a masked view of it. Once the real text is gone, the verdict that was made from it
is kept, or else the judgment is pending.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from giteval.analysis.sample import FROM_CASE, JUDGE_READS, Sample
from giteval.judging.checks.base import Check
from giteval.judging.grader import FixedGrader, Grader, Reply, Request
from giteval.judging.masked.lookalikes import Scrubber, told_apart
from giteval.judging.masked.originals import Original, Originals
from giteval.judging.masked.written import WrittenGold, masked_parts
from giteval.judging.metrics.grader import RULES
from giteval.judging.outcomes import Grade, Pending
from giteval.judging.registry import Graders, asks_llm
from giteval.records import identity
from giteval.records.base import Json
from giteval.records.definitions import Criterion, Definitions
from giteval.records.encoding.codec import digest
from giteval.records.identity import Topic
from giteval.records.judgments import MaskedView, Track
from giteval.records.runs import Context, LiveAttempt, ToolCall, World
from giteval.runtime.masking.secrets import Masker
from giteval.wording import listed

_RUN_AGAIN = "Run the case again, without --reuse, or decide it with `giteval review`."
_ERASED = (
    "a text of it was erased, so it cannot be judged again. If the suite or the agent's documents still have that "
    "text, take it out of them, or it is erased from each new run."
)
_READ_SUITE = "Run `giteval judge RUN --suite SUITE`."
# `hops` is worked out from the others.
_VIEWED = ("input", "expected", *(name for name in JUDGE_READS if name not in ("expected", "hops")))


@dataclass(frozen=True)
class Grading:
    """What to grade, with what, and the digest under which the judgment is stored."""

    grader: Grader
    sample: Sample
    digest: str
    view: MaskedView | None = None


class _ScrubbedGrader:
    def __init__(self, grader: Grader, scrubber: Scrubber) -> None:
        self.fingerprint = grader.fingerprint
        self.reads = grader.reads
        self._grader = grader
        self._scrubber = scrubber

    def requests(self, sample: Sample) -> Sequence[Request]:
        return self._grader.requests(sample)

    def grade(self, sample: Sample, replies: Sequence[Reply]) -> Grade:
        grade = self._grader.grade(sample, replies)
        tracks = grade.evidence.tracks and {name: self._track(t) for name, t in grade.evidence.tracks.items()}
        return replace(grade, reason=self._scrubber.text(grade.reason), evidence=replace(grade.evidence, tracks=tracks))

    def _track(self, track: Track) -> Track:
        evidence = track.evidence and {name: self._scrubber.json(item) for name, item in track.evidence.items()}
        return track.model_copy(update={"reason": self._scrubber.text(track.reason), "evidence": evidence})


class Unmasker:
    def __init__(
        self, definitions: Definitions, graders: Graders, masker: Masker, gold: WrittenGold, originals: Originals
    ) -> None:
        self._definitions = definitions
        self._graders = graders
        self._masker = masker
        self._gold = gold
        self._originals = originals
        # By the digest of what a model sees, the real samples behind it.
        self._behind: dict[str, dict[str, int]] = defaultdict(dict)

    def plan(self, name: str, sample: Sample, topic: Topic, grader: Grader) -> Grading | Original:
        attempt = sample.attempt
        case = sample.case
        reads = grader.reads
        # Every rubric and built-in metric may read the question.
        reads_input = isinstance(topic, str) or not topic.check
        unread = {*(case.masked or ())} - {FROM_CASE.get(field) for field in reads} - {"input" if reads_input else ""}
        # A user's function is given the names of the input's files.
        unread -= {"attachments"} if "input" in reads else set()
        in_gold = [part for part in masked_parts(case, topic) if part not in unread]
        # What a conversation's answer replies to is in its turns.
        past = "turns" if reads_input or "input" in reads else ""
        in_attempt = [field for field in attempt.masked or () if field in (*reads, past)]
        plain = Grading(grader, sample, sample.digest(reads))
        if self._gold.differs(attempt.run, case.id, identity.scene_of(case, [identity.Bearing.ATTEMPTS])):
            return _pending(plain, f"the input has changed in a masked part since this answer. {_RUN_AGAIN}")
        if not (in_gold or in_attempt):
            return plain
        if not attempt.is_masking_noted:
            # Nothing says whether its answer was masked, so it cannot be held to the real gold.
            if self._asks_judge(topic):
                return plain
            kept = self._kept(list(self._originals.of(name, plain.digest, in_force_only=False)), topic, grader)
            return kept or _pending(plain, f"the gold is masked, and this answer may be too. {_RUN_AGAIN}")
        # Masks that look alike may hide different text, so no other attempt has this digest.
        own = replace(plain, digest=digest([plain.digest, attempt.session_id]))
        has_gold = not in_gold or case.id in self._gold.cases
        if has_gold and (not in_attempt or isinstance(attempt, LiveAttempt)):
            return self._from_real_text(own, topic)
        if in_gold and has_gold and not self._gold.is_unchanged(attempt.run, case.id, in_gold):
            why = f"masking changed {listed(in_attempt)}, and {listed(in_gold)} may have changed in a masked part."
            return _pending(own, f"{why} {_RUN_AGAIN}")
        originals = list(self._originals.of(name, own.digest, in_force_only=not has_gold))
        if found := self._from_earlier_view(own, topic, originals) or self._kept(originals, topic, grader):
            return found
        why = f"masking changed {listed([*in_attempt, *in_gold])}, and the real text is not stored."
        return _pending(own, f"{why} {_RUN_AGAIN if in_attempt else _READ_SUITE}")

    def is_erased(self, sample: Sample, topic: Topic) -> bool:
        judge = self._definitions.judge
        in_rule = (not isinstance(topic, str) and topic.erased) or (judge and judge.erased and self._asks_judge(topic))
        return bool(sample.attempt.erased or sample.case.erased or in_rule)

    def after_erasure(self, name: str, sample: Sample, topic: Topic, grader: Grader) -> Grading | Original:
        """Nothing is left to grade. The verdict stays for as long as the case and the rule do."""
        rules, case = self._definitions, sample.case
        for original in self._originals.in_force(name):
            then = original.definitions
            if then.hash == rules.hash:
                # The suite's file may still have what the store has lost.
                is_same = getattr(original.topic, "id", original.topic) == getattr(topic, "id", topic)
                is_same = is_same and type(original.topic) is type(topic)
            else:
                is_same = original.is_about(topic, rules) and case.id in then.cases
                is_same = is_same and not identity.changed_fields(then.cases[case.id], case)
            if is_same:
                return original
        lost = Grading(grader, sample, digest([name, identity.topic_key(topic)]))
        return _pending(lost, f"{_ERASED} {_RUN_AGAIN}")

    def _asks_judge(self, topic: Topic) -> bool:
        return bool(self._definitions.local_judge_of(identity.metric_of(topic))) or asks_llm(self._definitions, topic)

    def _from_real_text(self, stored: Grading, topic: Topic) -> Grading:
        sample = stored.sample
        attempt = sample.attempt
        case = self._gold.cases.get(sample.case.id, sample.case)
        real = Sample(case, attempt.unmasked if isinstance(attempt, LiveAttempt) else attempt)
        real_topic = topic if isinstance(topic, str) else self._gold.criterion(case.id, topic)
        grader = stored.grader
        view = None
        if self._asks_judge(topic) or identity.metric_of(topic) == "context_recall":
            masked = _viewed(sample, topic)
            unmasked = _viewed(real, real_topic)
            shown = told_apart(unmasked, masked, self._masker.literals_marked)
            behind = self._behind[digest(shown)]
            fields = {name: value for name, value in shown.items() if value != masked[name]}
            view = MaskedView(fields=fields, lookalike=behind.setdefault(digest(unmasked), len(behind)))
            seen = self._through(view, stored, topic)
            grader = seen.grader
            real = replace(real, shown=seen.sample)
        elif isinstance(real_topic, Criterion) and real_topic.check:
            grader = self._graders.for_criterion(real_topic, case)
        reads = stored.grader.reads
        scrubber = Scrubber(self._masker, _quotable(real, real_topic, reads), _quotable(sample, topic, reads))
        return Grading(_ScrubbedGrader(grader, scrubber), real, stored.digest, view)

    def _through(self, view: MaskedView, stored: Grading, topic: Topic) -> Grading:
        fields = dict(view.fields)
        grader = stored.grader
        rubric = fields.pop("rubric", None)
        if rubric and isinstance(topic, Criterion) and topic.masked:
            grader = self._graders.for_criterion(topic.model_copy(update={"judge": rubric}), stored.sample.case)
        if "contexts" in fields:
            fields["contexts"] = [Context(**context) for context in fields["contexts"]]
        for name in fields.keys() & {"tool_calls", "unconfirmed_calls"}:
            fields[name] = [ToolCall(**call) for call in fields[name]]
        if "world" in fields:
            fields["world"] = World(state=fields["world"])
        if "input" in fields:
            # The view's input stands for a conversation's turns.
            fields["turns"] = None
        of_case: dict[str, Json] = {name: fields.pop(name) for name in ("input", "expected") if name in fields}
        sample = Sample(stored.sample.case.model_copy(update=of_case), stored.sample.attempt.model_copy(update=fields))
        return Grading(grader, sample, stored.digest, view)

    def _from_earlier_view(self, stored: Grading, topic: Topic, originals: list[Original]) -> Grading | None:
        """A model never saw the real text, so it can be asked again. A metric's rule track cannot."""
        if not self._asks_judge(topic) or identity.metric_of(topic) in RULES:
            return None
        has_masked_rubric = isinstance(topic, Criterion) and topic.masked
        for original in originals:
            view = original.judgment.record.view
            if view and (not has_masked_rubric or identity.same_topic(original.topic, topic)):
                return self._through(view, stored, topic)
        return None

    def _kept(self, originals: list[Original], topic: Topic, grader: Grader) -> Original | None:
        versions = (grader.fingerprint, *(grader.agrees_with if isinstance(grader, Check) else ()))
        for original in originals:
            made = original.judgment.record
            is_same_rule = made.version in versions and original.is_about(topic, self._definitions)
            if is_same_rule and made.verdict != "pending":
                return original
        return None


def _pending(grading: Grading, reason: str) -> Grading:
    return replace(grading, grader=FixedGrader(grading.grader.fingerprint, grading.grader.reads, Pending(reason)))


def _viewed(sample: Sample, topic: Topic) -> dict[str, Json]:
    rubric, sees = (None, None) if isinstance(topic, str) else (topic.judge, topic.sees)
    return {"rubric": rubric} | {name: sample.field(name) for name in (*_VIEWED, *(sees or ()))}


def _quotable(sample: Sample, topic: Topic, reads: tuple[str, ...]) -> list[Json]:
    """All that a reason could repeat."""
    return [None if isinstance(topic, str) else topic.value, sample.input, *map(sample.field, reads)]
