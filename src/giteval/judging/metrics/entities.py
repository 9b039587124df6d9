"""Finds an entity in a text, by seven levels from strict to loose.

At every level the numbers must agree, and a match starts and ends at the edge of a word.
For speed, a text is split into words only if it has letters that a match needs, and is compared only near them.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain, groupby, pairwise

from giteval.analysis.text import fold, has_han, split_words, tokens, words

MIN_SIMILARITY = 0.9
_WINDOW_SLACK = 3
_THOUSANDS = re.compile(r",(?=\d{3})")
_NO_LETTERS = re.compile(r"[\W_]+")
_CHINESE_DIGITS = set("零〇一二两三四五六七八九十百千万亿")
# A passage ends with a word that is no Chinese numeral, so that neither a word nor a number is cut.
_PASSAGE = re.compile(rf"(?s).{{1,100}}.*?(?:[^\W_{''.join(sorted(_CHINESE_DIGITS))}](?=[ 。,](?!\d))|\Z)")
_NUMBER_WORDS = {
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty", "thirty"),
    *("forty", "fifty", "sixty", "seventy", "eighty", "ninety", "hundred", "thousand", "million", "billion"),
}


def _plain_words(text: str) -> list[str]:
    return _without_thousands(words(text))


def _without_thousands(found: list[str]) -> list[str]:
    return [_THOUSANDS.sub("", word) if "," in word else word for word in found]


def _letters(folded: str) -> str:
    """Its letters and digits, which are the same for a text and for its words."""
    return _NO_LETTERS.sub("", folded.replace(" ", ""))


def _places(part: str, text: str) -> Iterator[int]:
    place = -1
    while (place := text.find(part, place + 1)) >= 0:
        yield place


def numbers(found: Sequence[str]) -> list[str]:
    """A run of Chinese numerals is one number."""
    result: list[str] = []
    for index, word in enumerate(found):
        if word in _CHINESE_DIGITS and index and found[index - 1] in _CHINESE_DIGITS:
            result[-1] += word
        elif word in _CHINESE_DIGITS or word in _NUMBER_WORDS or word[-1].isdigit():
            result.append(word)
    return result


class _Entity:
    def __init__(self, name: str, aliases: tuple[str, ...]) -> None:
        self.name = name.strip()
        self.folded = fold(self.name)
        self.words = _plain_words(self.name)
        self.aliases = [_plain_words(alias) for alias in aliases]
        short = _plain_words(re.sub(r"^(?:the|an?)\s+", "", re.sub(r"\s*\([^)]*\)", "", self.folded).strip()))
        self.short = short if numbers(short) == numbers(self.words) else []
        self.gap = "" if any(map(has_han, self.words)) else " "
        self.phrase = self.gap.join(self.words)
        # With one piece more than a similar phrase can have edits, it has one of them whole.
        count = int(len(self.phrase) * (1 / MIN_SIMILARITY - 1) + 1e-6) + 1
        cuts = pairwise(len(self.phrase) * number // count for number in range(count + 1))
        self.pieces = [self.phrase[start:end].replace(" ", "") for start, end in cuts]
        other_names = ("".join(other) for other in (*self.aliases, self.short) if other)
        self._any_of = {_letters(clue) for clue in (*self.pieces, *other_names)}
        self._all_of = [_letters(word) for word in self.words]
        # The most words that a match can span.
        self.reach = max(len("".join(name)) for name in (self.words, self.short, *self.aliases)) + _WINDOW_SLACK

    def clues_in(self, letters: str) -> list[str]:
        """A match at any level after the exact one holds one of these."""
        clues = [clue for clue in self._any_of if clue in letters]
        if self._all_of and all(map(letters.__contains__, self._all_of)):
            clues.append(min(self._all_of, key=letters.count))
        return clues


_entity = lru_cache(maxsize=1024)(_Entity)


class _Literal:
    def __init__(self, text: str) -> None:
        self._text = text
        self._inside: dict[int, set[int]] = {}

    def holds(self, part: str) -> bool:
        return any(self._is_edge(place) and self._is_edge(place + len(part)) for place in _places(part, self._text))

    def _is_edge(self, place: int) -> bool:
        text = self._text
        if place in (0, len(text)):
            return True
        if {text[place - 1], text[place]} <= _CHINESE_DIGITS:
            return False
        if has_han(text[place - 1 : place + 1]):
            return True
        # No word reaches over a space, so only the stretch between two is split.
        start = text.rfind(" ", 0, place) + 1
        if start not in self._inside:
            found = tokens(text[start:].partition(" ")[0])
            self._inside[start] = {inner for token in found for inner in range(token.start() + 1, token.end())}
        return place - start not in self._inside[start]


class _Words:
    def __init__(self, found: list[str]) -> None:
        self.words = found
        self._glued = "".join(found)
        # Of each word in `_glued`, and then its end.
        self._starts = list(accumulate(map(len, found), initial=0))

    def agrees(self, start: int, end: int, wanted: list[str]) -> bool:
        found = self.words
        while start and found[start] in _CHINESE_DIGITS and found[start - 1] in _CHINESE_DIGITS:
            start -= 1
        while end < len(found) and found[end - 1] in _CHINESE_DIGITS and found[end] in _CHINESE_DIGITS:
            end += 1
        return sorted(numbers(found[start:end])) == sorted(numbers(wanted))

    def _word_at(self, place: int) -> int:
        return bisect_right(self._starts, place) - 1

    def run_together(self, wanted: list[str]) -> bool:
        target = "".join(wanted)
        for place in _places(target, self._glued) if target else ():
            start, end = self._word_at(place), self._word_at(place + len(target))
            if (self._starts[start], self._starts[end]) == (place, place + len(target)) and self.agrees(
                start, end, wanted
            ):
                return True
        return False

    def _spans_over(self, pieces: Iterable[str], sizes: range) -> Iterator[tuple[int, int]]:
        """The runs of so many words in which one of the pieces begins."""
        hits = sorted({self._word_at(place) for piece in pieces for place in _places(piece, self._glued)})
        for size in filter(None, sizes):
            for previous, hit in pairwise([-1, *hits]):
                for start in range(max(previous, hit - size) + 1, min(hit, len(self.words) - size) + 1):
                    yield start, start + size

    def nearby(self, wanted: list[str]) -> bool:
        if not wanted:
            return False
        needed = Counter(wanted)
        ordered = [word for word in wanted if has_han(word)]
        rarest = min(needed, key=self._glued.count)
        for start, end in self._spans_over([rarest], range(len(wanted), len(wanted) + _WINDOW_SLACK + 1)):
            window = self.words[start:end]
            if window[0] in needed and window[-1] in needed and Counter(window) >= needed:
                rest = iter(window)
                if all(char in rest for char in ordered) and self.agrees(start, end, wanted):
                    return True
        return False

    def similar(self, wanted: _Entity) -> bool:
        from rapidfuzz.distance import Levenshtein

        size = len(wanted.words)
        for start, end in self._spans_over(wanted.pieces, range(size - 1, size + 2)) if size else ():
            similarity = Levenshtein.normalized_similarity(wanted.phrase, wanted.gap.join(self.words[start:end]))
            if round(similarity, 9) >= MIN_SIMILARITY and self.agrees(start, end, wanted.words):
                return True
        return False


class Haystack:
    """A text in which entities are looked for."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._folded = fold(text)
        self._passages = _PASSAGE.findall(self._folded)
        self._letters_by_passage = list(map(_letters, self._passages))
        self._letters = "".join(self._letters_by_passage)
        self._split: dict[int, list[str]] = {}

    def level(self, entity: str, aliases: Sequence[str] = ()) -> str | None:
        """The first level at which it is found."""
        wanted = _entity(entity, tuple(aliases))
        if not wanted.name:
            return None
        if _Literal(self._text).holds(wanted.name):
            return "exact"
        if not (clues := wanted.clues_in(self._letters)):
            return None
        if _Literal(self._folded).holds(wanted.folded):
            return "folded"
        excerpts = list(self._around(clues, wanted.reach))
        tests: dict[str, Callable[[_Words], bool]] = {
            "without punctuation": lambda near: near.run_together(wanted.words),
            "alias": lambda near: any(map(near.run_together, wanted.aliases)),
            "shortened": lambda near: near.run_together(wanted.short),
            "nearby words": lambda near: near.nearby(wanted.words),
            "similar": lambda near: near.similar(wanted),
        }
        return next((level for level, test in tests.items() if any(map(test, excerpts))), None)

    def _words_of(self, passage: int) -> list[str]:
        if passage not in self._split:
            self._split[passage] = _without_thousands(split_words(self._passages[passage]))
        return self._split[passage]

    def _around(self, clues: list[str], reach: int) -> Iterator[_Words]:
        """The passages in which a clue begins, with at least `reach` words on either side."""
        every = range(len(self._passages))
        ends = list(accumulate(map(len, self._letters_by_passage)))
        hits = {bisect_right(ends, place) for clue in clues for place in _places(clue, self._letters)}
        chosen = set(every) if "" in clues else set(hits)
        for hit in hits - {len(every)}:
            for side in (every[hit + 1 :], every[:hit][::-1]):
                taken = 0
                for passage in side:
                    chosen.add(passage)
                    if (taken := taken + len(self._words_of(passage))) >= reach:
                        break
        for is_chosen, adjacent in groupby(every, chosen.__contains__):
            if is_chosen:
                yield _Words(list(chain.from_iterable(map(self._words_of, adjacent))))

    def phrases_like(self, entity: str) -> list[str]:
        """Phrases of about the entity's length whose numbers agree with it: what an embedding may compare."""
        wanted, whole = _plain_words(entity), _Words(_plain_words(self._text))
        gap = "" if has_han(entity) else " "
        sizes = range(max(1, len(wanted) - 1), len(wanted) + 2)
        spans = ((start, start + size) for size in sizes for start in range(len(whole.words) - size + 1))
        return list(dict.fromkeys(gap.join(whole.words[a:b]) for a, b in spans if whole.agrees(a, b, wanted)))
