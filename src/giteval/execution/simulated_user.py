"""A model that plays the user. Its failures count as infrastructure, never as the agent's."""

from giteval.execution.replay.completions import completion
from giteval.execution.results import FailedCallError
from giteval.execution.session import Recording
from giteval.records.base import Json
from giteval.records.definitions import SimulatedUser
from giteval.records.runs import Failure
from giteval.runtime.llm.client import Endpoint
from giteval.runtime.llm.failures import classify

DONE = "[DONE]"
_OPENING = "Hello. How can I help you?"
_OTHER_SIDE = {"user": "assistant", "assistant": "user"}


def _failed(failure: Failure) -> FailedCallError:
    message = f"the simulated user failed: {failure.message}"
    return FailedCallError(failure.model_copy(update={"message": message, "traceback": None}), infrastructure=True)


def next_message(user: SimulatedUser, so_far: list[dict[str, Json]], recording: Recording) -> str | None:
    """None once it has no more to say."""
    model = user.model
    endpoint = Endpoint(model.name, model.api_base, model.api_key_env, recording.config.prices)
    messages = [
        {"role": "system", "content": f"{user.prompt}\nYour goal:\n{user.goal}"},
        # Some providers refuse a chat that no user opens, or a message that is empty.
        {"role": "user", "content": _OPENING},
        *({"role": _OTHER_SIDE[said["role"]], "content": said["content"] or "(no words)"} for said in so_far),
    ]
    try:
        reply, is_replayed = recording.wait_for(completion(recording, "user", endpoint, messages, model.params))
    except Exception as error:
        raise _failed(classify(error)[1]) from None
    if not is_replayed:
        recording.user_cost += reply.cost or 0
        recording.user_tokens += reply.usage.total_tokens if reply.usage else 0
    text = (reply.text or "").strip()
    if reply.refusal or not text or reply.finish_reason == "length":
        cause = reply.refusal or reply.finish_reason
        raise _failed(Failure(type="BadReply", message=f"its model sent no whole message ({cause})"))
    if DONE in text and not so_far:
        raise _failed(Failure(type="BadReply", message=f"it said {DONE} before the agent was asked anything"))
    return None if DONE in text else text
