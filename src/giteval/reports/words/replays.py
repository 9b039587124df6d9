"""What was replayed, and where behaviour parted, in words."""

from datetime import datetime

from giteval.analysis.divergences import DivergenceGroup, divergences
from giteval.analysis.evaluation import Evaluation
from giteval.records.base import Json
from giteval.records.replay.marks import Divergence, ReplayCounts
from giteval.records.runs import Attempt
from giteval.reports.words.phrases import money
from giteval.wording import counted, listed, preview, when

TITLE = "Where behaviour parted from the recording"
_LIVE = {
    "unheard": "giteval cannot hear this agent's requests, so it ran live",
    "missing": "there is no recording",
    "pruned": "the recording was pruned",
    "erased": "a text of the recording was erased",
    "cut": "the recording is cut, since a request or a reply was not seen whole or could not be kept",
    "masked": "a recorded reply held a masked value that the attempt's own requests do not settle",
    "not_kept": "no recording was kept, as under `keep_traces: failures` without `replay`",
    "old": "the replies are older than `replay.max_age`",
    "model": "a live reply named another model than the recording did, so nothing more was replayed",
    "silent": "no request to a model was heard, so there was nothing to replay",
    "unseen": "a call was made that giteval could not follow, as from a bare thread or to a local model",
}
_VOLATILE = "but only in a time or a random id. Fix that value in tests, or leave it out of the prompt, to replay these"


def _age(timestamp: str, at: str) -> str:
    seconds = max(0.0, (datetime.fromisoformat(at) - datetime.fromisoformat(timestamp)).total_seconds())
    for unit, length in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= length:
            return counted(int(seconds // length), unit)
    return "under a minute"


def counts(replay: ReplayCounts, at: str | None = None) -> str:
    """`at` is when the replies were used."""
    attempts = f"{counted(replay.whole, 'attempt')} replayed whole and {replay.live:,} went live"
    requests = f"{counted(replay.replayed_requests, 'request')} replayed and {replay.live_requests:,} sent"
    spent = f"{'an unknown sum' if replay.spent is None else money(replay.spent)} spent"
    tokens = "an unknown sum" if replay.saved_tokens is None else counted(replay.saved_tokens, "token")
    saved = f"{tokens if replay.saved is None else money(replay.saved)} saved"
    parts = [attempts, *[requests] * bool(replay.replayed_requests or replay.live_requests), f"{spent} and {saved}"]
    if oldest := replay.oldest_reply:
        parts.append(
            f"the oldest reply was {_age(oldest, at)} old" if at else f"the oldest reply is from {when(oldest)} UTC"
        )
    return "; ".join(parts)


def summary(evaluation: Evaluation) -> str | None:
    """None for a run that replayed nothing and was not meant to."""
    if (replay := evaluation.spend.replay) is None:
        return None
    source = evaluation.run.replay
    return counts(replay, evaluation.run.started_at) + (f"; from run {source.run[-6:]}" if source else "")


def cause(found: Divergence) -> str:
    what = preview(found.what or "", 200)
    if found.cause == "ending":
        return f"the replies were the same, but {what}"
    if found.cause == "request":
        return f"{what}, {_VOLATILE}" if found.is_volatile else what
    return _LIVE[found.cause]


def headline(group: DivergenceGroup, evaluation: Evaluation) -> str:
    count, cases = len(group.attempts), group.cases
    if count > 1 and count == sum(case.valid for case in evaluation.cases.values()):
        return f"All {count:,} attempts: {cause(group.example)}"
    names = listed((preview(case, 40) for case in cases), 3)
    return f"{counted(count, 'attempt')} in {counted(len(cases), 'case')}: {cause(group.example)} ({names})"


def example(group: DivergenceGroup) -> str:
    """Says whose diff is shown."""
    first, number = group.attempts[0], group.example.request
    place = f"In {preview(first.case, 40)}, attempt {first.slot}" + (f", request {number}" if number else "")
    return place + (
        f" (there {'is' if more == 1 else 'are'} {counted(more, 'other diff')}):"
        if (more := group.other_diffs)
        else ":"
    )


def of_attempt(attempt: Attempt) -> str:
    replayed, found = attempt.replayed, attempt.divergence
    if attempt.is_replayed_whole:
        said = f"Replayed whole from run {attempt.drawn_in[1][-6:]}"
    elif replayed:
        said = f"Live after {counted(replayed.requests, 'replayed request')}"
    else:
        said = "Live" if found else ""
    return said and (f"{said}: {cause(found)}." if found else f"{said}.")


def as_data(evaluation: Evaluation) -> dict[str, Json] | None:
    if (replay := evaluation.spend.replay) is None:
        return None
    partings = [
        {
            **group.example.model_dump(exclude={"live_requests"}),
            "text": headline(group, evaluation),
            "attempts": len(group.attempts),
            "cases": group.cases,
        }
        for group in divergences(evaluation)
    ]
    source = evaluation.run.replay
    return {"of": source and source.run, **replay.model_dump(exclude={"drawn_in"}), "divergences": partings}
