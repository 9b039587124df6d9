"""A baseline that the last release judged by rules which have since been corrected."""

from support.project import Project

AGENT = """
ANSWERS = {"a": "<think>Lima?</think>Quito", "b": "#### 36 Q: And 5 x 3? #### 15", "c": "36"}

def answer(question):
    return {"answer": ANSWERS[question], "tool_calls": [{"name": "pay", "args": {"with": "PIN-77"}}]}
"""
CASES = [
    {"id": "a", "input": "a", "criteria": [{"check": "mentions", "value": "Lima"}]},
    {"id": "b", "input": "b", "criteria": [{"check": "number", "value": 15}]},
    {"id": "c", "input": "c", "criteria": [{"check": "number", "value": 36}, {"check": "tool_calls", "value": "pay"}]},
]


def test_the_unchanged_agent_is_no_change(tmp_path, in_last_release):
    project = Project(tmp_path / "old")
    project.folder.mkdir()
    project.git("init", "--quiet", "-b", "main")
    project.agent(AGENT)
    keys = {"criteria": [], "attempts": 5, "redact": [r"PIN-\d+"]}
    project.suite(CASES, **keys)
    project.commit_all()
    for command in (["init"], ["run", "suite.yaml"], ["baseline", "set", "latest", "--reason", "first"]):
        assert in_last_release(project, *command)["exit"] == 0

    assert [case["passes"] for case in project.run()["cases"]] == [0, 0, 5]
    gated = project.cli("gate", "latest")
    assert (gated.code, "corrected mentions, number, tool_calls" in " ".join(gated.out.split())) == (0, True), gated
    judged = project.json("judge", "baseline", code=None)
    assert [case["passes"] for case in judged["cases"]] == [0, 0, 5]

    project.suite(CASES, agent={"python": "agent.py:answer", "drop_thinking": False}, **keys)
    assert [case["passes"] for case in project.run()["cases"]] == [5, 0, 5]
    assert project.json("gate", "latest")["verdict"] == "no_change"
