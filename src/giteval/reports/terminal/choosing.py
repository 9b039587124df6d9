"""A matrix of variants, and preferences between answers."""

from collections.abc import Iterable, Iterator
from functools import partial

from giteval.analysis.choosing.matrix import MatrixReading
from giteval.analysis.choosing.preferences import AnswerPair, Preferences
from giteval.reports.terminal.layout import bold, capped, dim, line, notes, paragraphs, table
from giteval.reports.words import matrix as words
from giteval.reports.words import phrases, preferences
from giteval.wording import counted, preview, quoted

_SCORES_SHOWN = 3


def matrix(reading: MatrixReading, notices: Iterable[str] = ()) -> str:
    scores = words.scores(reading, _SCORES_SHOWN)
    rows = [
        (
            *(variant.label, *words.pass_rate(variant), *(column[index] for column in scores.values())),
            phrases.money(variant.cost.value if variant.cost else None),
            phrases.seconds(variant.latency.value if variant.latency else None),
            *(variant.run.short, words.standing(reading, variant)),
        )
        for index, variant in enumerate(reading.ranked)
    ]
    header = ("variant", "passed", "95% interval", *scores, "cost each", "latency", "run", "")
    ranks = [
        (place, variant.label, f"{phrases.share(own.share)} ({preferences.interval(own.interval)})")
        for place, (variant, own) in enumerate(reading.ranking, 1)
    ]
    pairs = [line(preferences.summary(one)) for one in reading.preferences.values() if len(reading.runs) == 2]
    title = f"{reading.runs[0].run.scope}: {counted(len(rows), 'variant')}"
    return paragraphs(
        [
            line(bold(title), dim(f"(matrix {reading.place.id})")),
            *(line(s, indent=2) for s in words.conclusion(reading)),
        ],
        table(rows, header),
        pairs or (table(ranks, ("", "by preference", "strength (95% interval)")) if ranks else []),
        notes([*words.notes(reading), *notices]),
    )


def _pair(table_: Preferences, pair: AnswerPair) -> Iterator[str]:
    yield line(
        bold(pair.case),
        f"attempt {pair.slot}: {preferences.decision(table_, pair)}.",
        preview(pair.reason, 300),
        indent=2,
    )
    for side, answer in zip((table_.before, table_.after), pair.answers, strict=True):
        yield line(dim(f"{side.short}: {quoted(answer, 160)}"), indent=6)


def preference(found: Preferences, most_pairs: int | None, case: str | None = None) -> str:
    pairs = [pair for pair in preferences.by_urgency(found) if case in (None, pair.case)]
    more = f"more. `giteval review {found.after.short} --against {found.before.short} --all` lists them."
    return paragraphs(
        [
            line(bold(preferences.headline(found))),
            line(preferences.summary(found), indent=2),
            *(line(warning, indent=2) for warning in preferences.warnings([found])),
        ],
        capped(pairs, most_pairs, partial(_pair, found), more, indent=2),
    )
