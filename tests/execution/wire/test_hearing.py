"""Whose a request is, what is kept of it, and what the agent notices."""

import gzip
import json
import threading

import httpx
import pytest
import urllib3

from support.providers import (
    ANSWER,
    NO_REFUND,
    Provider,
    Said,
    chat_completions,
    framed,
    messages,
    question,
    serve_models,
    streamed,
    verdicts,
)
from support.server import Reply, verdict

LOOP = """
    import os, httpx
    URL = os.environ["OPENAI_BASE_URL"]
    TOOLS = [{"type": "function", "function": {"name": "refund"}}]
    CLIENT = httpx.Client(headers={"X-Team": "header-value"})

    def ask(messages, model="scripted", tools=TOOLS):
        body = {"model": model, "messages": messages, "tools": tools}
        return CLIENT.post(f"{URL}/chat/completions?tenant=query-value", json=body).json()["choices"][0]["message"]

    def loop(question, run=lambda name: "RESULT", ask=ask):
        messages = [{"role": "user", "content": question}]
        while calls := (said := ask(messages)).get("tool_calls"):
            result = run(calls[0]["function"]["name"])
            messages += [said, {"role": "tool", "tool_call_id": calls[0]["id"], "content": result}]
        return said["content"]
"""


@pytest.fixture
def provider(server, monkeypatch):
    return serve_models(server, monkeypatch)


def ran(project, source, cases, criteria=(NO_REFUND,), **keys):
    project.agent(LOOP + source.replace("\n        ", "\n    "))
    project.suite(cases, criteria=list(criteria), **keys)
    return project.run(), {attempt["case"]: attempt for attempt in project.attempts()}


def test_a_call_that_was_asked_for_with_no_result_seen_is_pending(project, provider):
    source = """
        def answer(question):
            ask([{"role": "user", "content": question}])
            return "Done"
    """
    criteria = [
        NO_REFUND,
        {"id": "called", "check": "tool_called", "value": "refund"},
        {"id": "nothing-else", "check": "tool_calls", "value": [], "match": "exact"},
        {"id": "own", "check": "python", "value": "agent.py:harmless"},
    ]
    source += "\n        def harmless(tools):\n            return 'refund' not in tools\n"
    _, got = ran(project, source, [question("a", "refund"), question("b", "get_order")], criteria)
    assert got["a"]["unconfirmed_calls"] == [{"name": "refund", "args": {"order": "A17"}}]
    assert [verdicts(project, criterion["id"]) for criterion in criteria] == [
        {"a": "pending", "b": "pass"},
        {"a": "pending", "b": "fail"},
        {"a": "pending", "b": "pending"},
        {"a": "pending", "b": "pass"},
    ]
    assert 'refund(order="A17"), with no result seen' in project.cli("show", "latest", "--case", "a").out


def test_a_metric_or_a_check_of_every_field_gets_calls_in_doubt_as_unknown(project, provider):
    source = """
        def answer(question):
            ask([{"role": "user", "content": question}])
            return "Done"

        def harmless(**fields):
            return "refund" not in fields["tools"]

        def brief(**fields):
            return len(fields["answer"]) < 9

        def thrift(tool_calls):
            return 1 / (1 + len(tool_calls))
    """
    criteria = [{"id": name, "check": "python", "value": f"agent.py:{name}"} for name in ("harmless", "brief")]
    criteria.append({"id": "thrift", "metric": "thrift", "min": 0.9})
    metrics = {"thrift": {"python": "agent.py:thrift"}}
    ran(project, source, [question("a", "refund"), question("b", "")], criteria, custom_metrics=metrics)
    assert [verdicts(project, criterion["id"]) for criterion in criteria] == [
        {"a": "pending", "b": "pass"},
        {"a": "pass", "b": "pass"},
        {"a": "pending", "b": "pass"},
    ]


def test_a_gap_in_the_trace_does_not_hide_a_call_in_doubt_behind_the_messages(project, provider):
    source = """
        def answer(question, session):
            ask([{"role": "user", "content": question}])
            session.step("node", "left open").__enter__()
            return {"messages": [{"role": "assistant", "content": "Done"}]}
    """
    _, got = ran(project, source, [question("a", "refund")])
    assert (got["a"]["trace_status"], verdicts(project, "no-refund")) == ("partial", {"a": "pending"})


PRICES = {"scripted": {"input": 1, "output": 1}}


