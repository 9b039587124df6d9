"""How behaviour changed across a suite, in words."""

from weakref import WeakKeyDictionary

from giteval.analysis.behaviour.changes import Behaviour, BehaviourChange, behaviour_between
from giteval.analysis.calls.tool_calls import show_value
from giteval.analysis.gate.comparison import RunComparison
from giteval.records.base import Json
from giteval.reports.words.conversations import turns_in
from giteval.wording import counted, listed, preview

TITLE = "Behaviour that changed"
CAPTION = "in attempts, before and after; it changes no verdict"
_AMOUNTS = {"tool_calls": "tool call", "steps": "step", "turns": "turn", "tokens": "token"}
# It reads every attempt of both runs, and a command words it for several outputs, or a site for several pages.
_FOUND: WeakKeyDictionary[RunComparison, Behaviour] = WeakKeyDictionary()


def of(comparison: RunComparison) -> Behaviour:
    if comparison not in _FOUND:
        _FOUND[comparison] = behaviour_between(comparison, turns_in)
    return _FOUND[comparison]


def _name(name: str) -> str:
    """Backticks mark it as code, so it cannot have any of its own."""
    return "`{}`".format(preview(name, 60).replace("`", "'"))


def _values(values: list[Json]) -> str:
    return preview(" and ".join(map(show_value, values)), 60).replace("`", "'")


def subject(change: BehaviourChange) -> str:
    kind, tool, other = change.trait.kind, _name(change.trait.tool), _name(change.trait.other)
    if kind in _AMOUNTS:
        noun = _AMOUNTS[kind]
        if change.above is None:
            return f"More {noun}s than is usual for the case"
        return f"More than {counted(change.above, noun)}" if change.above else f"Any {noun} at all"
    return {
        "tool": f"{tool} is called",
        "repeat": f"{tool} is called more than once",
        "order": f"{tool} before {other}",
        "argument": f"{tool} is given {other}",
        "usual_value": f"{tool} is given the same {other} as it usually was",
        "value": f"{tool} is given {other} = {_values(list(change.values))}",
    }[kind]


def sentence(change: BehaviourChange) -> str:
    counts = "{:,} of {:,} → {:,} of {:,}".format(*change.counts[:4])
    moved = f"{len(change.moved):,} of " * (len(change.moved) < change.cases)
    said = f"{subject(change)}: {counts}, in {moved}{counted(change.cases, 'case')}"
    if change.means:
        return "{} (on average {:,.1f} → {:,.1f})".format(said, *change.means)
    if change.trait.kind == "usual_value":
        return f"{said} (in {preview(change.moved[0], 40)}, {' → '.join(map(_values, change.values))})"
    return f"{said} ({listed((preview(case, 40) for case in change.moved), 3)})"


def headline(found: Behaviour) -> str:
    if not found.changes:
        return gap(found) or ""
    first, *others = found.changes
    return f"Its behaviour changed{f' in {len(others) + 1:,} ways' * bool(others)}. {sentence(first)}."


def gap(found: Behaviour) -> str | None:
    """Nothing is said of an agent whose calls were never known, since most such have no tools."""
    if not any(found.unknown) or found.unknown == found.attempts:
        return None
    before, after = (f"{n:,} of {total:,}" for n, total in zip(found.unknown, found.attempts, strict=True))
    return f"The tool calls of {before} attempts before and {after} after are unknown, so they were not compared."


def calls_unknown(found: Behaviour) -> dict[str, int]:
    return dict(zip(("from", "to"), found.unknown, strict=True))


def as_data(found: Behaviour) -> dict[str, Json]:
    def change(one: BehaviourChange) -> dict[str, Json]:
        kind, tool, other, _ = one.trait
        return {
            "kind": kind,
            "tool": tool or None,
            "before_tool": other if kind == "order" else None,
            "argument": other if other and kind != "order" else None,
            "from": {"attempts": one.counts.before, "of": one.counts.n_before},
            "to": {"attempts": one.counts.after, "of": one.counts.n_after},
            "cases": one.moved,
            "p": one.p,
            "text": sentence(one),
        }

    return {
        "changes": list(map(change, found.changes)),
        "calls_unknown": calls_unknown(found),
    }
