"""What can be told of a suite's metrics before any call: which cannot apply, and what the rest will cost."""

from collections.abc import Iterator, Sequence

from giteval.judging.metrics.grader import METRIC_ROUNDS
from giteval.records.definitions import Case, Definitions
from giteval.records.metrics import METRICS
from giteval.wording import listed

_NEEDS_GOLD: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("answer_correctness", "answer_completeness", "token_efficiency"), ("expected",)),
    **dict.fromkeys(("paper_hit", "paper_recall_at_k", "source_grounded"), ("sources",)),
    "multi_hop_accuracy": ("multi_hop",),
}
_RULE_NEEDS_GOLD = {"context_recall": ("entities",)} | dict.fromkeys(
    ("context_precision", "mrr", "ndcg"), ("sources", "entities")
)


def obstacle(definitions: Definitions, name: str, case: Case) -> str | None:
    """Why the metric cannot apply to this case, whatever the agent answers."""
    has_rule = METRICS[name].has_rule if name in METRICS else not definitions.metric_prompt(name)
    if not has_rule and definitions.judge is None and not definitions.local_judge_of(name):
        return "the suite has no judge"
    needs = _NEEDS_GOLD.get(name, ())
    if definitions.judge is None or definitions.suite.scorecard.merge == "rule_only":
        needs = needs or _RULE_NEEDS_GOLD.get(name, ())
    elif name == "context_recall":
        needs = ("entities", "expected")
    return None if not needs or any(getattr(case, key) for key in needs) else f"no case has `{'` or `'.join(needs)}`"


def inapplicable(definitions: Definitions, cases: Sequence[Case]) -> dict[str, str]:
    reasons = {
        name: [obstacle(definitions, name, case) for case in cases] for name in definitions.suite.scorecard.metrics
    }
    return {name: str(found[0]) for name, found in reasons.items() if found and all(found)}


def notices(reasons: dict[str, str]) -> Iterator[str]:
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name in reasons if reasons[name] == reason]
        yield f"These metrics will not apply, because {reason}: {listed(names, 40)}."


def judged_attempts(definitions: Definitions, name: str, case: Case) -> int:
    """How many of the case's first attempts the metric covers."""
    limit = definitions.suite.scorecard.metric_attempts
    is_observed = all(criterion.metric != name for criterion in definitions.criteria_of(case.id))
    asks = definitions.local_judge_of(name) or (definitions.judge and definitions.metric_prompt(name))
    return min(limit, case.attempts) if limit and is_observed and asks else case.attempts


def most_judge_calls(definitions: Definitions, case: Case) -> int:
    """If every answer differs. Equal ones are judged once, and the local judge is free."""
    if (judge := definitions.judge) is None:
        return 0
    rubrics = sum(criterion.judge is not None for criterion in definitions.criteria_of(case.id))
    asked: dict[str, int] = {}
    for name in definitions.suite.scorecard.metrics:
        if (prompt := definitions.metric_prompt(name)) and not obstacle(definitions, name, case):
            call = prompt if name in METRICS else name
            asked[call] = max(asked.get(call, 0), judged_attempts(definitions, name, case))
    return case.attempts * rubrics * (judge.rounds or 1) + sum(asked.values()) * (judge.rounds or METRIC_ROUNDS)