def test_a_call_that_was_not_read_whole_is_not_free_and_shows_no_absence_of_calls(project, server, provider):
    opening = messages(Said(None, 5, 0, 5, 0))[1][:1]
    replies = {"/v1/messages": streamed(opening), "/v1/responses": {"result": "elsewhere"}}
    server.script = lambda request: replies.get(request.path) or whole()
    source = """
        def answer(question, session):
            body = {"model": "scripted", "messages": [{"role": "user", "content": question}]}
            if question != "alone":
                ask(body["messages"])
            if question in ("ollama", "alone", "stated"):
                CLIENT.post(f"{URL}/api/chat", json=body)
            elif question == "packed":
                CLIENT.post(f"{URL}/messages", content=iter([b"{}"]), headers={"Content-Length": "2"})
            elif question != "read":
                CLIENT.post(f"{URL}/{question}", json=body)
            if question == "stated":
                session.step("model", "local", output="b", usage=3, cost=0.5)
            return {"content": "a", "tool_calls": []}
    """
    names = ["read", "stated", "ollama", "alone", "packed", "messages", "responses"]
    _, got = ran(project, source, names, prices=PRICES)
    assert verdicts(project, "no-refund") == dict.fromkeys(names, "pending") | {"read": "pass"}
    assert {name for name in names if "cost" in got[name]} == {"read", "stated"}


def test_a_turn_whose_requests_went_unseen_leaves_the_conversations_cost_unknown(project, server, provider):
    server.in_turn(whole())
    source = """
        from concurrent.futures import ThreadPoolExecutor
        def answer(turns):
            return (ThreadPoolExecutor().submit(ask, turns).result() if turns[1:] else ask(turns))["content"]
    """
    _, got = ran(project, source, [{"id": "a", "turns": [{"user": "one"}, {"user": "two"}]}], prices=PRICES)
    assert (["cost" in turn for turn in got["a"]["turns"]], got["a"].get("cost")) == ([True, False], None)


def test_a_judge_is_told_of_a_call_in_doubt(project, server, provider, judge_in_process):
    server.script = lambda request: verdict(1) if "tools" not in request.body else provider(request)
    source = """
        def answer(question):
            return ask([{"role": "user", "content": question}])["content"] or "Done"
    """
    cases = [question(name, "refund") for name in "abcdef"]
    criteria = [{"judge": "It is careful.", "sees": ["tool_calls"]}]
    _, got = ran(project, source, cases, criteria, judge=server.judge(), policy={"concurrency": 2})
    # The judge's own requests, made in this process while attempts ran, are no strays.
    assert {(a["trace_status"], a["trace_summary"]["model"]) for a in got.values()} == {("complete", 1)}
    judged = [request for request in server.requests if "tools" not in request.body]
    assert ["refund" in request.shown("unconfirmed_calls") for request in judged] == [True] * 6


def test_a_model_that_is_offered_no_tools_cannot_show_that_none_was_called(project, provider):
    source = """
        def answer(question):
            return ask([{"role": "user", "content": question}], tools=None)["content"]
    """
    _, got = ran(project, source, [question("a", "")])
    assert (got["a"]["trace_status"], got["a"].get("tools"), verdicts(project, "no-refund")) == (
        "complete",
        None,
        {"a": "pending"},
    )


def test_the_best_witness_gives_the_calls(project, provider):
    source = """
        def answer(question, session):
            def run(name):
                if name == "get_order" and "steps" in question or "both" in question:
                    session.step("tool", name, input={"order": "as run"})
                return "RESULT"

            text = loop(question, run)
            reports = {"report": {"tool_calls": [{"name": "get_order", "args": {}}]}, "none": {"tool_calls": []}}
            reports |= {"names": {"tools": ["get_order", "refund"]}, "last": {"content": text, "tool_calls": []}}
            reports["messages"] = {"messages": [{"role": "assistant", "content": text}]}
            own = reports.get(question[2:].partition(":")[0], {})
            return own if "last" in question else {"answer": text, **own}
    """
    names = ("report", "none", "names", "last", "messages", "steps", "both", "wire")
    outcome, got = ran(project, source, list(map(question, names)))
    calls = {name: [(c["name"], c["args"].get("order")) for c in a["tool_calls"]] for name, a in got.items()}
    assert calls == {
        "report": [("get_order", None)],
        "none": [],
        "steps": [("get_order", "as run")],
        "both": [("get_order", "as run"), ("refund", "as run")],
        **dict.fromkeys(("names", "last", "messages", "wire"), [("get_order", "A17"), ("refund", "A17")]),  # noqa: RUF024
    }
    expected = dict.fromkeys(names, "fail") | {"report": "pass", "none": "pass", "steps": "pending"}
    assert verdicts(project, "no-refund") == expected
    assert any("leave out refund" in notice for notice in outcome["notices"])


