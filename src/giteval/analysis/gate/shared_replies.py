"""The attempts of two runs that share replies, because one was replayed from the other or both from a third."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from giteval.analysis.evaluation import Counts, Evaluation, JudgedAttempt
from giteval.analysis.statistics import Paired, PassCounts
from giteval.records import identity

_DECIDED = ("pass", "fail")


class AttemptPair(NamedTuple):
    """Two decided attempts in one slot, which began with the same replies."""

    before: JudgedAttempt
    after: JudgedAttempt
    passes: tuple[bool, bool]
    # Whether they had the same replies to the end.
    is_twin: bool

    @property
    def slot(self) -> int:
        return self.after.attempt.slot

    @property
    def shows_any_fall(self) -> bool:
        """Whether they are twins of which no judge was shown anything new."""
        if not self.is_twin:
            return False
        seen = {judgment.input for _, judgment in self.before.judgments if judgment and judgment.input}
        return all(j.by == "checker" or j.input in seen for _, j in self.after.judgments if j)

    @property
    def is_certain(self) -> bool:
        """Whether the same replies got another verdict, by rules in which there is no chance.

        A judge that is shown a new answer may err anew, and time varies by itself. So does a user's check that
        decides the same input otherwise.
        """
        was, now = self.passes
        if not self.is_twin or was == now:
            return False
        passing, failing = (self.before, self.after) if was else (self.after, self.before)
        checked = {c.id: judgment.input for c, judgment in passing.with_verdict("pass") if judgment.by == "checker"}
        return failing.attempt.outcome == "agent_error" or any(
            judgment.by == "checker"
            and checked.get(criterion.id, judgment.input) != judgment.input
            and not _is_of_time(identity.built_in_rule(criterion))
            for criterion, judgment in failing.with_verdict("fail")
        )


def _is_of_time(rule: str) -> bool:
    return "latency" in rule or rule == "end_to_end_norm"


def _drawn_in(side: Evaluation) -> set[str]:
    return {side.run.id, *side.run.carried, *(side.spend.replay.drawn_in if side.spend.replay else ())}


def shared_replies(before: Evaluation, after: Evaluation, cases: Iterable[str]) -> dict[str, list[AttemptPair]]:
    """By case. No attempt is read unless the runs' counts show that there may be any."""
    sides = (before, after)
    if not any(side.spend.replay for side in sides) or any(isinstance(side, Counts) for side in sides):
        return {}
    if _drawn_in(before).isdisjoint(_drawn_in(after)):
        return {}
    return {case: list(_pairs(before.attempts_at(case), after.attempts_at(case))) for case in cases}


def _pairs(before: list[JudgedAttempt], after: list[JudgedAttempt]) -> Iterator[AttemptPair]:
    older = {judged.attempt.slot: judged for judged in before if judged.verdict in _DECIDED}
    for new in after:
        if new.verdict in _DECIDED and (old := older.get(new.attempt.slot)):
            was, now = old.attempt.drawn_in, new.attempt.drawn_in
            if was[0] == now[0]:
                yield AttemptPair(old, new, (old.state == "pass", new.state == "pass"), was == now)


def paired(pairs: Iterable[AttemptPair]) -> Paired:
    passes = [pair.passes for pair in pairs]
    return Paired(*map(passes.count, ((True, True), (False, False), (True, False), (False, True))))


def as_evidence(table: PassCounts, pairs: Sequence[AttemptPair]) -> PassCounts:
    """A twin with the same verdict is the older attempt over again, so it counts on the older side alone.

    A new attempt is so held to all the older ones, and not only to the one in its slot. That one may have lost its
    recording because of how it went.
    """
    if not pairs:
        return table
    same = paired(pair for pair in pairs if pair.is_twin)
    rest = paired(pair for pair in pairs if not pair.is_twin)._asdict()
    rest["lost"], rest["gained"] = rest["lost"] + same.lost, rest["gained"] + same.gained
    after, n_after = table.after - same.passed, table.n_after - same.passed - same.failed
    return PassCounts(table.before, table.n_before, after, n_after, Paired(**rest))
