import json

import pytest

from support.server import chat, error

ECHO = """
def answer(messages, session):
    log(messages[-1]["content"])
    said = messages[-1]["content"]
    if said == "crash":
        raise ValueError("no")
    if said != "hi":
        with session.step("node", "work"):
            session.step("tool", said, input={"n": len(messages)})
    return {"answer": "|".join(m["content"] for m in messages), "usage": 5, "cost": 0.25}
"""
ANY = [{"id": "ok", "check": "regex", "value": "."}]


def talk(name, *said):
    return {"id": name, "turns": [{"user": text} for text in said]}


@pytest.mark.parametrize("isolate", [False, True])
def test_an_attempt_is_a_whole_conversation(project, warm_workers, isolate):
    project.agent(ECHO)
    agent = {"python": "agent.py:answer", "isolate": isolate}
    project.suite([talk("a", "hi", "find", "pay"), talk("b", "find", "crash", "never")], criteria=ANY, agent=agent)
    project.run()
    whole, broken = project.attempts()
    assert [turn["answer"] for turn in whole["turns"]][:2] == ["hi", "hi|hi|find"]
    assert whole["answer"] == whole["turns"][2]["answer"]
    assert (whole["tools"], whole["cost"], whole["usage"]["total_tokens"]) == (["find", "pay"], 0.75, 15)
    trace = max(project.records("trace"), key=lambda trace: len(trace["steps"]))
    assert [step.get("parent") for step in trace["steps"]] == [None, 0, None, 2]
    assert broken["outcome"] == "agent_error"
    assert [(turn["user"], turn.get("answer")) for turn in broken["turns"]] == [("find", "find"), ("crash", None)]
    assert "never" not in project.calls()


def test_only_a_graph_can_be_resumed(project):
    project.agent(ECHO)
    project.suite([{"id": "a", "turns": [{"user": "hi"}, {"resume": True}]}], criteria=ANY)
    assert "only a `langgraph` agent can be interrupted" in project.refused("run", "suite.yaml")


def test_recorded_conversations_are_replayed_turn_by_turn(project):
    messages = [{"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, "abcd", strict=True)]
    lines = [{"case": "a", "messages": messages, "cost": 2}, {"case": "b", "turns": ["done"]}]
    project.lines("answers.jsonl", lines)
    cases = [talk("a", "a", "c"), {"id": "b", "turns": [{"user": "pay"}, {"resume": True}]}]
    project.suite(cases, criteria=ANY, agent={"recorded": "answers.jsonl"})
    project.run()
    replayed, unasked = project.attempts()
    assert ([turn["answer"] for turn in replayed["turns"]], replayed["cost"]) == (["b", "d"], 2)
    assert (unasked["outcome"], unasked["error"]["type"]) == ("agent_error", "NotInterrupted")
    project.suite([talk("a", "a", "c", "e"), cases[1]], criteria=ANY, agent={"recorded": "answers.jsonl"})
    assert "has 2 of 3 turns" in project.refused("run", "suite.yaml")


def test_a_recorded_line_that_ends_at_an_interrupt_lacks_a_turn(project):
    project.lines("answers.jsonl", [{"case": "a", "turns": [{"answer": "May I?", "interrupts": ["ok?"]}]}])
    case = {"id": "a", "turns": [{"user": "pay"}, {"resume": True}]}
    project.suite([case], criteria=ANY, agent={"recorded": "answers.jsonl"})
    assert "has 1 of 2 turns" in project.refused("run", "suite.yaml")


def test_a_simulated_user_plays_until_it_is_done_and_its_failures_are_not_the_agents(project, server):
    project.agent(ECHO)
    user = {"model": "openai/scripted", "api_base": f"{server.url}/v1", "goal": "Get a refund", "max_turns": 5}
    project.suite([{"id": "a", "simulated_user": user}], criteria=ANY)
    server.in_turn(chat("hi"), chat("pay"), chat("[DONE]"), error(401))
    run = project.run(code=0)
    [attempt] = project.attempts()
    assert ([turn["user"] for turn in attempt["turns"]], attempt["usage"]["total_tokens"]) == (["hi", "pay"], 10)
    assert "Get a refund" in server.requests[0].prompt
    assert server.requests[2].body["messages"][-1] == {"role": "user", "content": "hi|hi|pay"}
    run = project.run(code=3)
    assert "the simulated user failed" in json.dumps(run)
    assert sorted(attempt["outcome"] for attempt in project.attempts()) == ["answered", "infrastructure"]


@pytest.mark.parametrize(
    ("last", "sent"),
    [
        *((words, ["hi", "Yes, go ahead."]) for words in ("Yes, go ahead. [DONE]", "**[done]**\nYes, go ahead.")),
        *((words, ["hi"]) for words in ('"[DONE]".', "<think>Is it [DONE]?</think>[DONE]", "", " \n", None)),
    ],
)
def test_a_simulated_users_last_words_are_sent_and_silence_ends_it(project, server, last, sent):
    project.agent(ECHO)
    user = {"model": "openai/scripted", "api_base": f"{server.url}/v1", "goal": "Get a refund"}
    project.suite([{"id": "a", "simulated_user": user}], criteria=ANY)
    server.in_turn(chat("hi"), chat(last), chat("more"))
    notices = project.run(code=0)["notices"]
    assert (project.calls(), len(server.requests)) == (sent, 2)
    assert ("empty message" in " ".join(notices)) == (not (last or "").strip())


@pytest.mark.parametrize(
    "replies",
    [[chat("")], [chat("[DONE]")], [chat("hi"), chat("", "length")], [chat("hi"), chat("", "content_filter")]],
)
def test_a_simulated_user_who_never_began_or_was_cut_off_has_failed(project, server, replies):
    project.agent(ECHO)
    user = {"model": "openai/scripted", "api_base": f"{server.url}/v1", "goal": "Get a refund"}
    project.suite([{"id": "a", "simulated_user": user}], criteria=ANY, policy={"replacements": 0})
    server.in_turn(*replies)
    project.run(code=3)
    assert project.attempts()[0]["outcome"] == "infrastructure"


GRAPH = """
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

def pay(state, config):
    if state["messages"][-1].content == "pay":
        config["configurable"]["session"].world.append(interrupt("sure?"))
    return {"messages": [("ai", f"seen {len(state['messages'])}")]}

graph = StateGraph(MessagesState).add_node(pay).add_edge(START, "pay")

def world():
    yield []
"""


def test_a_graph_keeps_its_thread_and_is_resumed(project):
    project.agent(GRAPH)
    approved = {"id": "a", "turns": [{"user": "hi"}, {"user": "pay"}, {"resume": "yes"}]}
    cases = [approved, talk("b", "pay", "hi")]
    project.suite(cases, criteria=ANY, agent={"langgraph": "agent.py:graph"}, fixture="agent.py:world")
    project.run(code=0)
    resumed, ignored = project.attempts()
    assert [turn["interrupts"] for turn in resumed["turns"]] == [[], ["sure?"], []]
    assert (resumed["answer"], resumed["world"]["state"]) == ("seen 3", ["yes"])
    assert (ignored["world"]["state"], ignored["answer"]) == ([], "seen 2")
    assert "sent as a new message" in ignored["notes"][0]
