"""Folds near-duplicates, and takes a varied sample. Neither depends on the order of the export."""

import math
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

from rapidfuzz.distance import OSA

from giteval.analysis.text import content_words, fold
from giteval.engine.production.gathering import TraceIndex
from giteval.records.encoding.codec import digest

# An address, a link, or a code or number with three digits or more.
_VALUE = re.compile(
    r"(?<!\S)(?:[^\s@]{1,64}@\S+|https?://\S+)|(?<![a-z0-9])(?=(?:[a-z_-]{0,8}\d){3})[a-z0-9_-]+", re.ASCII
)
_PUNCTUATION = re.compile(r"[\s!?,;:\"'’“”„«»()\[\]#¿¡。、…]+|(?<!\d)[.-]|\.(?!\d)")
_COURTESIES = {"hi", "hello", "hey", "please", "pls", "plz", "thanks", "thx", "kindly", "the"}
_ANY_VALUE = "\N{OBJECT REPLACEMENT CHARACTER}"
_KEPT_CHARACTERS = 200
_SHORTEST_MISTYPED = 5
_BITS = 512
# Each pick looks at every candidate, so a large sample is taken from fewer of them.
_MOST_COMPARISONS = 20_000_000


def wording_of(texts: Iterable[str]) -> str:
    """The same for what differs only in case, punctuation, courtesies and long numbers."""
    turns = []
    for text in texts:
        folded = re.sub(r"['’]|\bthank you\b", "", _VALUE.sub(f" {_ANY_VALUE} ", fold(text)))
        words = _PUNCTUATION.sub(" ", folded).split()
        said = " ".join(word for word in words if word not in _COURTESIES) or fold(text).strip("!?. ")
        turns.append(re.sub(f"{_ANY_VALUE}( {_ANY_VALUE})+", _ANY_VALUE, said))
    whole = "\n".join(turns)
    return whole if len(whole) <= _KEPT_CHARACTERS else f"{whole[:_KEPT_CHARACTERS]} {digest(whole)[:16]}0"


def likeness_of(texts: list[str], conduct: str) -> tuple[str, str]:
    """Two orders that were asked about in the same words are two cases if the agent dealt with them differently."""
    wording = wording_of(texts)
    return wording, conduct if any(_VALUE.search(fold(text)) for text in texts) else ""


def word_bits(text: str) -> int:
    return sum({1 << zlib.crc32(word.encode()) % _BITS for word in content_words(text[:2000])})


@dataclass(slots=True)
class Candidate:
    likeness: tuple[str, str]
    # The tools that were called, and whether the agent failed.
    conduct: str
    words: int
    traces: list[TraceIndex]
    # Of those that are alike, the one with the lowest stands for all.
    rank: tuple[bool, bool, float, str]
    count: int = 1

    def take_in(self, other: "Candidate") -> None:
        self.count += other.count
        if other.likeness == self.likeness and other.rank < self.rank:
            self.conduct, self.words, self.traces, self.rank = other.conduct, other.words, other.traces, other.rank


def _is_slip(one: str, other: str) -> bool:
    """Whether they differ by one letter of a long word."""
    if OSA.distance(one, other, score_cutoff=1) > 1:
        return False
    pairs = [pair for pair in zip_longest(one.split(), other.split(), fillvalue="") if pair[0] != pair[1]]
    word = "".join(pairs[0]) if len(pairs) == 1 else ""
    is_spelt = word.isalpha() and word.upper() != word
    # A first letter, as in "atypical", is seldom a slip.
    return is_spelt and max(map(len, pairs[0])) >= _SHORTEST_MISTYPED and pairs[0][0][:1] == pairs[0][1][:1]


def without_slips(candidates: list[Candidate]) -> list[Candidate]:
    """Sorted from either end, a text lies next to the one that it mistypes. The commoner of them is kept."""
    for step in (1, -1):
        candidates = sorted(candidates, key=lambda one: (one.likeness[1], one.likeness[0][::step]))
        kept = candidates[:1]
        for one in candidates[1:]:
            if one.likeness[1] == kept[-1].likeness[1] and _is_slip(one.likeness[0], kept[-1].likeness[0]):
                kept[-1], other = sorted((kept[-1], one), key=lambda each: (-each.count, each.rank))
                kept[-1].take_in(other)
            else:
                kept.append(one)
        candidates = kept
    return candidates


def most_varied_first(candidates: list[Candidate], size: int) -> Iterator[Candidate]:
    """The commonest, and then each time the one least like those before it, in its words and in what the agent did."""
    pool = sorted(candidates, key=lambda one: (-one.count, digest(one.likeness)))[
        : max(2 * size, _MOST_COMPARISONS // size)
    ]
    weights = [1 + math.log10(one.count) / 2 for one in pool]
    scores = [2 * weight for weight in weights]
    for _ in pool:
        at = max(range(len(pool)), key=scores.__getitem__)
        yield (taken := pool[at])
        for index, one in enumerate(pool):
            shared = (one.words & taken.words).bit_count() / ((one.words | taken.words).bit_count() or 1)
            scores[index] = min(scores[index], (1 - shared + (one.conduct != taken.conduct)) * weights[index])
        scores[at] = -1
