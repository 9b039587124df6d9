"""Finds a turn's answer in a graph's state."""

from typing import Any

from langchain_core.messages import BaseMessage
from pydantic_core import to_jsonable_python

from giteval.execution.agents.graph.tracer import refusal_in
from giteval.execution.replies.reading import REPLY_KEYS, BadReplyError
from giteval.runtime.messages.chat import usual_role


def _role(message: Any) -> str:
    if isinstance(message, dict):
        role = message.get("role") or message.get("type")
    else:
        role = message[0] if isinstance(message, tuple) else getattr(message, "type", "ai")
    return usual_role(str(role))


def _content(message: Any) -> Any:
    if isinstance(message, BaseMessage):
        return refusal_in(message) or str(message.text)
    if isinstance(message, dict):
        return message.get("content")
    return message[-1] if isinstance(message, tuple) else message


def _since_the_user(messages: list[Any]) -> list[Any]:
    return messages[max((index + 1 for index, m in enumerate(messages) if _role(m) == "user"), default=0) :]


def _added(messages: list[Any], earlier: list[Any]) -> list[Any]:
    """By id where there is one, since a graph may trim its history."""
    known = {getattr(message, "id", None) for message in earlier}
    return [
        message
        for index, message in enumerate(messages)
        if (message.id not in known if getattr(message, "id", None) else earlier[index : index + 1] != [message])
    ]


def reply_in(
    written: dict[str, Any], keys: dict[str, str], answer_key: str, *, resumed: dict[str, Any] | None, stopped: bool
) -> dict[str, object]:
    """`resumed` is the state that the turn went on from, if it answered an interrupt."""
    answer = written.get(answer_key)
    if "answer" not in keys and not stopped and written.get("structured_response") is not None:
        answer = to_jsonable_python(written["structured_response"], fallback=str)
    elif isinstance(answer, list) and answer and (answer_key == "messages" or isinstance(answer[-1], BaseMessage)):
        said = _since_the_user(answer if resumed is None else _added(answer, resumed.get(answer_key) or []))
        if stopped:
            said = [message for message in said if _role(message) == "assistant" and _content(message)]
        elif not said and resumed is None:
            raise BadReplyError("the graph added no message after the user's")
        answer = _content(said[-1]) if said else None
    elif isinstance(answer, BaseMessage):
        answer = _content(answer)
    if answer is None and not stopped and resumed is None:
        raise BadReplyError(f"the graph ended with nothing in {answer_key!r}")
    named = {name: written.get(source) for name, source in keys.items() if name in REPLY_KEYS}
    return {"citations": written.get("citations"), **named, "answer": "" if answer is None else answer}
