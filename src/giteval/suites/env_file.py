"""Reads a suite's `env_file`."""

import io
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from giteval.errors import GitevalError, invalid_plan
from giteval.runtime.environment import set_suite_variables
from giteval.suites.agents import shared_text
from giteval.suites.files.places import Fields, where
from giteval.suites.files.text import MAX_YAML_BYTES, read_text, shown
from giteval.suites.files.yaml_reader import read_yaml


def env_file_of(document: Fields, base: Path) -> Path | None:
    name = shared_text(document, "env_file")
    return Path(os.path.normpath(base / name)) if name else None


def load_env_file(document: Fields, base: Path) -> dict[str, str]:
    """Sets and returns the file's variables. The last suite's are removed, even if this suite has no file."""
    path = env_file_of(document, base)
    try:
        if path and not os.path.isfile(path):
            place = where(document, "env_file") if "env_file" in document else where(document, "agent", "env_file")
            message = f"`env_file`: there is no file {shared_text(document, 'env_file')!r}."
            raise invalid_plan(place, f"{message} Create it, or remove the key. Paths are relative to the suite file.")
        return set_suite_variables(lambda real: read_variables(path, real) if path else {})
    except GitevalError:
        set_suite_variables(lambda real: {})
        raise


def document_of(suite: Path) -> Fields:
    """Empty where the suite file is gone or cannot be read."""
    document = None
    with suppress(GitevalError):
        document = read_yaml(suite) if os.path.isfile(suite) else None
    return document if isinstance(document, Fields) else Fields("")


def load_env_file_of(suite: Path) -> dict[str, str]:
    """Ignores a missing or broken file, since judging by a run's own rules does not need the suite."""
    with suppress(GitevalError):
        return load_env_file(document_of(suite), suite.parent)
    return {}


def read_variables(path: Path, real: Mapping[str, str]) -> dict[str, str]:
    """Uses dotenv's parser directly, because `dotenv_values` skips a bad line with only a warning."""
    from dotenv.parser import parse_stream
    from dotenv.variables import parse_variables

    found: dict[str, str] = {}
    for line in parse_stream(io.StringIO(read_text(path, None, MAX_YAML_BYTES), newline=None)):
        text = line.original.string
        if line.error or "\0" in text or "=" in (line.key or ""):
            number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            # The line may hold a secret, so it is not shown.
            raise invalid_plan(f"{shown(path)}:{number}", "this line is not NAME=value. Correct it, or remove it.")
        if line.key and line.value is not None:
            known = {**found, **real}
            found[line.key] = "".join(part.resolve(known) for part in parse_variables(line.value))
    return found
