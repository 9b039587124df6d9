"""Variants of a suite's agent: those that the file names, and those that `--param` and `--model` make."""

import csv
from collections.abc import Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import product
from math import prod
from pathlib import Path

from giteval.errors import GitevalError, Problem, invalid_plan, nearest, refusal
from giteval.records.agent_kinds import AGENT_KINDS
from giteval.records.base import Json
from giteval.records.choosing.variants import Variant
from giteval.records.definitions import Agent
from giteval.runtime.jsonable import jsonable
from giteval.suites.files.json_reader import parse_json
from giteval.suites.files.places import Fields, Plain, as_json, where
from giteval.suites.files.text import read_text
from giteval.suites.schema import without_key
from giteval.wording import preview

MAX_VARIANTS = 64
_MERGED = ("params", "models")
# They belong to the process or to the scene, which all variants share.
_SHARED = ("env_file", "fixture")


def named_variants(document: Fields) -> list[str]:
    return list(block) if isinstance(block := document.get("variants"), dict) else []


def with_variant(document: Fields, name: str | None, notices: list[str]) -> Fields:
    """The suite, with the keys of that variant laid over those of `agent`."""
    agent = document.get("agent")
    if name is None or not isinstance(agent, Fields):
        return document
    if name not in named_variants(document):
        raise invalid_plan("--variant", f"`variants` has no {name!r}. {nearest(name, named_variants(document))}")
    if not isinstance(own := document["variants"][name], Fields):
        return document
    for key in own.keys() & _SHARED:
        raise invalid_plan(where(own, key), f"variant {name!r}: all variants share `{key}`. Move it to `agent`.")
    has_own_kind = not AGENT_KINDS.keys().isdisjoint(own)
    if "model" in own and "model" not in agent:
        notices.append(f"Variant {name!r} is a bare model, without your agent. To swap its model, write `models:`.")
    merged = agent.like({key: value for key, value in agent.items() if not (has_own_kind and key in AGENT_KINDS)} | own)
    merged.lines |= own.lines
    for key in _MERGED:
        if isinstance(agent.get(key), Fields) and isinstance(own.get(key), Fields):
            merged[key] = own[key].like(agent[key] | own[key])
    return document.like(document | {"agent": merged})


def one_value(text: str) -> Json:
    """JSON, or else the text as it is."""
    if text.lstrip().startswith(("[", "{", '"')):
        with suppress(GitevalError):
            return parse_json(text, "", 1)
    return Plain(text)


def listed_values(text: str) -> list[Json]:
    """Between commas. A value that holds one goes in double quotes."""
    with suppress(GitevalError):
        return list(parse_json(f"[{text}]", "", 1))
    try:
        return [Plain(value.strip()) for value in next(csv.reader([text], skipinitialspace=True))]
    except csv.Error:
        raise refusal("usage", preview(text), "put a value of several lines in double quotes.") from None


def crossed(
    names: Sequence[str], params: Mapping[str, Sequence[Json]], models: Mapping[str, Sequence[str]]
) -> list[Variant]:
    axes: dict[str, Sequence[Json]] = {"--variant": names or [None]}
    axes |= {f"--param {name}": values for name, values in params.items()}
    axes |= {f"--model {role}": list(map(str, values)) for role, values in models.items()}
    if (count := prod(map(len, axes.values()))) > MAX_VARIANTS:
        raise refusal("usage", "matrix", f"that makes {count:,} variants, and {MAX_VARIANTS} is the most. Drop some.")
    for flag, values in axes.items():
        if not values or "" in values or len(set(map(repr, values))) < len(values):
            raise refusal("usage", flag, "a value is empty or is there twice. Remove it.")
    return [
        Variant(name, dict(zip(params, rest, strict=False)), dict(zip(models, rest[len(params) :], strict=True)))
        for name, *rest in product(*axes.values())
    ]


def typed_for(agent: Agent, params: Mapping[str, Json]) -> dict[str, Json]:
    """What was typed bare is text where the suite has text, and else a number or a boolean if it reads as one."""
    texts = {name for name, value in agent.params.items() if isinstance(value, str)} | {"prompt"}
    typed = {
        name: str(value) if name in texts and isinstance(value, Plain) else as_json(value, exact=False)
        for name, value in params.items()
    }
    return dict(jsonable(typed))


def varied(agent: Agent, variant: Variant, base: Path, problems: list[Problem], notices: list[str]) -> Agent:
    for role in sorted(variant.models.keys() - agent.models.keys()):
        problems.append(Problem("--model", f"`agent.models` has no role {role!r}. {nearest(role, agent.models)}"))
    params, settings = dict(variant.params), agent.settings
    try:
        without_key(params)
    except ValueError as error:
        problems.append(Problem("--param", f"it {error}."))
    if agent.traits.is_one_model_call and "prompt" in params:
        settings = settings | {"prompt": _prompt(str(params.pop("prompt")), base)}
    for name in sorted(params.keys() - agent.params.keys()) if not agent.traits.is_one_model_call else ():
        if get_close_matches(name, agent.params, cutoff=0.8):
            message = f"`agent.params` has no {name!r}. {nearest(name, agent.params)} If not, add it there."
            problems.append(Problem("--param", message))
        notices.append(f"`agent.params` has no {name!r}, so check that the agent reads it from its `params`.")
    models = agent.models | dict(variant.models)
    return agent.model_copy(update={"models": models, "params": agent.params | params, "settings": settings})


def _prompt(value: str, base: Path) -> str:
    with suppress(OSError, ValueError):
        if (base / value).is_file():
            return read_text(base / value)
    return value
