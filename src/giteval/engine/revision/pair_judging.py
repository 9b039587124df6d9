"""Has the judge choose between the answers of two runs, and stores its choices. It commits nothing."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from giteval.analysis.budgets import uncounted
from giteval.analysis.choosing.preferences import AnswerPair, Preferences, holder_of
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.statistics import spend
from giteval.engine.gate.preferring import judged_preferences
from giteval.engine.revision.scoring import ScoringOptions, SharedJudging, StoreKeeper, backends_for
from giteval.judging.llm.preference import both_orders, pair_grade
from giteval.judging.llm.questions import JudgeInput
from giteval.judging.memory import Memory
from giteval.judging.scheduler import CallScheduler
from giteval.records import identity
from giteval.records.base import now
from giteval.records.choosing.preferences import Preference
from giteval.records.definitions import Definitions, Judge
from giteval.records.judgments import JudgeCall
from giteval.records.runs import Run
from giteval.records.source import Stored
from giteval.reports.words.phrases import judge_spending
from giteval.store.store import Store
from giteval.suites.judges import with_servers_here


@dataclass(frozen=True)
class AskedPairs:
    # The runs that gained a record.
    holders: list[Run]
    calls: list[JudgeCall]

    def notices(self, judge: Judge | None) -> list[str]:
        spent = spend(self.calls)
        return (
            [f"Choosing between the answers took {judge_spending(spent)}.", *uncounted(judge, spent)]
            if self.calls
            else []
        )


def _earlier_calls(store: Store, holder: Evaluation) -> Iterator[Stored[JudgeCall]]:
    """Its own, and those of the run that its answers may have come from."""
    run = holder.run
    for source in filter(None, (run.replay.run if run.replay else None, run.reuse_of or run.resume_of, run.id)):
        if source == run.id or (not store.pruning_of(source) and store.paths(Run, source)):
            calls = sorted(store.all(JudgeCall, source).items(), key=lambda item: item[1].asked_at)
            yield from (Stored(name, source, call) for name, call in calls)


def _shown(table: Preferences, pair: AnswerPair) -> JudgeInput | None:
    """With the holder's answer first. None where there is nothing to ask."""
    case = table.after.definitions.cases[pair.case]
    attempts = [side[1] for side in (pair.before, pair.after) if side]
    if not pair.is_contested or pair.is_overruled or any(record.erased for record in (case, *attempts)):
        return None
    other, own = pair.answers if table.is_held_by_newer else reversed(pair.answers)
    is_masked = any(attempt.masked for attempt in attempts)
    return JudgeInput(
        case.input, own, expected=case.expected, rubric=table.rubric, other_answer=other, is_masked=is_masked
    )


def preference_on(table: Preferences, pair: AnswerPair, author: str, **decision: object) -> Preference:
    """`decision` has the holder's `outcome`, and says who decided it and why."""
    assert pair.before
    assert pair.after
    sides = [(pair.after[0], table.after), (pair.before[0], table.before)]
    (own, _), (other, run) = sides if table.is_held_by_newer else reversed(sides)
    place = {"attempt": own, "other_attempt": other, "other_run": run.run.id, "supersedes": pair.heads}
    return Preference.model_validate(place | decision | {"rubric": table.rubric, "author": author, "decided_at": now()})


def ask_about_pairs(
    store: Store,
    comparisons: Sequence[RunComparison],
    rubric: str,
    rules: Definitions,
    options: ScoringOptions,
    stop: threading.Event,
    shared: SharedJudging,
) -> AskedPairs:
    """No question is paid for twice, and what a person has decided is not asked."""
    rules = with_servers_here(rules)
    memories: dict[str, Memory] = {}
    holders: dict[str, Run] = {}
    calls = []
    for comparison in comparisons:
        holder = holder_of(comparison.before, comparison.after)
        if holder.run.id not in memories:
            memories[holder.run.id] = Memory(rules)
            memories[holder.run.id].learn_calls(_earlier_calls(store, holder), rules)
        keeper = StoreKeeper(store, holder.run.id)
        backends = backends_for(rules, options, None)
        scheduler = CallScheduler(backends, memories[holder.run.id], keeper, stop, shared.budget, shared.calls)
        records = list(_choices(store, judged_preferences(comparison, rubric, rules).table, rules, scheduler, stop))
        for record in records:
            store.put(record, holder.run.id)
        calls += scheduler.made
        holders |= {holder.run.id: holder.run} if records or scheduler.made else {}
    store.flush()
    return AskedPairs(list(holders.values()), calls)


def _choices(
    store: Store, table: Preferences, rules: Definitions, scheduler: CallScheduler, stop: threading.Event
) -> Iterator[Preference]:
    judge = rules.judge
    assert judge is not None
    asked = [(pair, both_orders(judge, shown)) for pair in table.pairs if (shown := _shown(table, pair))]
    for question in chain.from_iterable(questions for _, questions in asked):
        scheduler.fetch_missing_rounds(question)
    scheduler.drain()
    version = identity.judge_label(judge, "preference")
    for pair, questions in asked:
        grade = pair_grade(judge, list(map(scheduler.reply, questions)))
        is_known = pair.record and len(pair.heads) == 1 and pair.record.rounds == grade.rounds
        if not (is_known or (stop.is_set() and grade.outcome == "pending")):
            yield preference_on(table, pair, store.author, by="judge", version=version, **vars(grade))
