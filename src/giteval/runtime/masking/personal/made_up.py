"""Makes up values of the same shape as people's details. Each is drawn by chance, and not from the real one."""

import re
import string
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from giteval.runtime.masking.personal.clues import ClueKind
from giteval.runtime.masking.personal.finding import find_details

if TYPE_CHECKING:
    from faker import Faker

_TRIES = 500
_LOCALES = {
    "[\u3040-\u30ff]": "ja_JP",
    "[\u4e00-\u9fff]": "zh_CN",
    "[\uac00-\ud7af]": "ko_KR",
    "[\u0400-\u04ff]": "ru_RU",
}


@cache
def _faker(locale: str) -> "Faker":
    from faker import Faker

    return Faker(locale, use_weighting=False)


class MadeUpValues:
    """One real value always gets the same, and two never do."""

    def __init__(self) -> None:
        self._made: dict[tuple[str, str], str] = {}
        self._taken: set[str] = set()
        self._drawn: Counter[str] = Counter()
        self.counts: Counter[ClueKind] = Counter()

    def for_value(self, kind: ClueKind, real: str, seed: str, *, is_first_word: bool = False) -> str:
        """A number comes with no separators, and a phone's as its last seven digits. A name comes word by word."""
        key = ("number" if kind in ("card", "iban", "id") else kind, real.casefold())
        if key not in self._made:
            self._taken.add(real.casefold())
            faker = _faker(next((name for script, name in _LOCALES.items() if re.search(script, real)), "en_US"))
            faker.seed_instance(f"{seed} {self._drawn[seed]}")
            self._drawn[seed] += 1
            tries = (_draw(kind, real, faker, number, is_first_word) for number in range(4 * _TRIES))
            fits = _passes_its_check(real)
            self._made[key] = next(
                (
                    made
                    for at, made in enumerate(tries)
                    if made.casefold() not in self._taken and (at > _TRIES or fits(made))
                ),
                _scrambled(real, faker),
            )
            self._taken.add(self._made[key].casefold())
            self.counts[kind] += 1
        return self._made[key]

    def avoid(self, real: str) -> None:
        self._taken.add(real.casefold())


def _passes_its_check(real: str) -> Callable[[str], bool]:
    """So that a tool which validates a card or an IBAN takes the one as it took the other."""

    def kinds(value: str) -> set[str]:
        return {kind for kind, start, end in find_details(value) if end - start == len(value) and kind != "phone"}

    wanted = kinds(real)
    return lambda made: not wanted or kinds(made) == wanted


def _scrambled(text: str, faker: "Faker") -> str:
    def other(char: re.Match[str]) -> str:
        is_digit = char[0].isdigit()
        # A number that JSON holds cannot start with 0.
        drawn = faker.random.choice(string.digits[char.start() == 0 :] if is_digit else string.ascii_uppercase)
        return str(drawn).lower() if char[0].islower() else str(drawn)

    return re.sub(r"[^\W_]", other, text)


def _draw(kind: ClueKind, real: str, faker: "Faker", number: int, is_first_word: bool) -> str:
    if kind == "name":
        is_whole = not real.isascii() and real.upper() == real.lower()
        return (
            faker.name() if is_whole and len(real) > 1 else faker.first_name() if is_first_word else faker.last_name()
        )
    if kind == "email":
        return f"{faker.user_name()}{number if number > 20 else ''}@example.com"
    if kind == "address":
        return faker.street_name()
    if kind == "phone" and number < _TRIES:
        return faker.numerify("555####")
    if kind == "birth":
        # The year stays, since rules turn on a person's age. Up to 12, a day can be read in either order.
        return re.sub(r"(?<!\d)\d\d?(?!\d)", lambda part: f"{faker.random_int(1, 12):0{len(part[0])}}", real)
    # The card's network and the IBAN's country.
    kept = 2 if kind in ("card", "iban") else 0
    return real[:kept] + _scrambled(real[kept:], faker)
