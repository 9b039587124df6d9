"""What `--json` prints. Programs depend on these keys: add to them, and never rename one."""

from collections.abc import Iterable
from dataclasses import asdict

from giteval.analysis import slices
from giteval.analysis.across_runs.bisection import Bisection
from giteval.analysis.across_runs.case_history import CaseInRun
from giteval.analysis.choosing.preferences import Preferences, leanings
from giteval.analysis.diagnosis.suggestions import Diagnosis
from giteval.analysis.divergences import Rerun
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.figures.changes import Figure
from giteval.analysis.gate.comparison import CriterionChange, Flip
from giteval.analysis.gate.decision import Gate
from giteval.analysis.human.people_rates import PeopleRates, people_rates
from giteval.analysis.human.review_queue import ReviewItem
from giteval.analysis.human.sampling import LabelRequest
from giteval.analysis.statistics import pass_at, pass_hat
from giteval.analysis.verdicts import summarise
from giteval.errors import Problem
from giteval.records.base import Json
from giteval.records.judgments import Baseline, Mean
from giteval.records.runs import Trace
from giteval.reports.words import behaviour, code, facts, findings, phrases, preferences, replays

_MAX_K = 20


def problems(found: Iterable[Problem]) -> list[dict[str, str]]:
    return [{"where": problem.where, "message": problem.message} for problem in found]


def means_of(metrics: dict[str, Mean]) -> dict[str, float | None]:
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
        "pass_rate": evaluation.pass_rate,
        "quick": run.quick and run.quick.model_dump(),
        "variant": run.overrides.label or None,
        "matrix": run.matrix and run.matrix.id,
    }


def _until_sure(evaluation: Evaluation, ruled_out: float | None) -> dict[str, Json] | None:
    if (plan := evaluation.run.looks) is None:
        return None
    return {
        "calls": evaluation.spend.calls,
        "saved": evaluation.spared,
        "margin": plan.margin,
        "ruled_out": ruled_out,
        "looks": [look.attempts for look in plan.looks],
    }


def case_in_run(entry: CaseInRun) -> dict[str, Json]:
    run = entry.evaluation.run
    return {
        "run": run.id,
        "revision": entry.evaluation.revision_hash,
        "scope": run.scope,
        "started_at": run.started_at,
        "commit": run.code.commit if run.code else None,
        "dirty": run.code.dirty if run.code else None,
        **entry.result.model_dump(exclude={"id", "attempts", "criteria", "metrics", "figures"}),
        "baseline": entry.is_baseline,
        "edited": entry.edits,
    }


def _slice(one: slices.Slice) -> dict[str, Json]:
    return {
        "summary": summarise(one.cases),
        "passes": one.passes,
        "attempts": one.planned,
        "undecided": one.undecided,
        "pass_rate": one.pass_rate,
    }


def _slice_change(one: slices.SliceChange) -> dict[str, Json]:
    return {
        "tag": one.tag,
        "cases": len(one.after.cases),
        "uncompared": one.uncompared,
        "from": _slice(one.before),
        "to": _slice(one.after),
        "change": _change(one.change),
    }


def _change(change: tuple[float, float, float] | None) -> dict[str, Json] | None:
    return {"pass_rate": change[0], "interval": change[1:]} if change else None


def result(evaluation: Evaluation) -> dict[str, Json]:
    cases = list(evaluation.cases.values())
    revision = evaluation.revision
    ks = range(1, min(_MAX_K, *(case.due for case in cases)) + 1)
    is_rated = evaluation.pass_rate is not None
    return {
        **brief(evaluation),
        "parent": revision.parent if revision else None,
        "resume_of": evaluation.run.resume_of,
        "reused": len(evaluation.homes),
        "stopped": revision.stopped if revision else None,
        "cases": [
            case.model_dump(exclude={"attempts", "course", "figures"})
            | {"metrics": means_of(evaluation.metrics_over([case.id])), "spared": case.spared}
            for case in cases
        ],
        "tags": [
            {"tag": one.tag, "cases": len(one.cases), "unrun": one.unrun, **_slice(one)}
            for one in slices.of_run(evaluation)
        ],
        "criteria": {name: tally.model_dump() for name, tally in evaluation.criteria.items()},
        "metrics": means_of(evaluation.metrics),
        "metric_counts": {name: value.model_dump(exclude={"mean"}) for name, value in evaluation.metrics.items()},
        "metric_tracks": {name: both.model_dump() for name, both in revision.tracks.items()} if revision else {},
        "pass_hat_k": {str(k): pass_hat(cases, k) if is_rated else None for k in ks},
        "pass_at_k": {str(k): pass_at(cases, k) if is_rated else None for k in ks},
        "spend": evaluation.spend.model_dump(),
        "judge_spend": revision.judge_spend.model_dump() if revision else None,
        "caveats": phrases.caveats(evaluation),
        "until_sure": _until_sure(evaluation, revision.ruled_out if revision else None),
        "replay": replays.as_data(evaluation),
        "corrected": corrected(people_rates(evaluation)),
    }


