"""Estimates, prices, the judge's budget, and one case's history."""

import pytest

from support.project import by_id, messages
from support.server import chat, verdict

RUBRIC = [{"id": "good", "judge": "The answer is good."}]
# A scripted call has 100 tokens in and 10 out, so it costs $0.10.
PRICES = {"openai/scripted": {"input": 500, "output": 5000}}
ANSWERS = {name: [name] for name in "abcde"}


@pytest.mark.parametrize("budget", [{"max_cost": 0.2}, {"max_tokens": 220}])
def test_the_judge_stops_at_its_budget_and_goes_on_without_paying_twice(project, server, budget):
    ran = project.recorded(ANSWERS, judge=server.judge(concurrency=1, **budget), criteria=RUBRIC, prices=PRICES)
    assert (ran["exit"], ran["summary"]["pending"], len(server.requests)) == (3, 3, 2)
    assert ran["judge_spend"]["cost"] == pytest.approx(0.2)
    assert f"is spent. `giteval judge {ran['run'][-6:]}` continues" in " ".join(ran["caveats"])
    assert project.json("judge", "latest", code=3)["summary"]["pending"] == 1
    project.json("judge", "latest")
    project.json("baseline", "set", "latest", "--allow-uncalibrated")
    project.recorded(ANSWERS, judge=server.judge(), criteria=RUBRIC)
    gate = project.json("gate", "--allow-uncalibrated")
    assert (gate["judge_changes"], len(server.requests)) == ([], 5)


def test_a_budget_that_cuts_the_rounds_short_decides_nothing(project, server):
    judge = server.judge(concurrency=1, rounds=3, max_tokens=220)
    assert by_id(project.recorded({"a": ["yes"]}, judge=judge, criteria=RUBRIC))["a"]["verdict"] == "pending"
    project.json("judge", "latest")
    assert len(server.requests) == 3


def test_a_cost_budget_over_an_unpriced_judge_is_said(project, server):
    ran = project.recorded({"a": ["yes"]}, judge=server.judge(max_cost=1), criteria=RUBRIC)
    assert "`judge.max_cost` could not count" in " ".join(ran["caveats"])
    checked = project.json("check", "suite.yaml")
    assert "cannot count openai/scripted" in " ".join(checked["notices"])
    assert (checked["estimate"]["cost"], checked["estimate"]["judge"]["cost"]) == (None, None)


def test_a_calibration_that_runs_out_of_budget_is_not_recorded(project, server):
    project.agent()
    project.suite(judge=server.judge(concurrency=1, max_tokens=330), criteria=RUBRIC)
    project.lines("gold.jsonl", ({"input": "q", "answer": a, "label": "pass"} for a in "abcde"))
    command = ("calibrate", "suite.yaml", "--criterion", "good", "--gold", "gold.jsonl")
    assert "`judge.max_tokens` of 330 is spent" in messages(project.json(*command, code=3))
    assert project.records("calibration") == []
    assert (project.json(*command, code=None)["examples"], len(server.requests)) == (5, 5)


def test_check_scales_the_last_run_by_case_at_todays_prices(project, server, judge_in_process):
    server.script = lambda request: verdict(1) if len(request.prompt) > 1 else chat("same")
    agent = {"model": "openai/scripted", "api_base": f"{server.url}/v1"}
    keys = {"agent": agent, "judge": server.judge(), "criteria": RUBRIC, "attempts": 2}
    project.suite(["a", "b"], **keys)
    assert "cannot be estimated" in project.cli("check", "suite.yaml").out
    project.run()
    unpriced = project.cli("check", "suite.yaml").out
    assert "Agent: 4 attempts, cost unknown" in unpriced
    assert "$" not in unpriced
    project.suite(["a", "b", "c"], **keys, prices=PRICES, policy={"concurrency": 1})
    estimate = project.json("check", "suite.yaml")["estimate"]
    assert (estimate["agent"]["calls"], estimate["judge"]["calls"], estimate["cost"]) == (6, 4, pytest.approx(1))
    assert estimate["agent"]["seconds"] == pytest.approx(1.5 * sum(a["latency"] for a in project.attempts()))
    assert "openai/scripted → openai/other" in project.cli("check", "suite.yaml", "--model", "model=openai/other").out
    assert project.run()["spend"]["cost"] == pytest.approx(0.6)


def test_a_suites_price_reaches_a_graphs_model_calls(project):
    project.agent("""
        from langchain_core.language_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage
        from langgraph.graph import MessagesState, StateGraph

        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        reply = AIMessage("a", usage_metadata=usage, response_metadata={"model_name": "own"})
        model = GenericFakeChatModel(messages=iter([reply]))
        graph = StateGraph(MessagesState).add_node("say", lambda state: {"messages": [model.invoke("q")]})
        graph = graph.set_entry_point("say").compile()
    """)
    project.suite(agent={"langgraph": "agent.py:graph"}, prices={"own": PRICES["openai/scripted"]})
    assert project.run(code=0)["spend"]["cost"] == pytest.approx(0.1)


def test_log_follows_one_case_across_runs(project, server):
    project.recorded({"returns": ["yes", "yes"]})
    project.json("baseline", "set", "latest")
    project.recorded({"other": ["yes"]})
    project.recorded({"returns": ["yes", "no"]})
    server.script = lambda request: chat("no verdict")
    project.recorded({"returns": ["yes", "no"]}, judge=server.judge(), criteria=RUBRIC)
    runs = project.json("log", "--case", "returns")["runs"]
    assert [(r["verdict"], r["passes"], r["baseline"], bool(r["edited"])) for r in runs] == [
        ("pending", 0, False, True),
        ("fail", 1, False, False),
        ("pass", 2, True, False),
    ]
    [_, row] = project.cli("log", "--case", "returns", "-n", "1").out.splitlines()
    assert all(part in row for part in ("?/2", "PENDING", "edited: criterion"))
    assert "Did you mean 'returns'?" in project.refused("log", "--case", "return")
