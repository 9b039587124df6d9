"""Masks credentials, people's details and what a suite's own patterns find."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import TypeVar
from urllib.parse import unquote

import orjson

from giteval.records.base import Frozen, Json
from giteval.records.definitions import Agent, Case, Criterion
from giteval.records.encoding.attachments import LABEL
from giteval.runtime.environment import is_from_env_file
from giteval.runtime.masking.known_secrets import KnownSecrets
from giteval.runtime.masking.personal.masking import DetailMasker
from giteval.runtime.masking.redaction import Redaction, stored_forms
from giteval.runtime.masking.secret_names import Origin, ValueMasker
from giteval.runtime.masking.secret_shapes import PROVIDER_KEYS, QUOTED_PASSWORD, SHAPES, is_placeholder, mask_shapes
from giteval.runtime.masking.variable_secrets import LONG, Secret, is_distinctive, secrets_of

F = TypeVar("F", bound=Frozen)

# Fields of definitions that hold giteval's own words, hashes, or the names by which it finds something.
_STRUCTURE = {"kind", "id", "type", "check", "metric", "criteria", "code", "uses", "pins", "dimension", "python"}
_STRUCTURE |= {"match", "of", "sees", "fixture", "prompt", "modules", "scale"}
# Of an agent's settings: the blocks whose keys are the suite's own keys, and the keys that take a fixed word.
_SETTING_BLOCKS = {"http", "state", "recorded"}
_SETTING_WORDS = {"method", "reply"}
# What an agent is found to have when it is loaded, which the suite does not spell out.
_FOUND_IN_AGENT = {"prompts", "tools", "clients"}
_SHORTEST_SHAPE = 12
_REMEMBERED_CHARACTERS = 8_000_000
_SHAPES_AND_PASSWORDS = (*SHAPES, QUOTED_PASSWORD)
# Secrets that another process of this run holds, each with whether its mask keeps the prefix.
_remote_secrets: dict[str, bool] = {}


def add_remote_secrets(secrets: dict[str, bool]) -> None:
    """Every masker takes them up at its next `refresh`, as it does this process's variables."""
    _remote_secrets.update(secrets)


@dataclass(frozen=True)
class _Mode:
    origin: Origin = Origin.OBSERVED
    # The text is the suite's own, so its details are the project's, and no mere guess at a secret is masked in it.
    is_written: bool = False
    uses_patterns: bool = True
    shapes_literals: bool = False


class _MaskedTexts:
    """Contexts and prompts repeat from one attempt to the next, and are masked once."""

    def __init__(self) -> None:
        self.by_mode: dict[_Mode, dict[tuple[str, str], str]] = {}
        self.characters = 0
        self.clearings = 0

    def clear(self) -> None:
        self.clearings += 1
        self.characters = 0
        for texts in list(self.by_mode.values()):
            texts.clear()


def _merged(real: str, first: str, second: str) -> str:
    """Each character that either of two masked forms hides is hidden."""
    if real in (first, second):
        return second if first == real else first
    return "".join(other if one == char else one for char, one, other in zip(real, first, second, strict=False))


