"""A suite's own `redact` patterns: how they are applied within a bound, and how they are stored."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Any

from giteval.records.identity import MARK
from giteval.runtime.masking.secret_shapes import disguise, with_secret_replaced

# For one pattern on one text, in processor time. One that has run out once gets less from then on.
_SECONDS = 1.0
_SECONDS_AFTER_A_TIMEOUT = 0.02
_SECONDS_PER_CHARACTER = 1e-6

# All that a record says of a literal. As an expression it is a comment.
WITHHELD = "(?#a literal, which only the suite file has)"
# How earlier releases stored one.
_HASHED = re.compile(
    r"\(\?#literal of (?P<length>[1-9]\d{0,8}) characters(?P<any_case>, any case)?(?P<word>, whole word)?"
    r", sha256 (?P<digest>[0-9a-f]{64})\)"
)
_ONE_GROUP = re.compile(r"\((?:\?:|\?P<secret>|(?!\?))(?P<inside>[^()]*+)\)")
_ALTERNATIVE = re.compile(r"(?s)(?>(?:\\.|\[\^?\]?(?>(?:\\.|[^\]\\]){0,256})\]|[^|])+)")
# Text, and what people add to a name to catch its spellings: `\s+`, `\b`, `[Jj]`, `?` and a choice in brackets.
_LITERAL = re.compile(r"(?>(?:\\s[+*]?|\\b|\\[\W_]|\[[^\W\d_]{2}\]|\((?:\?:)?(?!\?)|[^\\^$*+{}\[\](])+)")


class BoundedPattern:
    def __init__(self, source: str) -> None:
        # Unlike `re`, it can give up on a pattern that backtracks for ever.
        import regex

        self.timeouts = 0
        self._pattern: Any = regex.compile(source)

    def mask(self, text: str) -> str:
        """A text that cannot be searched in time is masked whole."""
        seconds = _SECONDS_AFTER_A_TIMEOUT if self.timeouts else _SECONDS
        timeout = seconds + len(text) * _SECONDS_PER_CHARACTER
        try:
            # It holds the interpreter's lock, so that other threads' work is not counted against it.
            return str(self._pattern.sub(_mask_match, text, timeout=timeout, concurrent=False))
        except TimeoutError:
            self.timeouts += 1
            return disguise(text, keep_prefix=False)


def _mask_match(match: re.Match[str]) -> str:
    if match.groupdict().get("secret") is None:
        return disguise(match[0])
    return with_secret_replaced(match, disguise(match["secret"]))


class _WrittenLiteral:
    """A pattern that is plain text, and so may be the secret itself."""

    def __init__(self, source: str, number: int) -> None:
        self.mark = f"[redacted {number}]"
        self._pattern = re.compile(source)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        return (found.span() for found in self._pattern.finditer(text) if found[0])


class _HashedLiteral:
    """One that an earlier release stored by its length and hash."""

    mark = "[redacted]"

    def __init__(self, stored: re.Match[str]) -> None:
        self._any_case = bool(stored["any_case"])
        self._digest = stored["digest"]
        edge = r"\b" if stored["word"] else ""
        self._candidates = re.compile(rf"(?s){edge}(?=(.{{{stored['length']}}}){edge})")

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        found = self._candidates.finditer(text)
        return (one.span(1) for one in found if _digest(one[1], any_case=self._any_case) == self._digest)


def _digest(literal: str, *, any_case: bool) -> str:
    text = literal.lower() if any_case else literal
    return sha256(f"giteval redact {text}".encode(errors="surrogatepass")).hexdigest()


class Redaction:
    """The patterns of a suite file, or of a stored suite."""

    def __init__(self, sources: Iterable[str]) -> None:
        self.sources = list(sources)
        self._patterns: list[BoundedPattern] = []
        self._literals: list[_WrittenLiteral | _HashedLiteral] = []
        # False if a literal is withheld. Any text might hold it, so all text is masked whole.
        self.is_complete = True
        for source in self.sources:
            if source == WITHHELD:
                self.is_complete = False
            elif hashed := _HASHED.fullmatch(source):
                self._literals.append(_HashedLiteral(hashed))
            else:
                self._add(source)

    def _add(self, source: str) -> None:
        import regex

        # The first release could store a pattern that its own mask had made invalid.
        with suppress(re.error, regex.error, OverflowError):
            re.compile(source)
            for part, is_literal in _parts(source):
                if is_literal:
                    self._literals.append(_WrittenLiteral(part, len(self._literals) + 1))
                else:
                    self._patterns.append(BoundedPattern(part))

    @property
    def has_literals(self) -> bool:
        return bool(self._literals)

    @property
    def timeouts(self) -> int:
        return sum(pattern.timeouts for pattern in self._patterns) if self._patterns else 0

    def mask(self, text: str) -> str:
        """By the patterns that are not literals. The length stays."""
        for pattern in self._patterns:
            text = pattern.mask(text)
        return text if self.is_complete else disguise(text, keep_prefix=False)

    def literals_in(self, text: str) -> list[tuple[int, int, str]]:
        """Where each starts and ends, with its mark. They may overlap."""
        return [(start, end, literal.mark) for literal in self._literals for start, end in literal.spans(text)]

    def marked(self, real: str, masked: str, *, by_shape: bool = False) -> str:
        """`masked`, which is as long as `real`, with a mark in the place of each literal that `real` holds.

        A mark says nothing of the literal's length. `by_shape` masks as earlier releases did.
        """
        if not self._literals:
            return masked
        # A mark that is there already stays as it is.
        found = [(one.start(), -one.end(), one[0]) for one in MARK.finditer(real)]
        found += [(start, -end, mark) for start, end, mark in self.literals_in(real)]
        parts = []
        done = 0
        for start, minus_end, shown in sorted(found):
            if -minus_end > done:
                parts += [masked[done:start], disguise(masked[start:-minus_end]) if by_shape else shown]
                done = -minus_end
        return "".join(parts) + masked[done:]


def stored_forms(source: str, mask_keys: Callable[[str], str]) -> list[str]:
    """The pattern as a record holds it, with nothing of its literal alternatives."""
    return [WITHHELD if is_literal else mask_keys(part) for part, is_literal in _parts(source)]


def with_literals(stored: list[str], written: Iterable[str]) -> list[str]:
    """Stored patterns, with the literals of the suite file. One stays withheld if the file now has fewer."""
    literals = [part for source in written for part, is_literal in _parts(source) if is_literal]
    kept = stored if len(literals) < stored.count(WITHHELD) else [one for one in stored if one != WITHHELD]
    return [*literals, *kept]


def _parts(source: str) -> list[tuple[str, bool]]:
    """Patterns that together find what `source` finds, each with whether it is a literal."""
    flags = "(?i)" if source.startswith("(?i)") else ""
    body = source.removeprefix(flags)
    is_word = body.startswith(r"\b") and body.endswith(r"\b")
    edge = r"\b" if is_word and "|" not in body.partition("(")[0] + body.rpartition(")")[2] else ""
    body = body[2:-2] if edge else body
    if group := _ONE_GROUP.fullmatch(body):
        body = group["inside"]
    alternatives = [body] if "(" in re.sub(r"\\.", "", body) else _ALTERNATIVE.findall(body)
    # One dot at a time is taken for a dot that nobody escaped. More are wildcards.
    literal = [bool(_LITERAL.fullmatch(part)) and ".." not in part for part in alternatives]
    if not any(literal):
        return [(source, False)]
    return [(flags + edge + part + edge, is_literal) for part, is_literal in zip(alternatives, literal, strict=True)]
