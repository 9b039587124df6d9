"""`--tags` picks cases, and such a run never stands for the whole suite."""

import pytest

import giteval
from support.project import by_id

TAGS = {"a": ["billing"], "b": ["billing", "returns"], "c": ["x,y"], "d": []}


@pytest.fixture
def tagged(project):
    project.agent()
    project.suite([{"id": name, "input": name, "expected": name, "tags": tags} for name, tags in TAGS.items()])
    return project


def test_tags_pick_the_cases_with_any_of_them(tagged):
    def picked(*options):
        return tagged.json("check", "suite.yaml", *options)["cases"]

    assert picked("--tags", "billing,returns") == 2
    assert picked("--tags", "returns", "--tags", "x,y") == 2
    assert picked("--tags", "billing", "--cases", "b,d") == 1
    for options, message in (
        (["--tags", "billing,retruns"], "no case has the tag 'retruns'. Use one of: 'returns', 'billing', 'x,y'."),
        (["--tags", ""], "no case has the tag ''"),
        (["--tags", ","], "no case has the tag ''"),
        (["--tags", "billing", "--cases", "d"], "none of --cases is tagged 'billing'"),
    ):
        assert message in tagged.refused("run", "suite.yaml", *options)
    assert tagged.calls() == []
    assert list(by_id(giteval.run("suite.yaml", tags="returns").to_dict())) == ["b"]
    assert "Use one of: 'billing', 'returns'." in tagged.refused("judge", "latest", "--tags", "x,y")
    assert giteval.judge(tags=["returns"]).passed


def test_a_run_of_some_tags_is_no_baseline_and_opens_no_bare_gate(tagged):
    tagged.json("baseline", "set", tagged.run(code=0)["run"])
    part = tagged.run("--tags", "billing", "--until-sure")
    assert "The gate covers only what was run: 2 of the suite's 4 cases." in part["gate"]["waivers"]
    assert list(by_id(tagged.json("resume", "latest"))) == ["a", "b"]
    assert "lacks c, d" in " ".join(tagged.json("gate", code=3)["reasons"])
    assert "c, d" in tagged.refused("baseline", "set", "latest")
