"""Records and replays the calls that giteval itself makes in an attempt: a `model` agent's, and a simulated user's."""

import json
from dataclasses import replace

from giteval.execution.replay.requests import compact
from giteval.execution.session import Recording
from giteval.execution.wire.heard import HeardCall
from giteval.execution.wire.offline import refuse_if_offline
from giteval.records import identity
from giteval.records.base import Json
from giteval.records.replay.traffic import Party
from giteval.records.runs import Usage
from giteval.runtime.llm.client import Completion, Endpoint, address_in_environment, complete
from giteval.runtime.llm.prices import stated_cost


async def completion(
    recording: Recording,
    party: Party,
    endpoint: Endpoint,
    messages: list[dict[str, Json]],
    params: dict[str, Json],
    with_parts: list[dict[str, Json]] | None = None,
) -> tuple[Completion, bool]:
    """Also says whether it was replayed. `with_parts` is sent in the place of messages that have labels."""
    provider = endpoint.model.partition("/")[0] if "/" in endpoint.model else ""
    server, *others = (endpoint.api_base or address_in_environment(provider) or f"//{provider}").split(" ")
    # Which of several addresses is used is litellm's choice, so each counts.
    elsewhere = {"other_servers": list(map(identity.chosen_server, others))} if others else {}
    base, _, query = server.partition("?")
    body = compact({**params, **elsewhere, "model": endpoint.model, "messages": messages})
    call = HeardCall("POST", f"{base.rstrip('/')}/chat/completions?{query}", body, party, turn=len(recording.played))
    recording.player.take(call)
    if call.canned:
        fields = json.loads(call.canned.body)
        reply = Completion(**fields | {"usage": fields["usage"] and Usage(**fields["usage"])})
        # The suite's prices may have changed since.
        reply = replace(reply, cost=stated_cost(endpoint.prices, endpoint.model, fields["usage"], reply.cost))
    else:
        refuse_if_offline(call.method, call.url)
        # The driver's deadline comes first.
        reply = await complete(endpoint, with_parts or messages, params, recording.config.timeout + 1)
    call.open(200, {})
    call.receive_all(compact(vars(reply) | {"usage": reply.usage and reply.usage.model_dump()}).encode())
    call.models = (endpoint.model, reply.model or endpoint.model)
    return reply, call.canned is not None
