"""What capture adds to one call of the real OpenAI client, against a loopback server that answers at once."""

import json
from statistics import median

from benchmarks import peers
from benchmarks.common import GITEVAL, new_project
from tests.support.server import Reply, Server, chat

CALLS_IN_AN_ATTEMPT = 5
AGENT = """
import os, openai
client = openai.OpenAI(base_url=os.environ["MODEL_URL"], api_key="unused")
SYSTEM = {{"role": "system", "content": "Answer from the shop's handbook, and say so if it is silent. " * 70}}

def answer(question, session):
    messages = [SYSTEM, {{"role": "user", "content": question}}]
    for call in range({calls}):
        reply = client.chat.completions.create(model="scripted", messages=messages, stream={is_streamed})
        list(reply)
        messages.append({{"role": "user", "content": f"Go on with {{session.id}}, part {{call}}. " * 10}})
    return question
"""


def _reply(request):
    whole = chat("word " * 100)
    if not request.body["stream"]:
        return whole
    chunks = [whole | {"choices": [{"index": 0, "delta": {"content": "word "}}], "usage": None}] * 99
    chunks.append(whole | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    events = (f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks)
    return Reply(events, headers={"Content-Type": "text/event-stream"})


def milliseconds(scratch, *, is_streamed, attempts=200):
    """For one call: what the agent waits longer, what the whole command takes longer, and the call without capture."""
    taken = {}
    with Server() as server:
        server.script = _reply
        for turn, capture in enumerate(("off", "on", "on", "off")):
            suite = {"suite": "bench", "agent": {"python": "agent.py:answer", "capture": capture}}
            suite |= {"attempts": attempts, "passes": 1, "policy": {"concurrency": 1}}
            suite["cases"] = [{"id": "a", "input": "a", "expected": "a", "criteria": [{"check": "equals"}]}]
            agent = AGENT.format(calls=CALLS_IN_AN_ATTEMPT, is_streamed=is_streamed)
            folder = new_project(scratch / str(turn), suite, agent)
            wall, _, _ = peers.measure([*GITEVAL, "run", "suite.yaml"], folder, MODEL_URL=server.url)
            taken.setdefault(capture, []).append((peers.latency(folder)["p50"], wall / attempts))
    on, off = (
        [1000 * median(column) / CALLS_IN_AN_ATTEMPT for column in zip(*taken[key], strict=True)]
        for key in ("on", "off")
    )
    return on[0] - off[0], on[1] - off[1], off[0]
