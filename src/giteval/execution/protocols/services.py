"""The streams in which whole agents answer: Vercel's AI SDK, AG-UI and Dify."""

import re

from giteval.execution.protocols.base import Dialect, Event, append
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import first_given, json_in, value_at


class VercelStream(Dialect):
    open_events = re.compile(r"data-.+|message-metadata|start|finish")
    _QUIET = re.compile(
        r"(?:text|reasoning)-(?:start|end)|reasoning-delta|tool-input-delta|source-\w+|file|finish-step"
        rf"|{open_events.pattern}"
    )

    def __init__(self) -> None:
        super().__init__()
        self._text: Event = {"type": "text", "text": ""}
        self._parts: dict[str | int, Event] = {}

    @staticmethod
    def speaks(kind: str, event: Event) -> bool:
        return bool(re.fullmatch(r"(?:text|reasoning|tool-input)-(?:start|delta|available)|start-step", kind))

    def add(self, kind: str, event: Event) -> bool:
        self.has_ended |= kind == "finish"
        self.has_begun |= kind in ("start-step", "text-start")
        self.finish_reason = event.get("finishReason", "").replace("-", "_") or self.finish_reason
        if kind == "text-delta":
            append(self._text, "text", first_given(event, "delta", "textDelta", "text"))
            self.pieces += 1
        elif kind == "start-step":
            # The SDK writes these steps itself, and with them every call.
            self.tells_every_call = True
            self._parts[len(self._parts)] = {"type": "step-start"}
        elif re.fullmatch(r"tool-(?:input-(?:start|available|error)|output-\w+|approval-request)", kind):
            state = "approval-requested" if "approval" in kind else kind.removeprefix("tool-")
            part = self._parts.setdefault(as_text(event.get("toolCallId")), {})
            part |= event | {"type": "dynamic-tool", "state": state}
            self.pieces += 1
        else:
            return bool(self._QUIET.fullmatch(kind))
        return True

    def written(self) -> list[Json]:
        return [{"role": "assistant", "parts": [*self._parts.values(), self._text]}]


class AgUiStream(Dialect):
    open_events = re.compile(r"CUSTOM|RAW|STATE_SNAPSHOT|RUN_FINISHED")
    _QUIET = re.compile(
        rf"(?:REASONING|THINKING|STEP|STATE|ACTIVITY|SUBAGENT)_\w+|\w+_END|MESSAGES_SNAPSHOT|{open_events.pattern}"
    )

    def __init__(self) -> None:
        super().__init__()
        self._said: Event = {"role": "assistant", "content": ""}
        self._is_to_the_user: dict[Json, bool] = {}
        self._calls: dict[Json, Event] = {}
        self._results: list[Json] = []

    @staticmethod
    def speaks(kind: str, event: Event) -> bool:
        return kind.startswith(("RUN_STARTED", "TEXT_MESSAGE_", "TOOL_CALL_", "REASONING_", "THINKING_"))

    def add(self, kind: str, event: Event) -> bool:
        self.has_begun |= kind == "RUN_STARTED"
        self.has_ended |= kind == "RUN_FINISHED"
        if kind in ("TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_CHUNK"):
            is_own = event.get("role") in (None, "assistant") and not event.get("subagentRunId")
            if self._is_to_the_user.setdefault(event.get("messageId"), is_own) and event.get("delta"):
                append(self._said, "content", event["delta"])
                self.pieces += 1
        elif kind in ("TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_CHUNK"):
            # A chunk without an id goes on with the latest call.
            own = event.get("toolCallId") or next(reversed(self._calls), None)
            step = [event.get("parentMessageId"), len(self._results)]
            call = self._calls.setdefault(own, {"id": own, "name": event.get("toolCallName"), "args": "", "step": step})
            append(call, "args", event.get("delta"))
            self.pieces += 1
        elif kind == "TOOL_CALL_RESULT":
            self._results.append({"role": "tool", "toolCallId": event.get("toolCallId"), "content": event["content"]})
        else:
            return kind == "RUN_STARTED" or bool(self._QUIET.fullmatch(kind))
        return True

    def written(self) -> list[Json]:
        # Without its result, nothing shows that a call was not over before the next began.
        answered = {as_text(result["toolCallId"]) for result in self._results}
        calls = [call if as_text(own) in answered else call | {"step": [own]} for own, call in self._calls.items()]
        return [self._said | {"tool_calls": calls}, *self._results]


class DifyStream(Dialect):
    open_events = re.compile(r"workflow_finished|node_finished")
    _QUIET = re.compile(r"(?:workflow|node|iteration|loop|parallel_branch|tts)_\w+|message_file|message_end")

    def __init__(self) -> None:
        super().__init__()
        self._texts: Event = {}
        self._thoughts: dict[Json, Event] = {}

    @staticmethod
    def speaks(kind: str, event: Event) -> bool:
        is_own = kind in ("agent_message", "agent_thought", "workflow_started")
        return kind == event.get("event") and (
            is_own or "task_id" in event or (kind == "message" and "answer" in event)
        )

    def add(self, kind: str, event: Event) -> bool:
        self.has_begun |= "task_id" in event
        self.has_ended |= kind in ("message_end", "workflow_finished", "workflow_paused")
        self.usage = value_at(event, ["metadata", "usage"]) or self.usage
        text = event.get("answer", value_at(event, ["data", "text"]))
        if kind in ("message", "agent_message", "text_chunk"):
            append(self._texts, kind, text)
            self.has_ended |= kind == "message" and "agent_message" in self._texts
            self.pieces += bool(text)
        elif kind in ("message_replace", "text_replace"):
            self._texts = {"message": text}
        elif kind == "agent_thought":
            # A thought comes again each time that it grows.
            self._thoughts[first_given(event, "id", "position")] = event
            self.tells_every_call = True
        else:
            return bool(self._QUIET.fullmatch(kind))
        return True

    def written(self) -> list[Json]:
        # After an agent's chunks, `message` is the whole answer again.
        text = next(filter(None, map(self._texts.get, ("message", "agent_message", "text_chunk"))), "")
        calls = [
            {
                "name": name,
                "args": _of(name, thought.get("tool_input")),
                "result": _of(name, thought.get("observation")),
                "step": step,
            }
            for step, thought in enumerate(self._thoughts.values())
            for name in filter(None, (thought.get("tool") or "").split(";"))
        ]
        return [{"role": "assistant", "content": text, "tool_calls": calls}]


def _of(tool: str, value: Json) -> Json:
    """Dify gives a thought's arguments and results as JSON, by tool."""
    parsed = json_in(value) if isinstance(value, str) else value
    return parsed[tool] if isinstance(parsed, dict) and tool in parsed else value or None
