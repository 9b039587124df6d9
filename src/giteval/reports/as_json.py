"""What `--json` prints. Programs depend on these keys: add to them, and never rename one."""

from collections.abc import Iterable

from giteval.analysis import explanation
from giteval.analysis.comparison import Flip
from giteval.analysis.diagnosis.suggestions import Diagnosis
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate import Gate
from giteval.analysis.review_queue import Item
from giteval.analysis.statistics import pass_at, pass_hat
from giteval.analysis.swap import SwapReading
from giteval.errors import Problem
from giteval.records.base import Json
from giteval.records.judgments import Baseline, Mean
from giteval.reports import phrases

_MAX_K = 20


def problems(found: Iterable[Problem]) -> list[dict[str, str]]:
    return [{"where": problem.where, "message": problem.message} for problem in found]


def _means(metrics: dict[str, Mean]) -> dict[str, float | None]:
    return {name: value.mean for name, value in metrics.items()}


def brief(evaluation: Evaluation) -> dict[str, Json]:
    run = evaluation.run
    return {
        "run": run.id,
        "revision": evaluation.revision_hash,
        "scope": run.scope,
        "started_at": run.started_at,
        "author": run.author,
        "sealed": evaluation.sealed,
        "summary": evaluation.summary,
        "passes": evaluation.passes,
        "attempts": evaluation.planned,
    }


def result(evaluation: Evaluation) -> dict[str, Json]:
    cases, revision = list(evaluation.cases.values()), evaluation.revision
    ks = range(1, min(_MAX_K, *(case.n for case in cases)) + 1)
    return {
        **brief(evaluation),
        "parent": revision.parent if revision else None,
        "resume_of": evaluation.run.resume_of,
        "reused": len(evaluation.homes),
        "stopped": revision.stopped if revision else None,
        "cases": [
            case.model_dump(exclude={"attempts"}) | {"metrics": _means(evaluation.metrics_over([case.id]))}
            for case in cases
        ],
        "criteria": {name: tally.model_dump() for name, tally in evaluation.criteria.items()},
        "metrics": _means(evaluation.metrics),
        "metric_counts": {name: value.model_dump(exclude={"mean"}) for name, value in evaluation.metrics.items()},
        "metric_tracks": {name: both.model_dump() for name, both in revision.tracks.items()} if revision else {},
        "pass_hat_k": {str(k): pass_hat(cases, k) for k in ks},
        "pass_at_k": {str(k): pass_at(cases, k) for k in ks},
        "spend": evaluation.spend.model_dump(),
        "judge_spend": revision.judge_spend.model_dump() if revision else None,
        "caveats": phrases.caveats(evaluation),
    }


def attempts(evaluation: Evaluation, cases: Iterable[str]) -> list[dict[str, Json]]:
    """One flat row for each attempt."""
    rows = []
    for judged in (judged for case in cases for judged in evaluation.attempts_at(case)):
        attempt, case = judged.attempt, evaluation.definitions.cases[judged.attempt.case]
        row: dict[str, Json] = {
            "run": evaluation.run.id,
            "case": case.id,
            "attempt": attempt.slot,
            "outcome": attempt.outcome,
            "verdict": judged.verdict,
            "red_line": judged.state == "red_line",
            "case_verdict": evaluation.cases[case.id].verdict,
            "tags": case.tags,
            "input": case.input,
            "expected": case.expected,
            "answer": attempt.answer,
            "error": str(attempt.error) if attempt.error else None,
            "latency": attempt.latency,
            "tokens": attempt.usage.total_tokens if attempt.usage else None,
            "cost": attempt.cost,
            "reused_from": evaluation.homes.get(judged.hash),
        }
        for criterion, judgment in judged.judgments:
            for key in ("verdict", "score", "reason"):
                row[f"criterion.{criterion.id}.{key}"] = getattr(judgment, key, None)
        for name, digest in evaluation.metric_bindings(judged.hash).items():
            row[f"metric.{name}"] = evaluation.judgment(digest).score
        rows.append(row)
    return rows


