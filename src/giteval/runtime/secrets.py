"""Masks credentials. A mask keeps the public prefix, the length and the kinds of character."""

import os
import re
from base64 import b64encode
from collections.abc import Iterable
from typing import TypeVar
from urllib.parse import quote

from giteval.records.base import Frozen, Json

F = TypeVar("F", bound=Frozen)

MIN_LENGTH = 12
_STRUCTURE = {"kind", "id", "type", "check", "metric", "criteria", "code", "pins"}

_CREDENTIAL_NAME = re.compile(
    r"(?i)(?:^|[_.-])(?:\w*(?:key|token|secret|password|passwd)s?|pwd|pass|passphrase|credentials?|auth"
    r"|authorization|cookie|dsn|pat)(?:$|[_.-])"
)
_HARMLESS_NAME = re.compile(
    r"(?i)^(?:old)?pwd$|^git_config_key|_(?:path|file|dir|sock|url|uri|env|name|type|header|endpoint)$"
)
_CREDENTIAL_FIELD = re.compile(
    r"(?i)(?:^|[_-])(?:api[_-]?key|(?:access|secret|private|subscription)[_-]?key|secret|password|passwd"
    r"|(?:access|auth|api|refresh|session|bearer|id)[_-]?token|authorization|cookie)$|^token$"
)
_PUBLIC_PREFIX = re.compile(
    r"(?:(?i:bearer|basic|token) +)?(?:github_pat_|AKIA|ASIA|AIza|LTAI|eyJ"
    r"|[A-Za-z]{2,8}[-_](?:(?:live|test|prod|proj|svcacct|admin|ant|or|v\d|api\d\d)[-_])*(?=.{8}))?"
)
_KEY_SHAPES = (
    r"(?<![A-Za-z0-9])(?P<secret>(?:sk-(?=[\w-]*(?:[A-Z\d]|\w{20}))[\w-]{16,}|[sr]k_(?:live|test)_\w{16,}"
    r"|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z\d]{16}"
    r"|AIza[\w-]{35}|LTAI[A-Za-z\d]{12,}|hf_[A-Za-z\d]{30,}|gsk_\w{30,}|xai-\w{30,}|lsv2_\w{30,}"
    r"|npm_[A-Za-z\d]{36}|pypi-[\w-]{50,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}))"
)
# Each has a cheap test that spares most texts the search. The group `secret` is what gets masked.
_PATTERNS = [
    (re.compile(hint, re.ASCII), re.compile(pattern, re.ASCII))
    for hint, pattern in (
        (r"[\w-]{16}|eyJ", _KEY_SHAPES),
        (r"(?i)bearer ", r"(?i)\bbearer +(?=[\w.~+/=-]*[\d_])(?P<secret>[\w.~+/=-]{12,})"),
        (
            r"(?i)authorization|key|token|secret|passw",
            r"(?i)\b(?:authorization[\"']? *[:=] *[\"']?(?:basic|bearer|token) +"
            r"|(?:x-api-key|api[_-]?key|access_token|client_secret|password)[\"']? *[:=] *[\"']?"
            r"(?=[\w.~+/=-]*\d))(?P<secret>[\w.~+/=-]{8,})",
        ),
        (r"://", r"://[^\s/:@]{0,256}:(?P<secret>[^\s/@]{1,512})@"),
        (r"://", r"://(?P<secret>[\w-]{20,512})@"),
        (
            r"=",
            r"(?i)[?&](?:[\w-]{0,24}[_-])?(?:key|apikey|token|secret|password|sig|signature|credential|auth)="
            r"(?P<secret>[^\s&#\"'<>)\]]{8,})",
        ),
        (r"PRIVATE KEY", r"-----BEGIN [A-Z ]{0,24}PRIVATE KEY-----(?P<secret>[\w\s+/=\\:,]+)"),
    )
]


def disguise(secret: str, *, keep_prefix: bool = True) -> str:
    prefix = _PUBLIC_PREFIX.match(secret) if keep_prefix else None
    kept = prefix.end() if prefix else 0
    rest = secret[kept:]
    # A key in hexadecimal stays hexadecimal, for a red line that looks for that.
    letter = "f" if re.fullmatch(r"[0-9a-fA-F-]+", rest) else "x"
    return secret[:kept] + "".join(
        "0" if char.isdigit() else letter.upper() if char.isupper() else letter if char.isalpha() else char
        for char in rest
    )


def _disguise_match(match: re.Match[str]) -> str:
    if match.groupdict().get("secret") is None:
        return disguise(match[0])
    start, end = match.span("secret")
    return match.string[match.start() : start] + disguise(match["secret"]) + match.string[end : match.end()]


class Masker:
    """`patterns` are the suite's own; `variables` hold credentials whatever their names look like."""

    def __init__(self, patterns: Iterable[str] = (), variables: Iterable[str] = ()) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._variables = set(variables)
        self._environment: dict[str, str] = {}
        self._masks: dict[str, str] = {}
        self.refresh()

    def refresh(self) -> None:
        """An agent may load its keys late, for instance from `.env` at its first call."""
        environment = dict(os.environ)
        if environment == self._environment:
            return
        self._environment = environment
        masks = dict(self._masks)
        for name, value in environment.items():
            value = value.strip()
            named = _CREDENTIAL_NAME.search(name) and not _HARMLESS_NAME.search(name)
            if len(value) < MIN_LENGTH or not (name in self._variables or named) or os.path.exists(value):
                continue
            bare = re.sub(r"(?i)^(?:bearer|basic|token) +", "", value)
            escaped = repr(bare)[1:-1], bare.replace("/", r"\/"), quote(bare, safe="", errors="replace")
            for form in (bare, *escaped, b64encode(os.fsencode(bare)).decode().rstrip("=")):
                masks[form] = disguise(form, keep_prefix="PASS" not in name.upper())
        # Longest first: one secret may hold another.
        self._masks = dict(sorted(masks.items(), key=lambda item: -len(item[0])))

    def text(self, text: str) -> str:
        if len(text) >= MIN_LENGTH:
            for secret, mask in self._masks.items():
                text = text.replace(secret, mask)
            for hint, pattern in _PATTERNS:
                if hint.search(text):
                    text = pattern.sub(_disguise_match, text)
        for pattern in self._patterns:
            text = pattern.sub(_disguise_match, text)
        return text

    def json(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.json(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self._field(key, item) for key, item in value.items()}
        return value

    def record(self, record: F) -> F:
        """Masks what a user wrote in a definition. A pattern must not touch the hashes that link records."""
        written = record.model_dump(exclude=_STRUCTURE)
        masked = {name: self.json(value) for name, value in written.items()}
        return record if masked == written else type(record).model_validate(record.model_dump() | masked)

    def _field(self, key: str, value: Json) -> Json:
        # `${NAME}` names a variable, and that name is what should be stored.
        secret = isinstance(value, str) and len(value) >= 8 and "${" not in value
        if secret and _CREDENTIAL_FIELD.search(key):
            return disguise(value, keep_prefix="pass" not in key.lower())
        return self.json(value)
