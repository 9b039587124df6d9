"""Calls that were made at once have no order, however giteval comes to know of them."""

import itertools
import json
import random

import pytest

from giteval.analysis.calls.expected import CallMatcher, as_groups
from giteval.records.runs import ToolCall
from giteval.runtime.messages.tool_calls import read_calls
from support.providers import streamed, verdicts
from support.server import chat

STEPS = [["login"], ["wind", "rain"], ["send"]]
ONE_BY_ONE = [["login"], ["wind"], ["rain"], ["send"]]
CRITERIA = [
    {"id": match, "check": "tool_calls", "match": match, "value": ["login", "rain", "wind", "send"]}
    for match in ("in_order", "exact")
]


def asked(names):
    return [{"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}} for name in names]


def openai(names):
    results = [{"role": "tool", "tool_call_id": name, "content": "ok"} for name in names]
    return [{"role": "assistant", "tool_calls": asked(names)}, *results]


def anthropic(names):
    uses = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in names]
    results = [{"type": "tool_result", "tool_use_id": name, "content": "ok"} for name in names]
    return [{"role": "assistant", "content": uses}, {"role": "user", "content": results}]


def responses(names):
    calls = [{"type": "function_call", "call_id": name, "name": name, "arguments": "{}"} for name in names]
    return calls + [{"type": "function_call_output", "call_id": name, "output": "ok"} for name in names]


def vercel(names):
    part = {"state": "output-available", "input": {}, "output": "ok"}
    return [{"type": "step-start"}, *({"type": f"tool-{name}", "toolCallId": name, **part} for name in names)]


def replies(steps):
    def written(form):
        return [item for names in steps for item in form(names)]

    return {
        **{form.__name__: {"messages": written(form)} for form in (openai, anthropic, responses)},
        "vercel": {"messages": [{"role": "assistant", "parts": written(vercel)}]},
        "lists": {"tool_calls": steps},
        "names": {"tools": steps},
    }


@pytest.mark.parametrize(("steps", "verdict"), [(STEPS, "pass"), (ONE_BY_ONE, "fail")])
def test_in_a_reply(project, steps, verdict):
    whole_turn = {"role": "assistant", "content": "", "tools_called": [{"name": n} for names in steps for n in names]}
    given = replies(steps) | {"turn": {"messages": [whole_turn]}}
    project.recorded({name: [{"answer": "Sent.", **reply}] for name, reply in given.items()}, criteria=CRITERIA)
    for criterion in CRITERIA:
        assert verdicts(project, criterion["id"]) == dict.fromkeys(given, verdict) | {"turn": "fail"}


AGENT = """
import json, threading, time
from openai import OpenAI

def answer(question, session):
    if question == "threads":
        session.step("tool", "login", input={{}})
        with session.step("node", "weather"):
            wind = session.step("tool", "wind", input={{}})
            rain = session.step("tool", "rain", input={{}})
            time.sleep(0.01)
            wind.close(), rain.close()
        session.step("tool", "send", input={{}})
        return "Sent."
    client, messages = OpenAI(base_url="{url}/v1", api_key="unused"), [{{"role": "user", "content": question}}]
    made = []
    while (said := client.chat.completions.create(model="m", messages=messages).choices[0].message).tool_calls:
        messages += [said, *({{"role": "tool", "tool_call_id": c.id, "content": "ok"}} for c in said.tool_calls)]
        made += [{{"name": call.function.name, "args": {{}}}} for call in said.tool_calls]
    return {{"answer": "Sent.", "tool_calls": made}} if question == "told" else "Sent."
"""


def test_in_a_trace(project, server):
    def script(request):
        steps = ONE_BY_ONE if request.body["messages"][0]["content"] == "apart" else STEPS
        done = sum(message["role"] == "assistant" for message in request.body["messages"])
        return chat(None, tool_calls=asked(steps[done])) if steps[done:] else chat("Sent.")

    server.script = script
    project.agent(AGENT.format(url=server.url))
    project.suite(["heard", "told", "threads", "apart"], criteria=CRITERIA)
    project.run()
    assert verdicts(project, "exact") == {"heard": "pass", "told": "pass", "threads": "pass", "apart": "fail"}


def ag_ui_events(names):
    calls = [{"type": "TOOL_CALL_CHUNK", "toolCallId": name, "toolCallName": name, "delta": "{}"} for name in names]
    return calls + [{"type": "TOOL_CALL_RESULT", "toolCallId": name, "content": "ok"} for name in names]


def vercel_events(names):
    calls = [{"type": "tool-input-available", "toolCallId": name, "toolName": name, "input": {}} for name in names]
    return [{"type": "start-step"}, *calls, *({"type": "tool-output-available", "toolCallId": n} for n in names)]


def dify_events(names):
    return [{"event": "agent_thought", "id": names[0], "tool": ";".join(names), "tool_input": "{}"}]


def test_in_a_services_stream(project, server):
    ends = {
        ag_ui_events: {"type": "RUN_FINISHED"},
        vercel_events: {"type": "finish"},
        dify_events: {"event": "message_end"},
    }
    streams = {
        f"{form.__name__}-{verdict}": [*(event for names in steps for event in form(names)), end]
        for form, end in ends.items()
        for verdict, steps in (("pass", STEPS), ("fail", ONE_BY_ONE))
    }
    server.script = lambda request: streamed(streams[request.body["input"]])
    project.suite(list(streams), agent={"http": server.url}, criteria=CRITERIA)
    project.run()
    assert verdicts(project, "exact") == {name: name[-4:] for name in streams}


def test_calls_are_not_at_once_for_lack_of_their_results(project, server):
    names = [name for names in ONE_BY_ONE for name in names]
    events = [*ag_ui_events(names)[: len(names)], {"type": "RUN_FINISHED"}]
    logged = {"answer": "Sent.", "messages": responses(names)[: len(names)]}
    server.script = lambda request: streamed(events) if request.body["input"] == "stream" else logged
    project.suite(["stream", "log"], agent={"http": server.url}, criteria=CRITERIA)
    project.run()
    assert verdicts(project, "exact") == {"stream": "fail", "log": "fail"}


def test_a_group_is_expected_in_any_order(project):
    made = {"either": ["login", "wind", "rain", "send"], "late": ["login", "wind", "send", "rain"]}
    wanted = ["login", ["rain", {"name": "wind"}], "send"]
    criteria = [
        {"id": "own", "check": "tool_calls", "match": "exact", "value": wanted},
        {"id": "case", "check": "tool_calls", "match": "in_order"},
    ]
    cases = [{"id": name, "input": name, "expected_tools": wanted} for name in made]
    answers = {name: [{"answer": "", "tool_calls": calls}] for name, calls in made.items()}
    project.recorded(answers, cases=cases, criteria=criteria)
    assert verdicts(project, "own") == verdicts(project, "case") == {"either": "pass", "late": "fail"}
    assert "send should come after rain and wind" in json.dumps(project.records("judgment"))
    project.json("report")


def test_the_order_is_right_whenever_some_reading_of_it_is():
    rng = random.Random(30)
    matcher = CallMatcher.of(None)

    def in_groups(count, bare):
        calls = [
            {"name": rng.choice("ab"), "args": {"n": rng.randrange(2)} if rng.random() > bare else {}}
            for _ in range(count)
        ]
        cuts = [0, *sorted(rng.sample(range(1, count), rng.randrange(count))), count]
        return [calls[start:end] for start, end in itertools.pairwise(cuts)]

    for _ in range(600):
        steps, groups = in_groups(5, 0), as_groups(in_groups(rng.randrange(2, 5), 0.6))
        made = [ToolCall(**call) for call in read_calls(steps)]
        moments = [number for number, step in enumerate(steps) for _ in step]
        wanted = [(number, call) for number, group in enumerate(groups) for call in group]
        is_possible = any(
            all(matcher.fit(made[at], call) == "yes" for at, (_, call) in zip(places, wanted, strict=True))
            and all(
                moments[a] <= moments[b] or first >= second
                for (a, (first, _)), (b, (second, _)) in itertools.permutations(zip(places, wanted, strict=True), 2)
            )
            for places in itertools.permutations(range(5), len(wanted))
        )
        assert (matcher.align(groups, made, "in_order").mismatch is None) == is_possible
