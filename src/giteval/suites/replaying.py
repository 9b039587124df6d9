"""The suite's `replay` key, and the hosts of `agent.record`."""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from giteval.records.base import Frozen
from giteval.suites.files.places import Fields
from giteval.suites.validation import validate
from giteval.wording import read_age

_HOST = re.compile(r"(?:\*\.)?[\w-]+(?:\.[\w-]+)*(?::\d{1,5})?")


def _age(value: Any) -> timedelta:
    """A bare number is of days."""
    return read_age(f"{value}d" if str(value).isdigit() else str(value))


class ReplaySpec(Frozen):
    max_age: Annotated[timedelta, PlainValidator(_age, json_schema_input_type=str | int)] = Field(
        "14d", validate_default=True, description="Older replies are not used. Write it as 14d, 36h or 2w."
    )


def on_with_defaults(value: Any) -> Any:
    """For a key that takes `true`, `false` or a mapping."""
    words: dict[str, Any] = {**dict.fromkeys(("false", "no", "off")), "true": {}, "yes": {}, "on": {}}
    return words.get(str(value).lower(), value) if isinstance(value, str | bool) else value


def _replay(value: Any) -> Any:
    if isinstance(value := on_with_defaults(value), str):
        raise ValueError("must be `true`, `false` or a mapping such as {max_age: 7d}. `run --replay RUN` names a run")
    return value


ReplayField = Annotated[ReplaySpec | None, BeforeValidator(_replay, json_schema_input_type=bool | ReplaySpec | None)]


class _ReplayKey(Frozen):
    replay: ReplayField = None


def replay_in(document: Fields) -> ReplaySpec | None:
    """Of a suite that is not loaded. A key that cannot be read turns nothing on."""
    read = validate(_ReplayKey, document.like({"replay": document.get("replay")}), [])
    return read.replay if read else None


def _host(value: str) -> str:
    if not _HOST.fullmatch(host := value.strip().lower()):
        raise ValueError("must be a host with no scheme or path, such as api.shop.example, *.shop.example or shop:8080")
    return host


Host = Annotated[str, AfterValidator(_host)]
