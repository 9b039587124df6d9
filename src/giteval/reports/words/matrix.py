"""A matrix in words."""

from collections.abc import Callable, Iterator

from giteval.analysis.choosing.matrix import Level, MatrixReading, VariantResult
from giteval.reports.words import figures, phrases, preferences
from giteval.wording import counted, listed


def with_interval(level: Level | None, show: Callable[[float], str]) -> tuple[str, str]:
    """The second is empty where there is no interval."""
    if level is None:
        return "unknown", ""
    return show(level.value), "{} to {}".format(*map(show, level.interval)) if level.interval else ""


def pass_rate(variant: VariantResult) -> tuple[str, str]:
    cases = variant.run.cases.values()
    return (phrases.rate(cases), "") if phrases.gaps(cases) else with_interval(variant.pass_rate, phrases.share)


def standing(reading: MatrixReading, variant: VariantResult) -> str:
    marks = {
        "best": variant is reading.best,
        "among the best": variant.is_among_best and reading.best not in (None, variant),
        "not ruled out": variant.is_among_best and reading.best is None,
        "cheapest of them": variant is reading.cheapest and sum(v.is_among_best for v in reading.variants) > 1,
        "crosses a red line": variant.crosses_red_line,
        "worse": not (variant.is_among_best or variant.crosses_red_line),
        f"{counted(variant.run.spared, 'attempt')} saved": variant.run.is_short,
    }
    return ", ".join(mark for mark, applies in marks.items() if applies)


def scores(reading: MatrixReading, most: int) -> dict[str, list[str]]:
    """By title, the mean of each variant in the order of `ranked`."""
    runs = [variant.run for variant in reading.ranked]
    card = runs[0].definitions.suite.scorecard
    names = card.metrics if len(card.metrics) <= most else [*phrases.headline_metrics(runs[0]), *card.custom]
    found = {
        figures.title("metric", name): [phrases.mean_so_far(run.metrics.get(name)) for run in runs]
        for name in names
        if any(name in run.metrics and (run.metrics[name].scored or run.metrics[name].pending) for run in runs)
    }
    for name in runs[0].criteria:
        means = [run.criteria[name].score if name in run.criteria else None for run in runs]
        if name not in names and any(mean is not None for mean in means):
            found[figures.title("criterion", name)] = [figures.amount("criterion", mean) for mean in means]
    return dict(list(found.items())[:most])


def _named(variant: VariantResult) -> str:
    return f'"{variant.label}"'


def _why_undecided(reading: MatrixReading) -> str:
    if reading.absent:
        return f"{counted(reading.absent, 'variant')} of it cannot be read here, so no best can be named."
    if not reading.is_alike:
        return "Its runs were not judged by the same rules. Judge them alike with `giteval judge RUN --suite SUITE`."
    return "No best can be named yet, since some attempts are pending or missing."


def _cheapest(reading: MatrixReading, group: list[VariantResult]) -> str:
    if (cheapest := reading.cheapest) is None or cheapest.cost is None:
        unknown = listed(_named(variant) for variant in group if variant.cost is None)
        return f"The cost of {unknown} is unknown, so none is named the cheapest."
    each = f"{phrases.money(cheapest.cost.value)} an attempt"
    dearest = max(variant.cost.value for variant in group if variant.cost)
    if round(dearest - cheapest.cost.value, 12) == 0:
        return f"They all cost {each}."
    return f"The cheapest of them is {_named(cheapest)}, at {each} against up to {phrases.money(dearest)}."


def on_passes(reading: MatrixReading) -> Iterator[str]:
    if (best := reading.best) is None:
        yield _why_undecided(reading)
    else:
        group = [variant for variant in reading.ranked if variant.is_among_best]
        rate = phrases.share(best.run.pass_rate)
        if best.crosses_red_line:
            yield "Every variant crosses a red line, so none is fit to ship."
        if len(group) == 1:
            why = " or crosses a red line" * any(v.crosses_red_line for v in reading.variants if v is not best)
            yield f"The best is {_named(best)}, which passes {rate}. Every other is worse by more than chance{why}."
        else:
            others = listed(map(_named, group[1:]), 8)
            yield f"The best is {_named(best)}, which passes {rate}. These cannot be told from it: {others}."
            yield _cheapest(reading, group)


def conclusion(reading: MatrixReading) -> Iterator[str]:
    yield from on_passes(reading)
    if reading.ranking:
        first = reading.ranking[0][0]
        close = listed(map(_named, reading.not_outdone_by(first)), 8)
        rest = f"but not by more than chance over {close}" if close else "over every other by more than chance"
        yield f"The judge prefers the answers of {_named(first)}, {rest}."
    if swap := reading.swap:
        yield swap.conclusion


def notes(reading: MatrixReading) -> Iterator[str]:
    yield from preferences.warnings(reading.preferences.values())
    if not (reading.is_settled or reading.absent) and reading.is_alike:
        is_lost = any(case.unknown and case.missing for run in reading.runs for case in run.cases.values())
        yield f"`giteval resume {reading.place.id}{' --replace-unknown' * is_lost}` goes on with what is undecided."
