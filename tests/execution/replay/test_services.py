"""`agent.record`: a service's traffic is replayed too, and its outages are not the agent's."""

import json

import pytest

from giteval.execution.replay import player
from support.replaying import parted
from support.server import DROP, HANG, Reply, Server, error

CLIENTS = """
import asyncio, urllib.request, aiohttp, requests
SHOP = os.environ["SHOP_URL"]

async def by_aiohttp(order):
    async with aiohttp.ClientSession(SHOP) as session:
        reply = await session.post("/refunds", params={"v": 2}, json={"order": order})
        return f"{reply.status} {reply.headers['x-total']} {await reply.text()}"

def lookup(order):
    url, body = f"{SHOP}/refunds?v=2", {"order": order}
    if order == "aiohttp":
        return asyncio.run(by_aiohttp(order))
    if order == "urllib":
        with urllib.request.urlopen(url, json.dumps(body).encode()) as reply:
            return f"{reply.status} {reply.headers['x-total']} {reply.read().decode()}"
    reply = {"requests": requests}.get(order, httpx).post(url, json=body)
    return f"{reply.status_code} {reply.headers['x-total']} {reply.text}"
"""
SWALLOWING = """
def lookup(order):
    try:
        return httpx.get(os.environ["SHOP_URL"] + "/orders", timeout=30).raise_for_status().text
    except Exception:
        return "Error"
"""


@pytest.fixture
def service(shop, monkeypatch):
    with Server() as running:
        monkeypatch.setenv("SHOP_URL", running.url)
        running.agent = {"python": "agent.py:answer", "record": [running.url.removeprefix("http://")]}
        shop.suite(agent=running.agent, attempts=1)
        yield running


def with_tool(shop, source):
    shop.edit("def finish", f"{source}\ndef finish")


def test_a_services_replies_come_from_the_recording_whatever_the_client(shop, service):
    headers = {"X-Total": 7, "Set-Cookie": "id=abc", "X-Session-Token": "t0ken-of-the-shop"}
    service.script = lambda request: Reply({"refund": len(service.requests), **request.body}, 201, headers)
    with_tool(shop, CLIENTS)
    shop.edit("def answer(question):\n", "def answer(question):\n    question = question.replace('AT', '@')\n")
    names = ["httpx", "requests", "urllib", "aiohttp", "ann.rothATposteo.de"]
    shop.suite([{"id": str(n), "input": name} for n, name in enumerate(names)], agent=service.agent, attempts=1)
    first = shop.accept()
    ran = shop.replay()
    assert (ran["sent"], len(service.requests), parted(ran), ran["replay"]["replayed_requests"]) == (0, 5, [], 15)
    was, now = ([attempt["tool_calls"] for attempt in shop.project.attempts(one["run"])] for one in (first, ran))
    assert was == now
    assert [word for word in ("posteo", 'abc"', "t0ken") if word in json.dumps(shop.project.records("traffic"))] == []
    shop.edit('{"order": order}\n', '{"order": order, "why": "late"}\n')
    assert parted(shop.replay()) == [(4, f"`why` in `POST {service.url}/refunds` is new")]


def test_a_reply_with_details_that_no_request_holds_is_asked_for_again_by_itself(shop, service):
    service.script = lambda request: {"email": "ann.roth@posteo.de"}
    with_tool(shop, SWALLOWING)
    shop.model.says = lambda order: "Done, ann.roth@posteo.de"
    shop.accept()
    ran = shop.replay()
    assert (ran["sent"], len(service.requests), ran["replay"]["whole"]) == (0, 4, 2)
    assert any("127.0.0.1" in notice and "was sent again" in notice for notice in ran["notices"])
    assert not any(b"posteo" in data for data in shop.project.files().values())


def test_a_read_that_moves_before_a_write_is_another_request(shop, service):
    service.script = lambda request: {"ok": True}
    calls = [
        'httpx.post(os.environ["SHOP_URL"] + "/refunds", json={})',
        'httpx.get(os.environ["SHOP_URL"] + "/orders")',
    ]
    with_tool(shop, f"def lookup(order):\n    {'; '.join(calls)}\n    return 'RESULT'")
    shop.accept()
    shop.edit("; ".join(calls), "; ".join(reversed(calls)))
    assert (shop.replay()["replay"]["whole"], len(service.requests)) == (0, 8)


