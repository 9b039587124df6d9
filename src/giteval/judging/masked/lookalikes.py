"""Compares real text with its masked form: to tell masks apart for a model, and to keep secrets out of reasons."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from giteval.records.base import Json
from giteval.runtime.masking.mask_spans import MASK, without_neighbours
from giteval.runtime.masking.secrets import Masker

_WORD = re.compile(r"\w+")
_JOINED_WORDS = re.compile(r"[^\W_]+(?:[-_.][^\W_]+)*")
# Fewer characters than this say nothing of a longer secret.
_PIECE = 4
_LONGEST_WORD = 12
# Of one length, since the word may be part of a literal of `redact`.
_SCRUBBED = "xxxx"


def told_apart(real: Json, masked: Json, aligned: Callable[[str], str] = str) -> Json:
    """`masked`, in which equal secrets look equal, and each further secret behind one mask gains `#2`, `#3`.

    `aligned` makes a real text as long as its masked form.
    """
    behind: dict[str, dict[str, int]] = defaultdict(dict)
    labels: dict[str, str] = {}

    def number(real_text: str, text: str) -> str:
        real_text = aligned(real_text)

        def label(match: re.Match[str]) -> str:
            start, end = without_neighbours(real_text, match)
            secret = real_text[start:end]
            mask = text[start:end]
            # A number is the same however it is grouped.
            is_number = not any(map(str.isalpha, mask))
            alike, which = (re.sub(r"\D", "", part) if is_number else part for part in (mask, secret))
            position = behind[alike].setdefault(which, len(behind[alike]) + 1)
            shown = mask if position == 1 else f"{mask}#{position}"
            if secret != mask and len(secret) >= _PIECE:
                shown = labels.setdefault(secret, shown)
            return text[match.start() : start] + shown + text[end : match.end()]

        return MASK.sub(label, text) if len(real_text) == len(text) else text

    def cover(_: str, text: str) -> str:
        # A pattern that goes by context masks a value in one place and not in another.
        return _JOINED_WORDS.sub(lambda word: labels.get(word[0], word[0]), text)

    numbered = _each_text(real, masked, number)
    return _each_text(numbered, numbered, cover)


def _each_text(real: Json, masked: Json, change: Callable[[str, str], str]) -> Json:
    if isinstance(real, str) and isinstance(masked, str):
        return change(real, masked)
    if isinstance(real, list) and isinstance(masked, list) and len(real) == len(masked):
        return [_each_text(*pair, change) for pair in zip(real, masked, strict=True)]
    if isinstance(real, dict) and isinstance(masked, dict):
        return {key: _each_text(real.get(key), item, change) for key, item in masked.items()}
    return masked


class Scrubber:
    """A reason may quote a secret cut short, in lower case or out of context, where the masker would not know it."""

    def __init__(self, masker: Masker, real: Json, masked: Json) -> None:
        self._masker = masker
        words, shown = _words_in(real), _words_in(masked)
        hidden = dict.fromkeys(word for word in words if word not in shown)
        rest = " ".join(shown)
        self._hidden = {piece for word in hidden for piece in _pieces(word) if not _is_shown(piece, shown, rest)}
        self._joined = "".join(hidden)

    def text(self, text: str) -> str:
        return _WORD.sub(self._word, self._masker.text(text))

    def json(self, value: Json) -> Json:
        if isinstance(value, list | tuple):
            return [self.json(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self.json(item) for key, item in value.items()}
        return self.text(value) if isinstance(value, str) else value

    def _word(self, word: re.Match[str]) -> str:
        folded = word[0].casefold()
        if self._hidden.isdisjoint(_pieces(folded)):
            return word[0]
        # "contain" is no quotation of contact@…. The first letter may be that of an escape, such as a line break's.
        is_quoted = folded in self._joined or (folded[0] in "nrt" and folded[1:] in self._joined)
        is_ordinary = folded.isalpha() and len(folded) <= _LONGEST_WORD and not is_quoted
        return word[0] if is_ordinary else _SCRUBBED


def _pieces(word: str) -> Iterator[str]:
    return (word[start : start + _PIECE] for start in range(max(1, len(word) - _PIECE + 1)))


def _is_shown(piece: str, words: dict[str, None], all_words: str) -> bool:
    return piece in (all_words if len(piece) == _PIECE else words)


def _words_in(value: Json) -> dict[str, None]:
    """In order, and in lower case."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return {word: None for item in value for word in _words_in(item)}
    return dict.fromkeys(_WORD.findall(str(value).casefold()))
