import json
import socket
import sys
from email.utils import formatdate
from functools import cache
from time import time

import pytest

from giteval.execution import attempt_records
from giteval.runtime.llm.waits import retry_after
from support.isolation import template_project
from support.project import by_id, has_ended, wait_until
from support.server import Reply

SERIAL = {"concurrency": 1, "replacements": 0}


BLAME = [
    ("raise KeyError('k')", "agent_error"),
    ("raise SystemExit(3)", "agent_error"),
    ("raise KeyboardInterrupt", "agent_error"),
    ("raise asyncio.CancelledError", "agent_error"),
    ("return None", "agent_error"),
    ("return object()", "agent_error"),
    ("return {'answer': object()}", "agent_error"),
    ("return {'text': 'x'}", "agent_error"),
    ("return 'x' * 2**25", "agent_error"),
    ("raise status(400)", "agent_error"),
    ("raise TimeoutError", "infrastructure"),
    ("raise ConnectionResetError", "infrastructure"),
    ("raise giteval.InfrastructureError('index down')", "infrastructure"),
    ("raise httpx.ReadTimeout('slow')", "infrastructure"),
    ("raise status(429)", "infrastructure"),
    ("raise RuntimeError('wrapped') from status(503)", "infrastructure"),
]
BLAMED = """
import asyncio, giteval, httpx
def status(code):
    return httpx.HTTPStatusError("no", request=None, response=httpx.Response(code))
{prefix}def answer(q):
{faults}
    return q
"""


@pytest.fixture(scope="module")
def run_with_faults(tmp_path_factory):
    """One run for all the rows with one outcome. Each row is a bad case, with a good one after it."""

    @cache
    def run(prefix, outcome):
        statements = {row: statement for row, (statement, blamed) in enumerate(BLAME) if blamed == outcome}
        faults = "\n".join(f"    if q == 'bad-{row}': {statement}" for row, statement in statements.items())
        with template_project(tmp_path_factory) as project:
            project.agent(BLAMED.format(prefix=prefix, faults=faults))
            project.suite([f"{kind}-{row}" for row in statements for kind in ("bad", "good")], policy=SERIAL)
            return project.run(), project.attempts()

    return run


@pytest.mark.parametrize(("statement", "outcome"), BLAME)
@pytest.mark.parametrize("prefix", ["", "async "])
def test_who_is_blamed(run_with_faults, prefix, statement, outcome):
    ran, attempts = run_with_faults(prefix, outcome)
    bad, good = (f"{kind}-{BLAME.index((statement, outcome))}" for kind in ("bad", "good"))
    assert (ran["exit"], by_id(ran)[bad]["verdict"]) == ((1, "fail") if outcome == "agent_error" else (3, "incomplete"))
    assert [attempt["outcome"] for attempt in attempts if attempt["case"] in (bad, good)] == [outcome, "answered"]


def test_a_pass_a_503_and_an_exception(project, server):
    server.in_turn({"answer": "a"}, Reply("", 503), Reply("KeyError", 400))
    project.suite(agent={"http": server.url}, attempts=3, passes=2, policy=SERIAL)
    ran = project.run(code=3)
    case = ran["cases"][0]
    assert (case["passes"], case["valid"], case["infra_failures"], ran["sealed"]) == (1, 2, 1, False)
    assert "only 2 of 3 attempts valid" in project.cli("show").out


def test_a_replacement_obeys_retry_after_and_names_what_it_replaces(project, server):
    server.in_turn(Reply("", 429, {"Retry-After": "1.3"}), Reply("", 503), {"answer": "a"})
    project.suite(agent={"http": server.url})
    assert project.run(code=0)["cases"][0]["infra_failures"] == 2
    first, second, third = (request.at for request in server.requests)
    assert second - first >= 1.3
    assert third - second >= 2
    [revision] = project.records("revision")
    assert [attempt.get("replaces") for attempt in project.attempts()] == [None, *revision["cases"][0]["attempts"][:2]]


def test_retry_after_may_be_a_date_or_nonsense():
    assert retry_after({"retry-after": formatdate(time() + 100, usegmt=True)}) == pytest.approx(100, abs=20)
    assert [retry_after({"Retry-After": value}) for value in ("soon", "nan", "-5")] == [None, None, 0]


def test_resume_sends_only_the_two_503s_again(project, server):
    down = {"b", "c"}
    server.script = lambda r: Reply("", 503, {"Retry-After": 0}) if r.body["input"] in down else r.body["input"]
    project.suite(["a", "b", "c"], agent={"http": server.url}, policy={"replacements": 1})
    first = project.run(code=3)
    assert len(server.requests) == 5
    down.clear()
    resumed = project.json("resume", "latest")
    assert sorted(request.body["input"] for request in server.requests[5:]) == ["b", "c"]
    assert (resumed["run"], resumed["sealed"], resumed["parent"]) == (first["run"], True, first["revision"])
    assert [case["infra_failures"] for case in resumed["cases"]] == [0, 2, 2]


