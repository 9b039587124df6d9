"""Cases that both passed and failed while nothing changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.scene import judge_changes, pin_changes
from giteval.records import identity
from giteval.records.pins import CodeTree

# A run is read together with those just before it, this many in all.
FLAKY_RUNS = 12


@dataclass(frozen=True)
class FlakyCase:
    case: str
    passes: int
    fails: int
    # The ids of the runs whose attempts were counted, newest first.
    runs: list[str]

    @property
    def decided(self) -> int:
        return self.passes + self.fails

    @property
    def steadiness(self) -> float:
        """0 for a coin toss."""
        return abs(self.passes - self.fails) / self.decided


def flaky_cases(history: Sequence[Evaluation]) -> dict[str, FlakyCase]:
    """Those of the last run, the least steady first. `history` is of one scope, oldest first.

    Earlier runs count where the agent, its code, the scene, the case and its judge were all the same.
    """
    *earlier, last = history[-FLAKY_RUNS:]
    alike = [last, *(run for run in reversed(earlier) if _same_harness(run, last) and _same_code(run, last))]
    found = filter(None, (_flaky(name, alike) for name in last.cases))
    return {flaky.case: flaky for flaky in sorted(found, key=lambda flaky: flaky.steadiness)}


def _flaky(name: str, alike: list[Evaluation]) -> FlakyCase | None:
    last = alike[0]
    runs = [run for run in alike if name in run.cases]
    if not (any(run.cases[name].passes for run in runs) and any(run.cases[name].fails for run in runs)):
        return None
    runs = [run for run in runs if _same_test(run, last, name)]
    counts = {run: (passes, fails) for run, passes, fails in _counts(name, runs) if passes or fails}
    flaky = FlakyCase(name, sum(c[0] for c in counts.values()), sum(c[1] for c in counts.values()), list(counts))
    return flaky if flaky.passes and flaky.fails and not _is_peoples_doing(name, runs) else None


def _counts(name: str, newest_first: list[Evaluation]) -> Iterator[tuple[str, int, int]]:
    """Each run's passes and fails. An attempt that several runs hold, or replayed whole, counts in the newest."""
    has_replays = any(run.spend.replay for run in newest_first)
    seen: set[object] = set()
    for run in newest_first:
        result = run.cases[name]
        keys: list[object] = [*result.attempts]
        if has_replays:
            keys = [(judged.attempt.slot, judged.attempt.drawn_in, judged.verdict) for judged in run.attempts_at(name)]
        if seen.isdisjoint(keys):
            yield run.run.id, result.passes, result.fails
        elif not seen.issuperset(keys):
            verdicts = [one.verdict for one, key in zip(run.attempts_at(name), keys, strict=True) if key not in seen]
            yield run.run.id, verdicts.count("pass"), verdicts.count("fail")
        seen.update(keys)


def _is_peoples_doing(name: str, runs: list[Evaluation]) -> bool:
    """Whether the verdicts differ only because someone ruled on one copy of an answer and not on another."""
    if not any(run.revision and run.revision.reviews for run in runs):
        return False
    outcomes: dict[str | None, set[tuple[str, bool]]] = {"pass": set(), "fail": set()}
    for judged in (judged for run in runs for judged in run.attempts_at(name) if judged.verdict in outcomes):
        judgments = [judgment for _, judgment in judged.judgments if judgment]
        shown = identity.key(sorted(judgment.input for judgment in judgments))
        outcomes[judged.verdict].add((shown, any(judgment.review for judgment in judgments)))
    return all(
        passed == failed and (ruled_pass or ruled_fail)
        for passed, ruled_pass in outcomes["pass"]
        for failed, ruled_fail in outcomes["fail"]
    )


def _same_test(before: Evaluation, after: Evaluation, name: str) -> bool:
    old = before.definitions
    new = after.definitions
    if old.hash != new.hash and (identity.case_edits(old, new, name) or judge_changes(old, new, [name])):
        return False
    return before is after or _deciders(before, name) == _deciders(after, name)


def _deciders(run: Evaluation, name: str) -> dict[str, object]:
    """By criterion, the version of its check and the models that answered, which may be a fallback."""
    versions, models = (run.revision.versions, run.revision.deciders) if run.revision else ({}, {})
    criteria = ((digest, run.definitions.criteria[digest]) for digest in run.definitions.cases[name].criteria)
    return {c.id: (versions.get(identity.built_in_rule(c), 1), set(models.get(digest, ()))) for digest, c in criteria}


def _same_harness(before: Evaluation, after: Evaluation) -> bool:
    was, now = ([side.agent, side.collection, identity.scene_of(side.run.policy)] for side in (before, after))
    return identity.same(was, now)


def _same_code(before: Evaluation, after: Evaluation) -> bool:
    """False where the records cannot tell. Commits alone say little, since a store beside the code moves them."""
    old = before.pins
    new = after.pins
    if any(pin_changes(old, new)):
        return False
    if old and new and old.tree and new.tree:
        return _same_tree(old.tree, new.tree, {*old.written, *new.written})
    if code := after.run.code:
        return bool(code.commit) and not code.dirty and code == before.run.code
    return before.run.code is None and bool(old and new and old.files and new.files)


def _same_tree(old: CodeTree, new: CodeTree, written: set[str]) -> bool:
    """Ignores the files that the agent itself wrote, such as its log."""
    if old.agent_digest == new.agent_digest:
        return True
    # These are named from the suite's folder, and the tree's files from the top of the repository.
    outputs = tuple(f"/{name.rpartition('../')[2]}" for name in written)
    edited = (path for path, _ in old.uncommitted.items() ^ new.uncommitted.items())
    is_same_base = old.committed_digest is not None and old.committed_digest == new.committed_digest
    return is_same_base and all(f"/{path}".endswith(outputs) for path in edited)