class Masker:
    """`patterns` are the suite's own; `variables` hold credentials whatever their names look like.

    A mask depends only on the text, the secrets that are known and the project's files, never on what came before.
    """

    def __init__(
        self, patterns: Iterable[str] = (), variables: Iterable[str] = (), details: DetailMasker | None = None
    ) -> None:
        self._redaction = Redaction(patterns)
        self._variables = set(variables)
        self._details = details
        self._environment: dict[str, str] = {}
        self._known = KnownSecrets()
        self._texts = _MaskedTexts()
        self._enter(_Mode())
        self.refresh()

    def _enter(self, mode: _Mode) -> None:
        self._mode = mode
        self._done = self._texts.by_mode.setdefault(mode, {})
        self._values = ValueMasker(mode.origin, self.text, labelled=None if mode.is_written else self._labelled)

    def _with(self, **changes: Json) -> "Masker":
        other = copy(self)
        other._enter(replace(self._mode, **changes))
        return other

    def refresh(self) -> None:
        """An agent may load its keys late, for instance from `.env` at its first call."""
        for secret, keep_prefix in _remote_secrets.copy().items():
            if secret not in self._known:
                self._remember(Secret(secret, keep_prefix))
        # Learning a secret again is slow, and could change whether its mask keeps the prefix.
        environment = dict(os.environ)
        if environment == self._environment:
            return
        before, self._environment = self._environment, environment
        for name, value in environment.items():
            if before.get(name) != value:
                self._learn_value(name, value, is_from_file=is_from_env_file(name))

    def learn_variable(self, name: str) -> None:
        """It holds a credential, whatever its name looks like."""
        if name not in self._variables:
            self._variables.add(name)
            self._learn_value(name, os.environ.get(name, ""), is_from_file=False)

    def learn_env_file(self, variables: Mapping[str, str]) -> None:
        """They need not be in the environment."""
        for name, value in variables.items():
            self._learn_value(name, value, is_from_file=True)
        self.learn(dict(variables))

    def _learn_value(self, name: str, value: str, *, is_from_file: bool) -> None:
        value = value.strip()
        # The parts first, so that a secret that is the whole value is masked as its name says.
        if value.startswith("{"):
            with suppress(orjson.JSONDecodeError):
                self.learn(orjson.loads(value))
        elif len(value) >= _SHORTEST_SHAPE:
            self.learn(value)
        for secret in secrets_of(name, value, is_declared=name in self._variables, is_from_file=is_from_file):
            self._remember(secret)

    def learn(self, settings: Json) -> None:
        """Credentials that are written in settings are from now on masked wherever they are repeated."""

        def remember(secret: str, *, keep_prefix: bool) -> str:
            if len(secret.split()) > 2 or is_placeholder(secret) or os.path.exists(secret):
                return secret
            for form in {secret, unquote(secret), secret.strip("{}'\"")}:
                if is_distinctive(last_word := form.rpartition(" ")[2], shortest_word=8):
                    is_short = len(last_word) < LONG
                    self._remember(Secret(form, keep_prefix and not is_short, is_guess=is_short))
            return secret

        ValueMasker(Origin.SETTINGS, lambda text: mask_shapes(text, SHAPES, remember), remember).json(settings)

    def _remember(self, secret: Secret) -> None:
        if self._known.add(secret):
            self._texts.clear()

    def mask_details(self, details: DetailMasker) -> None:
        """From now on, in what is said and done in a run."""
        self._details = details
        self._texts.clear()

    def secrets_in(self, value: Json) -> dict[str, bool]:
        """The known secrets that it spells out, for `add_remote_secrets`."""
        found = {}

        def search(text: str) -> str:
            found.update({secret.value: secret.keep_prefix for secret in self._known.found_in(text)})
            return text

        ValueMasker(self._mode.origin, search).json(value)
        return found

    def for_test_data(self) -> "Masker":
        """For cases, criteria and gold, where a short password is what is being tested."""
        return self._with(origin=Origin.TEST_DATA, is_written=True)

    def for_own_text(self) -> "Masker":
        """For other text of the project's own, such as a document's title."""
        return self._with(is_written=True)

    def without_patterns(self) -> "Masker":
        """For text that must stay usable whatever the suite's patterns match, or a model takes for a name."""
        return self._with(uses_patterns=False)

    def shaping_literals(self) -> "Masker":
        """It masks a literal at its length, as earlier releases did. Its results are compared, and never stored."""
        return self._with(shapes_literals=True) if self._redaction.has_literals else self

    @property
    def redaction(self) -> Redaction:
        return self._redaction

    @property
    def is_complete(self) -> bool:
        """False without the literals of `redact`. It then masks every text whole."""
        return self._redaction.is_complete

    @property
    def timeouts(self) -> int:
        """How many texts were masked whole, because a pattern took too long on them."""
        return self._redaction.timeouts

    def stored_patterns(self, patterns: Iterable[str]) -> list[str]:
        """`redact` as a record holds it, with no secret spelt out."""
        return [form for pattern in patterns for form in stored_forms(pattern, self._mask_keys)]

    def _mask_keys(self, pattern: str) -> str:
        return mask_shapes(self._known.mask_in_pattern(pattern), [PROVIDER_KEYS])

    def text(self, text: str) -> str:
        return self._labelled(text, "")

    def _labelled(self, text: str, label: str) -> str:
        if (masked := self._done.get((text, label))) is not None:
            return masked
        # Another thread may learn a secret meanwhile.
        before = self.timeouts, self._texts.clearings
        masked = self._mask(text, label)
        if (self.timeouts, self._texts.clearings) == before:
            # A short text costs its entry too.
            self._texts.characters += len(text) + 200
            if self._texts.characters > _REMEMBERED_CHARACTERS:
                self._texts.clear()
            self._done[text, label] = masked
        return masked

    def _mask(self, real: str, label: str) -> str:
        if len(pieces := LABEL.split(real)) > 1:
            # With a mask in it, an attachment's label would name no record.
            return "".join(piece if at % 2 else self._mask(piece, label) for at, piece in enumerate(pieces))
        mode = self._mode
        text = self._known.mask(real, with_guesses=not mode.is_written)
        if len(text) >= _SHORTEST_SHAPE:
            text = mask_shapes(text, _SHAPES_AND_PASSWORDS if mode.origin is Origin.OBSERVED else SHAPES)
        masked = self._redaction.mask(text) if mode.uses_patterns else text
        details = None if mode.is_written else self._details
        if details:
            # Apart from the patterns, since a mask of either could keep the other from finding the rest of a value.
            masked = _merged(text, masked, details.mask(text, label, with_names=mode.uses_patterns))
        marked = self._redaction.marked(real, masked, by_shape=mode.shapes_literals) if mode.uses_patterns else masked
        # A number that touched a literal now stands alone.
        return details.mask(marked, label, with_names=False) if details and marked != masked else marked

    def literals_marked(self, text: str) -> str:
        """As long as the masked text, with only the literals of `redact` taken out."""
        return self._redaction.marked(text, text)

    def json(self, value: Json) -> Json:
        return self._values.json(value)

    def record(self, record: F) -> F:
        """Masks what a user wrote in a definition: never a field's name, a fixed word or a hash."""
        origin = Origin.TEST_DATA if isinstance(record, Case | Criterion) else Origin.SETTINGS
        masker = self._with(origin=origin, is_written=True)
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
        if isinstance(record, Agent) and name in _FOUND_IN_AGENT:
            return self._with(is_written=False).json(value)
        return self.json(value)

    def _settings(self, settings: dict[str, Json]) -> dict[str, Json]:
        values = self._values
        masked: dict[str, Json] = {}
        for key, value in settings.items():
            if key in _SETTING_BLOCKS and isinstance(value, dict):
                masked[key] = self._settings(value)
            else:
                masked[key] = value if key in _SETTING_WORDS and isinstance(value, str) else values.field(key, value)
        return masked