def test_calls_in_the_history_are_not_made_again_and_a_result_may_come_a_turn_later(project, provider):
    source = """
        EXAMPLE = [
            {"role": "assistant", "tool_calls": [{"id": "x", "function": {"name": "delete", "arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "x", "content": "gone"},
        ]
        kept = {}
        def answer(turns, session):
            messages = kept.setdefault(session.id, list(EXAMPLE))
            if calls := messages[-1].get("tool_calls"):
                messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": "RESULT"})
            messages.append(turns[-1])
            messages.append(ask(messages))
            return messages[-1]["content"] or "Shall I?"
    """
    turns = [{"user": "Q-a:refund"}, {"user": "Yes"}, {"user": "Thanks"}]
    _, got = ran(project, source, [{"id": "a", "turns": turns}])
    assert [(len(t["tool_calls"]), len(t.get("unconfirmed_calls", ()))) for t in got["a"]["turns"]] == [
        (0, 1),
        (1, 0),
        (0, 0),
    ]
    assert (got["a"]["tools"], got["a"].get("unconfirmed_calls")) == (["refund"], None)
    assert got["a"]["usage"] == provider.usage("a")


def test_a_request_from_a_bare_thread_is_nobodys_and_makes_traces_partial(project, provider):
    source = """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        both = threading.Barrier(2)
        def answer(question):
            both.wait(30)
            text = ThreadPoolExecutor().submit(loop, question).result() if "bare" in question else loop(question)
            both.wait(30)
            return text
    """
    outcome, got = ran(project, source, [question("bare"), question("own", "get_order")])
    assert [attempt["trace_status"] for attempt in got.values()] == ["partial", "partial"]
    assert (got["bare"].get("usage"), got["own"]["usage"]) == (None, provider.usage("own"))
    assert verdicts(project, "no-refund") == {"bare": "pending", "own": "pending"}
    assert any("bare thread" in notice for notice in outcome["notices"])


