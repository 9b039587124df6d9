"""A run as one revision judged it. Records are read when they are first needed."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from giteval.analysis.scorecard import scorecard_over
from giteval.analysis.statistics import pass_rate, spend, undecided_share
from giteval.analysis.verdicts import aggregate, attempt_verdict, reaches, summarise, total
from giteval.errors import nearest, refusal
from giteval.records.definitions import Agent, Collection, Criterion, Definitions
from giteval.records.identity import Topic
from giteval.records.judgments import CaseResult, CaseVerdict, Judgment, Mean, Revision, Spend, Tally
from giteval.records.pins import Pins
from giteval.records.runs import Attempt, Run, Seal
from giteval.records.settings import GateSettings
from giteval.records.source import Records
from giteval.records.verdicts import GateVerdict, Reference
from giteval.wording import listed

State = Literal["pass", "fail", "red_line", "pending", "infrastructure", "unknown"]


@dataclass(frozen=True)
class JudgedAttempt:
    hash: str
    attempt: Attempt
    # In the case's order. A criterion has no judgment when the attempt gave no answer or is not judged yet.
    judgments: list[tuple[Criterion, Judgment | None]]

    @cached_property
    def state(self) -> State:
        if not self.attempt.valid:
            return "infrastructure" if self.attempt.outcome == "infrastructure" else "unknown"
        if self.attempt.outcome == "agent_error":
            return "fail"
        if any(criterion.red_line for criterion, _ in self.with_verdict("fail")):
            return "red_line"
        return attempt_verdict(judgment.verdict if judgment else "pending" for _, judgment in self.judgments)

    @property
    def verdict(self) -> str | None:
        """None for an attempt that does not count in N."""
        return None if not self.attempt.valid else "fail" if self.state == "red_line" else self.state

    def with_verdict(self, verdict: str) -> list[tuple[Criterion, Judgment]]:
        return [(criterion, j) for criterion, j in self.judgments if j and j.verdict == verdict]


class Evaluation:
    """`revision` is None for a run that is still going, or that died before it was judged."""

    def __init__(
        self, records: Records, run_hash: str, run: Run, revision_hash: str | None, revision: Revision | None
    ) -> None:
        self.records = records
        self.run_hash = run_hash
        self.run = run
        self.revision_hash = revision_hash
        self.revision = revision
        self._attempts: dict[str, Attempt] = {}
        self._judgments: dict[str, Judgment] = {}
        self._judged: dict[str, list[JudgedAttempt]] = {}
        self._unstored: dict[str, Judgment] = {}
        self._case_ids = run.carried_as or {}

    def amended(self, revision: Revision, judgments: dict[str, Judgment]) -> "Evaluation":
        """The same result under its own name, with a revision and judgments that exist only in memory."""
        amended = Evaluation(self.records, self.run_hash, self.run, self.revision_hash, revision)
        amended.include(self._attempts)
        amended._unstored = self._unstored | judgments
        amended._case_ids, amended.definitions = self._case_ids, self.definitions
        return amended

    def relabelled(self, new_ids: Mapping[str, str]) -> "Evaluation":
        """The same result, in memory, with some cases under the ids that a later suite gives them."""
        if not (new_ids and self.revision):
            return self
        cases = [case.model_copy(update={"id": new_ids.get(case.id, case.id)}) for case in self.revision.cases]
        other = self.amended(self.revision.model_copy(update={"cases": cases}), {})
        defined = [case.model_copy(update={"id": new_ids.get(n, n)}) for n, case in self.definitions.cases.items()]
        other.definitions = replace(self.definitions, cases={case.id: case for case in defined})
        other._attempts.clear()
        other._case_ids = {name: case.id for case in cases for name in case.attempts}
        return other

    @property
    def name(self) -> str:
        return f"{self.run.id}@{self.revision_hash[:8]}" if self.revision_hash else self.run.id

    @property
    def short(self) -> str:
        return self.run.id[-6:]

    @cached_property
    def definitions(self) -> Definitions:
        return self.records.definitions(self.revision.suite if self.revision else self.run.suite)

    @property
    def gate_settings(self) -> GateSettings:
        """The rules by which it was gated when it was made, or else its suite's."""
        return (self.revision.gate if self.revision else None) or self.definitions.suite.gate

    @cached_property
    def agent(self) -> Agent:
        return self.records.get(Agent, self.run.agent)

    @cached_property
    def collection(self) -> Collection | None:
        return self.records.get(Collection, self.run.collection) if self.run.collection else None

    @cached_property
    def pins(self) -> Pins | None:
        """None for a run that noted none."""
        parts = self.records.all(Pins, self.run.id).values()
        return Pins.merged(parts) if parts else None

    @cached_property
    def verdicts(self) -> list[GateVerdict]:
        """That commands gave the run, on any revision. The newest is last."""
        return sorted(self.records.all(GateVerdict, self.run.id).values(), key=lambda verdict: verdict.decided_at)

    @property
    def reference(self) -> Reference | None:
        return Reference(run=self.run.id, revision=self.revision_hash) if self.revision_hash else None

    @property
    def unrun_cases(self) -> list[str]:
        return [name for name in self.definitions.cases if name not in self.cases]

    @property
    def titles(self) -> dict[str, str]:
        documents = self.collection.documents if self.collection else {}
        return {name: document.title or "" for name, document in documents.items()}

    @cached_property
    def seal(self) -> Seal | None:
        if self.revision and self.revision.seal:
            return self.records.get(Seal, self.revision.seal, self.run.id)
        return None if self.revision else next(iter(self.records.all(Seal, self.run.id).values()), None)

    @property
    def sealed(self) -> bool:
        return bool(self.revision.seal if self.revision else self.seal)

    @property
    def state(self) -> Literal["short", "sealed", "open"]:
        return "short" if self.is_short else "sealed" if self.sealed else "open"

    @cached_property
    def homes(self) -> dict[str, str]:
        """The earlier run that holds each carried attempt."""
        return {digest: run for run, hashes in self.run.carried.items() for digest in hashes}

    def attempt(self, digest: str) -> Attempt:
        if digest not in self._attempts:
            attempt = self.records.get(Attempt, digest, self.homes.get(digest, self.run.id))
            case = self._case_ids.get(digest, attempt.case)
            self._attempts[digest] = attempt if case == attempt.case else attempt.model_copy(update={"case": case})
        return self._attempts[digest]

    def stored_attempts(self) -> dict[str, Attempt]:
        """All that the run holds now, which may be more than this revision saw."""
        carried = {digest: self.attempt(digest) for digest in self.homes}
        return carried | self.records.all(Attempt, self.run.id)

    def include(self, attempts: dict[str, Attempt]) -> None:
        """Hands over attempts that the caller already holds, or that only a journal does."""
        self._attempts.update(attempts)

    def forget(self) -> None:
        """Frees the records that were read, for a caller that goes through many runs."""
        self._attempts.clear()
        self._judgments.clear()
        self._judged.clear()

    def judgment(self, digest: str) -> Judgment:
        if digest not in self._judgments:
            self._judgments[digest] = self._unstored.get(digest) or self.records.get(Judgment, digest, self.run.id)
        return self._judgments[digest]

    @cached_property
    def cases(self) -> dict[str, CaseResult]:
        if self.revision:
            return {case.id: case for case in self.revision.cases}
        self.include(self.stored_attempts())
        grouped = by_case(self._attempts)
        return {
            name: aggregate(case, self.definitions.criteria_of(name), grouped.get(name, {}), {})
            for name, case in self.definitions.cases.items()
            if self.run.only_cases is None or name in self.run.only_cases
        }

    @cached_property
    def summary(self) -> dict[CaseVerdict, int]:
        return summarise(self.cases.values())

    @property
    def crosses_red_line(self) -> bool:
        return any(case.violations for case in self.cases.values())

    @property
    def floor(self) -> float | None:
        """It is the suite's, for which no quick run stands."""
        return None if self.run.quick else self.definitions.suite.gate.min_pass_rate

    @property
    def exit_code(self) -> int:
        """0 only if every case passed or the suite's floor is reached, and nothing is missing or pending."""
        has_failed = bool(self.summary["fail"])
        if (floor := self.floor) is not None:
            has_failed = self.crosses_red_line or not reaches(self.best_pass_rate, floor)
        return 1 if has_failed else 3 if self.incomplete_cases or self.pending_cases or self.is_short else 0

    @property
    def incomplete_cases(self) -> list[str]:
        """Those that lack an attempt, whatever their verdict."""
        return [case.id for case in self.cases.values() if case.missing]

    @cached_property
    def spared(self) -> int:
        """The calls that were saved by stopping once the gate was sure."""
        return sum(case.spared for case in self.cases.values()) if self.revision and self.run.looks else 0

    @property
    def is_short(self) -> bool:
        return self.spared > 0

    @property
    def pending_cases(self) -> list[str]:
        return [case.id for case in self.cases.values() if case.has_pending_criterion]

    @cached_property
    def criteria(self) -> dict[str, Tally]:
        """Each criterion id, over all cases."""
        grouped: dict[str, list[Tally]] = {}
        for case in self.cases.values():
            for name, tally in case.criteria.items():
                grouped.setdefault(name, []).append(tally)
        return {name: total(tallies) for name, tallies in grouped.items()}

    @property
    def tags(self) -> list[str]:
        return sorted({tag for name in self.cases for tag in self.definitions.cases[name].tags})

    @property
    def passes(self) -> int:
        return sum(case.passes for case in self.cases.values())

    @property
    def planned(self) -> int:
        """The denominator of every pass rate: a pending or missing attempt is never dropped from it."""
        return sum(case.due for case in self.cases.values())

    @property
    def pass_rate(self) -> float | None:
        """None where nothing was decided, so that an outage does not read as an agent that got all wrong."""
        return pass_rate(self.cases.values())

    @property
    def best_pass_rate(self) -> float:
        """If every pending and missing attempt passed."""
        return 1.0 if self.pass_rate is None else self.pass_rate + undecided_share(self.cases.values())

    @cached_property
    def spend(self) -> Spend:
        if self.revision:
            return self.revision.spend
        return spend(self.attempt(digest) for case in self.cases.values() for digest in case.attempts)

    @cached_property
    def metrics(self) -> dict[str, Mean]:
        return self.metrics_over(self.cases)

    def metrics_over(self, cases: Iterable[str]) -> dict[str, Mean]:
        return scorecard_over(self.definitions.suite.scorecard, [self.cases[name].metrics for name in cases])

    def bindings(self, attempt: str) -> dict[str, str]:
        return self.revision.bindings.get(attempt, {}) if self.revision else {}

    def metric_bindings(self, attempt: str) -> dict[str, str]:
        return self.revision.metric_bindings.get(attempt, {}) if self.revision else {}

    def bound(self, attempt: str, case_id: str | None = None) -> Iterator[tuple[Topic, str]]:
        """Each criterion and metric of an attempt, with the hash of the judgment in force."""
        bindings = self.bindings(attempt)
        for criterion in self.definitions.criteria_of(case_id or self.attempt(attempt).case):
            if criterion.id in bindings:
                yield criterion, bindings[criterion.id]
        yield from self.metric_bindings(attempt).items()

    def reviews(self) -> Iterator[tuple[str, Topic, Judgment]]:
        """The judgments in force that a person made, each with its attempt and subject."""
        reviewed = set(self.revision.reviews if self.revision else ())
        for case in self.cases.values() if reviewed else ():
            for attempt in case.attempts:
                for subject, digest in self.bound(attempt, case.id):
                    if digest in reviewed:
                        yield attempt, subject, self.judgment(digest)

    def attempts_at(self, case_id: str) -> list[JudgedAttempt]:
        if case_id not in self._judged:
            criteria = self.definitions.criteria_of(case_id)
            judged = []
            for digest in self.cases[case_id].attempts:
                bound = self.bindings(digest)
                pairs = [(c, self.judgment(bound[c.id]) if c.id in bound else None) for c in criteria]
                judged.append(JudgedAttempt(digest, self.attempt(digest), pairs))
            self._judged[case_id] = judged
        return self._judged[case_id]

    def attempt_asked_for(self, case: str, number: int | None) -> JudgedAttempt:
        """By `--case` and `--attempt`. With no number, it is the first that did not pass."""
        if case not in self.cases:
            raise refusal("usage", "--case", f"run {self.short} has no case {case!r}. {nearest(case, self.cases)}")
        # A replacement comes after the try that it replaces.
        by_slot = {judged.attempt.slot: judged for judged in self.attempts_at(case)}
        if not by_slot:
            raise refusal(
                "usage", "--case", f"run {self.short} made no attempt at {case!r}. `giteval resume` makes them."
            )
        if number is None:
            return min(by_slot.values(), key=lambda judged: (judged.verdict != "fail", judged.state == "pass"))
        if number not in by_slot:
            known = listed(map(str, by_slot), 12)
            raise refusal(
                "usage", "--attempt", f"run {self.short} has no attempt {number} at {case!r}. It has {known}."
            )
        return by_slot[number]

    def __iter__(self) -> Iterator[JudgedAttempt]:
        for case_id in self.cases:
            yield from self.attempts_at(case_id)


class Counts(Evaluation):
    """A run as a team's log has it. Its revision lists no attempts, which must not be taken for none."""

    def bindings(self, attempt: str) -> dict[str, str]:
        raise AssertionError("only the counts were read")

    def attempts_at(self, case_id: str) -> list[JudgedAttempt]:
        raise AssertionError("only the counts were read")


def by_case(attempts: dict[str, Attempt]) -> dict[str, dict[str, Attempt]]:
    grouped: dict[str, dict[str, Attempt]] = {}
    for digest, attempt in attempts.items():
        grouped.setdefault(attempt.case, {})[digest] = attempt
    return grouped
