"""A model that plays the user. Its failures count as infrastructure, never as the agent's."""

import re

from giteval.analysis.answers.thinking import without_thinking
from giteval.execution.replay.completions import completion
from giteval.execution.results import FailedCallError
from giteval.execution.session import Recording
from giteval.records.base import Json
from giteval.records.definitions import SimulatedUser
from giteval.records.encoding.attachments import words_of
from giteval.records.runs import Failure
from giteval.runtime.llm.client import Endpoint
from giteval.runtime.llm.failures import classify

DONE = "[DONE]"
# With the Markdown or quotes that a model may put around it.
_DONE = re.compile(r"""(?i)([*_`"'“]{0,3})\[DONE\](?:\1|”)\.?""")
_FELL_SILENT = f"The simulated user sent an empty message, which was taken for {DONE}."
_OPENING = "Hello. How can I help you?"
_OTHER_SIDE = {"user": "assistant", "assistant": "user"}


def _failed(failure: Failure) -> FailedCallError:
    message = f"the simulated user failed: {failure.message}"
    return FailedCallError(failure.model_copy(update={"message": message, "traceback": None}), infrastructure=True)


def next_message(user: SimulatedUser, so_far: list[dict[str, Json]], recording: Recording) -> tuple[str, bool]:
    """Its words, which may be none, and whether they are its last."""
    model = user.model
    endpoint = Endpoint(model.name, model.api_base, model.api_key_env, recording.config.prices)
    messages = [
        {"role": "system", "content": f"{user.prompt}\nYour goal:\n{user.goal}"},
        # Some providers refuse a chat that no user opens, or a message that is empty.
        {"role": "user", "content": _OPENING},
        *({"role": _OTHER_SIDE[said["role"]], "content": words_of(said["content"]) or "(no words)"} for said in so_far),
    ]
    try:
        reply, is_replayed = recording.wait_for(completion(recording, "user", endpoint, messages, model.params))
    except Exception as error:
        raise _failed(classify(error)[1]) from None
    if not is_replayed:
        recording.user_cost += reply.cost or 0
        recording.user_tokens += reply.usage.total_tokens if reply.usage else 0
    text = without_thinking(reply.text or "").answer.strip()
    words = _DONE.sub("", text).strip()
    words = words if words == text or words.strip(".,!-—()*_`\"' \n") else ""
    if reply.refusal or reply.finish_reason == "length" or (not text and (reply.tool_calls or not so_far)):
        cause = reply.refusal or reply.finish_reason
        raise _failed(Failure(type="BadReply", message=f"its model sent no whole message ({cause})"))
    if not (words or so_far):
        raise _failed(Failure(type="BadReply", message=f"it said {DONE} before the agent was asked anything"))
    recording.notes += [] if text else [_FELL_SILENT]
    return words, words != text or not text
