"""SQuAD's exact match and F1, for any script, and keeping the marks that carry meaning."""

import math
from collections import Counter
from collections.abc import Iterable

import regex

from giteval.analysis.answers.folding import DICTIONARY_SCRIPTS, IDEOGRAPHIC, as_read, caseless
from giteval.analysis.answers.json_matching import same_json
from giteval.analysis.answers.json_values import parsed
from giteval.analysis.answers.numbers import MINUS, ungrouped

_LAYOUT = regex.compile(r"(?m)^(?:#{1,6}|>(?! [\d\p{Sc}])|[-+*]) |`|~~|</?(?:b|i|em|strong)>")
_PUNCTUATION = regex.compile(
    rf"""
    (?: (?<=\d)[-.,:/*](?=\d) | (?<![\w.])\.(?=\d) | {MINUS}(?=\p{{Sc}}?\.?\d)
      | (?<=\b(?:\p{{L}}|ab|rh))-(?![\w-]|[ ]\w) | (?=\*$)(?<=^\w++)\* | !(?==) | [%‰\#&@]
    ) (*SKIP)(*FAIL)
    | \p{{P}}
    """,
    regex.VERBOSE,
)
_SPACED_SYMBOL = regex.compile(r" (?=[%‰°]|\p{Sm} )|(?<=[°\p{Sc}\p{Sm}]) |(?<=\d) (?=\p{Sc})")
_IDEOGRAPH = regex.compile(f"[{IDEOGRAPHIC}]")
_UNSPACED = regex.compile(f"[{DICTIONARY_SCRIPTS}][ {DICTIONARY_SCRIPTS}]*+")
# As in "Vitamin A", "A, B" and "A or B".
_LETTER_A = regex.compile(r"(?<=\w )A\b|\b[Aa](?=[^\w\s]*+\s*+$|[,)]| (?:and|or) )")
_ARTICLES = frozenset(("a", "an", "the"))


def _segmented(run: regex.Match[str]) -> str:
    from icu4py.breakers import WordBreaker

    return f" {' '.join(WordBreaker(run[0].replace(' ', ''), 'und'))} "


def _words(text: str) -> list[str]:
    text = _PUNCTUATION.sub("", ungrouped(_LAYOUT.sub("", caseless(text)).strip()))
    text = _SPACED_SYMBOL.sub("", " ".join(text.split()))
    return _UNSPACED.sub(_segmented, _IDEOGRAPH.sub(r" \g<0> ", text)).split()


def _tokens(answer: str, gold: str) -> tuple[list[str], list[str]]:
    texts = as_read(answer), as_read(gold)
    said, wanted = map(_words, texts)
    if not wanted and gold.strip():
        return texts[0].split(), texts[1].split()
    if _ARTICLES.issuperset(wanted):
        return said, wanted
    # Where either text has the letter, both keep it, since the other may be in lower case.
    letter = min((found.start() for found in map(_LETTER_A.search, texts) if found), default=None)
    kept_from = math.inf if letter is None else min(letter, 1)

    def without_articles(words: list[str]) -> list[str]:
        return [word for at, word in enumerate(words) if word not in _ARTICLES or (word == "a" and at >= kept_from)]

    return without_articles(said), without_articles(wanted)


def _matches(answer: str, gold: str) -> bool:
    if gold.lstrip().startswith(("{", "[")) and (structure := parsed(caseless(gold))):
        # Quotes and brackets carry meaning here.
        found = parsed(caseless(answer).strip().strip("`").removeprefix("json"))
        if found and type(found[0]) is type(structure[0]):
            return same_json(found[0], structure[0])
    said, wanted = _tokens(answer, gold)
    return said == wanted


def exact_match(answer: str, golds: Iterable[str]) -> bool:
    return any(_matches(answer, gold) for gold in dict.fromkeys(golds))


def _f1(said: list[str], wanted: list[str]) -> float:
    if not said or not wanted:
        return float(said == wanted)
    return 2 * sum((Counter(said) & Counter(wanted)).values()) / (len(said) + len(wanted))


def token_f1(answer: str, golds: Iterable[str]) -> float:
    return max(_f1(*_tokens(answer, gold)) for gold in dict.fromkeys(golds))
