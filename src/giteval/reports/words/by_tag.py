"""The figures of each tag as text, the same in every kind of report."""

from giteval.analysis.slices import Slice, SliceChange
from giteval.analysis.verdicts import summarise
from giteval.reports.words import phrases

RUN_HEADER = ("Tag", "Cases", "Attempts")
CHANGE_HEADER = ("Tag", "Cases", "Before", "After", "Change (95% interval)")
# Of the rest, a page folds them away and a comment counts them.
AT_FIRST = 20
_VERDICTS = {"pass": "passed", "fail": "failed"}


def name(tag: str | None) -> str:
    return "(no tag)" if tag is None else tag


def run_row(one: Slice) -> tuple[str, str, str]:
    counts = {_VERDICTS.get(verdict, verdict): count for verdict, count in summarise(one.cases).items()}
    cases = ", ".join(f"{count:,} {what}" for what, count in (counts | {"not run": one.unrun}).items() if count)
    return name(one.tag), cases, phrases.passes(one.cases)


def change_row(one: SliceChange) -> tuple[str, str, str, str, str]:
    compared = len(one.after.cases)
    cases = f"{compared:,}" + (f" of {compared + one.uncompared:,}" if one.uncompared else "")
    if not compared:
        return name(one.tag), cases, "", "", "not compared"
    return name(one.tag), cases, phrases.rate(one.before.cases), phrases.rate(one.after.cases), _change(one)


def _change(one: SliceChange) -> str:
    change, low, high = (100 * value for value in one.change or (0, 0, 0))
    if not one.is_decided:
        return phrases.least_change(change) if change else "undecided"
    return f"{change:+.1f} points ({low:+.1f} to {high:+.1f})"
