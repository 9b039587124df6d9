"""What changed from one result to another, case by case, and whether the agent, a judge or a person caused it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from giteval.analysis import statistics
from giteval.analysis.calls.changes import call_changes, call_keys, world_changes
from giteval.analysis.evaluation import Evaluation, JudgedAttempt
from giteval.analysis.explanation import commonest_reason
from giteval.analysis.figures.changes import Figure, compared_figures
from giteval.analysis.gate.looks import Course, LookResult, follow, least_fall_ruled_out
from giteval.analysis.gate.rule_files import ChangedPaths, changed_rule_files
from giteval.analysis.gate.scene import (
    Scene,
    agent_changes,
    judge_changes,
    moved_server,
    pin_changes,
    scene_between,
    scorecard_changes,
)
from giteval.analysis.gate.shared_replies import AttemptPair, as_evidence, paired, shared_replies
from giteval.analysis.lineage import before_reviews
from giteval.analysis.statistics import Paired, PassCounts
from giteval.analysis.verdicts import aggregate, total
from giteval.records import identity
from giteval.records.definitions import Definitions
from giteval.records.findings import Totals
from giteval.records.judgments import CaseResult, Decision, Judgment, Mean, Spend, Tally

Cause = Literal["agent", "judge", "human", "unknown"]
Direction = Literal["worse", "undecided", "better"]
DIRECTIONS: tuple[Direction, ...] = ("worse", "undecided", "better")
_RANK = {"fail": 0, "incomplete": 1, "pending": 1, "short": 1, "pass": 2}


@dataclass(frozen=True)
class Flip:
    """A case whose verdict changed, whose passes moved by more than chance, or that lost passes in a red run."""

    comparison: "RunComparison"
    before: CaseResult
    after: CaseResult
    significant: bool

    @property
    def case(self) -> str:
        return self.after.id

    @property
    def crosses_red_line(self) -> bool:
        return bool(self.after.violations and not self.before.violations)

    @property
    def direction(self) -> Direction:
        """A verdict that is pending or incomplete, on either side, is neither a fall nor a rise."""
        if self.crosses_red_line:
            return "worse"
        if {self.before.verdict, self.after.verdict} == {"pass", "fail"}:
            return "worse" if self.after.verdict == "fail" else "better"
        if self.significant:
            is_fall = self.case in self.comparison.fallen or self.comparison.certain_at(self.case, is_fall=True)
            return "worse" if is_fall else "better"
        verdicts = (self.before.verdict, self.after.verdict)
        return "worse" if verdicts[0] == verdicts[1] or "short" in verdicts else "undecided"

    @property
    def lost(self) -> float:
        """The passes that it lost at least, as of its attempts now."""
        old, new = self.before, self.after
        return round(old.passes * new.due / old.due - new.passes - new.undecided, 9) if old.due else 0

    @property
    def certain(self) -> list[AttemptPair]:
        """Its attempts that moved this way after the same replies."""
        return self.comparison.certain_at(self.case, is_fall=self.leans_worse)

    @property
    def is_worse(self) -> bool:
        return self.direction == "worse"

    @property
    def leans_worse(self) -> bool:
        """Whether the newer side is the one that needs explaining."""
        if self.direction == "undecided":
            return _RANK[self.after.verdict] <= _RANK[self.before.verdict]
        return self.is_worse

    @property
    def criteria(self) -> list[tuple[str, Tally, Tally]]:
        """Those that moved."""
        pairs = ((name, self.before.criteria[name], tally) for name, tally in self.after.criteria.items())
        was, now = self.before.due, self.after.due
        return [(n, a, b) for n, a, b in pairs if (a.passes * now, a.fails * now) != (b.passes * was, b.fails * was)]

    @cached_property
    def reasons(self) -> dict[str, str]:
        """By criterion, the commonest reason why it did not hold on the side that needs explaining."""
        side = self.comparison.after if self.leans_worse else self.comparison.before
        found = (
            commonest_reason(side.attempts_at(self.case), name, ("fail", "pending")) for name, _, _ in self.criteria
        )
        return {name: one[0] for (name, _, _), one in zip(self.criteria, found, strict=True) if one}

    @cached_property
    def examples(self) -> tuple[JudgedAttempt | None, JudgedAttempt | None]:
        """A passing attempt from the better side and a failing one from the worse, where there is one."""

        def pick(side: Evaluation, wants_pass: bool) -> JudgedAttempt | None:
            order = ["red_line", "fail", "pending", "infrastructure", "unknown"]
            order = ["pass", *order] if wants_pass else [*order, "pass"]

            def rank(judged: JudgedAttempt) -> tuple[int, int]:
                shown = sum(bool(j and self.reasons.get(c.id) == j.reason) for c, j in judged.judgments)
                return order.index(judged.state), shown if wants_pass else -shown

            return min(side.attempts_at(self.case), key=rank, default=None)

        if self.certain:
            return self.certain[0].before, self.certain[0].after
        return pick(self.comparison.before, self.leans_worse), pick(self.comparison.after, not self.leans_worse)

    @cached_property
    def calls(self) -> list[str]:
        """What the examples did differently."""
        before, after = self.examples
        if before is None or after is None:
            return []
        return [*call_changes(before.attempt, after.attempt), *world_changes(before.attempt, after.attempt)]

    @cached_property
    def cause(self) -> Cause:
        if "incomplete" in (self.before.verdict, self.after.verdict):
            return "unknown"
        if "pending" in (self.before.verdict, self.after.verdict):
            checks = {one.id for one in self.comparison.after.definitions.criteria_of(self.case) if one.check}
            pending = (name for side in (self.before, self.after) for name, own in side.criteria.items() if own.pending)
            return "unknown" if checks.issuperset(pending) else "judge"
        comparison = self.comparison
        if comparison.rejudged:
            again = comparison.rejudged.cases[self.case]
            if again.verdict == self.after.verdict != self.before.verdict:
                return "judge"
            if again.verdict == "pending":
                return "unknown"
            return _cause(self.case, comparison.rejudged, comparison.after, judge_changed=False)
        llm_decided = {c.id for c in comparison.after.definitions.criteria_of(self.case) if not c.check}
        judge_changed = bool(comparison.judge_changes) and any(name in llm_decided for name, _, _ in self.criteria)
        return _cause(self.case, comparison.before, comparison.after, judge_changed=judge_changed)


@dataclass(frozen=True)
class CriterionChange:
    name: str
    pairs: list[tuple[CaseResult, CaseResult]]

    def side(self, at: int) -> tuple[Tally, int]:
        """With the attempts that were due. 0 is before, and 1 after."""
        return total([pair[at].criteria[self.name] for pair in self.pairs]), sum(pair[at].due for pair in self.pairs)

    @cached_property
    def _losses(self) -> dict[str, float]:
        """An attempt that is pending or missing is not taken for lost."""
        return {
            new.id: round(old.criteria[self.name].passes * new.due / old.due, 9)
            - (new.criteria[self.name].passes + new.criteria[self.name].pending + new.missing)
            for old, new in self.pairs
            if old.due
        }

    @property
    def lost(self) -> float:
        return sum(self._losses.values())

    @property
    def worse(self) -> list[str]:
        """The cases in which it lost passes, the most first."""
        return sorted((case for case, lost in self._losses.items() if lost > 0), key=lambda case: -self._losses[case])


def _judgments(side: Evaluation, case: str) -> list[tuple[str, str, Judgment]]:
    return [(a.hash, c.id, judgment) for a in side.attempts_at(case) for c, judgment in a.judgments if judgment]


def _machine_verdict(side: Evaluation, judgment: Judgment) -> str:
    return before_reviews(side.records, judgment)[1].verdict


def _cause(case: str, before: Evaluation, after: Evaluation, *, judge_changed: bool) -> Cause:
    """Undoes people's rulings, and then the judge's changed verdicts, to see which of the two explains the flip."""
    old = _judgments(before, case)
    new = _judgments(after, case)

    def outcome(side: Evaluation, verdicts: list[tuple[str, str, str]]) -> tuple[str, int]:
        decisions: dict[str, dict[str, Decision]] = {}
        for attempt, name, verdict in verdicts:
            decisions.setdefault(attempt, {})[name] = Decision(verdict)
        attempts = {digest: side.attempt(digest) for digest in side.cases[case].attempts}
        definition, criteria = side.definitions.cases[case], side.definitions.criteria_of(case)
        result = aggregate(definition, criteria, attempts, decisions, is_short=side.cases[case].spared > 0)
        return result.verdict, result.passes

    flipped = before.cases[case].verdict != after.cases[case].verdict
    was = outcome(before, [(attempt, name, _machine_verdict(before, j)) for attempt, name, j in old])

    def vanishes(result: tuple[str, int]) -> bool:
        return result[0] in (was[0], "short") if flipped else result == was

    # A ruling that both sides hold, or that no newer answer calls for, is not what changed.
    rulings = {(name, j.input): j.verdict for _, name, j in old if j.review}
    same_answers = Counter((n, j.input) for _, n, j in old) == Counter((n, j.input) for _, n, j in new)
    ruled_anew = any(rulings.get((name, j.input)) != (j.verdict if j.review else None) for _, name, j in new)
    machine = [(attempt, name, j.input, _machine_verdict(after, j)) for attempt, name, j in new]
    if (ruled_anew or same_answers) and vanishes(outcome(after, [(a, name, v) for a, name, _, v in machine])):
        return "human"
    earlier = {(name, j.input): _machine_verdict(before, j) for _, name, j in old}
    replayed = [(attempt, name, earlier.get((name, shown), verdict)) for attempt, name, shown, verdict in machine]
    if replayed != [(a, name, v) for a, name, _, v in machine] and vanishes(outcome(after, replayed)):
        return "judge"
    new_answers = any((name, j.input) not in earlier for _, name, j in new)
    return "unknown" if judge_changed and new_answers else "agent"


def _hopeful(case: CaseResult) -> int:
    """Passes, counting every pending and missing attempt as one."""
    return case.n - case.fails


class RunComparison:
    """`rejudged` is the older answers under the newer judge, which settles a cause that was unknown."""

    def __init__(
        self,
        before: Evaluation,
        after: Evaluation,
        rejudged: Evaluation | None = None,
        changed_paths: ChangedPaths = lambda: None,
    ) -> None:
        self.rule_files = changed_rule_files(before, before.cases, after, changed_paths)
        self.scene: Scene = scene_between(before, after, self.rule_files)
        self.before = before.relabelled(self.scene.cases.renamed)
        self.after = after
        self.rejudged = rejudged and rejudged.relabelled(self.scene.cases.renamed)
        self.shared_replies = shared_replies(self.before, after, self.scene.cases.shared)
        self._pair(self.scene.cases.shared)

    def _pair(self, names: Iterable[str]) -> None:
        self.pairs = [(self.before.cases[name], self.after.cases[name]) for name in names]
        self._falls: list[PassCounts] = []
        self._rises: list[PassCounts] = []
        self._paired: dict[str, Paired] = {}
        self._observed: list[PassCounts] = []
        for old, new in self.pairs:
            shared = self.shared_replies.get(new.id, ())
            # What is undecided is counted against the change, so it can be neither a fall nor a rise.
            self._falls.append(as_evidence(PassCounts(old.passes, old.n, _hopeful(new), new.n), shared))
            self._rises.append(as_evidence(PassCounts(_hopeful(old), old.n, new.passes, new.n), shared).reversed)
            self._paired[new.id] = both = paired(shared) if shared and old.due == new.due else Paired()
            if old.due and new.due:
                self._observed.append(PassCounts(old.passes, old.due, new.passes, new.due, both))

    def over(self, names: Sequence[str]) -> "RunComparison":
        """Of only these of the shared cases."""
        if list(names) == self.scene.cases.shared:
            return self
        part = RunComparison.__new__(RunComparison)
        part.before, part.after, part.rejudged = self.before, self.after, self.rejudged
        part.rule_files = self.rule_files
        part.scene = replace(self.scene, cases=replace(self.scene.cases, shared=list(names)))
        part.shared_replies = {name: self.shared_replies[name] for name in names if name in self.shared_replies}
        part._pair(names)
        return part

    def old_id(self, name: str) -> str:
        return next((was for was, now in self.scene.cases.renamed.items() if now == name), name)

    @property
    def broken(self) -> list[CaseResult]:
        """The cases that went from pass to fail."""
        return [new for old, new in self.pairs if (old.verdict, new.verdict) == ("pass", "fail")]

    def certain(self, *, is_fall: bool) -> dict[str, list[AttemptPair]]:
        """By case, the attempts that went from pass to fail after the same replies, or else from fail to pass."""
        return {case: found for case in self.shared_replies if (found := self.certain_at(case, is_fall=is_fall))}

    def certain_at(self, case: str, *, is_fall: bool) -> list[AttemptPair]:
        return [pair for pair in self.shared_replies.get(case, ()) if pair.is_certain and pair.passes[0] == is_fall]

    @cached_property
    def last_look(self) -> LookResult | None:
        """None unless the run stopped early. Such a run may be tested only by its own plan of looks."""
        if not (self.after.is_short and self.after.run.looks):
            return None
        courses = {
            new.id: Course(old.passes, old.n, new.course or "", self.shared_replies.get(new.id, ()))
            for old, new in self.pairs
        }
        return follow(self.after.run.looks, courses)

    @cached_property
    def agent_changes(self) -> list[str]:
        declared = agent_changes(self.before.agent, self.after.agent)
        return list(dict.fromkeys([*self.model_changes, *declared, *pin_changes(self.before.pins, self.after.pins)]))

    @property
    def model_changes(self) -> list[str]:
        """A provider may move a name to another model while the suite stays as it is."""
        was, now = (spend.models for spend in self.spends)
        if not (was and now) or was == now:
            return []
        return [f"the model that answered: {', '.join(was)} → {', '.join(now)}"]

    @cached_property
    def judge_changes(self) -> list[str]:
        return judge_changes(self.before.definitions, self.after.definitions, self.scene.cases.shared)

    @cached_property
    def judged_alike(self) -> list[str]:
        """The shared cases whose verdicts no change to the judge could have moved."""
        before, after = self.before.definitions, self.after.definitions
        criteria = {name: tuple(after.cases[name].criteria) for name in self.scene.cases.shared}
        one_case_each = {own: name for name, own in criteria.items()} if self.judge_changes else {}
        changed = {own for own, name in one_case_each.items() if judge_changes(before, after, [name])}
        return [name for name, own in criteria.items() if own not in changed]

    @cached_property
    def p_fall(self) -> float:
        return self.last_look.p_fall if self.last_look else statistics.total_fall(self._falls)

    @cached_property
    def p_rise(self) -> float:
        return self.last_look.p_rise if self.last_look else statistics.total_fall(self._rises)

    @property
    def totals_fell(self) -> bool:
        return self.last_look.finding == "fell" if self.last_look else self.p_fall <= statistics.ALPHA

    @property
    def totals_rose(self) -> bool:
        return self.last_look.finding == "rose" if self.last_look else self.p_rise <= statistics.ALPHA

    @cached_property
    def fallen(self) -> list[str]:
        return self.last_look.fallen if self.last_look else self._significant(self._falls)

    def _significant(self, tables: list[PassCounts]) -> list[str]:
        return [new.id for (_, new), moved in zip(self.pairs, statistics.falls(tables), strict=True) if moved]

    @cached_property
    def infrastructure_rose(self) -> bool:
        calls = [(side.valid, side.valid + side.infra_failures) for pair in self.pairs for side in pair]
        tables = [PassCounts(*old, *new) for old, new in zip(calls[::2], calls[1::2], strict=True)]
        return statistics.total_fall(tables) <= statistics.ALPHA or any(statistics.falls(tables))

    @cached_property
    def moves(self) -> list[Flip]:
        """The worst first."""
        moved = {
            *self.fallen,
            *self._significant(self._rises),
            *self.certain(is_fall=True),
            *self.certain(is_fall=False),
        }
        moves = [
            Flip(self, old, new, new.id in moved)
            for old, new in self.pairs
            if new.id in moved or (old.verdict != new.verdict and "short" not in (old.verdict, new.verdict))
        ]
        return sorted(moves, key=lambda m: (DIRECTIONS.index(m.direction), not m.after.violations, not m.significant))

    @cached_property
    def changed_calls(self) -> dict[str, list[str]]:
        """By case: of each move, and of every other case in which no attempt made the calls of an older one."""
        changed = {move.case: move.calls for move in self.moves}
        for old, new in self.pairs:
            if new.id in changed or not (old.attempts and new.attempts):
                continue
            if self.after.attempt(new.attempts[0]).tool_calls is None:
                continue
            was, now = (
                [attempt for attempt in map(side.attempt, case.attempts) if attempt.outcome == "answered"]
                for side, case in ((self.before, old), (self.after, new))
            )
            if was and now and set(map(call_keys, was)).isdisjoint(map(call_keys, now)):
                changed[new.id] = list(call_changes(was[0], now[0]))
        return {case: lines for case, lines in changed.items() if lines}

    @cached_property
    def criteria(self) -> list[CriterionChange]:
        """Each criterion over the shared cases. Those that lost most passes come first."""
        grouped: dict[str, list[tuple[CaseResult, CaseResult]]] = {}
        for old, new in self.pairs:
            for name in new.criteria.keys() & old.criteria.keys():
                grouped.setdefault(name, []).append((old, new))
        changes = (CriterionChange(name, pairs) for name, pairs in sorted(grouped.items()))
        return sorted(changes, key=lambda change: -change.lost)

    @property
    def flips(self) -> list[Flip]:
        return [move for move in self.moves if move.before.verdict != move.after.verdict]

    @property
    def rates(self) -> tuple[float, float] | None:
        return statistics.rates(self._observed) if self._observed else None

    @property
    def totals(self) -> Totals:
        """Over the shared cases."""
        is_uneven = any(side.is_short or side.run.attempts_each for side in (self.before, self.after))
        return Totals(
            before=sum(table.before for table in self._observed),
            after=sum(table.after for table in self._observed),
            attempts=sum(table.n_after for table in self._observed),
            undecided_before=self.undecided[0],
            undecided_after=self.undecided[1],
            rates=self.rates if is_uneven else None,
        )

    @property
    def undecided(self) -> tuple[int, int]:
        """The attempts at shared cases that are pending or missing, before and after."""
        return sum(old.undecided for old, _ in self.pairs), sum(new.undecided for _, new in self.pairs)

    @cached_property
    def change(self) -> tuple[float, float, float] | None:
        return statistics.established_change(self.pairs, self._paired)

    @property
    def apparent_fall(self) -> float:
        """The fall if no undecided attempt passes. It can call for more attempts, but is never a finding."""
        return self.rates[0] - self.rates[1] if self.rates else 0.0

    @cached_property
    def spends(self) -> tuple[Spend, Spend]:
        """Over the shared cases, so that a costly new case does not read as a costlier agent."""

        def shared(side: Evaluation) -> Spend:
            if len(side.cases) == len(self.pairs):
                return side.spend
            names = self.scene.cases.shared
            return statistics.spend(side.attempt(digest) for name in names for digest in side.cases[name].attempts)

        return shared(self.before), shared(self.after)

    @cached_property
    def metrics(self) -> dict[str, tuple[Mean | None, Mean | None]]:
        old, new = (side.metrics_over(self.scene.cases.shared) for side in (self.before, self.after))
        return {name: (old.get(name), new.get(name)) for name in {**new, **old}}

    @cached_property
    def metric_changes(self) -> list[str]:
        """What differs in how the metrics were measured, which could move them with no change in the agent."""
        old = self.before.definitions
        new = self.after.definitions
        was = old.suite.scorecard
        now = new.suite.scorecard
        if not (was.metrics and now.metrics):
            return []

        def how(side: Definitions) -> dict[str, object]:
            prompts = sorted(filter(None, map(side.metric_prompt, set(was.metrics) & set(now.metrics))))
            judge = side.judge if prompts else None
            card = side.suite.scorecard
            label = [identity.judge_label(judge, prompt) for prompt in prompts] if judge else None
            return {"the metrics": " ".join(card.metrics), "weights": card.weights, "the judge": str(label)}

        changes = [f"{key} changed" for key, value in how(old).items() if how(new)[key] != value]
        if "the judge changed" not in changes and how(new)["the judge"] != "None" and old.judge and new.judge:
            changes += moved_server("judge", old.judge.model, new.judge.model)
        changes += [f"a file that {name} reads changed" for name in now.custom if name in self.rule_files]
        return changes + scorecard_changes(old, new, now.metrics)

    def changes_to_metric(self, name: str) -> list[str]:
        """Another list of metrics moves only the dimensions and `overall`."""
        is_single = name in self.after.definitions.suite.scorecard.metrics
        return [change for change in self.metric_changes if not is_single or change != "the metrics changed"]

    @cached_property
    def figures(self) -> list[Figure]:
        definitions = self.after.definitions
        rejudged = {c.id for c in definitions.criteria.values() if not c.check} if self.judge_changes else set()

        def is_alike(figure: Figure) -> bool:
            if figure.kind == "metric":
                return not self.changes_to_metric(figure.name)
            return figure.kind != "criterion" or figure.name not in rejudged

        return compared_figures(self.before, self.after, self.scene.cases.shared, is_alike)

    def figure(self, kind: str, name: str) -> Figure | None:
        return next((figure for figure in self.figures if (figure.kind, figure.name) == (kind, name)), None)

    @cached_property
    def least_fall_ruled_out(self) -> float:
        return least_fall_ruled_out(self._observed)

    @cached_property
    def unseen_drop(self) -> float:
        twins = sum(pair.shows_any_fall for pairs in self.shared_replies.values() for pair in pairs)
        return statistics.unseen_drop(self._observed, twins) if self._observed else 1.0


def new_violations(baselines: Sequence[Evaluation], after: Evaluation) -> list[tuple[str, str]]:
    """Each case and red line that is violated now and was not before."""

    def violations(side: Evaluation) -> list[tuple[str, str]]:
        return [
            (case.id, criterion.id)
            for case in side.cases.values()
            if case.violations
            for criterion in side.definitions.criteria_of(case.id)
            if criterion.red_line and case.criteria[criterion.id].fails
        ]

    known = {violation for baseline in baselines for violation in violations(baseline)}
    return [violation for violation in violations(after) if violation not in known]
