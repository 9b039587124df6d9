import json

import pytest
import yaml

from support.project import read_lines


def imported(bare, name, content):
    bare.write(name, content)
    result = bare.json("import", name, "--out", "suite.yaml")
    return result, yaml.safe_load(bare.read("suite.yaml"))


def test_every_peer_file_imports_with_its_number_of_cases(bare, public_data):
    bare.agent()
    files = json.loads((public_data / "reference.json").read_bytes())["peer-cases"]["files"]
    for index, (name, facts) in enumerate(files.items()):
        if name == "ragas-hf-doc-qa.csv":
            # One of its rows is the torn end of another.
            assert ":102: this row has '64'" in bare.refused(
                "import", public_data / "peer-cases" / name, "--out", "x.yaml"
            )
            continue
        result = bare.json("import", public_data / "peer-cases" / name, "--out", f"s{index}.yaml")
        assert result["cases"] == facts["cases"], name
        checked = json.loads(bare.cli("check", f"s{index}.yaml", "--json").out)
        undecided = [problem for problem in checked.get("problems", ()) if "nothing decides" in problem["message"]]
        assert checked.get("problems", []) == undecided, name
        assert bool(undecided) == any("Nothing decides" in notice for notice in result["notices"])


@pytest.mark.parametrize(
    ("assertion", "passes", "fails"),
    [
        ({"type": "equals", "value": "{{ word }}!"}, "hi!", "hi"),
        ({"type": "not-equals", "value": "a.b"}, "axb", "a.b"),
        ({"type": "icontains", "value": "HI"}, "oh hi", "no"),
        ({"type": "not-contains", "value": "x"}, "a", "ax"),
        ({"type": "contains-all", "value": ["a", "b"]}, "ab", "a"),
        ({"type": "contains-any", "value": ["a", "b"]}, "b", "c"),
        ({"type": "starts-with", "value": "1."}, "1. go", "go 1."),
        ({"type": "is-json"}, "[1]", "[1"),
        ({"type": "latency", "threshold": 1500}, {"answer": "", "latency": 1}, {"answer": "", "latency": 2}),
    ],
)
def test_promptfoo_assertions_keep_their_meaning(project, assertion, passes, fails):
    result, suite = imported(
        project, "t.jsonl", json.dumps({"description": "a", "vars": {"word": "hi"}, "assert": [assertion]})
    )
    assert result["untranslated"] == []
    project.recorded({"a": [passes, fails]}, cases=suite["cases"], criteria=[])
    assert [row["verdict"] for row in project.json("show", "--case", "a")["rows"]] == ["pass", "fail"]


def test_nothing_is_dropped_silently(bare):
    result, suite = imported(
        bare,
        "promptfooconfig.yaml",
        """
        prompts: ["Translate {{text}}"]
        defaultTest: {assert: [{type: cost, threshold: 0.01}]}
        tests:
          - vars: {text: no}
            threshold: 0.5
            assert:
              - {type: javascript, value: output.length > 1}
              - {type: contains, value: x, transform: output.trim()}
              - {type: contains, value: "{{ text | upper }}"}
        """,
    )
    assert len(result["untranslated"]) == bare.read("suite.yaml").count("# Not translated") == 4
    assert (suite["agent"]["prompt"], suite["cases"][0]["input"]) == ("Translate {{text}}", {"text": "no"})
    assert [criterion["check"] for criterion in suite["cases"][0]["criteria"]] == ["max_cost"]
    assert "exists" in bare.refused("import", "promptfooconfig.yaml", "--out", "suite.yaml")


def test_expected_cells(bare):
    result, suite = imported(bare, "t.csv", 'q,__expected\na,note: plain\nb,"contains-any:x,y"\nc,similar(0.8):z\n')
    assert [case.get("criteria", [{}])[0].get("value") for case in suite["cases"]] == ["note: plain", ["x", "y"], None]
    assert result["untranslated"][0].startswith("t.csv:4")


def test_headers_that_a_spreadsheet_capitalised(bare):
    _, suite = imported(bare, "t.csv", "q,__Expected\na,contains: x\n")
    assert suite["cases"][0]["criteria"] == [{"id": "contains", "check": "contains", "value": "x"}]


def test_a_ragas_table_brings_its_answers(bare):
    _, suite = imported(bare, "r.csv", "question,answer,contexts,ground_truth\nq,007,\"['one', 'two']\",gold\n")
    assert (suite["cases"][0]["expected"], suite["agent"]) == (["gold"], {"recorded": "suite.answers.jsonl"})
    assert read_lines(bare.folder / "suite.answers.jsonl") == [
        {"case": suite["cases"][0]["id"], "answer": "007", "contexts": ["one", "two"]}
    ]
