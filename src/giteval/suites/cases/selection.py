"""Which cases `--cases` and `--tags` pick."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches

from giteval.errors import Problem, nearest
from giteval.records.definitions import Case
from giteval.wording import listed

_TAGS_NAMED = 50


def _named(words: Sequence[str], known: Collection[str]) -> set[str]:
    """Commas separate names, unless a name itself holds one. Words that name nothing never mean all."""
    return {part for word in words for part in ([word] if word in known else filter(None, word.split(",")))} or {""}


def select_cases(names: Sequence[str] | None, known: Collection[str], problems: list[Problem]) -> set[str]:
    if not names or not known:
        return set(known)
    wanted = _named(names, known)
    unknown = sorted(wanted - set(known))
    problems += [Problem("--cases", f"there is no case {name!r}. {nearest(name, known)}") for name in unknown]
    return wanted


def select_tagged(
    tags: Sequence[str] | None, cases: Mapping[str, Case], among: set[str], problems: list[Problem]
) -> set[str]:
    """Those of `among` that have any of the tags."""
    if not tags or not cases:
        return among
    known = {tag for case in cases.values() for tag in case.tags}
    wanted = _named(tags, known)
    picked = {name for name, case in cases.items() if name in among and wanted.intersection(case.tags)}
    unknown = sorted(wanted - known)
    problems += [Problem("--tags", f"no case has the tag {tag!r}. {_choices(tag, known)}") for tag in unknown]
    if not (picked or unknown) and among <= cases.keys():
        message = f"none of --cases is tagged {listed(map(repr, sorted(wanted)))}. Leave out one of the two options."
        problems.append(Problem("--tags", message))
    return picked


def _choices(wrong: str, known: Collection[str]) -> str:
    if not known:
        return "No case has any: add `tags` to the cases, or pick them with --cases."
    closest_first = dict.fromkeys([*get_close_matches(wrong, known), *sorted(known)])
    return f"Use one of: {listed(map(repr, closest_first), _TAGS_NAMED)}."