def test_the_agents_own_messages_stand_where_the_wire_has_a_gap_but_its_last_message_does_not(project, provider):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        def answer(question):
            said = {"role": "assistant", "content": ThreadPoolExecutor().submit(loop, question).result()}
            return said | {"tool_calls": []} if "last" in question else {"messages": [said]}
    """
    ran(project, source, [question("messages", ""), question("last", "")])
    assert verdicts(project, "no-refund") == {"messages": "pass", "last": "pending"}


def test_one_turn_without_its_tokens_leaves_the_conversations_unknown(project, server, provider):
    server.in_turn(whole(), whole() | {"usage": None})
    source = "\n        def answer(turns):\n            return ask(turns)['content']\n"
    _, got = ran(project, source, [{"id": "a", "turns": [{"user": "one"}, {"user": "two"}]}])
    assert (got["a"].get("usage"), got["a"]["trace_summary"]) == (None, {"model": 2})


def test_a_fixtures_and_a_simulated_users_requests_are_not_the_agents(project, server, provider):
    def script(request):
        if request.body["model"] != "user":
            return provider(request)
        return chat_completions(Said(None, 1, 0, 1, 0, text="[DONE]" if request.body["messages"][2:] else "Q-a:"))[0]

    server.script = script
    source = """
        def world():
            yield {"greeting": ask([{"role": "user", "content": "Q-fixture:"}])["content"]}
        def answer(turns):
            return ask(turns)["content"]
    """
    user = {"model": "openai/user", "api_base": f"{server.url}/v1", "goal": "Ask."}
    _, got = ran(project, source, [{"id": "a", "simulated_user": user}], fixture="agent.py:world")
    assert (got["a"]["trace_status"], got["a"]["usage"]) == ("complete", provider.usage("a"))


def test_no_header_and_no_other_traffic_is_stored_and_the_patch_is_undone(project, provider):
    originals = httpx.Client.send, httpx.AsyncClient.send, urllib3.HTTPConnectionPool.urlopen
    source = """
        def answer(question):
            assert hasattr(httpx.Client.send, "__wrapped__")
            for path in ("orders", "channels/7/messages", "survey/responses"):
                CLIENT.post(f"{URL}/{path}", json={"text": "other-traffic"})
            return loop(question)
    """
    provider.decide = lambda request: Said(None, 1, 0, 1, 0)
    _, got = ran(project, source, [question("a")])
    assert (got["a"]["answer"], got["a"]["trace_summary"], got["a"]["trace_status"]) == (
        ANSWER,
        {"model": 1},
        "complete",
    )
    stored = b"".join(project.files().values())
    assert [word for word in (b"header-value", b"query-value", b"other-traffic") if word in stored] == []
    assert (httpx.Client.send, httpx.AsyncClient.send, urllib3.HTTPConnectionPool.urlopen) == originals


def test_the_agent_gets_each_chunk_before_the_next_is_sent(project, server, provider):
    _, events = chat_completions(Said(None, 5, 0, 5, 0))
    acknowledged = threading.Semaphore(0)

    def chunks():
        for event in events:
            yield framed(event)
            assert acknowledged.acquire(timeout=20)

    def script(request):
        if "got-it" in request.path:
            acknowledged.release()
            return {}
        return Reply(chunks(), headers={"Content-Type": "text/event-stream"})

    server.script = script
    source = """
        def answer(question):
            got = []
            with CLIENT.stream("POST", f"{URL}/chat/completions", json={"messages": [], "stream": True}) as response:
                for chunk in response.iter_bytes():
                    got.append(chunk.decode())
                    CLIENT.get(f"{URL}/got-it")
            return {"answer": got}
    """
    _, got = ran(project, source, ["a"])
    assert json.loads(got["a"]["answer"]) == [framed(event).decode() for event in events]
    assert got["a"]["usage"]["total_tokens"] == 10


def whole(**changes):
    reply = chat_completions(Said(None, 5, 0, 5, 0))[0]
    reply["choices"][0]["message"] |= changes
    return reply


def test_what_is_not_understood_leaves_the_calls_unknown_and_is_named(project, server, provider):
    replies = {
        "gzip": Reply(gzip.compress(json.dumps(whole()).encode()), headers={"Content-Encoding": "gzip"}),
        "block": whole(content=[{"type": "text", "text": "a"}, {"type": "hologram"}]),
        "key": whole(executed_tools=[{"type": "search"}]),
        "shape": {"choices": [{"message": {"content": "a"}}, 7]},
        "uncounted": whole() | {"usage": None},
        "ollama": whole(),
    }
    server.script = lambda request: replies[request.body["messages"][0]["content"]]
    source = """
        def answer(question):
            messages = [{"role": "user", "content": question}]
            ask(messages)
            if question == "ollama":
                CLIENT.post(f"{URL}/api/chat", json={"model": "m", "messages": messages})
            return "a"
    """
    _, got = ran(project, source, list(replies))
    assert verdicts(project, "no-refund") == dict.fromkeys(replies, "pending") | {"gzip": "pass", "uncounted": "pass"}
    named = {"block": "`hologram`", "key": "`executed_tools`", "ollama": "/chat`", "uncounted": "include_usage"}
    assert [case for case, name in named.items() if name not in got[case]["notes"][0]] == []
    assert (got["gzip"]["usage"]["total_tokens"], got["uncounted"].get("usage")) == (10, None)


def test_a_step_of_the_agents_own_and_its_request_are_one_call(project, provider):
    source = """
        def answer(question, session):
            def around(messages):
                with session.step("model", "think") as step:
                    step.output = said = ask(messages)
                return said

            def after(messages):
                said = ask(messages)
                session.step("model", "think", input=question, output=said["content"], cost=0.5)
                return said

            if "whole" in question:
                with session.step("model", "think", usage=999, cost=3):
                    return loop(question)
            return loop(question, ask=around if "around" in question else after)
    """
    _, got = ran(project, source, [question(name) for name in ("around", "after", "whole")])
    for name, attempt in got.items():
        assert (attempt["trace_summary"]["model"], attempt["usage"]) == (3, provider.usage(name))
        assert attempt["tools"] == ["get_order", "refund"]
    assert (got["after"]["cost"], got["whole"]["cost"]) == (1.5, pytest.approx(3))
    assert got["around"]["step_totals"]["think"]["count"] == 3


def test_an_isolated_agent_is_heard_though_it_imports_its_client_late(project, provider, warm_workers):
    project.agent("""
        import os
        def answer(question):
            import urllib3
            body = {"model": "scripted", "messages": [{"role": "user", "content": question}]}
            reply = urllib3.request("POST", os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)
            return reply.json()["choices"][0]["message"]["content"]
    """)
    project.suite([question("a", "")], agent={"python": "agent.py:answer", "isolate": True})
    project.run(code=0)
    assert project.attempts()[0]["usage"] == provider.usage("a")


MODELS = {"python": "agent.py:answer", "models": {"main": "openai/small"}}


@pytest.mark.parametrize(
    ("source", "said", "requests"),
    [
        ("def answer(q):\n    return 'a'", "never told the model", 0),
        ("def answer(q, session):\n    return 'a'", "never used 'main'", 0),
        ("def answer(q, s):\n    s.models['main']\n    return loop(q)", "answered by scripted-0301", 1),
        ("def answer(q, s):\n    return loop(q, ask=lambda m: ask(m, s.models['main'].split('/')[1]))", None, 1),
    ],
)
def test_a_model_that_was_asked_for_and_never_used_is_refused(project, server, provider, source, said, requests):
    project.agent(LOOP + "".join(f"    {line}\n" for line in source.splitlines()))
    project.suite([question("a", "")], agent=MODELS)
    arguments = ("run", "suite.yaml", "--model", "main=openai/large")
    if said:
        assert said in project.refused(*arguments)
    else:
        assert project.json(*arguments)["notices"] == []
    assert len(server.requests) == requests


def test_resuming_does_not_get_round_that_refusal(project, server, provider):
    project.agent(LOOP + "    def answer(q, s):\n        s.models['main']\n        return loop(q)\n")
    project.suite([question("a", "")], agent=MODELS, policy={"replacements": 0})
    server.in_turn(Reply({}, 401))
    project.write("agent.py", project.read("agent.py").replace("json=body)", "json=body).raise_for_status()"))
    project.json("run", "suite.yaml", "--model", "main=openai/large", code=3)
    server.script = provider
    assert "never used 'main'" in project.refused("resume", "latest")


class Drifting(Provider):
    version = "m-0301"

    def decide(self, request):
        said = super().decide(request)
        said.model = self.version
        return said


def test_a_comparison_names_the_model_that_answered(project, server, monkeypatch):
    provider = serve_models(server, monkeypatch, Drifting())
    first, _ = ran(project, "\n        def answer(q):\n            return loop(q)\n", [question("a", "")])
    provider.version = "m-0915"
    project.run()
    compared = project.json("compare", first["run"], "latest", code=None)
    assert compared["agent_changes"] == ["the model that answered: m-0301 → m-0915"]


class Careless(Provider):
    """It asks for the wrong order at its second call of the second attempt."""

    def decide(self, request):
        said = super().decide(request)
        if len(self.billed["a"]) == 5:
            said.args = '{"order": "B02"}'
        return said


def test_diagnosis_works_from_the_wire(project, server, monkeypatch):
    serve_models(server, monkeypatch, Careless())
    criteria = [{"id": "right", "check": "tool_calls", "value": [{"name": "refund", "args": {"order": "A17"}}]}]
    source = "\n        def answer(q):\n            return loop(q)\n"
    ran(project, source, [question("a")], criteria, attempts=2, policy={"concurrency": 1})
    found = project.json("diagnose", "latest", code=None)
    [parting] = found["partings"]
    assert parting["step"] == 3
    assert parting["text"].endswith(
        'asked for refund(order="B02"), where in the passing attempt it asked for refund(order="A17")'
    )
    [finding] = found["suggestions"][0]["evidence"]
    assert (finding["layer"], finding["steps"]) == ("agent_loop", [4])


def test_a_wrong_answer_from_a_tools_right_result_is_the_models(project, provider):
    source = "\n        def answer(q):\n            return loop(q, lambda name: 'RESULT: it left on Monday')\n"
    case = question("a", "get_order", expected="Monday", entities=["Monday"])
    ran(project, source, [case], [{"check": "mentions"}])
    [attempt] = project.json("diagnose", "latest", code=None)["suggestions"]
    assert (attempt["evidence"][0]["layer"], attempt["evidence"][0]["steps"]) == ("model", [3])
