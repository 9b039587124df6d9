import json
import sys

import pytest

from support.project import by_id
from support.server import Reply, chat, error


@pytest.mark.parametrize("prefix", ["", "async "])
def test_each_repeat_is_a_real_call(project, prefix):
    project.agent(f"import itertools\ncount = itertools.count(1)\n{prefix}def answer(q):\n    return str(next(count))")
    project.suite(attempts=3, policy={"concurrency": 1})
    project.run()
    assert [attempt["answer"] for attempt in project.attempts()] == ["1", "2", "3"]


def test_calls_overlap_up_to_the_concurrency_and_no_further(project):
    project.agent("""
        import threading
        barrier, inside = threading.Barrier(4), threading.BoundedSemaphore(4)
        def answer(q):
            assert inside.acquire(blocking=False)
            barrier.wait(30)
            inside.release()
            return q
    """)
    project.suite(attempts=12, policy={"concurrency": 4})
    assert project.run()["passes"] == 12


def test_gold_never_reaches_the_agent(project):
    project.agent("""
        import gc
        def answer(question, session):
            seen, waiting, texts = set(), [question, session], []
            while waiting:
                item = waiting.pop()
                if id(item) not in seen and not callable(item):
                    seen.add(id(item))
                    texts += [item] if isinstance(item, str) else []
                    waiting += gc.get_referents(item)
            return " ".join([*texts, session.models["reason"]])
    """)
    case = {"id": "GOLD-id", "input": "asked", "expected": "GOLD", "sources": ["GOLD.md"], "tags": ["GOLD"]}
    project.suite([case], agent={"python": "agent.py:answer", "models": {"reason": "small"}})
    project.run("--model", "reason=large")
    answer = project.attempts()[0]["answer"]
    assert "GOLD" not in answer
    assert {"asked", "large"} <= set(answer.split())


def test_a_structured_reply_is_kept_and_a_bad_key_costs_no_answer(project):
    project.agent("""
        def answer(q):
            loop = []
            loop.append(loop)
            return {
                "answer": q, "contexts": ["x", {"text": "y", "source": "d", "block": 2}], "cost": float("nan"),
                "usage": {"prompt_tokens": 3, "completion_tokens": 4}, "trace_id": 9, "extra": {1, 2},
                "metadata": {"big": 10**30, "inf": float("inf"), "half": "\\ud800", "thing": object(), 1: loop},
            }
    """)
    project.suite()
    ran = project.run(code=0)
    [attempt] = project.attempts()
    assert attempt["contexts"] == [{"text": "x"}, {"text": "y", "source": "d", "block": "2"}]
    assert (attempt["usage"]["total_tokens"], attempt["trace_id"], "cost" in attempt) == (7, "9", False)
    odd = {"big": str(10**30), "inf": "inf", "half": "\\ud800", "thing": "<object>", "1": ["[cut]"]}
    assert attempt["metadata"] == odd | {"cost": "nan", "extra": [1, 2]}
    assert any("`cost`" in notice for notice in ran["notices"])


def test_an_agent_that_edits_its_input_does_not_change_the_next_attempt(project):
    project.agent("def answer(chat):\n    chat.append({})\n    return str(len(chat))")
    project.suite([{"id": "a", "input": [{"role": "user", "content": "hi"}], "expected": "2"}], attempts=3)
    assert project.run()["passes"] == 3


def test_edited_helpers_are_imported_anew_in_one_process(project):
    project.agent("import helper\ndef answer(q): return helper.TEXT")
    project.suite()
    for text, code in (("a", 0), ("b", 1)):
        project.write("helper.py", f"TEXT = {text!r}")
        assert project.run()["exit"] == code


def test_isolation_gives_each_attempt_its_own_globals_and_survives_a_crash(project):
    project.agent("""
        import os
        seen = []
        def answer(q):
            print("noise")
            if q == "crash":
                os._exit(7)
            seen.append(q)
            return "".join(seen)
    """)
    project.suite(["a", "crash"], attempts=2, agent={"python": "agent.py:answer", "isolate": True})
    cases = by_id(project.run())
    assert (cases["a"]["passes"], cases["crash"]["errors"]) == (2, 2)
    assert "exited with 7" in project.attempts()[-1]["error"]["message"]


@pytest.mark.parametrize("isolate", [False, True])
def test_an_agent_may_append_its_answer_to_its_input(project, warm_workers, isolate):
    project.agent("""
        def answer(messages):
            messages.append({"role": "assistant", "content": "Paris"})
            return {"messages": messages}
    """)
    case = {"id": "a", "input": [{"role": "user", "content": "Capital?"}], "expected": "Paris"}
    project.suite([case], agent={"python": "agent.py:answer", "isolate": isolate})
    assert by_id(project.run())["a"]["passes"] == 1


def test_recorded_lines_are_used_once_and_in_order(project):
    ran = project.recorded(
        {"few": ["yes"], "many": [{"answer": "yes", "latency": 1.5}, "no", "x"]}, attempts=2, passes=1
    )
    assert [(case["verdict"], case["valid"]) for case in ran["cases"]] == [("incomplete", 1), ("pass", 2)]
    assert (ran["exit"], ran["sealed"]) == (3, False)
    assert "many" in ran["notices"][0]
    assert [(a["answer"], a.get("latency")) for a in project.attempts()] == [("yes", None), ("yes", 1.5), ("no", None)]


