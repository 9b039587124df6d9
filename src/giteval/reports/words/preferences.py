"""Preferences between answers in words."""

from collections.abc import Iterable, Iterator

from giteval.analysis.choosing.preferences import AnswerPair, Leanings, Preferences, RateByCase, leanings
from giteval.analysis.statistics import ALPHA
from giteval.records.base import Json
from giteval.records.choosing.preferences import PreferenceCounts
from giteval.reports.words.phrases import share
from giteval.wording import counted, preview, quoted

_URGENCY = ("pending", "split", "loss", "win", "tie")


def interval(ends: tuple[float, float]) -> str:
    return f"{ends[0]:.1%} to {ends[1]:.1%}"


def tally(counts: PreferenceCounts) -> str:
    said = f"{counts.wins:,} won, {counts.losses:,} lost, {counts.ties:,} tied, {counts.split:,} split"
    said += f", {counts.pending:,} pending" * bool(counts.pending)
    if counts.interval is None:
        return said
    return f"{said}; a win rate of {share(counts.win_rate)} (95% interval {interval(counts.interval)})"


def headline(table: Preferences) -> str:
    older, newer = table.before.short, table.after.short
    if table.has("win") or table.has("loss"):
        return f"Run {newer if table.has('win') else older} is preferred by more than chance."
    if table.counts.pending:
        return "It cannot be told yet which run is preferred."
    return f"Neither {older} nor {newer} is preferred by more than chance." if table.pairs else "No case is shared."


def summary(table: Preferences) -> str:
    overruled = sum(pair.is_overruled for pair in table.pairs)
    people = f" People decided {counted(overruled, 'pair')}." * bool(overruled)
    return f"By {quoted(table.rubric, 200)}, the answers of {table.after.short}: {tally(table.counts)}.{people}"


def leans(rate: RateByCase | None, above: str, below: str) -> str | None:
    """Which way, where that is more than chance."""
    return None if rate is None or rate.p > ALPHA else above if rate.rate > 0.5 else below


def warnings(tables: Iterable[Preferences]) -> Iterator[str]:
    tables = list(tables)
    found = leanings(tables)
    if position := leans(found.first_shown, "first", "second"):
        counts = f"the first in {counted(found.always_first, 'pair')}, and the second in {found.always_second:,}"
        yield f"The judge favours the {position} position. Whichever answer was there, it chose {counts}."
    if found.longer and (length := leans(found.longer, "longer", "shorter")):
        rate = share(max(found.longer.rate, 1 - found.longer.rate))
        yield f"The judge favours the {length} answer, which won {rate} of the time. Check that the rubric wants that."
    pending = [pair for table in tables for pair in table.pairs if pair.outcome == "pending"]
    if pending:
        example = f"{pending[0].case}: {preview(pending[0].reason, 300)}"
        yield f"{counted(len(pending), 'pair')} pending, such as in {example}"


def by_urgency(table: Preferences) -> list[AnswerPair]:
    """One for each case and two answers that were there to choose between."""
    pairs: dict[object, AnswerPair] = {}
    for pair in (pair for pair in table.pairs if pair.is_contested):
        pairs.setdefault((pair.case, pair.answers, pair.outcome), pair)
    return sorted(pairs.values(), key=lambda pair: _URGENCY.index(pair.outcome))


def decision(table: Preferences, pair: AnswerPair) -> str:
    said = {"win": f"{table.after.short} won", "loss": f"{table.before.short} won"}.get(pair.outcome, pair.outcome)
    return said + (f", says {pair.record.author}" if pair.record and pair.is_overruled else "")


def leanings_as_data(found: Leanings) -> dict[str, Json]:
    first, longer = (rate and rate.rate for rate in (found.first_shown, found.longer))
    always = {"always_first": found.always_first, "always_second": found.always_second}
    return {
        "position": {"favours": leans(found.first_shown, "first", "second"), "first_rate": first, **always},
        "length": {"favours": leans(found.longer, "longer", "shorter"), "longer_rate": longer},
    }
