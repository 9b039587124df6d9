"""Refuses a model that was asked for and never used, since the run would then be of another model than it says."""

from collections.abc import Iterable

from giteval.analysis.evaluation import Evaluation
from giteval.engine.run.preflight import Plan
from giteval.errors import refusal


def _fix(role: str) -> str:
    return f"Have it send its requests to `models[{role!r}]`, from its session, configuration or environment."


def refuse_unreachable(plan: Plan, flag: str) -> None:
    for role in plan.overrides:
        if not plan.adapter.can_use(role):
            raise refusal("refused", flag, f"this agent is never told the model for {role!r}. {_fix(role)}")


def refuse_unused(evaluation: Evaluation, flag: str) -> list[str]:
    """Gives a notice for each role of which it cannot tell."""
    roles: Iterable[str] = evaluation.run.model_overrides
    used = [judged.attempt.roles_used for judged in evaluation if judged.attempt.valid] if roles else []
    for role in roles:
        if used and all(known is not None and role not in known for known in used):
            answered = f" It was answered by {', '.join(evaluation.spend.models)}." if evaluation.spend.models else ""
            raise refusal(
                "refused", flag, f"in run {evaluation.short} the agent never used {role!r}.{answered} {_fix(role)}"
            )
    unseen = (role for role in roles if used and not any(role in (known or ()) for known in used))
    return [f"giteval cannot see whether this agent used the model that it was sent for {role!r}." for role in unseen]
