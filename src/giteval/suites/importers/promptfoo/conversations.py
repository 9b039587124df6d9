"""promptfoo's conversations: tests that share a `conversationId`, and its simulated user."""

from typing import Any

from giteval.model_names import SMALL_MODEL
from giteval.records.base import Json
from giteval.runtime.messages.chat import is_chat
from giteval.suites.files.places import as_json
from giteval.suites.importers.base import UntranslatableError

_SIMULATED_USER = "promptfoo:simulated-user"


def is_simulated_user(provider: Any) -> bool:
    return bool((provider.get("id") if isinstance(provider, dict) else provider) == _SIMULATED_USER)


def simulated_user(provider: Any, variables: dict[str, Json]) -> dict[str, Json]:
    config = provider.get("config") if isinstance(provider, dict) else None
    config = as_json(config, exact=False) if isinstance(config, dict) else {}
    written = config.get("instructions")
    goal = variables.get("instructions") if written in (None, "{{instructions}}", "{{ instructions }}") else written
    if not isinstance(goal, str) or not goal or "{{" in goal or goal.startswith("file://"):
        raise UntranslatableError("its simulated user's `instructions` are not plain text")
    if config.get("initialMessages") or variables.get("initialMessages"):
        raise UntranslatableError("its simulated user starts from `initialMessages`; write those as `turns`")
    most = {"max_turns": config["maxTurns"]} if isinstance(config.get("maxTurns"), int) else {}
    return {"model": SMALL_MODEL, "goal": goal, **most}


def as_turn(case: dict[str, Json]) -> dict[str, Json]:
    said = case["input"]
    if isinstance(said, dict) and len(said) == 1:
        said = next(iter(said.values()))
    if is_chat(said) and said[-1]["role"] == "user":
        said = said[-1].get("content")
    if not isinstance(said, str):
        raise UntranslatableError("it is a turn of a conversation, and its input is not one message")
    return {"user": said, **({"criteria": case["criteria"]} if case["criteria"] else {})}
