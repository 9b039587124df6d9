"""A shop's agent on a plain HTTP client, and a scripted model whose ids and wording are new each time."""

import itertools
import json

from giteval.execution.replay import marking
from support.providers import Provider, Said, serve_models

AGENT = """
import json, os, httpx
client = httpx.Client()
SYSTEM = "You help a shop's customers.\\nBe brief.\\nNever guess."

def lookup(order):
    return f"RESULT: {order} has left"

def finish(text):
    return text

def ask(messages):
    body = {"model": "scripted", "messages": messages, "tools": [{"type": "function", "function": {"name": "lookup"}}]}
    reply = client.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)
    return reply.raise_for_status().json()["choices"][0]["message"]

def answer(question):
    messages = [{"role": "system", "content": SYSTEM}]
    messages += question if isinstance(question, list) else [{"role": "user", "content": question}]
    while calls := (message := ask(messages)).get("tool_calls"):
        messages.append(message)
        for call in calls:
            log(order := json.loads(call["function"]["arguments"])["order"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": lookup(order)})
    return finish(message["content"])
"""
PRICES = {"scripted": {"input": 1000, "output": 0}}
DONE = [{"id": "ok", "check": "contains", "value": "Done"}]


class Clerk(Provider):
    """It looks the question's last word up, and then answers. A call costs $0.10."""

    def __init__(self):
        super().__init__()
        self.model = "scripted-0301"
        self._numbers = itertools.count(1)

    def says(self, order):
        return f"Done with {order}, take {next(self._numbers)}."

    def decide(self, request):
        messages = request.body["messages"]
        order = next(message["content"] for message in reversed(messages) if message["role"] == "user").split()[-1]
        tool = None if messages[-1]["role"] == "tool" else "lookup"
        return Said(tool, 100, 0, 10, 0, self.model, json.dumps({"order": order}), "" if tool else self.says(order))


class Shop:
    def __init__(self, project, server, monkeypatch):
        self.project, self.server = project, server
        self.model = serve_models(server, monkeypatch, Clerk())
        # So that a busy machine makes no attempt slower than its recording.
        monkeypatch.setattr(marking, "_SLACK_SECONDS", 60)
        project.agent(AGENT)
        self.suite()

    def suite(self, cases=("a", "b"), **keys):
        self.project.suite(cases, **{"attempts": 2, "criteria": DONE, "prices": PRICES, **keys})

    def edit(self, old, new):
        source = self.project.read("agent.py")
        assert old in source
        self.project.write("agent.py", source.replace(old, new).encode())

    def accept(self):
        ran = self.project.run()
        self.project.json("baseline", "set", "latest", "--allow-uncalibrated")
        return ran

    def replay(self, *arguments, code=0, source="baseline"):
        """Adds `sent`, the number of requests that the server got."""
        before = len(self.server.requests)
        ran = self.project.run(*(["--replay", source] if source else []), *arguments, code=code)
        return ran | {"sent": len(self.server.requests) - before}

    def answers(self, ran):
        return [attempt.get("answer") for attempt in self.project.attempts(ran["run"])]


def parted(ran):
    return [(group["attempts"], group["what"] or group["cause"]) for group in ran["replay"]["divergences"]]
