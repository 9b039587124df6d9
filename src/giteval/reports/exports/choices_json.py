"""What `--json` prints of a matrix and of preferences. As in `as_json`, no key is ever renamed."""

from collections.abc import Iterable

from giteval.analysis import explanation
from giteval.analysis.choosing.matrix import Level, MatrixReading, VariantResult
from giteval.analysis.choosing.preferences import Preferences, leanings
from giteval.records.base import Json
from giteval.reports.exports.as_json import brief, means_of, preference
from giteval.reports.words import matrix as words
from giteval.reports.words.preferences import leanings_as_data


def _level(level: Level | None) -> dict[str, Json] | None:
    return vars(level) if level else None


def _variant(variant: VariantResult) -> dict[str, Json]:
    run = variant.run
    return brief(run) | {
        "name": run.run.variant,
        "label": variant.label,
        "params": run.agent.params | dict(run.run.overrides.params),
        "models": run.agent.models,
        "interval": variant.pass_rate and variant.pass_rate.interval,
        "among_best": variant.is_among_best,
        "red_line": variant.crosses_red_line,
        "spared": run.spared,
        "spend": run.spend.model_dump(),
        "cost": _level(variant.cost),
        "latency": _level(variant.latency),
        "metrics": means_of(run.metrics),
    }


def _ranking(reading: MatrixReading) -> dict[str, Json] | None:
    tables = reading.preferences.values()
    ranking = [{"run": v.run.run.id, "strength": s.share, "interval": s.interval} for v, s in reading.ranking]
    # Two variants are one pair of runs, as in a comparison.
    only = preference(next(iter(tables))) if len(tables) == 1 else {}
    whole = {"rubric": reading.place.rubric, "ranking": ranking, "pending": reading.pending_pairs}
    return (
        only | whole | {"between": list(map(preference, tables))} | leanings_as_data(leanings(tables))
        if tables
        else None
    )


def matrix(reading: MatrixReading, notices: Iterable[str]) -> dict[str, Json]:
    fields: dict[str, Json] = {
        "matrix": reading.place.id,
        "variants": list(map(_variant, reading.variants)),
        "best": reading.best and reading.best.run.run.id,
        "cheapest": reading.cheapest and reading.cheapest.run.run.id,
        "conclusion": " ".join(words.conclusion(reading)),
        "preference": _ranking(reading),
        "notices": [*words.notes(reading), *notices],
    }
    if (swap := reading.swap) is None:
        return fields
    models = [
        {"model": swap.model(v.run), "headline": explanation.headline(v.run), **_variant(v)} for v in reading.variants
    ]
    return fields | {"role": swap.role, "bottleneck": swap.bottleneck, "conclusion": swap.conclusion, "models": models}


def pairs(table: Preferences) -> list[dict[str, Json]]:
    return [
        {
            "case": pair.case,
            "attempt": pair.slot,
            "outcome": pair.outcome,
            "by": pair.record and pair.record.by,
            "reason": pair.reason,
            "answers": dict(zip(("from", "to"), pair.answers, strict=True)),
        }
        for pair in table.pairs
    ]
