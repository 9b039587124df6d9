"""Runs an Agents SDK or pydantic-ai `Agent` as it is. Neither is imported unless the agent's module has done so."""

from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import Any

from giteval.execution.replies.reading import BadReplyError
from giteval.execution.session import Session, recording_of
from giteval.records.base import Input, Json
from giteval.records.encoding.attachments import labels_in
from giteval.runtime.jsonable import is_a
from giteval.runtime.llm.failures import StepBudgetError
from giteval.runtime.messages.attached import Attached
from giteval.runtime.messages.chat import ChatMessage, as_messages, read_messages
from giteval.runtime.messages.parts import with_blocks_as

_OVER_BUDGET = "the agent was still asking its model after {} requests (`policy.max_steps`)"
_ONLY_A_CHAT = (
    "a pydantic-ai agent takes messages of text and attachments that end with the user's. Wrap it in a function"
)


def _for_responses(message: dict[str, Json]) -> dict[str, Json]:
    """The Responses API has its own names for the parts of a user's message."""

    def renamed(part: Json) -> Json:
        match part:
            case {"type": "text"}:
                return part | {"type": "input_text"}
            case {"type": "image_url", "image_url": {"url": url} as image}:
                return {"type": "input_image", "image_url": url, "detail": image.get("detail", "auto")}
            case {"type": "file", "file": dict(file)}:
                return {"type": "input_file", **file}
        return part

    return with_blocks_as([message], renamed)[0] if message.get("role") == "user" else message


async def _run_agents_sdk(agent: Any, case_input: Input, session: Session) -> object:
    sdk: Any = import_module("agents")
    recording = recording_of(session)
    limit = recording.config.max_steps
    messages = [_for_responses(message) for message in as_messages(case_input)]
    if earlier := recording.kept:
        # The conversation goes on with the agent that it was handed to, which also sees the earlier calls.
        agent, messages = earlier.last_agent, [*earlier.to_input_list(), messages[-1]]
    try:
        limits = {"max_turns": limit} if limit else {}
        recording.kept = await sdk.Runner.run(agent, messages, context=session.world, **limits)
    except sdk.MaxTurnsExceeded:
        if limit:
            raise StepBudgetError(_OVER_BUDGET.format(limit)) from None
        raise
    return recording.kept


def _pydantic_history(case_input: Input) -> tuple[list[Any], Any]:
    parts: Any = import_module("pydantic_ai.messages")
    *earlier, last = messages = read_messages(as_messages(case_input))
    if any(message.calls or message.results for message in messages) or not last.is_from_user:
        raise BadReplyError(_ONLY_A_CHAT)

    def content(said: ChatMessage) -> Any:
        attached = Attached()
        labels = [labels_in(attached.labelled(block)) for block in said.others]
        if labels and not (said.is_from_user and all(labels)):
            raise BadReplyError(_ONLY_A_CHAT)
        files = [parts.BinaryContent(one.content, media_type=one.media_type) for one in attached.records.values()]
        return [*filter(None, [said.text]), *files] if files else said.text

    history = [
        parts.ModelResponse([parts.TextPart(content(said))])
        if said.role == "assistant"
        else parts.ModelRequest(
            [(parts.UserPromptPart if said.is_from_user else parts.SystemPromptPart)(content(said))]
        )
        for said in earlier
    ]
    return history, content(last)


async def _run_pydantic_ai(agent: Any, case_input: Input, session: Session) -> object:
    library: Any = import_module("pydantic_ai")
    recording = recording_of(session)
    limit = recording.config.max_steps
    history, prompt = _pydantic_history(case_input)
    history = recording.kept.all_messages() if recording.kept else history
    try:
        limits = {"usage_limits": library.UsageLimits(request_limit=limit)} if limit else {}
        recording.kept = await agent.run(prompt, message_history=history or None, deps=session.world, **limits)
    except library.UsageLimitExceeded:
        if limit:
            raise StepBudgetError(_OVER_BUDGET.format(limit)) from None
        raise
    return recording.kept


def as_function(agent: object) -> Callable[[Input, Session], Awaitable[object]] | None:
    """None for anything else."""
    if is_a(agent, "agents.", "Agent"):
        run = _run_agents_sdk
    elif is_a(agent, "pydantic_ai.", "AbstractAgent", "Agent"):
        run = _run_pydantic_ai
    else:
        return None

    async def answer(case_input: Input, session: Session) -> object:
        return await run(agent, case_input, session)

    return answer
