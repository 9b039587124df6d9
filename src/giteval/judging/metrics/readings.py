"""Reads the replies that list things, and works out scores from the lists, so that the judge does no sums."""

from giteval.judging.llm.parsing import Reading, UnusableError, final_object, read_score, read_verdict
from giteval.judging.metrics.base import dcg
from giteval.judging.metrics.retrieval import reciprocal_rank
from giteval.records.base import Json
from giteval.records.judgments import JudgeCall
from giteval.wording import listed, preview, quoted

_RELEVANT = 0.5
_SCALE = (0, 0.3, 0.5, 0.7, 1)
_CUT = "the context was cut to `judge.context_chars`, and {} may be in the rest; raise it and judge again"


def _items(call: JudgeCall, key: str, text: str, flags: tuple[str, ...] = ()) -> list[dict[str, Json]]:
    items = final_object(call, key)[key]
    if not isinstance(items, list) or not all(
        isinstance(item, dict) and isinstance(item.get(text), str) for item in items
    ):
        raise UnusableError(f'"{key}" is not a list of objects with "{text}"')
    for flag in flags:
        if (given := sum(isinstance(item.get(flag), bool) for item in items)) < len(items):
            raise UnusableError(f'{len(items)} {key}, but {given} have "{flag}" as true or false')
    return items


def read_on_scale(call: JudgeCall) -> Reading:
    reading = read_verdict(call)
    if reading.score not in _SCALE:
        raise UnusableError(f"the score is {reading.score}, which is not on the scale {listed(map(str, _SCALE))}")
    return reading


def read_grades(count: int, call: JudgeCall) -> Reading:
    grades = final_object(call, "grades")["grades"]
    if not isinstance(grades, list) or len(grades) != count:
        raise UnusableError(f"{count} chunks, but {len(grades) if isinstance(grades, list) else 'no list of'} grades")
    return Reading(None, "", {"grades": [read_score(grade, "a grade") for grade in grades]})


def graded_precision(reading: Reading) -> Reading:
    grades = reading.details["grades"]
    return Reading(sum(grades) / len(grades), f"the mean grade of {len(grades)} chunks", reading.details)


def graded_mrr(reading: Reading) -> Reading:
    score, reason, _, _ = reciprocal_rank([grade >= _RELEVANT for grade in reading.details["grades"]])
    return Reading(score, reason, reading.details)


def graded_ndcg(reading: Reading) -> Reading:
    grades = reading.details["grades"]
    found = dcg(grades)
    best = dcg(sorted(grades, reverse=True))
    return Reading(
        min(1.0, found / best) if best else 0.0, f"DCG is {found:.3f} of an ideal {best:.3f}", reading.details
    )


def read_points(call: JudgeCall) -> Reading:
    points = _items(call, "points", "point", ("present",))
    if not points:
        raise UnusableError("the judge listed no point")
    missed = [point["point"] for point in points if not point["present"]]
    reason = f"{len(points) - len(missed)} of {len(points)} points are there"
    reason += f"; missed: {listed(map(quoted, missed), 3)}" if missed else ""
    return Reading(1 - len(missed) / len(points), reason, {"missed_points": missed})


def unless_cut(what: str, reading: Reading) -> Reading:
    if reading.score is not None and reading.score < 1:
        raise UnusableError(_CUT.format(what))
    return reading


def read_claims(count: int, call: JudgeCall) -> Reading:
    claims = _items(call, "claims", "claim")
    known = [c for c in claims if c.get("verdict") in ("supported", "unsupported", "invented", "no_claim")]
    if len(known) < len(claims):
        raise UnusableError(f"{len(claims)} claims, but {len(known)} verdicts")
    covered = {str(claim.get("sentence")) for claim in claims}
    if skipped := [number for number in range(1, count + 1) if str(number) not in covered]:
        raise UnusableError(f"the judge left out sentence {listed(map(str, skipped))} of {count}")
    return Reading(None, "", [claim for claim in claims if claim["verdict"] != "no_claim"])


def _claims_without(reading: Reading, verdicts: tuple[str, ...], key: str) -> Reading:
    claims = reading.details
    if not claims:
        return Reading(None, "the answer makes no factual claim")
    bad = [preview(claim["claim"], 500) for claim in claims if claim["verdict"] in verdicts]
    reason = f"{len(bad)} of {len(claims)} claims are {key}" + (f": {listed(map(quoted, bad), 3)}" if bad else "")
    return Reading(1 - len(bad) / len(claims), reason, {f"{key}_claims": bad})


def faithfulness(reading: Reading) -> Reading:
    return _claims_without(reading, ("unsupported", "invented"), "unsupported")


def uninvented(reading: Reading) -> Reading:
    return _claims_without(reading, ("invented",), "invented")


def read_citations(citations: list[str], existing: set[str], call: JudgeCall) -> Reading:
    """giteval checks that each citation exists, and the judge says whether it supports a claim."""
    claims = _items(call, "claims", "claim", ("cited",))
    supports = final_object(call, "claims").get("supports")
    if (
        not isinstance(supports, list)
        or len(supports) != len(citations)
        or not all(isinstance(s, bool) for s in supports)
    ):
        raise UnusableError(f'{len(citations)} citations, but "supports" is not that many of true or false')
    if not claims:
        return Reading(None, "the answer makes no factual claim")
    bad = [name for name, holds in zip(citations, supports, strict=True) if not (holds and name in existing)]
    uncited = [claim["claim"] for claim in claims if not claim["cited"]]
    precision = 1 - len(bad) / len(citations)
    recall = 1 - len(uncited) / len(claims)
    reason = f"{len(citations) - len(bad)} of {len(citations)} citations hold, "
    reason += f"and {len(claims) - len(uncited)} of {len(claims)} claims have one"
    f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return Reading(f1, reason, {"bad_citations": bad, "uncited_claims": uncited})


def citations_unless_cut(reading: Reading) -> Reading:
    if reading.details and reading.details["bad_citations"]:
        raise UnusableError(_CUT.format("the support for a citation"))
    return reading
