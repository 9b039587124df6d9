"""Words and sentences in English and Chinese. Chinese is split by character."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable

HAN = r"\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f"
_HAN = re.compile(f"[{HAN}]")
_ASCII_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")


def has_han(text: str) -> bool:
    return not text.isascii() and _HAN.search(text) is not None


def squad_tokens(text: str) -> list[str]:
    """SQuAD's normal form. Chinese text also loses its own punctuation."""
    if has_han(text):
        kept = "".join(char for char in text if not unicodedata.category(char).startswith("P"))
        text = _HAN.sub(r" \g<0> ", kept)
    return _ARTICLES.sub(" ", text.lower().translate(_ASCII_PUNCTUATION)).split()


def _gold_tokens(golds: Iterable[str]) -> list[list[str]]:
    return [tokens for tokens in map(squad_tokens, golds) if tokens] or [[]]


def exact_match(answer: str, golds: Iterable[str]) -> bool:
    return squad_tokens(answer) in _gold_tokens(golds)


def token_f1(answer: str, golds: Iterable[str]) -> float:
    said = squad_tokens(answer)

    def f1(gold: list[str]) -> float:
        if not said or not gold:
            return float(said == gold)
        return 2 * sum((Counter(said) & Counter(gold)).values()) / (len(said) + len(gold))

    return max(map(f1, _gold_tokens(golds)))


def preview(text: str, limit: int = 80) -> str:
    """One short line."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit and len(text) <= limit * 4 else f"{line[: limit - 1]}…"


def quoted(text: str, limit: int = 80) -> str:
    return f'"{preview(text, limit)}"'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], limit: int = 5) -> str:
    items = list(names)
    return ", ".join(items[:limit]) + (f" and {len(items) - limit} more" if len(items) > limit else "")


def names_source(reference: str, source: str) -> bool:
    """Whether `reference`, a document or `document#block`, lies within `source`."""
    return reference == source or reference.startswith(f"{source}#")
