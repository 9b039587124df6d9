"""Refuses a model that was asked for and never used, since the run would then be of another model than it says."""

from collections.abc import Iterable, Sequence

from giteval.analysis.evaluation import Evaluation
from giteval.engine.run.preflight import Plan
from giteval.errors import refusal
from giteval.records.runs import Attempt, Run


def _fix(role: str) -> str:
    return f"Have it send its requests to `models[{role!r}]`, from its session, configuration or environment."


def refuse_unreachable(plan: Plan, flag: str) -> None:
    if plan.variant.params and not plan.adapter.can_use_params():
        fix = "Have it read them from its session or its `request`, or name whole agents under `variants:`."
        raise refusal("refused", "--param", f"this agent is never told its `params`. {fix}")
    for role in plan.variant.models:
        if not plan.adapter.can_use(role):
            raise refusal("refused", flag, f"this agent is never told the model for {role!r}. {_fix(role)}")


def never_used(run: Run, attempts: Iterable[Attempt]) -> list[str]:
    """The roles that the run was given a model for, and that none of these attempts looked at."""
    used = [attempt.roles_used for attempt in attempts if attempt.valid] if run.model_overrides else []
    return [role for role in run.model_overrides if used and all(u is not None and role not in u for u in used)]


def refuse_unused(runs: Sequence[Evaluation], flag: str) -> list[str]:
    """Of one run, or of all the variants of a matrix. Gives a notice for each role of which it cannot tell."""
    first = runs[0]
    roles = first.run.model_overrides
    attempts = [judged.attempt for run in runs for judged in run] if roles else []
    for role in never_used(first.run, attempts):
        answered = f" It was answered by {', '.join(first.spend.models)}." if first.spend.models else ""
        raise refusal("refused", flag, f"in run {first.short} the agent never used {role!r}.{answered} {_fix(role)}")
    used = [attempt.roles_used for attempt in attempts if attempt.valid]
    unseen = (role for role in roles if used and not any(role in (known or ()) for known in used))
    return [f"giteval cannot see whether this agent used the model that it was sent for {role!r}." for role in unseen]
