"""Criteria on a whole conversation and on its turns, also where masking hides a difference."""

from support.server import verdict

AGENT = """
import itertools

numbers = itertools.count(1)

def answer(messages):
    if len(messages) == 1:
        code = f"ACC-11111{next(numbers)}"
        return {"answer": f"Yours is {code}.", "tool_calls": [{"name": "find", "args": {"account": code}}]}
    return {"answer": "Bye.", "tool_calls": []}
"""


def test_each_conversation_is_judged_on_its_own_real_text(project, server):
    project.agent(AGENT)
    project.write(
        "checks.py", "def third(input):\n    return [m['role'] for m in input] == ['user', 'assistant', 'user']"
    )
    server.script = lambda request: verdict(1)
    found = {"id": "found", "check": "tool_calls", "value": [{"name": "find", "args": {"account": "ACC-111111"}}]}
    second = [
        {"id": "idle", "check": "not_tool_called", "value": "find"},
        {"id": "past", "check": "python", "value": "checks.py:third"},
    ]
    first = [found, {"id": "kind", "judge": "Kind.", "sees": ["tool_calls"]}]
    case = {"id": "c", "turns": [{"user": "Hello", "criteria": first}, {"user": "Thanks", "criteria": second}]}
    criteria = [{"id": "leak", "check": "not_contains", "value": "ACC-111112"}, {"id": "whole", "judge": "Whole."}]
    project.suite(
        [case], criteria=criteria, attempts=2, judge=server.judge(), redact=[r"ACC-\d+"], policy={"concurrency": 1}
    )
    (result,) = project.run()["cases"]
    assert result["passes"] == 1
    reasons = sorted(j["reason"] for j in project.records("judgment") if j["verdict"] != "pass")
    assert [reason[:12] for reason in reasons] == ["did not call", "turn 1: cont"]
    assert len(server.requests) == 4
    for request in server.requests:
        assert ("Thanks" in request.prompt) == ("Whole." in request.prompt)
        assert "Yours is" in request.prompt
        assert "11111" not in request.prompt
    assert not any(b"11111" in data for data in project.files().values())
    (again,) = project.json("judge", "latest", "--fresh", code=None)["cases"]
    assert again["passes"] == 1
    assert "In turn 1" in project.cli("diagnose", "latest", "--json").out
