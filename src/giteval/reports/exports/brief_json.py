"""What `--brief` prints: the verdict and its first cases, small enough for a coding assistant to read on every turn."""

import json
from collections import Counter

from giteval.analysis.diagnosis.suggestions import Diagnosis
from giteval.analysis.gate.comparison import Flip
from giteval.analysis.gate.decision import Gate
from giteval.records.base import Json
from giteval.reports.exports import as_json
from giteval.reports.words import behaviour, findings, phrases, verdicts
from giteval.wording import abridged

LIMIT = 3900
# These name things, so they are never cut.
_NAMES = ("run", "against", "case", "cases", "next", "verdict", "layer")
# How long a text may be, and a list. Each is tried until it fits.
_CUTS = ((300, 40), (200, 8), (160, 5), (120, 4), (100, 3), (70, 2), (40, 1), (20, 0))


def _cut(value: Json, length: int, count: int, key: str = "") -> Json:
    if isinstance(value, dict):
        return {name: _cut(item, length, count, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_cut(item, length, count, key) for item in value[: 10 * count if key == "cases" else count]]
    return (
        abridged(value, length * (3 if key == "reasons" else 1))
        if isinstance(value, str) and key not in _NAMES
        else value
    )


def _fitted(fields: dict[str, Json]) -> dict[str, Json]:
    """`omitted` counts what each list has lost."""
    for length, count in _CUTS:
        cut = _cut(fields, length, count)
        lists = (name for name, value in fields.items() if isinstance(value, list))
        cut["omitted"] = {name: more for name in lists if (more := len(fields[name]) - len(cut[name]))}
        if len(json.dumps(cut)) <= LIMIT:
            break
    return dict(cut)


def _worse(flip: Flip) -> dict[str, Json]:
    before, after = flip.examples
    return {
        "case": flip.case,
        "passes": f"{phrases.case_passes(flip.before)} -> {phrases.case_passes(flip.after)}",
        "attempt": after and after.attempt.slot,
        "why": "; ".join(f"{name}: {reason}" for name, reason in flip.reasons.items()) or None,
        "before": before and before.attempt.answer,
        "after": after and (after.attempt.answer if after.attempt.error is None else str(after.attempt.error)),
    }


def gate(decision: Gate, notices: list[str]) -> dict[str, Json]:
    shown = decision.for_readers
    comparison = shown.comparison
    conduct = behaviour.of(shown.wider or comparison) if comparison else None
    return _fitted(
        {
            "verdict": decision.verdict,
            "comparable": as_json.is_comparable(decision),
            "run": decision.after.run.id,
            "against": comparison and comparison.before.run.id,
            "summary": decision.after.summary,
            "reasons": [*verdicts.opening(shown), *findings.notes(shown), *notices],
            "next": " ".join(verdicts.next_steps(shown)) or None,
            "cases": verdicts.cases_to_see(shown),
            "worse": list(map(_worse, shown.worse)),
            "behaviour": conduct and list(map(behaviour.sentence, conduct.changes)),
            "calls_unknown": conduct and behaviour.calls_unknown(conduct),
            "agent_changes": comparison and comparison.agent_changes,
        }
    )


def diagnosis(found: Diagnosis, notices: list[str]) -> dict[str, Json]:
    """One suggestion for each case and layer, from its first attempt."""
    attempts = {name: found.evaluation.attempt(name) for name in found.suggestions}
    counts = Counter((attempts[name].case, one.layer) for name, one in found.suggestions.items())
    firsts = {(attempts[name].case, one.layer): name for name, one in reversed(list(found.suggestions.items()))}
    suggestions = [
        {
            "case": case,
            "layer": layer,
            "attempts": count,
            "attempt": attempts[name := firsts[case, layer]].slot,
            "evidence": found.suggestions[name].findings[0].text,
            "steps": found.suggestions[name].findings[0].steps,
        }
        for (case, layer), count in counts.most_common()
    ]
    return _fitted(
        {
            "run": found.evaluation.run.id,
            "suggested": {layer: len(group) for layer, group in found.groups().items()},
            "concluded": found.official,
            "cases": list(dict.fromkeys(case for (case, _), _ in counts.most_common())),
            "suggestions": suggestions,
            "notices": notices,
        }
    )
