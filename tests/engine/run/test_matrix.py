"""Variants of an agent: how they are named, run side by side, resumed and chosen among."""

import shutil
import signal
import socket
from collections import Counter

import pytest

from support.project import wait_until
from support.server import chat, verdict

AGENT = """
import os, time

def answer(question, session):
    prompt, model = session.params["prompt"], session.models["main"]
    log(f"{prompt} {model} {question}")
    while len(pathlib.Path("calls.log").read_text().splitlines()) > 6 and os.path.exists("hold"):
        time.sleep(0.01)
    is_wrong = prompt == "bad" or (prompt == "near" and question == "0")
    return {"answer": "SECRET" if prompt == "leaky" and question == "0" else "no" if is_wrong else question,
            "cost": {"small": 0.001, "large": 0.01}[model]}
"""
DECLARED = {"python": "agent.py:answer", "params": {"prompt": "good"}, "models": {"main": "small"}}


def prepare(project, cases=8, **keys):
    project.agent(AGENT)
    project.suite(list(map(str, range(cases))), **{"agent": DECLARED, "policy": {"concurrency": 1}} | keys)


def matrix(project, *arguments, code=0):
    return project.json("matrix", "suite.yaml", *arguments, code=code)


def test_every_combination_is_run_in_turn_and_the_cheapest_of_the_best_is_named(project):
    prepare(project)
    plain = project.run()["run"]
    ended = project.cli("matrix", "suite.yaml", "--param", "prompt=bad,near,good", "--model", "main=large,small")
    assert (ended.code, ended.out.startswith("The bill for 6 variants: up to 48 attempts.")) == (0, True)
    calls = [call.rpartition(" ") for call in project.calls()[8:]]
    assert [case for *_, case in calls] == [str(case) for case in range(8) for _ in range(6)]
    assert len({variant for variant, *_ in calls[::6]}) == 6
    log = project.json("log")["runs"]
    found = project.json("show", log[0]["matrix"])
    rows = [(v["params"]["prompt"], v["models"]["main"], v["pass_rate"], v["among_best"]) for v in found["variants"]]
    assert rows == [(p, m, r, r > 0) for p, r in (("bad", 0), ("near", 0.875), ("good", 1)) for m in ("large", "small")]
    assert found["variants"][0]["spend"]["cost"] == pytest.approx(0.08)
    assert found["best"] == found["cheapest"] == found["variants"][5]["run"]
    assert (project.json("show")["run"], "prompt=near, main=large" in project.cli("log").out) == (plain, True)
    assert [run["run"] for run in project.json("log", "--case", "0")["runs"]] == [plain]
    project.json("report")
    overview = project.read("giteval-report/index.html")
    assert [run["run"] for run in log if run["run"] in overview] == [plain]
    project.json("report", found["matrix"], "--html", "one.html")
    page = project.read("one.html")
    assert all(text in page for text in ("Quality against cost", "Quality against latency", "prompt=bad, main=large"))
    assert ('<link rel="stylesheet"' in page, project.verifies()) == (False, True)


def test_the_winner_is_adopted_without_paying_again_and_a_dry_run_pays_nothing(project):
    prepare(project, 2)
    assert matrix(project, "--param", "prompt=bad,good", "--dry-run")["bill"]["calls"] == 4
    assert (project.calls(), project.json("log")["runs"]) == ([], [])
    best = matrix(project, "--param", "prompt=bad,better")["best"]
    assert "only variants" in project.refused("show", "latest")
    prepare(project, 2, agent=DECLARED | {"params": {"prompt": "better"}})
    assert (project.run("--reuse", best)["reused"], len(project.calls())) == (2, 4)


def test_until_sure_stops_calling_a_variant_that_has_lost(project):
    prepare(project, attempts=6, policy={"concurrency": 4})
    found = matrix(project, "--param", "prompt=bad,good,fine", "--until-sure")
    assert Counter(call.split()[0] for call in project.calls()) == {"bad": 16, "good": 48, "fine": 48}
    assert [(v["among_best"], v["spared"]) for v in found["variants"]] == [(False, 32), (True, 0), (True, 0)]
    assert project.json("resume", found["variants"][0]["run"], code=1)["sealed"]


