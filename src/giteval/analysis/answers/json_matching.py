"""How one JSON value differs from another. True is not 1, 2 is 2.0, and text is compared in its composed form."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from giteval.analysis.answers.folding import composed
from giteval.analysis.answers.pairing import most_pairs
from giteval.records.base import Json
from giteval.records.definitions import Criterion
from giteval.wording import preview

# Each is held against every other.
MOST_UNORDERED = 1000

_Path = tuple[str | int, ...]
_ABSENT = object()


class TooManyItemsError(Exception):
    """An array is too long to be paired."""


def _canonical(value: Json) -> Json:
    if isinstance(value, dict):
        return {composed(key): _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_canonical, value))
    if isinstance(value, str):
        return composed(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _key(value: Json) -> str:
    return json.dumps(_canonical(value), sort_keys=True)


def same_json(first: Json, second: Json) -> bool:
    return _key(first) == _key(second)


def _shown(value: Json) -> str:
    return preview(json.dumps(_canonical(value), ensure_ascii=False).encode(errors="replace").decode(), 40)


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


@dataclass(frozen=True)
class JsonMatcher:
    """Each setting holds at every depth."""

    # An object may have other keys.
    partial: bool = False
    unordered: bool = False
    tolerance: float = 0

    @classmethod
    def of(cls, criterion: Criterion) -> "JsonMatcher":
        return cls(bool(criterion.partial), bool(criterion.unordered), criterion.tolerance or 0)

    def fits(self, actual: Json, wanted: Json) -> bool:
        return next(self._differing(actual, wanted, ()), None) is None

    def differences(self, actual: Json, wanted: Json) -> list[str]:
        """A short line for each path that differs."""
        return sorted(self._line(*found) for found in self._differing(actual, wanted, ()))

    def _line(self, path: _Path, actual: Json, wanted: Json) -> str:
        place = preview("root" + "".join(f"[{step!r}]" for step in path))
        if actual is _ABSENT:
            return f"{place} is missing"
        if wanted is _ABSENT:
            return f"{place} is not wanted"
        is_near = self.tolerance and _is_number(actual) and _is_number(wanted)
        within = f"within {Decimal(str(self.tolerance)).normalize():f} of " if is_near else ""
        return f"{place} is {_shown(actual)}, not {within}{_shown(wanted)}"

    def _differing(self, actual: Json, wanted: Json, path: _Path) -> Iterator[tuple[_Path, Json, Json]]:
        if isinstance(actual, dict) and isinstance(wanted, dict):
            given, asked = ({composed(key): item for key, item in side.items()} for side in (actual, wanted))
            for key in asked if self.partial else asked | given:
                yield from self._differing(given.get(key, _ABSENT), asked.get(key, _ABSENT), (*path, key))
        elif isinstance(actual, list) and isinstance(wanted, list):
            for at, item, wanted_item in self._side_by_side(actual, wanted):
                yield from self._differing(item, wanted_item, (*path, at))
        elif not self._is_equal(actual, wanted):
            yield path, actual, wanted

    def _is_equal(self, actual: Json, wanted: Json) -> bool:
        if _is_number(actual) and _is_number(wanted):
            # In decimals, so that 0.4 is within 0.1 of 0.3.
            gap = abs(Decimal(str(actual)) - Decimal(str(wanted))) if self.tolerance else None
            return bool(actual == wanted or (gap is not None and gap <= Decimal(str(self.tolerance))))
        if isinstance(actual, str) and isinstance(wanted, str):
            return composed(actual) == composed(wanted)
        return actual is wanted

    def _side_by_side(self, actual: list[Json], wanted: list[Json]) -> Iterator[tuple[int, Json, Json]]:
        """The items that are still to be compared, each with its place in `actual`, or past its end."""
        left, lacking = dict(enumerate(actual)), wanted
        if self.unordered:
            left, lacking = self._unpaired(left, lacking)
        for number, (at, item) in enumerate(left.items()):
            yield at, item, lacking[number] if number < len(lacking) else _ABSENT
        for at, item in enumerate(lacking[len(left) :], len(actual)):
            yield at, _ABSENT, item

    def _unpaired(self, left: dict[int, Json], lacking: list[Json]) -> tuple[dict[int, Json], list[Json]]:
        # With a tolerance, an equal item may be the only partner of another.
        if not self.tolerance:
            places: dict[str, list[int]] = {}
            for at in reversed(left):
                places.setdefault(_key(left[at]), []).append(at)
            unequal = []
            for item in lacking:
                if equal := places.get(_key(item)):
                    del left[equal.pop()]
                else:
                    unequal.append(item)
            lacking = unequal
        if len(left) * len(lacking) > MOST_UNORDERED**2:
            raise TooManyItemsError(
                f"over {MOST_UNORDERED:,} items of an array would have to be paired. Use a python check"
            )
        pairs = most_pairs([at for at, item in left.items() if self.fits(item, wanted)] for wanted in lacking)
        for at in pairs.values():
            del left[at]
        return left, [item for number, item in enumerate(lacking) if number not in pairs]
