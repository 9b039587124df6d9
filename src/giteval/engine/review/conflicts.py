"""A person's write names what they saw, and is refused only if that has changed since."""

from collections.abc import Collection, Iterable, Mapping

from giteval.analysis.evaluation import Evaluation
from giteval.errors import GitevalError, Problem
from giteval.records import identity
from giteval.records.judgments import Judgment
from giteval.wording import quoted

# A case, an attempt's number, and a criterion or metric.
Place = tuple[str, int, str]


class ClashError(GitevalError):
    """`unseen` has the fields that would overrule what is now in force, where the problems tell all that is new."""

    def __init__(
        self, problems: Iterable[Problem], places: Collection[Place] = (), unseen: Mapping[str, str] | None = None
    ) -> None:
        super().__init__("refused", problems)
        self.places = places
        self.unseen = unseen


def since_then(author: str, deed: str, reason: str | None) -> str:
    return f"{author} has since {deed}{f': {quoted(reason, 1000)}' if reason else ''}."


def _substance(judgment: Judgment) -> object:
    """Asking again gives other calls, and a judge that is down gives other errors. Neither is a change."""
    said = None if judgment.verdict == "pending" else judgment.reason
    return judgment.verdict, judgment.score, said, judgment.review


def asks_the_same(seen: Evaluation, now: Evaluation, attempt: str, name: str, *, is_metric: bool) -> bool:
    """Whether both revisions hold the attempt to the same rule and gold."""

    def question(evaluation: Evaluation) -> object:
        has_attempt = evaluation.bindings(attempt) or evaluation.metric_bindings(attempt)
        for topic, digest in evaluation.bound(attempt) if has_attempt else ():
            if topic == name if is_metric else not isinstance(topic, str) and topic.id == name:
                return identity.topic_key(topic), evaluation.judgment(digest).input
        return None

    return question(seen) == question(now)


def change_of(before: Judgment, now: Judgment) -> str | None:
    if _substance(before) == _substance(now):
        return None
    score = "" if now.score is None else f" {now.score:g}"
    author = now.review.author if now.review else f"the {now.by}"
    return since_then(author, f"ruled {now.verdict}{score}", now.reason)