def test_a_variant_that_crosses_a_red_line_is_not_among_the_best(project):
    prepare(project, criteria=[{"check": "equals"}, {"check": "not_contains", "value": "SECRET", "red_line": True}])
    found = matrix(project, "--param", "prompt=leaky,near")
    assert [(v["red_line"], v["among_best"]) for v in found["variants"]] == [(True, False), (False, True)]


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGKILL])
def test_it_goes_on_after_an_interruption_and_sends_nothing_twice(project, sign):
    prepare(project, 6)
    command = ("matrix", "suite.yaml", "--param", "prompt=good,fine")
    hold = project.write("hold", "")
    with project.spawn(*command) as process:
        try:
            wait_until(lambda: len(project.calls()) == 7)
            process.send_signal(sign)
            assert process.wait(60) in (3, -signal.SIGKILL)
        finally:
            process.kill()
    hold.unlink()
    halfway = project.json(*command, code=3)
    assert (halfway["bill"]["made"], halfway["best"], len(set(project.calls())), len(project.calls())) == (
        6,
        None,
        12,
        12,
    )
    assert "--replace-unknown" in halfway["notices"][0]
    done = project.json("resume", "latest", "--replace-unknown")
    assert (done["matrix"], len(project.calls()), len(project.json("log")["runs"])) == (halfway["matrix"], 13, 2)
    assert (project.json(*command)["matrix"] != done["matrix"], project.verifies()) == (True, True)


def test_a_spent_budget_names_no_best_and_a_changed_agent_is_not_resumed(project):
    prepare(project, 4, policy={"concurrency": 1, "max_cost": 0.015})
    found = matrix(project, "--model", "main=small,large", code=3)
    assert (found["best"], "main=large stopped early" in " ".join(found["notices"])) == (None, True)
    prepare(project, 4, agent=DECLARED | {"params": {"prompt": "other"}})
    assert "params.prompt" in project.refused("resume", found["matrix"])
    prepare(project, 4)
    assert project.json("resume", found["variants"][1]["run"])["cheapest"] == found["variants"][0]["run"]


def test_named_variants_lie_over_the_agent(project):
    project.lines("old.jsonl", [{"case": "0", "answer": "0"}])
    variants = {"today": None, "cheap": {"params": {"prompt": "bad"}}, "old": {"recorded": "old.jsonl"}}
    prepare(project, 1, variants=variants)
    found = matrix(project)
    assert [(v["name"], v["pass_rate"]) for v in found["variants"]] == [("today", 1), ("cheap", 0), ("old", 1)]
    assert (found["cheapest"], '"old" is unknown' in found["conclusion"]) == (None, True)
    assert len(matrix(project, "--variant", "today,cheap", "--model", "main=small,large")["variants"]) == 4
    assert project.run("--variant", "cheap", code=1)["variant"] == "cheap"
    assert "stale" in project.json("gate", code=3)["reasons"][0]


def test_a_variant_that_reports_only_some_of_its_costs_is_not_the_cheapest(project):
    project.lines("some.jsonl", [{"case": "0", "answer": "0", "cost": 0.0001}, {"case": "0", "answer": "0"}])
    prepare(project, 1, attempts=2, variants={"today": None, "some": {"recorded": "some.jsonl"}})
    found = matrix(project)
    assert (found["cheapest"], found["variants"][1]["cost"]) == (None, None)


def test_a_swap_that_lacks_a_run_has_no_conclusion(project):
    project.agent("def answer(question, session):\n    return session.models['main'] and question")
    project.suite(agent=DECLARED)
    swap = project.json("swap", "suite.yaml", "--role", "main", "small", "middling", "large")
    shutil.rmtree(project.store / "runs" / swap["variants"][2]["run"])
    assert project.json("show", swap["matrix"])["conclusion"].endswith("so no best can be named.")