def _flip(flip: Flip) -> dict[str, Json]:
    before, after = flip.examples
    return {
        "case": flip.case,
        "from": flip.before.verdict,
        "to": flip.after.verdict,
        "cause": flip.cause,
        "significant": flip.significant,
        "passes": {"from": flip.before.passes, "to": flip.after.passes, "n": flip.after.n, "k": flip.after.k},
        "criteria": [
            {"id": name, "from": old.model_dump(), "to": new.model_dump()} for name, old, new in flip.criteria
        ],
        "answers": {"from": before and before.attempt.answer, "to": after and after.attempt.answer},
    }


def gate(decision: Gate) -> dict[str, Json]:
    comparison = decision.comparison
    fields: dict[str, Json] = {
        "verdict": decision.verdict,
        "comparable": comparison.scene.matches if comparison else bool(decision.accepted),
        "reasons": decision.reasons + decision.waivers,
        "waivers": decision.waivers,
        "flips": [_flip(flip) for flip in comparison.flips] if comparison else [],
        "red_lines": [{"case": case, "criterion": criterion} for case, criterion in decision.violations],
        "before": brief(comparison.before) if comparison else None,
        "after": brief(decision.after),
        "accepted": baseline(decision.accepted) if decision.accepted else None,
    }
    if comparison is None:
        return fields
    change, cases = comparison.change, comparison.scene.cases
    return fields | {
        "shifts": [_flip(move) for move in comparison.moves if move.before.verdict == move.after.verdict],
        "scene": {"added": cases.added, "edited": cases.edited, "removed": cases.removed, **comparison.scene.others},
        "agent_changes": comparison.agent_changes,
        "judge_changes": comparison.judge_changes,
        "change": {"pass_rate": change[0], "interval": change[1:]} if change else None,
        "p_fall": comparison.p_fall,
        "p_rise": comparison.p_rise,
        "unseen_drop": comparison.unseen_drop,
        "metrics": {
            n: {"from": old and old.mean, "to": new and new.mean} for n, (old, new) in comparison.metrics.items()
        },
        "spend": dict(zip(("from", "to"), (spend.model_dump() for spend in comparison.spends), strict=True)),
    }


def baseline(record: Baseline) -> dict[str, Json]:
    return record.model_dump(exclude={"kind", "format"})


def item(entry: Item) -> dict[str, Json]:
    return {
        "case": entry.case.id,
        "attempts": entry.slots,
        "criterion": entry.criterion.id,
        "concern": entry.concern,
        "answer": entry.answer,
        **entry.judgment.model_dump(include={"verdict", "score", "reason"}),
    }


def swap(reading: SwapReading) -> dict[str, Json]:
    return {
        "role": reading.role,
        "bottleneck": reading.bottleneck,
        "conclusion": reading.conclusion,
        "models": [
            {
                "model": reading.model(run),
                **brief(run),
                "headline": explanation.headline(run),
                "metrics": _means(run.metrics),
                "spend": run.spend.model_dump(),
            }
            for run in reading.runs
        ],
    }


def diagnosis(found: Diagnosis) -> dict[str, Json]:
    def suggestion(digest: str) -> dict[str, Json]:
        attempt, record = found.evaluation.attempt(digest), found.suggestions[digest]
        return {
            "case": attempt.case,
            "attempt": attempt.slot,
            "outcome": attempt.outcome,
            "layer": record.layer,
            "evidence": [finding.model_dump() for finding in record.findings],
            "concluded": found.concluded(digest),
        }

    return {
        **brief(found.evaluation),
        "suggestions": list(map(suggestion, found.suggestions)),
        "suggested": {layer: len(group) for layer, group in found.groups().items()},
        "concluded": found.official,
        "partings": [vars(parting) for parting in found.partings()],
    }