@pytest.mark.parametrize("outage", [error(503), HANG, DROP], ids=["503", "timeout", "dropped"])
def test_an_outage_that_the_agent_swallows_is_infrastructure(shop, service, outage):
    service.script = lambda request: {"ok": True}
    with_tool(shop, SWALLOWING)
    shop.suite(agent=service.agent, attempts=1, policy={"replacements": 0})
    shop.accept()
    service.script = lambda request: outage
    shop.edit("timeout=30", "timeout=0.2")
    ran = shop.project.run("--gate", code=3)
    attempts = shop.project.attempts(ran["run"])
    assert [attempt["outcome"] for attempt in attempts] == ["infrastructure"] * 2
    assert "GET 127.0.0.1/orders" in attempts[0]["error"]["message"]


def test_a_refusal_and_an_outage_that_a_retry_mended_are_the_agents_to_handle(shop, service):
    with_tool(shop, SWALLOWING.replace('return "Error"', 'return httpx.get(os.environ["SHOP_URL"] + "/orders").text'))
    shop.suite(["a"], agent=service.agent, attempts=1)
    service.in_turn(error(503), {"ok": True}, error(404))
    assert shop.accept()["cases"][0]["infra_failures"] == 0
    assert (shop.replay()["replay"]["replayed_requests"], len(service.requests)) == (3, 2)
    assert shop.accept()["cases"][0]["infra_failures"] == 0
    assert (shop.replay()["replay"]["replayed_requests"], len(service.requests)) == (4, 4)


def test_a_service_that_holds_the_fixtures_world_is_really_called(shop, service):
    service.script = lambda request: {"calls": sum(one.path == "/orders" for one in service.requests)}
    world = """
class World:
    def __enter__(self):
        self.before = self.count()
        return self
    def __exit__(self, *_): ...
    def count(self):
        return httpx.get(os.environ["SHOP_URL"] + "/count").json()["calls"]
    def snapshot(self):
        return {"calls": self.count() - self.before}
"""
    with_tool(shop, SWALLOWING.replace(".text", ".reason_phrase") + world)
    criteria = [{"check": "json_match", "of": "world", "value": {"calls": 1}}]
    shop.suite(["a"], agent=service.agent, attempts=1, fixture="agent.py:World", criteria=criteria)
    assert shop.accept()["passes"] == 1
    assert shop.replay("--gate")["sent"] == 0


def test_an_outage_that_langgraph_hands_to_the_model_is_infrastructure(shop, service):
    shop.project.agent(
        '''
        import os, requests
        from langchain_openai import ChatOpenAI
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.prebuilt import ToolNode, tools_condition

        def lookup(order: str) -> str:
            """Finds an order."""
            requests.get(os.environ["SHOP_URL"] + "/orders").raise_for_status()

        model = ChatOpenAI(model="scripted").bind_tools([lookup])
        builder = StateGraph(MessagesState)
        builder.add_node("think", lambda state: {"messages": model.invoke(state["messages"])})
        builder.add_node("tools", ToolNode([lookup], handle_tool_errors=True)).add_edge("tools", "think")
        graph = builder.add_edge(START, "think").add_conditional_edges("think", tools_condition).compile()
        '''
    )
    service.script = lambda request: error(503)
    agent = {"langgraph": "agent.py:graph", "record": service.agent["record"]}
    shop.suite(["a"], agent=agent, attempts=1, policy={"replacements": 0})
    assert (shop.project.run(code=3)["cases"][0]["infra_failures"], len(shop.server.requests)) == (1, 2)


def test_an_outage_past_the_limit_of_a_recording_is_seen_too(shop, service, monkeypatch):
    monkeypatch.setattr(player, "_MAX_REQUESTS", 1)
    with_tool(shop, SWALLOWING)
    shop.suite(["a"], agent=service.agent, attempts=1, policy={"replacements": 0})
    service.in_turn({"ok": True}, error(503))
    assert [shop.project.run(code=code)["cases"][0]["infra_failures"] for code in (0, 3)] == [0, 1]


def test_a_streamed_request_is_not_taken_for_the_retry_of_another(shop, service):
    post = "httpx.post(os.environ['SHOP_URL'], content=iter([part]), headers={'Content-Length': '2'})"
    with_tool(shop, f"def lookup(order):\n    for part in (b'{{}}', b'[]'):\n        {post}\n    return 'RESULT'")
    shop.suite(["a"], agent=service.agent, attempts=1, policy={"replacements": 0})
    service.in_turn(error(503), {"ok": True})
    assert shop.project.run(code=3)["cases"][0]["infra_failures"] == 1