def corrected(rates: PeopleRates | None) -> dict[str, Json] | None:
    return asdict(rates) if rates else None


def ask(asked: LabelRequest) -> dict[str, Json]:
    place = {
        "sample": asked.mark,
        "case": asked.case.id,
        "attempt": asked.attempt.slot,
        "criterion": asked.criterion.id,
    }
    return place | facts.flat(facts.to_label(asked))


def attempts(evaluation: Evaluation, cases: Iterable[str]) -> list[dict[str, Json]]:
    """One flat row for each attempt."""
    rows = []
    for judged in (judged for case in cases for judged in evaluation.attempts_at(case)):
        attempt = judged.attempt
        case = evaluation.definitions.cases[judged.attempt.case]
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
        row |= attempt.model_dump(
            include={
                "tool_calls",
                "unconfirmed_calls",
                "turns",
                "interrupts",
                "first_token",
                "models",
                "replayed",
                "divergence",
            },
            exclude_none=True,
        )
        row |= {"world": attempt.world.state} if attempt.world else {}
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
        "direction": flip.direction,
        "cause": flip.cause,
        "significant": flip.significant,
        "passes": {"from": flip.before.passes, "to": flip.after.passes, "n": flip.after.n, "k": flip.after.k},
        "spared": flip.after.spared,
        "criteria": [
            {"id": name, "from": old.model_dump(), "to": new.model_dump(), "reason": flip.reasons.get(name)}
            for name, old, new in flip.criteria
        ],
        "answers": {"from": before and before.attempt.answer, "to": after and after.attempt.answer},
    }


def _figure(figure: Figure) -> dict[str, Json]:
    change = figure.change
    return {
        "kind": figure.kind,
        "name": figure.name,
        "from": figure.before,
        "to": figure.after,
        "change": change and change.change,
        "interval": change and change.interval,
        "relative": figure.is_ratio,
        "p": figure.test and figure.test.p,
        "significant": figure.has_moved,
        "cases": figure.cases,
        "unknown": figure.unknown,
    }


def preference(table: Preferences) -> dict[str, Json]:
    return {
        "rubric": table.rubric,
        "from": table.before.run.id,
        "to": table.after.run.id,
        **table.counts.model_dump(),
        "significant": table.has("win") or table.has("loss"),
        "overruled": sum(pair.is_overruled for pair in table.pairs),
        **preferences.leanings_as_data(leanings([table])),
        "warnings": list(preferences.warnings([table])),
    }


def _base(gate: Gate) -> dict[str, Json] | None:
    if (base := gate.decision.base) is None:
        return None
    held = gate.base_comparison
    return {
        "name": base.name,
        "commit": base.commit,
        "run": base.result.run if base.result else None,
        "cases": held.scene.cases.shared if held else [],
        "flips": [_flip(flip) for flip in held.flips] if held else [],
    }


def is_comparable(decision: Gate) -> bool:
    return decision.comparison.scene.matches if decision.comparison else bool(decision.accepted)


def _criterion(change: CriterionChange) -> dict[str, Json]:
    sides = (change.side(at) for at in (0, 1))
    counts = (tally.model_dump() | {"attempts": due} for tally, due in sides)
    return {"id": change.name, **dict(zip(("from", "to"), counts, strict=True)), "worse": change.worse}


