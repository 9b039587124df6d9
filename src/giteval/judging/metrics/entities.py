"""Finds an entity in a text, by seven levels from strict to loose.

At every level the numbers must agree, and a match starts and ends at the edge of a word.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from giteval.analysis.text import fold, has_han, tokens, words

LEVELS = ("exact", "folded", "without punctuation", "alias", "shortened", "nearby words", "similar")
MIN_SIMILARITY = 0.9
_WINDOW_SLACK = 3
_CHINESE_DIGITS = set("零〇一二两三四五六七八九十百千万亿")
_NUMBER_WORDS = {
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty", "thirty"),
    *("forty", "fifty", "sixty", "seventy", "eighty", "ninety", "hundred", "thousand", "million", "billion"),
}


def _plain_words(text: str) -> list[str]:
    return [re.sub(r",(?=\d{3})", "", word) for word in words(text)]


def numbers(found: Sequence[str]) -> list[str]:
    """A run of Chinese numerals is one number."""
    result: list[str] = []
    for index, word in enumerate(found):
        if word in _CHINESE_DIGITS and index and found[index - 1] in _CHINESE_DIGITS:
            result[-1] += word
        elif word in _CHINESE_DIGITS or word in _NUMBER_WORDS or word[-1].isdigit():
            result.append(word)
    return result


class _Literal:
    def __init__(self, text: str) -> None:
        self._text = text
        self._inside = {position for token in tokens(text) for position in range(token.start() + 1, token.end())}
        pairs = (i for i in range(1, len(text)) if text[i] in _CHINESE_DIGITS and text[i - 1] in _CHINESE_DIGITS)
        self._inside.update(pairs)

    def holds(self, part: str) -> bool:
        found = re.finditer(f"(?={re.escape(part)})", self._text)
        return any(not {match.start(), match.start() + len(part)} & self._inside for match in found)


class Haystack:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _exact(self) -> _Literal:
        return _Literal(self._text)

    @cached_property
    def _folded(self) -> _Literal:
        return _Literal(fold(self._text))

    @cached_property
    def words(self) -> list[str]:
        return _plain_words(self._text)

    def level(self, entity: str, aliases: Sequence[str] = ()) -> str | None:
        """The first level at which it is found."""
        entity = entity.strip()
        short = re.sub(r"^(?:the|an?)\s+", "", re.sub(r"\s*\([^)]*\)", "", fold(entity)).strip())
        wanted = _plain_words(entity)
        tests: tuple[Callable[[], bool], ...] = (
            lambda: entity in self._text and self._exact.holds(entity),
            lambda: self._folded.holds(fold(entity)),
            lambda: self._run_together(wanted),
            lambda: any(self._run_together(_plain_words(alias)) for alias in aliases),
            lambda: numbers(_plain_words(short)) == numbers(wanted) and self._run_together(_plain_words(short)),
            lambda: self._nearby(wanted),
            lambda: self._similar(wanted),
        )
        return next((level for level, test in zip(LEVELS, tests, strict=True) if entity and test()), None)

    def _agrees(self, start: int, end: int, wanted: list[str]) -> bool:
        found = self.words
        while start and found[start] in _CHINESE_DIGITS and found[start - 1] in _CHINESE_DIGITS:
            start -= 1
        while end < len(found) and found[end - 1] in _CHINESE_DIGITS and found[end] in _CHINESE_DIGITS:
            end += 1
        return sorted(numbers(found[start:end])) == sorted(numbers(wanted))

    def _run_together(self, wanted: list[str]) -> bool:
        target = "".join(wanted)
        for start in range(len(self.words) if target else 0):
            joined, end = "", start
            while end < len(self.words) and target.startswith(joined + self.words[end]):
                joined, end = joined + self.words[end], end + 1
            if joined == target and self._agrees(start, end, wanted):
                return True
        return False

    def spans(self, sizes: range) -> Iterator[tuple[int, int]]:
        return ((start, start + size) for size in sizes if size > 0 for start in range(len(self.words) - size + 1))

    def _nearby(self, wanted: list[str]) -> bool:
        needed, ordered = Counter(wanted), [word for word in wanted if has_han(word)]
        if not wanted or not needed.keys() <= set(self.words):
            return False
        for start, end in self.spans(range(len(wanted), len(wanted) + _WINDOW_SLACK + 1)):
            window = self.words[start:end]
            if window[0] in needed and window[-1] in needed and Counter(window) >= needed:
                rest = iter(window)
                if all(char in rest for char in ordered) and self._agrees(start, end, wanted):
                    return True
        return False

    def _similar(self, wanted: list[str]) -> bool:
        from rapidfuzz.distance import Levenshtein

        gap = "" if any(map(has_han, wanted)) else " "
        target = gap.join(wanted)
        return any(
            round(Levenshtein.normalized_similarity(target, gap.join(self.words[start:end])), 9) >= MIN_SIMILARITY
            and self._agrees(start, end, wanted)
            for start, end in self.spans(range(len(wanted) - 1, len(wanted) + 2) if wanted else range(0))
        )

    def phrases_like(self, entity: str) -> list[str]:
        """Phrases of about the entity's length whose numbers agree with it: what an embedding may compare."""
        wanted = _plain_words(entity)
        gap = "" if has_han(entity) else " "
        spans = self.spans(range(len(wanted) - 1, len(wanted) + 2))
        return list(dict.fromkeys(gap.join(self.words[a:b]) for a, b in spans if self._agrees(a, b, wanted)))
