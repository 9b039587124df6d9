"""What a page of `giteval serve` shows, as its forms name it to the server."""

from giteval.analysis.human.review_queue import ReviewItem
from giteval.analysis.lineage import newest_revisions
from giteval.records.judgments import JudgeCall
from giteval.reports.site.model import RunView


def revisions(view: RunView) -> str:
    return " ".join(newest_revisions(view.revisions))


def conclusions(view: RunView, case: str) -> str:
    in_force = view.diagnosis.conclusions
    return " ".join(name for attempt in view.evaluation.cases[case].attempts for name in in_force.get(attempt, ()))


def judge_call(view: RunView, item: ReviewItem) -> JudgeCall | None:
    """Its rounds were all sent the same."""
    if not item.judgment.rounds:
        return None
    name = item.judgment.rounds[0].call
    return view.evaluation.records.get(JudgeCall, name, view.evaluation.run.id)
