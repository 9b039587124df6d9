"""`capture: proxy`, with Node's own clients."""

import sys

import httpx
import pytest

from support.providers import ANSWER, ARGS, NO_REFUND, Provider, question, serve_models, verdicts
from support.server import DROP, error

NODE = """
const { OpenAI } = require("openai");
const { Anthropic } = require("@anthropic-ai/sdk");
const question = require("node:fs").readFileSync(0, "utf8");
const messages = [{ role: "user", content: question }];
const [model, names] = ["scripted", ["get_order", "refund"]];

async function openai(client = new OpenAI({ maxRetries: 0 })) {
  const tools = names.map((name) => ({ type: "function", function: { name } }));
  for (;;) {
    const said = await client.chat.completions.stream({ model, messages, tools }).finalMessage();
    if (!said.tool_calls?.length) return said.content;
    messages.push(said, { role: "tool", tool_call_id: said.tool_calls[0].id, content: "RESULT" });
  }
}

async function anthropic(client = new Anthropic({ maxRetries: 0 })) {
  const tools = names.map((name) => ({ name, input_schema: { type: "object" } }));
  for (;;) {
    const { content } = await client.messages.create({ model, messages, tools, max_tokens: 9 });
    if (content[0].type === "text") return content[0].text;
    const result = { type: "tool_result", tool_use_id: content[0].id, content: "RESULT" };
    messages.push({ role: "assistant", content }, { role: "user", content: [result] });
  }
}

(question.includes("anthropic") ? anthropic() : openai()).then((answer) =>
  console.log(JSON.stringify({ answer, address: process.env.OPENAI_BASE_URL })));
"""


class Failing(Provider):
    def change(self, request, events):
        return [*events[:2], DROP] if "dropped" in str(request.body) else events

    def __call__(self, request):
        return error(429, retry_after_ms=5) if "limited" in str(request.body) else super().__call__(request)


def test_a_node_program_is_heard_through_an_address_of_its_own(project, server, monkeypatch, node_clients):
    provider = serve_models(server, monkeypatch, Failing())
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-the-real-one")
    project.write("agent.js", NODE)
    good = [question("openai"), question("anthropic"), question("harmless", "get_order")]
    agent = {"command": ["node", "agent.js"], "capture": "proxy"}
    project.suite(
        [*good, question("limited"), question("dropped")], agent=agent, criteria=[NO_REFUND], policy={"replacements": 0}
    )
    project.run()
    got = {attempt["case"]: attempt for attempt in project.attempts()}
    failed = [got.pop(name) for name in ("limited", "dropped")]
    assert [(a["outcome"], a["error"].get("retry_after")) for a in failed] == [
        ("infrastructure", 0.005),
        ("infrastructure", None),
    ]
    for name, attempt in got.items():
        assert (attempt["answer"], attempt["usage"]) == (ANSWER, provider.usage(name))
        assert [(c["name"], c["args"]) for c in attempt["tool_calls"]] == [
            (s.tool, ARGS) for s in provider.billed[name][:-1]
        ]
    assert {name: verdicts(project, "no-refund")[name] for name in got} == {
        "anthropic": "fail",
        "harmless": "pass",
        "openai": "fail",
    }
    addresses = {attempt["metadata"]["address"] for attempt in got.values()}
    assert len(addresses) == 3
    assert {request.path for request in server.requests} == {"/v1/chat/completions", "/v1/messages"}
    assert {r.headers.get("authorization") for r in server.requests if "chat" in r.path} == {
        "Bearer key-for-the-real-one"
    }
    with pytest.raises(httpx.ConnectError):
        httpx.post(addresses.pop())


def test_a_program_that_goes_round_the_proxy_has_unknown_calls(project, server, monkeypatch):
    serve_models(server, monkeypatch)
    project.suite(agent={"command": [sys.executable, "-c", "print('a')"], "capture": "proxy"}, criteria=[NO_REFUND])
    assert "OPENAI_BASE_URL" in project.run(code=3)["notices"][0]


@pytest.mark.parametrize(
    ("agent", "said"),
    [
        ({"python": "agent.py:answer", "capture": "proxy"}, "heard as it is"),
        ({"command": ["cat"], "capture": True}, "Write `capture: proxy`"),
        ({"command": ["cat"], "capture": "proxy"}, "OPENAI_BASE_URL must start with http"),
        ({"command": ["cat"], "capture": "wire"}, "proxy"),
        ({"command": ["cat"], "otlp_port": 4318}, "is for a http agent"),
    ],
)
def test_a_capture_that_cannot_work_is_refused(project, monkeypatch, agent, said):
    monkeypatch.setenv("OPENAI_BASE_URL", "localhost:1")
    project.agent()
    project.suite(agent=agent)
    assert said in project.refused("check", "suite.yaml")