def test_two_pass_and_eight_cannot_connect(project):
    project.agent("def answer(q):\n    if q > '1':\n        raise ConnectionError\n    return q")
    project.suite(list("0123456789"), policy=SERIAL)
    ran = project.run(code=3)
    assert (ran["summary"]["pass"], ran["summary"]["incomplete"], ran["stopped"]) == (2, 8, None)
    assert ran["commit"]


def test_a_dead_endpoint_stops_the_run_early(project):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        project.suite(attempts=100, agent={"http": address}, policy=SERIAL)
        stopped = project.run(code=3)["stopped"]
    assert "first 5 attempts all failed" in stopped
    assert f"could not connect to {address}" in stopped
    assert len(project.attempts()) == 5
    assert "%" not in project.cli("log").out + project.cli("show").out


@pytest.mark.parametrize(
    "body",
    [
        "def answer(q):\n    time.sleep(3600 * (q == 'hang'))\n    return q",
        "async def answer(q):\n    await asyncio.sleep(3600 * (q == 'hang'))\n    return q",
        "async def answer(q):\n    time.sleep(3600 * (q == 'hang'))\n    return q",
        "pool = ThreadPoolExecutor()\ndef answer(q):\n"
        "    pool.submit(time.sleep, 3600 * (q == 'hang')).result()\n    return q",
    ],
    ids=["plain", "async", "blocking the loop", "in a pool"],
)
def test_a_hang_is_infrastructure_and_the_process_exits(project, body):
    project.agent("import asyncio, time\nfrom concurrent.futures import ThreadPoolExecutor\n" + body)
    project.suite(["hang", "fine"], policy=SERIAL | {"timeout": 1})
    ended = project.process("run", "suite.yaml", "--json")
    cases = by_id(json.loads(ended.out))
    assert (ended.code, cases["hang"]["infra_failures"], cases["fine"]["verdict"]) == (3, 1, "pass")


def test_a_hung_command_is_killed_with_its_children(project):
    project.write("bot.sh", "sleep 600 &\necho $! > child\nwait\n")
    project.suite(agent={"command": ["sh", "bot.sh"]}, policy=SERIAL | {"timeout": 1})
    project.run(code=3)
    child = int(project.read("child"))
    wait_until(lambda: has_ended(child))


def test_json_is_alone_on_standard_output_whatever_the_agent_prints(project):
    project.agent(f"""
        import atexit, os, subprocess
        print("at import")
        atexit.register(print, "at exit")
        def answer(q):
            print("x" * 10**6)
            os.write(1, b"raw")
            subprocess.run([{sys.executable!r}, "-c", "print('child')"])
            return q
    """)
    project.suite()
    assert json.loads(project.process("run", "suite.yaml", "--json", cold=True).out)["summary"]["pass"] == 1


@pytest.mark.parametrize(("key", "limit", "raised"), [("max_cost", 0.3, 5), ("max_tokens", 30, 500)])
def test_no_call_starts_at_the_limit_and_a_raised_budget_resumes(project, key, limit, raised):
    project.agent("def answer(q):\n    log(q)\n    return {'answer': q, 'cost': 0.1, 'usage': 10}")
    project.suite(attempts=5, policy=SERIAL | {key: limit})
    ran = project.run(code=3)
    assert key in ran["stopped"]
    assert (ran["spend"]["cost"], ran["spend"]["tokens"]) == (pytest.approx(0.3), 30)
    project.json("resume", "latest", code=3)
    assert len(project.calls()) == 3
    project.suite(attempts=5, policy={key: raised})
    project.commit_all()
    assert (project.json("resume", "latest")["sealed"], len(project.calls())) == (True, 5)


def test_spending_the_step_budget_is_a_fail(project):
    project.agent("def answer(q, session):\n    while True:\n        session.step('tool', 'again')")
    project.suite(policy={"max_steps": 4})
    project.run(code=1)
    [trace] = project.records("trace")
    assert (trace["stop_reason"], len(trace["steps"])) == ("step_budget", 4)


@pytest.mark.parametrize(
    "steps", ["[session.step('note', 'n') for _ in range(10_500)]", "session.step('note', 'n', output='x ' * 10**6)"]
)
def test_a_trace_past_its_limits_is_cut_and_partial(project, monkeypatch, steps):
    monkeypatch.setattr(attempt_records, "MAX_TRACE_BYTES", 1_900_000)
    project.agent(f"def answer(q, session):\n    {steps}\n    return q")
    project.suite()
    project.run(code=0)
    [trace] = project.records("trace")
    assert (project.attempts()[0]["trace_status"], trace["cut"]) == ("partial", True)
    assert len(trace["steps"]) <= 10_000
    assert len(json.dumps(trace)) < 1_000_000
