"""Masks credentials. A mask keeps the public prefix, the length and the kinds of character."""

import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from copy import copy
from typing import TypeVar
from urllib.parse import quote, quote_plus

from giteval.records.base import Frozen, Json
from giteval.records.definitions import Agent, Case, Criterion
from giteval.runtime.environment import is_token_from_env_file
from giteval.runtime.masking.redaction import load_pattern, stored_forms
from giteval.runtime.masking.secret_names import Origin, ValueMasker, is_credential_variable
from giteval.runtime.masking.secret_shapes import (
    PROVIDER_KEYS,
    QUOTED_PASSWORD,
    SHAPES,
    disguise,
    is_placeholder,
    mask_shapes,
)

F = TypeVar("F", bound=Frozen)

MIN_LENGTH = 12
# Fields of definitions that hold giteval's own words, hashes, or the names by which it finds something.
_STRUCTURE = {"kind", "id", "type", "check", "metric", "criteria", "code", "uses", "pins", "dimension", "python"}
_STRUCTURE |= {"match", "of", "sees", "fixture", "prompt"}
# Of an agent's settings: the blocks whose keys are the suite's own keys, and the keys that take a fixed word.
_SETTING_BLOCKS = {"http", "state", "recorded"}
_SETTING_WORDS = {"method", "reply"}
_SHAPES_AND_PASSWORDS = (*SHAPES, QUOTED_PASSWORD)
# Secrets that another process of this run holds, each with whether its mask keeps the prefix.
_remote_secrets: dict[str, bool] = {}


def add_remote_secrets(secrets: dict[str, bool]) -> None:
    """Every masker takes them up at its next `refresh`, as it does this process's variables."""
    _remote_secrets.update(secrets)


