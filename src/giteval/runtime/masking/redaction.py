"""A suite's own `redact` patterns: how they are applied within a bound, and how they are stored."""

import re
from collections.abc import Callable
from hashlib import sha256
from typing import Any

from giteval.runtime.masking.secret_shapes import disguise, with_secret_replaced

# For one pattern on one text, in processor time. One that has run out once gets less from then on.
_SECONDS = 1.0
_SECONDS_AFTER_A_TIMEOUT = 0.02
_SECONDS_PER_CHARACTER = 1e-6

_HASHED = re.compile(
    r"\(\?#literal of (?P<length>[1-9]\d{0,8}) characters(?P<any_case>, any case)?(?P<word>, whole word)?"
    r", sha256 (?P<digest>[0-9a-f]{64})\)"
)
_ONE_GROUP = re.compile(r"\((?:\?:|\?P<secret>|(?!\?))(?P<inside>[^()]*+)\)")
_ALTERNATIVE = re.compile(r"(?s)(?>(?:\\.|\[\^?\]?(?>(?:\\.|[^\]\\]){0,256})\]|[^|])+)")
_LITERAL = re.compile(r"(?>(?:\\[\W_]|[^\\^$*+?{}\[\]()|])+)")


class BoundedPattern:
    def __init__(self, source: str) -> None:
        # Unlike `re`, it can give up on a pattern that backtracks for ever.
        import regex

        self.source = source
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


class HashedLiteral:
    """A stored pattern that was plain text, and so may be the secret itself. It is known by length and hash."""

    timeouts = 0

    def __init__(self, stored: re.Match[str]) -> None:
        self.source = stored[0]
        self._length = int(stored["length"])
        self._any_case = bool(stored["any_case"])
        self._digest = stored["digest"]
        edge = r"\b" if stored["word"] else ""
        self._candidates = re.compile(rf"(?s){edge}(?=(.{{{self._length}}}){edge})")

    def mask(self, text: str) -> str:
        parts = []
        done = 0
        for found in self._candidates.finditer(text):
            if found.start() >= done and _digest(found[1], any_case=self._any_case) == self._digest:
                parts += [text[done : found.start()], disguise(found[1])]
                done = found.end(1)
        return "".join(parts) + text[done:]


def _digest(literal: str, *, any_case: bool) -> str:
    text = literal.lower() if any_case else literal
    return sha256(f"giteval redact {text}".encode(errors="surrogatepass")).hexdigest()


def load_pattern(source: str) -> BoundedPattern | HashedLiteral | None:
    """None for a stored pattern that its own mask has made invalid, as the first release could."""
    import regex

    if hashed := _HASHED.fullmatch(source):
        return HashedLiteral(hashed)
    try:
        re.compile(source)
        return BoundedPattern(source)
    except (re.error, regex.error, OverflowError):
        return None


def stored_forms(source: str, mask_keys: Callable[[str], str]) -> list[str]:
    """Patterns that find what `source` finds, and that spell out none of its literal alternatives."""
    any_case = source.startswith("(?i)")
    body = source.removeprefix("(?i)")
    whole_word = _is_whole_word(body) and "|" not in body.partition("(")[0] + body.rpartition(")")[2]
    body = body[2:-2] if whole_word else body
    if group := _ONE_GROUP.fullmatch(body):
        body = group["inside"]
    alternatives = [body] if "(" in re.sub(r"\\.", "", body) else _ALTERNATIVE.findall(body)
    hashed = [_hashed(part, any_case=any_case, whole_word=whole_word) for part in alternatives]
    if not any(hashed):
        return [mask_keys(source)]
    flags = "(?i)" if any_case else ""
    edge = r"\b" if whole_word else ""
    return [form or mask_keys(flags + edge + part + edge) for form, part in zip(hashed, alternatives, strict=True)]


def _is_whole_word(pattern: str) -> bool:
    return pattern.startswith(r"\b") and pattern.endswith(r"\b")


def _hashed(pattern: str, *, any_case: bool, whole_word: bool) -> str | None:
    if _is_whole_word(pattern):
        return _hashed(pattern[2:-2], any_case=any_case, whole_word=True)
    # One dot at a time is taken for a dot that nobody escaped. More are wildcards.
    if not _LITERAL.fullmatch(pattern) or ".." in pattern or pattern.endswith("."):
        return None
    literal = re.sub(r"(?s)\\(.)", r"\1", pattern)
    traits = ", any case" * any_case + ", whole word" * whole_word
    return f"(?#literal of {len(literal)} characters{traits}, sha256 {_digest(literal, any_case=any_case)})"