def gate(decision: Gate) -> dict[str, Json]:
    comparison = decision.comparison
    fields: dict[str, Json] = {
        "verdict": decision.verdict,
        "comparable": is_comparable(decision),
        "reasons": findings.reasons(decision) + findings.notes(decision),
        "waivers": findings.waivers(decision),
        "remarks": findings.remarks(decision),
        "findings": [
            finding.model_dump(mode="json") | {"role": role[:-1]}
            for role in ("reasons", "waivers", "remarks")
            for finding in getattr(decision.decision, role)
        ],
        "base": _base(decision),
        "flips": [_flip(flip) for flip in comparison.flips] if comparison else [],
        "worse": list(map(_flip, decision.worse)),
        "red_lines": [{"case": case, "criterion": criterion} for case, criterion in decision.violations],
        "before": brief(comparison.before) if comparison else None,
        "after": brief(decision.after),
        "accepted": baseline(decision.accepted) if decision.accepted else None,
        "verdict_unaccepted": decision.unaccepted and decision.unaccepted.outcome,
        "until_sure": _until_sure(decision.after, decision.ruled_out),
        "replay": replays.as_data(decision.after),
        "preference": preference(decision.preferences) if decision.preferences else None,
    }
    if comparison is None:
        return fields
    cases = comparison.scene.cases
    return fields | {
        "shifts": [_flip(move) for move in comparison.moves if move.before.verdict == move.after.verdict],
        "criteria": list(map(_criterion, comparison.criteria)),
        "behaviour": behaviour.as_data(behaviour.of(comparison)),
        "scene": {
            "added": cases.added,
            "edited": cases.edited,
            "removed": cases.removed,
            **comparison.scene.others,
        },
        "renamed": cases.renamed,
        "agent_changes": comparison.agent_changes,
        "code": code.as_data(decision.code) if decision.code else None,
        "changed_calls": comparison.changed_calls,
        "judge_changes": comparison.judge_changes,
        "change": _change(comparison.change),
        "tags": list(map(_slice_change, slices.of_comparison(comparison))),
        "undecided": dict(zip(("from", "to"), comparison.undecided, strict=True)),
        "p_fall": comparison.p_fall,
        "p_rise": comparison.p_rise,
        "unseen_drop": comparison.unseen_drop,
        "metrics": {
            n: {"from": old and old.mean, "to": new and new.mean} for n, (old, new) in comparison.metrics.items()
        },
        "figures": list(map(_figure, comparison.figures)),
        "spend": dict(zip(("from", "to"), (spend.model_dump() for spend in comparison.spends), strict=True)),
    }


def baseline(record: Baseline) -> dict[str, Json]:
    return record.model_dump(exclude={"kind"})


def item(entry: ReviewItem) -> dict[str, Json]:
    return {
        "case": entry.case.id,
        "attempts": entry.slots,
        "criterion": entry.criterion.id,
        "concern": entry.concern,
        "answer": entry.answer,
        **entry.judgment.model_dump(include={"verdict", "score", "reason"}),
    }


def diagnosis(found: Diagnosis) -> dict[str, Json]:
    def suggestion(digest: str) -> dict[str, Json]:
        attempt = found.evaluation.attempt(digest)
        record = found.suggestions[digest]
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


def bisection(found: Bisection) -> dict[str, Json]:
    narrowed = found.narrowed
    span = {"good": narrowed.good, "bad": narrowed.bad, "commits": narrowed.suspects}
    return {
        "commit": found.commit,
        "status": narrowed.ending,
        "reason": found.reason,
        "range": None if found.commit else span,
        "probability": narrowed.probability,
        "diff": found.diff,
        "cases": found.cases,
        "evidence": [
            {
                "commit": tried.commit,
                "subject": tried.subject,
                **vars(tried.total),
                "cases": {name: vars(seen) for name, seen in tried.cases.items()},
                "runs": tried.runs,
                "skipped": tried.skipped,
            }
            for tried in found.evidence
        ],
        "calls": found.calls,
        "reused_calls": found.reused_calls,
        "replay": found.replay and found.replay.model_dump(exclude={"drawn_in"}),
        "notices": found.notices,
    }


def steps(trace: Trace | None) -> list[dict[str, Json]] | None:
    """Each has the number by which `diagnose` cites it."""
    return (
        [{"step": at, **step.model_dump(exclude_none=True)} for at, step in enumerate(trace.steps, 1)]
        if trace
        else None
    )


def rerun(found: Rerun) -> dict[str, Json]:
    attempt = found.judged.attempt
    return {
        "run": found.was.attempt.run,
        "case": attempt.case,
        "attempt": attempt.slot,
        "state": found.state,
        "was": found.was.state,
        "answer": attempt.answer,
        "error": str(attempt.error) if attempt.error else None,
        "steps": steps(found.trace) or [],
        "criteria": {
            c.id: j.model_dump(include={"verdict", "score", "reason"}) for c, j in found.judged.judgments if j
        },
        "replayed_requests": attempt.replayed.requests if attempt.replayed else 0,
        "divergence": attempt.divergence and attempt.divergence.model_dump(),
        "refused": found.refused,
        "notices": found.notices,
    }
