"""The judge works while the agent does."""

import psutil
import pytest

from giteval.engine.revision import scoring
from giteval.judging.backends import llm
from giteval.runtime.llm.client import load_litellm
from support.project import has_ended, wait_until
from support.server import DROP, chat, error, verdict

# The last case waits until a file exists.
AGENT = """
import sys, time
def answer(q):
    log(f"{q} {'litellm' in sys.modules}")
    while q == "last" and not any(pathlib.Path(__file__).parent.glob(AWAITED)):
        time.sleep(0.01)
    return q
"""
RUBRIC = [{"id": "right", "judge": "It is right."}]


def judged(project, server, awaited="go", **settings):
    project.agent(f"AWAITED = {awaited!r}\n{AGENT}")
    project.suite(("a", "b", "last"), criteria=RUBRIC, judge=server.judge(**settings), policy={"timeout": 120})


def asked(server):
    return sorted(request.shown("answer") for request in server.requests)


def stored_calls(project):
    return list(project.store.glob("runs/*/calls/*.json"))


def test_another_process_asks_and_dies_with_the_run_and_no_reply_is_paid_for_again(project, server):
    judged(project, server, concurrency=1)
    server.in_turn(error(503), verdict(1))
    with project.spawn("run", "suite.yaml", cold=True) as run:
        try:
            wait_until(lambda: len(stored_calls(project)) == 2, 120)
            ours = [p for p in psutil.process_iter(["cmdline", "cwd"]) if p.info["cwd"] == str(project.folder)]
            callers = [p for p in ours if "giteval.runtime.llm.calling_process" in p.info["cmdline"]]
        finally:
            run.kill()
    assert len(callers) == 1
    wait_until(lambda: has_ended(callers[0].pid))
    assert sorted(project.calls()) == ["a False", "b False", "last False"]
    assert project.verifies()

    project.write("go", "")
    server.requests.clear()
    assert project.json("resume", "latest", "--replace-unknown")["passes"] == 3
    assert asked(server) == ["last"]
    assert project.verifies()


def test_a_wrong_key_is_reported_while_the_agent_runs_and_costs_no_answer(project, server, monkeypatch):
    judged(project, server, concurrency=1)
    server.script = lambda request: error(401, "invalid_api_key", "Incorrect API key")
    said = []
    monkeypatch.setattr(scoring, "announce", lambda text: (said.append(text), project.write("go", "")))
    assert project.run()["exit"] == 3
    assert len(said) == len(server.requests) == 1
    assert "Incorrect API key" in said[0]

    server.script = lambda request: verdict(1)
    assert project.json("judge", "latest")["passes"] == 3
    assert len(project.calls()) == 3


def test_a_judge_that_was_given_up_is_tried_again_when_the_agent_is_done(project, server, monkeypatch):
    monkeypatch.setattr(llm, "_GIVE_UP_AFTER", 1)
    judged(project, server, "eval-data/runs/*/calls/*", concurrency=1, retries=0)
    server.in_turn(error(503), verdict(1))
    assert project.run()["passes"] == 2
    assert asked(server) == ["a", "b", "last"]


def test_a_tests_judge_has_its_own_process_whatever_the_tests_have_imported(project, server, monkeypatch):
    monkeypatch.setattr(load_litellm(), "acompletion", None)
    assert project.recorded({"a": ["x"]}, criteria=RUBRIC, judge=server.judge())["passes"] == len(server.requests) == 1


def test_an_agent_that_imports_litellm_shares_its_settings_with_the_judge(project, server):
    project.agent(
        """
        import litellm
        litellm.model_alias_map = {"openai/scripted": "openai/aliased"}
        answer = lambda q: q
    """
    )
    project.suite(criteria=RUBRIC, judge=server.judge())
    assert project.process("run", "suite.yaml", python="litellm").code == 0
    assert [request.body["model"] for request in server.requests] == ["aliased"]


def test_with_the_agents_callbacks_the_judge_waits_until_the_agent_is_done(project, server, judge_in_process):
    judge_in_process.success_callback.append(lambda *_: None)
    project.agent("import time\ndef answer(q):\n    time.sleep(0.1)\n    log(q)\n    return q")
    project.suite(list("abcdef"), criteria=RUBRIC, judge=server.judge(), policy={"concurrency": 1})
    answered = []
    server.script = lambda request: (answered.append(len(project.calls())), verdict(1))[1]
    assert (project.run()["passes"], answered) == (6, [6] * 6)


@pytest.mark.parametrize(("reply", "requests"), [(error(429), 3), (DROP, 3), (error(401), 1)])
def test_a_judge_in_the_agents_process_retries_and_falls_back(project, server, judge_in_process, reply, requests):
    server.script = lambda request: reply if request.body["model"] == "scripted" else verdict(1)
    ran = project.recorded({"a": ["x"]}, criteria=RUBRIC, judge=server.judge(fallback="openai/second"))
    assert (ran["passes"], [r.body["model"] for r in server.requests]) == (1, ["scripted"] * requests + ["second"])


@pytest.mark.parametrize(("model", "cost"), [("scripted", None), ("gpt-4o-mini", pytest.approx(2.1e-5))])
def test_every_call_has_the_price_of_the_model_that_answered(project, server, model, cost):
    server.script = lambda request: chat('{"reason": "r", "score": 1}', model=model)
    project.recorded({"a": ["x", "y"]}, criteria=RUBRIC, judge=server.judge(concurrency=1))
    assert [call.get("cost") for call in project.records("call")] == [cost, cost]
