"""Replaces the details of one conversation. What is found once is replaced wherever it stands, in any layout."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from urllib.parse import unquote_plus

from giteval.records.base import Json
from giteval.records.encoding.attachments import LABEL
from giteval.runtime.json_paths import json_in
from giteval.runtime.masking.personal.clues import (
    Clue,
    ClueKind,
    common_words,
    first_names,
    in_account,
    in_field,
    in_prose,
)
from giteval.runtime.masking.personal.covering import FindNames
from giteval.runtime.masking.personal.finding import details_in
from giteval.runtime.masking.personal.made_up import MadeUpValues
from giteval.runtime.masking.personal.own_text import OwnText
from giteval.runtime.masking.personal.plain_text import plain

_PHONE_DIGITS = 7
_NUMBERS = ("phone", "card", "iban", "id", "postcode")
_BLANKS = {"email": "someone@example.com"}
_WORD = re.compile(r"[^\W\d_]{2,}")
_PARTICLES = {"van", "von", "de", "der", "da", "del", "bin", "al", "mr", "mrs", "ms", "dr", "jr"}
_IN_A_QUERY = re.compile(r"\b(\w{2,24})=([^&\s'\"]{1,200})")
_BEFORE_A_NAME = re.compile(
    r"(?i)\b(?:hi|hello|hey|dear|thanks|you|mrs?|ms|miss|dr|name(?: is)?|am|i'm)[\s,.:>='\"]{1,4}\Z"
)
_LETTER = r"[A-Za-z\u00c0-\u052f]"
_BEFORE_LAST_FOUR = re.compile(
    r"(?i)(?:end(?:s|ing)(?: in| with)?|last[ _]?(?:4|four)(?:[ _]digits)?|[*x•]{2}|…)\W{0,4}\Z"
)
_SPELT_DATES = (
    "{d:%b} {d.day}, {d.year}",
    "{d.day} {d:%b} {d.year}",
    "{d:%B} {d.day}, {d.year}",
    "{d.day} {d:%B} {d.year}",
    "{d:%m/%d/%Y}",
    "{d:%d/%m/%Y}",
    "{d:%d.%m.%Y}",
)
# Under `role` or `type`, such a word is part of a message's form. A tool's argument may have the same key.
_KEYWORD = re.compile(r"[a-z_]{1,30}")

_Edit = tuple[int, int, str]
# Gives the value that stands for a real one.
Maker = Callable[..., str]


def _held_json(text: str) -> Json:
    return json_in(text) if text.lstrip().startswith(("{", "[")) else None


def _squeezed(kind: ClueKind, value: str) -> str:
    if kind == "phone":
        return re.sub(r"\D", "", re.split(r"x|ext", value)[0])[-_PHONE_DIGITS:]
    return re.sub(r"[\W_]", "", value).upper() if kind in _NUMBERS else value


def _bare(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.replace("%40", "").replace("İ", "I")).lower()


def _laid_out_as(written: str, made: str) -> str:
    chars = iter(made)
    return re.sub(r"[^\W_]", lambda _: next(chars), written)


def _cased_as(written: str, made: str) -> str:
    return made.lower() if written.islower() else made.upper() if written.isupper() else made


class FoundDetails:
    def __init__(self, value: Json, find_names: FindNames | None = None, own: OwnText | None = None) -> None:
        """A way to reach the firm, which `own` holds, is left alone."""
        self._find_names = find_names
        # Each with what a text must hold to be worth searching for it.
        self._values: dict[Clue, str] = {}
        # Each word of a name, in lower case, with whether it comes first, and the ways in which it was written.
        self._words: dict[str, tuple[bool, set[str]]] = {}
        for kind, found in self._clues(value, "", ()):
            if own and kind in ("email", "phone", "iban", "address") and own.holds(kind, found):
                continue
            if kind == "name":
                words = [word for word in _WORD.findall(found) if word.casefold() not in _PARTICLES]
                for at, word in enumerate(words):
                    is_first = at == 0 and (len(words) > 1 or word.casefold() in first_names())
                    _, forms = self._words.setdefault(_bare(word), (is_first, set()))
                    forms.update([word, word.title(), word.upper()])
            else:
                real = _squeezed(kind, found)
                self._values[kind, real] = "" if kind == "birth" else _bare(real[-4:] if kind in _NUMBERS else real)

        # A day that is known in ISO's form is replaced in its other forms by the same made-up day.
        for kind, real in [clue for clue in self._values if clue[0] == "birth"]:
            for written in _spellings(real).keys() - {real}:
                self._values.pop((kind, written), None)

    @property
    def has_numbers_or_emails(self) -> bool:
        """Those details that leave little doubt."""
        return any(kind in ("email", "phone", "card", "iban", "id") for kind, _ in self._values)

    def _clues(self, value: Json, path: str, siblings: tuple[str, ...]) -> Iterator[Clue]:
        if isinstance(value, dict):
            keys = tuple(value)
            for key, item in value.items():
                yield from self._in_text(key, "")
                yield from self._clues(item, f"{path}.{key}"[-80:], keys)
        elif isinstance(value, list):
            for item in value:
                yield from self._clues(item, path, siblings)
        elif isinstance(value, str) and (held := _held_json(value)) is not None:
            yield from self._clues(held, path, ())
        elif isinstance(value, str) or type(value) is int:
            text = str(value)
            yield from in_field(path, text, siblings)
            yield from self._in_text(text, path.rpartition(".")[2])
            yield from in_prose(text)
            for key, encoded in _IN_A_QUERY.findall(text):
                yield from in_field(key, unquote_plus(encoded))
                yield from self._in_text(unquote_plus(encoded), key)
            if self._find_names and " " in text:
                yield from ((kind, text[start:end]) for kind, start, end in self._find_names(text))

    def _in_text(self, text: str, label: str) -> Iterator[Clue]:
        searched = plain(text)
        reached = 0
        # The longest first, since the digits of an IBAN may look like a card.
        for kind, start, end in sorted(details_in(searched, label), key=lambda detail: (detail.start, -detail.end)):
            if end > reached:
                reached = end
                found = searched[start:end].replace("%40", "@")
                yield kind, found.lower() if kind == "email" else found
                yield from in_account(found) if kind == "email" else ()

    def blanked(self, value: Json) -> Json:
        """With the same blank for every person, so that its hash tells nothing of anyone."""
        return self._replaced(
            value, lambda kind, real, **_: "0" * len(real) if kind in _NUMBERS else _BLANKS.get(kind, kind)
        )

    def made_up(self, value: Json, values: MadeUpValues, seed: str) -> Json:
        for word in self._words:
            values.avoid(word)
        return self._replaced(value, lambda kind, real, **more: values.for_value(kind, real, seed, **more))

    def _replaced(self, value: Json, make: Maker, label: str = "") -> Json:
        if isinstance(value, dict):
            kept = {key for key in ("role", "type") if _KEYWORD.fullmatch(str(value.get(key)))}
            kept |= {"name"} if label == "tool_calls" else set()
            return {
                self._text(key, make, "", with_names=" " in key): (
                    item if key in kept and isinstance(item, str) else self._replaced(item, make, key)
                )
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._replaced(item, make, label) for item in value]
        if type(value) is int:
            return int(text) if (text := self._text(str(value), make, label)).lstrip("-").isdigit() else text
        if not isinstance(value, str) or LABEL.fullmatch(value):
            return value
        if (held := _held_json(value)) is not None:
            replaced = self._replaced(held, make)
            return value if replaced == held else json.dumps(replaced, ensure_ascii=False)
        return self._text(value, make, label)

    def _text(self, text: str, make: Maker, label: str, *, with_names: bool = True) -> str:
        searched = plain(text)
        bare = _bare(searched)
        clues = (clue for clue, needle in self._values.items() if needle in bare)
        edits = [edit for clue in clues for edit in _edits(clue, searched, make, label)]
        for start, end, _ in edits:
            # The name in an address goes with it.
            searched = searched[:start] + "\0" * (end - start) + searched[end:]
        edits += (
            self._name_edits(searched, [word for word in self._words if word in bare], make, label)
            if with_names
            else ()
        )
        pieces, done = [], 0
        for start, end, made in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
            if start >= done:
                pieces += [text[done:start], made]
                done = end
        return "".join([*pieces, text[done:]])

    def _name_edits(self, text: str, held: list[str], make: Maker, label: str) -> Iterator[_Edit]:
        """A name may be a word too. So in lower case, or if it is a common one, it needs more to show what it is."""
        if not held:
            return
        keys = sorted(held, key=len, reverse=True)
        any_key = re.compile("(?i)" + "|".join(f"({re.escape(key)})" for key in keys))
        words = "|".join(map(re.escape, keys))
        for run in re.finditer(
            rf"(?i)(?<!{_LETTER})(?:{words})(?:[ _.,'’+-]{{0,2}}(?:{words})){{0,4}}(?!{_LETTER})", text
        ):
            parts = list(any_key.finditer(run[0]))
            for part in parts:
                is_first, forms = self._words[key := keys[(part.lastindex or 0) - 1]]
                is_named = run[0] == text and "name" in label.lower()
                is_addressed = _BEFORE_A_NAME.search(text[max(0, run.start() - 16) : run.start()])
                if parts[1:] or is_named or (part[0] in forms and (key not in common_words() or is_addressed)):
                    made = _cased_as(part[0], make("name", key, is_first_word=is_first))
                    yield run.start() + part.start(), run.start() + part.end(), made


def _edits(clue: Clue, text: str, make: Maker, label: str) -> Iterator[_Edit]:
    kind, real = clue
    if kind == "birth":
        yield from _birth_edits(real, text, make)
    elif kind in ("email", "address"):
        pattern = r"(?:[\s+]|%20)+".join(map(re.escape, real.split())).replace("@", "(?:@|%40)")
        for found in re.finditer(rf"(?i)(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])", text):
            made = make(kind, real)
            yield *found.span(), made.replace("@", "%40") if "%40" in found[0] else made
    else:
        # A country's and an area's codes may stand right before a phone's last digits.
        start = {"phone": "", "postcode": r"(?<![\w$€£.-])"}.get(kind, r"(?<!\d)")
        between, end = (" ?-?", r"(?!\w)") if kind == "postcode" else (r"[ ()./+-]{0,3}", r"(?!\d)")
        for found in re.finditer(f"(?i){start}{between.join(real)}{end}", text):
            yield *found.span(), _laid_out_as(found[0], make(kind, real))
        for found in re.finditer(rf"(?<!\d){real[-4:]}(?!\d)", text) if kind != "postcode" else ():
            if _BEFORE_LAST_FOUR.search(f"{label} {text[max(0, found.start() - 24) : found.start()]}"):
                yield *found.span(), make(kind, real)[-4:]


def _spellings(day: str) -> dict[str, str]:
    """Each way to write it, with its format."""
    with suppress(ValueError):
        return {day: "{made}"} | {form.format(d=date.fromisoformat(day)): form for form in _SPELT_DATES}
    return {day: "{made}"}


def _birth_edits(real: str, text: str, make: Maker) -> Iterator[_Edit]:
    for written, form in _spellings(real).items():
        for found in re.finditer(rf"(?<!\d){re.escape(written)}(?!\d)", text):
            made = make("birth", real)
            with suppress(ValueError):
                made = made if form == "{made}" else form.format(d=date.fromisoformat(made))
            yield *found.span(), made