def command(project, script, cases=("a",), **keys):
    project.write("bot.py", "import json, os, sys\n" + script)
    agent = {"command": [sys.executable, "bot.py"], "models": {"deep-reason": "m1"}, **keys.pop("agent", {})}
    project.suite(cases, agent=agent, **keys)
    project.run()
    return project.attempts()[0]


def test_a_command_reads_its_input_to_the_end(project):
    attempt = command(project, "print(sys.stdin.read(), os.environ['GITEVAL_MODEL_DEEP_REASON'])", ["你好"])
    assert attempt["answer"] == "你好 m1"
    assert list(project.records("agent")[0]["pins"]) == ["bot.py"]


@pytest.mark.parametrize(
    ("script", "agent", "field", "value"),
    [
        ("print(json.dumps({'answer': 'x', 'citations': ['d']}))", {}, "citations", ["d"]),
        ("print(json.dumps({'answer': 'x'}))", {"reply": "text"}, "answer", '{"answer": "x"}'),
        ("print(json.dumps({'n': 1}))", {}, "answer", '{"n": 1}'),
        ("print('x')", {"reply": "json"}, "outcome", "agent_error"),
        ("sys.exit('broke')", {}, "outcome", "agent_error"),
        ("sys.exit(75)", {}, "outcome", "infrastructure"),
        ("sys.stderr.write('x' * 10**7); print('fine')", {}, "answer", "fine"),
        ("while True: sys.stdout.write('x' * 10**6)", {}, "outcome", "agent_error"),
    ],
)
def test_command_replies(project, script, agent, field, value):
    assert command(project, script, agent=agent, policy={"replacements": 0})[field] == value


def test_http_posts_the_input_in_a_fresh_session(project, server):
    server.script = lambda request: Reply({"answer": request.body["input"]}, headers={"Set-Cookie": "id=1"})
    project.suite(attempts=2, agent={"http": server.url, "models": {"reason": "m"}}, policy={"concurrency": 1})
    project.run(code=0)
    first, second = server.requests
    assert first.body == {"input": "a", "session_id": first.body["session_id"], "models": {"reason": "m"}}
    assert first.body["session_id"] != second.body["session_id"]
    assert "cookie" not in second.headers


def test_http_maps_the_request_and_the_reply(project, server):
    tricky = '"}, {{ 7 * 7 }} ${HOME}'
    server.script = lambda request: {"choices": [{"text": request.body["q"]}], "hits": [{"body": "c"}]}
    request = {"q": "{{ input }}", "chat": "{{ messages }}", "note": "about {{ input }}", "k": 3}
    reply = {"answer": "choices[0].text", "contexts": "hits.*.body"}
    project.suite([tricky], agent={"http": {"url": server.url, "request": request, "reply": reply}})
    project.run(code=0)
    chat_form = [{"role": "user", "content": tricky}]
    assert server.requests[0].body == {"q": tricky, "chat": chat_form, "note": f"about {tricky}", "k": 3}
    assert project.attempts()[0]["contexts"] == [{"text": "c"}]


@pytest.mark.parametrize(
    ("reply", "outcome", "text"),
    [
        ("42", "answered", "42"),
        ({"output": "x"}, "agent_error", "reply: {answer: PATH}"),
        (Reply("bad input", 422), "agent_error", "bad input"),
        (Reply("busy", 503), "infrastructure", "busy"),
        (Reply("", 307, {"Location": "/v2"}), "infrastructure", "/v2"),
        ("x" * (17 * 2**20), "agent_error", "over the limit"),
    ],
    ids=range(6),
)
def test_http_replies(project, server, reply, outcome, text):
    server.in_turn(reply)
    project.suite(agent={"http": server.url}, policy={"replacements": 0})
    project.run()
    [attempt] = project.attempts()
    assert attempt["outcome"] == outcome
    assert text in (attempt.get("answer") or attempt["error"]["message"])


def test_a_model_agent_is_one_request_with_its_prompt_and_parameters(project, server):
    server.in_turn(chat("a", model="gpt-4o-mini"))
    agent = {
        "model": "openai/gpt-4o-mini",
        "api_base": server.url,
        "prompt": "Be brief.",
        "params": {"temperature": 0.5},
    }
    project.suite(agent=agent)
    spend = project.run(code=0)["spend"]
    [request] = server.requests
    assert request.body["messages"] == [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "a"}]
    assert (request.body["temperature"], spend["tokens"]) == (0.5, 110)
    assert spend["cost"] == pytest.approx(100 * 0.15e-6 + 10 * 0.6e-6)


def test_a_models_unknown_price_is_not_zero(project, server):
    server.in_turn(chat("x"))
    agent = {"model": "openai/scripted", "api_base": server.url, "prompt": "Say {{ word }}"}
    project.suite([{"id": "a", "input": {"word": "x"}, "expected": "x"}], agent=agent, policy={"max_cost": 1})
    ran = project.run(code=0)
    assert (server.requests[0].prompt, ran["spend"]["cost"]) == ("Say x", None)
    assert "could not count" in json.dumps(ran["caveats"])
    assert "cost unknown" in project.cli("show").out


@pytest.mark.parametrize("reply", [error(401), error(404, "model_not_found"), error(429, "insufficient_quota")])
def test_a_wrong_key_an_unknown_model_or_an_empty_account_stops_the_run(project, server, reply):
    server.in_turn(reply)
    project.suite(attempts=10, agent={"model": "openai/scripted", "api_base": server.url}, policy={"concurrency": 1})
    assert "set-up is at fault" in project.run(code=3)["stopped"]
    assert len(server.requests) == 1