def _spellings(secret: str) -> Iterator[str]:
    """The secret as it is, escaped, in a URL, and in Base64 wherever in the encoded bytes it starts."""
    raw = os.fsencode(secret)
    yield from (secret, repr(secret)[1:-1], secret.replace("/", r"\/"))
    yield from (quote(secret, safe="", errors="replace"), quote(raw), quote_plus(raw))
    for offset, first in enumerate((0, 2, 3)):
        encoded = b64encode(bytes(offset) + raw).decode().rstrip("=")
        # The characters at either end also hold bits of what comes before and after.
        for form in (encoded[first:], encoded[first : (offset + len(raw)) * 4 // 3]):
            yield from (form, form.replace("+", "-").replace("/", "_"), quote(form, safe=""))


class Masker:
    """`patterns` are the suite's own; `variables` hold credentials whatever their names look like."""

    def __init__(self, patterns: Iterable[str] = (), variables: Iterable[str] = ()) -> None:
        self._patterns = [pattern for pattern in map(load_pattern, patterns) if pattern]
        self._variables = set(variables)
        self._origin = Origin.OBSERVED
        self._environment: dict[str, str] = {}
        # Each known secret, and its spellings with their masks, longest first: one secret may hold another.
        self._known: dict[str, dict[str, str]] = {}
        self._masks: list[tuple[str, str]] = []
        self.refresh()

    def refresh(self) -> None:
        """An agent may load its keys late, for instance from `.env` at its first call."""
        for secret, keep_prefix in _remote_secrets.copy().items():
            if secret not in self._known:
                self._remember(secret, keep_prefix=keep_prefix)
        # Learning a secret again is slow, and could change whether its mask keeps the prefix.
        environment = dict(os.environ)
        if environment == self._environment:
            return
        self._environment = environment
        for name, value in environment.items():
            value = value.strip()
            named = name in self._variables or is_credential_variable(name) or is_token_from_env_file(name)
            if len(value) >= MIN_LENGTH and named and not os.path.exists(value):
                self._remember(value, keep_prefix="PASS" not in name.upper())

    def learn_variable(self, name: str) -> None:
        """It holds a credential, whatever its name looks like."""
        if name not in self._variables:
            self._variables.add(name)
            self._environment = {}
            self.refresh()

    def learn(self, settings: Json) -> None:
        """Credentials that are written in settings are from now on masked wherever they are repeated."""

        def remember(secret: str, *, keep_prefix: bool) -> str:
            last_word = secret.rpartition(" ")[2]
            is_word = len(secret.split()) <= 2 and not is_placeholder(secret) and not os.path.exists(secret)
            if is_word and len(last_word) >= MIN_LENGTH:
                self._remember(secret, keep_prefix=keep_prefix)
            return secret

        ValueMasker(Origin.SETTINGS, lambda text: mask_shapes(text, SHAPES, remember), remember).json(settings)

    def _remember(self, secret: str, *, keep_prefix: bool) -> None:
        bare = re.sub(r"(?i)^(?:bearer|basic|token) +", "", secret)
        # What a short rest encodes to would be found in ordinary text.
        forms = [form for form in _spellings(bare) if len(form) >= min(len(bare), MIN_LENGTH)]
        self._known[bare] = {form: disguise(form, keep_prefix=keep_prefix) for form in forms}
        masks = [mask for spellings in self._known.values() for mask in spellings.items()]
        self._masks[:] = sorted(masks, key=lambda mask: -len(mask[0]))

    def secrets_in(self, value: Json) -> dict[str, bool]:
        """The known secrets that it spells out, for `add_remote_secrets`."""
        found = {}

        def search(text: str) -> str:
            for secret, masks in self._known.items():
                if any(spelling in text for spelling in masks):
                    found[secret] = masks[secret] == disguise(secret)
            return text

        ValueMasker(self._origin, search).json(value)
        return found

    def for_test_data(self) -> "Masker":
        """For cases, criteria and gold, where a short password is what is being tested."""
        return self._for(Origin.TEST_DATA)

    def without_patterns(self) -> "Masker":
        """For text that must stay usable whatever the suite's patterns match."""
        other = copy(self)
        other._patterns = []
        return other

    def _for(self, origin: Origin) -> "Masker":
        other = copy(self)
        other._origin = origin
        return other

    @property
    def timeouts(self) -> int:
        """How many texts were masked whole, because a pattern took too long on them."""
        return sum(pattern.timeouts for pattern in self._patterns)

    def stored_patterns(self, patterns: Iterable[str]) -> list[str]:
        """`redact` as a record holds it: still working, and with no secret spelt out."""
        return [form for pattern in patterns for form in stored_forms(pattern, self._mask_keys)]

    def _mask_keys(self, text: str) -> str:
        for secret, spellings in self._known.items():
            text = text.replace(re.escape(secret), re.escape(spellings[secret]))
        return mask_shapes(self._mask_known(text), [PROVIDER_KEYS])

    def _mask_known(self, text: str) -> str:
        for secret, mask in self._masks:
            text = text.replace(secret, mask)
        return text

    def text(self, text: str) -> str:
        if len(text) >= MIN_LENGTH:
            shapes = _SHAPES_AND_PASSWORDS if self._origin is Origin.OBSERVED else SHAPES
            text = mask_shapes(self._mask_known(text), shapes)
        for pattern in self._patterns:
            text = pattern.mask(text)
        return text

    def json(self, value: Json) -> Json:
        return ValueMasker(self._origin, self.text).json(value)

    def record(self, record: F) -> F:
        """Masks what a user wrote in a definition: never a field's name, a fixed word or a hash."""
        masker = self._for(Origin.TEST_DATA if isinstance(record, Case | Criterion) else Origin.SETTINGS)
        written = record.model_dump(exclude=_STRUCTURE)
        masked = {name: masker._record_field(record, name, value) for name, value in written.items()}
        return record if masked == written else type(record).model_validate(record.model_dump() | masked)

    def _record_field(self, record: Frozen, name: str, value: Json) -> Json:
        if isinstance(part := getattr(record, name), Frozen):
            return self.record(part).model_dump()
        names_code = isinstance(record, Criterion) and name == "value" and record.code
        if names_code or name in ("name", "api_key_env", "server"):
            return self.without_patterns().json(value)
        if isinstance(record, Agent) and name in ("settings", "graph") and value:
            return self._settings(value)
        return self.json(value)

    def _settings(self, settings: dict[str, Json]) -> dict[str, Json]:
        values = ValueMasker(self._origin, self.text)
        masked: dict[str, Json] = {}
        for key, value in settings.items():
            if key in _SETTING_BLOCKS and isinstance(value, dict):
                masked[key] = self._settings(value)
            else:
                masked[key] = value if key in _SETTING_WORDS and isinstance(value, str) else values.field(key, value)
        return masked
