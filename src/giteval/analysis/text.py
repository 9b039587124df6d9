"""Words and sentences in English and Chinese. Chinese is split by character."""

import re
import unicodedata
from itertools import pairwise

from giteval.records.base import Input
from giteval.records.encoding.attachments import labels_in, words_of
from giteval.records.encoding.codec import as_text

HAN = r"\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f"
_HAN = re.compile(f"[{HAN}]")
_TOKEN = re.compile(rf"[{HAN}]|[^\W\d_{HAN}]+|(?:(?<![^\s(])-)?\d+(?:[.,]\d+)*")
# It starts with the last character of a sentence, which lets the search skip all others.
_SENTENCE_END = re.compile(
    r"[。！？；”’」』\n.!?](?:(?<=[。！？；])(?![。！？”’」』])|(?<=[。！？][”’」』])|(?<=\n)"
    r"|(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs|No)\.)(?<!\bMrs\.)(?<!^\d\.)(?<!\n\d\.)(?=\s+(?![a-z])))"
)
_FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """about am an and any are as at be been but by can could did do does for from had has have he her his how
        if in into is it its many may me much my no not of on or our she should so than that the their them then there
        these they this to us was we were what when where which who whom whose why will with would you your""",
    )
)
_CHINESE_FUNCTION_WORDS = re.compile(
    "为什么|什么|怎么|怎样|如何|多少|哪些|哪里|请问|[的了是在和与吗呢吧啊哪谁几个这那有被把我你他她它们]"
)


def has_han(text: str) -> bool:
    return _HAN.search(text) is not None


def names_source(reference: str, source: str) -> bool:
    """Whether `reference`, a document or `document#block`, lies within `source`."""
    return reference == source or reference.startswith(f"{source}#")


def tokens(text: str) -> list[re.Match[str]]:
    """Numbers, words, and Chinese characters one by one."""
    return list(_TOKEN.finditer(text))


def words(text: str) -> list[str]:
    return split_words(fold(text))


def split_words(folded: str) -> list[str]:
    return _TOKEN.findall(folded)


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def sentences(text: str) -> list[str]:
    cuts = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    parts = (text[start:end].strip() for start, end in pairwise(cuts))
    return [part for part in parts if any(map(str.isalnum, part))]


def content_words(text: str) -> set[str]:
    """Words that carry meaning. One Chinese character says too little, so neighbours are taken in pairs."""
    latin = {word for word in words(text) if not has_han(word) and word not in _FUNCTION_WORDS and len(word) > 1}
    runs = re.findall(f"[{HAN}]+", _CHINESE_FUNCTION_WORDS.sub(" ", text))
    return latin | {run[start : start + 2] for run in runs for start in range(max(1, len(run) - 1))}


class Keywords:
    """A question's content words, to look for in many texts."""

    def __init__(self, question: str) -> None:
        found = content_words(question)
        self._chinese = {word for word in found if has_han(word)}
        self._others = found - self._chinese

    def are_in(self, text: str) -> bool:
        """Whether one is a content word of the text too. A lone Chinese character counts anywhere."""
        for word in filter(text.__contains__, self._chinese):
            if len(word) == 1 or word in _CHINESE_FUNCTION_WORDS.sub(" ", text):
                return True
        if not self._others or not any(map(fold(text).__contains__, self._others)):
            return False
        return not self._others.isdisjoint(words(text))


def contains_name(text: str, name: str) -> bool:
    """Whether `name` is in `text`, and not merely as part of a longer name."""
    return bool(name) and re.search(rf"(?<![A-Za-z0-9_-]){re.escape(name)}(?![A-Za-z0-9_-])", text) is not None


def question_in(case_input: Input) -> str:
    """The text of an input: all of a mapping's values, or a chat's last user message."""
    if isinstance(case_input, list):
        asked = [message for message in case_input if message.get("role") == "user"] or case_input
        content = asked[-1].get("content", "")
        return words_of(content) if labels_in(content) else as_text(content)
    return case_input if isinstance(case_input, str) else " ".join(map(as_text, case_input.values()))