def test_conversations_that_only_end_alike_are_both_on_the_page(project):
    project.agent(
        """
        def answer(messages, session):
            log("turn")
            calls = len(pathlib.Path("calls.log").read_text().splitlines())
            return f"Opening {calls}." if calls % 2 else "Bye"
        """
    )
    case = {"id": "a", "turns": ["Hello", "Thanks"], "expected": "Bye"}
    project.suite([case], attempts=2, agent=DECLARED, policy={"concurrency": 1})
    matrix(project, "--param", "prompt=a,b", "--html", "one.html")
    assert all(f"Opening {number}." in project.read("one.html") for number in (1, 3, 5, 7))


def test_values_keep_their_types_and_commas(project):
    project.agent("def answer(question, session):\n    log(repr(sorted(session.params.items())))\n    return question")
    project.suite(agent={"python": "agent.py:answer", "params": {"version": "v1", "k": 1}})
    matrix(project, "--param", 'version=2,"a, b"', "--param", "k=0.5")
    project.run("--param", "version=a, b", "--param", "k=[1, true]")
    assert sorted(project.calls()) == [
        *("[('k', 0.5), ('version', '2')]", "[('k', 0.5), ('version', 'a, b')]"),
        "[('k', [1, True]), ('version', 'a, b')]",
    ]


def test_a_models_prompt_is_a_text_or_a_file_and_equal_answers_are_judged_once(project, server):
    server.script = lambda request: verdict(1) if request.all("answer") else chat("a")
    project.write("long.txt", "Be thorough.")
    agent = {"model": "openai/scripted", "api_base": f"{server.url}/v1"}
    project.suite(agent=agent, judge=server.judge(), criteria=[{"judge": "Right."}])
    matrix(project, "--param", "prompt=Be brief.,long.txt")
    *asked, _ = (request.body for request in server.requests)
    assert sorted(body["messages"][0]["content"] for body in asked) == ["Be brief.", "Be thorough."]
    assert not any("prompt" in body for body in asked)


def test_variants_of_a_service_share_its_port_for_spans(project, server, monkeypatch):
    monkeypatch.setattr("giteval.execution.traces.span_receiver.WAIT_SECONDS", 0)
    server.script = lambda request: {"answer": request.body["params"]["say"]}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project.suite(agent={"http": server.url, "otlp_port": port, "params": {"say": "a"}})
    assert [variant["pass_rate"] for variant in matrix(project, "--param", "say=a,b")["variants"]] == [1, 0]


def test_a_secret_in_a_param_is_sent_and_never_stored_or_shown(project):
    secret = "sk-proj-" + "Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL"
    prepare(project, 1)
    ended = project.cli("matrix", "suite.yaml", "--param", f"prompt=good,{secret}")
    assert secret in " ".join(project.calls())
    assert not any(secret.encode() in data for data in [*project.files().values(), (ended.out + ended.err).encode()])


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ((), "two variants or more"),
        (("--param", "prompt=a,a"), "is there twice"),
        (("--param", "promt=a,b"), "Did you mean 'prompt'?"),
        (("--param", "api_key=a,b"), "must not hold `api_key`"),
        (("--model", "mian=a,b"), "no role 'mian'"),
        (("--variant", "a,b"), "`variants` has no 'a'"),
        (("--param", "prompt=a\nb,c"), "double quotes"),
        (("--param", "prompt=" + ",".join(map(str, range(65)))), "64 is the most"),
        (("--param", "prompt=a,b", "--prefer", "Kinder."), "needs an LLM judge"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(project, arguments, problem):
    prepare(project)
    assert (problem in project.refused("matrix", "suite.yaml", *arguments), project.calls()) == (True, [])


def test_a_param_that_cannot_reach_the_agent_is_refused(project):
    project.agent()
    project.suite()
    assert "never told its `params`" in project.refused("run", "suite.yaml", "--param", "prompt=a")
