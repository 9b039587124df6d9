"""People's choices between two runs' answers: making one, and finding those that a judge can be calibrated on."""

from collections.abc import Iterator

from giteval.analysis.choosing.preferences import Preferences, holder_of, preferences
from giteval.analysis.gate.comparison import RunComparison
from giteval.engine.maskers import masked_reason
from giteval.engine.outcome import Outcome
from giteval.engine.revision.pair_judging import preference_on
from giteval.engine.revision.publish import commit_about
from giteval.errors import nearest, refusal
from giteval.records import identity
from giteval.records.choosing.preferences import PairOutcome, Preference
from giteval.records.encoding.codec import digest
from giteval.records.runs import Run
from giteval.store import catalog
from giteval.store.store import Store
from giteval.suites.cases.choices import Choice, LabelledPair
from giteval.wording import listed


def overrule_pair(
    store: Store, table: Preferences, case: str, attempt: int, outcome: PairOutcome, reason: str
) -> Outcome:
    """`outcome` is that of the newer run. It holds for the case's other pairs of the same two answers too."""
    at_case = [pair for pair in table.pairs if pair.case == case]
    if not at_case:
        known = nearest(case, {pair.case for pair in table.pairs})
        raise refusal("refused", "--case", f"the two runs share no unchanged case {case!r}. {known}")
    if (named := next((pair for pair in at_case if pair.slot == attempt), None)) is None:
        raise refusal("refused", "--attempt", f"{case!r} has the pairs {listed((str(p.slot) for p in at_case), 12)}.")
    if not named.is_contested:
        raise refusal("refused", "--attempt", f"there is nothing to choose, since {named.reason}.")
    if not reason.strip():
        raise refusal("refused", "--reason", "a review needs a reason.")
    holder = holder_of(table.before, table.after)
    said = {"outcome": table.seen_from_holder(outcome), "reason": masked_reason(holder, reason)}
    for pair in (pair for pair in at_case if pair.is_contested and pair.answers == named.answers):
        record = preference_on(table, pair, store.author, by="person", version="review/1", **said)
        store.put(record, holder.run.id, durable=True)
    other = table.before if holder is table.after else table.after
    return commit_about(store, holder, "Review", f"choose between its answer and that of {other.short}", [])


def _ruled_on(store: Store, scope: str, rubric: str) -> Iterator[Preferences]:
    for run in catalog.obtainable(store, catalog.newest_first(store, scope, with_variants=True)):
        by_people = (one for one in store.all(Preference, run.id).values() if one.by == "person")
        for other in sorted({one.other_run for one in by_people if one.rubric == rubric}):
            if store.paths(Run, other) and not store.pruning_of(other):
                sides = (catalog.open_run(store, name, any_head=True) for name in (other, run.id))
                yield preferences(RunComparison(next(sides), next(sides)), rubric)


def chosen_in_store(store: Store, scope: str, rubric: str) -> list[LabelledPair]:
    """One for each question and two answers, from its newest ruling."""
    found: dict[str, LabelledPair] = {}
    for table in _ruled_on(store, scope, rubric):
        for pair in table.pairs:
            if not (pair.is_overruled and pair.outcome != "pending") or (pair.record and pair.record.erased):
                continue
            case = table.after.definitions.cases[pair.case]
            # By hash, since people may always have preferred the newer, and kappa needs both labels.
            first, second = sorted(pair.answers, key=digest)
            winner = {"loss": pair.answers[0], "win": pair.answers[1]}.get(pair.outcome)
            label: Choice = "tie" if winner is None else "a" if winner == first else "b"
            where = f"{table.before.short} and {table.after.short} {pair.case} #{pair.slot}"
            example = LabelledPair(where, case.input, first, second, label, case.expected)
            found.setdefault(identity.pair_digest(case.input, first, second), example)
    if not found:
        fix = "Give --gold FILE, or make some with `giteval review RUN --against OTHER`."
        raise refusal("refused", "--gold", f"the store has no choices of people by this rubric. {fix}")
    return list(found.values())
