import pytest
import yaml

from giteval.suites.importers.peers import read_peer_file


def read(bare, content):
    bare.write("set.yaml", content)
    return read_peer_file(bare.folder / "set.yaml", None, {})


def calls(*names, **args):
    return {"answer": "", "tool_calls": [{"name": name, "args": args} for name in names]}


# An evaluator, the case's `expected_output`, a reply that pydantic-evals passes, and one that it fails.
DECIDED = [
    ("EqualsExpected", "'007'", "007", "7"),
    ("EqualsExpected: same", "{a: [1], b: null}", '{"b": null, "a": [1]}', '{"a": [1], "b": null, "c": 2}'),
    ("{name: EqualsExpected, arguments: null}", "[a, b]", '["a", "b"]', "a"),
    ("EqualsExpected", "4", "4.0", "14"),
    ("Equals: true", "null", "true", "not true"),
    ("Equals: {value: {a: 1}}", "null", '{"a": 1}', '{"a": "1"}'),
    ("{name: Equals, arguments: [{a: 1}]}", "null", '{"a": 1}', '{"a": 2}'),
    ("Contains: Lima", "null", "In Lima.", "in lima"),
    ("Contains: {value: Lima, case_sensitive: no}", "null", "in lima", "Quito"),
    ("Contains: {value: {a: 1}}", "null", '{"a": 1, "b": 2}', '{"b": 2}'),
    ("Contains: 5", "null", "[4, 5]", "[15]"),
    ("IsInstance: dict", "null", "{}", "[]"),
    ("MaxDuration: PT1M30S", "null", {"answer": "", "latency": 89}, {"answer": "", "latency": 91}),
    ("ToolCorrectness: [a, b]", "null", calls("b", "a"), calls("a", "b", "c")),
    ("ToolCorrectness: {expected_tools: [a], allow_extra: true}", "null", calls("b", "a"), calls("b")),
    ("TrajectoryMatch: [a, b]", "null", calls("a", "b"), calls("b", "a")),
    ("ArgumentCorrectness: {tool_name: a, expected_arguments: {x: 1}}", "null", calls("a", x=1, y=2), calls("a", x=2)),
    ("MaxToolCalls: 0", "null", calls(), calls("a")),
]


def test_evaluators_keep_their_meaning(project):
    cases = [
        f"- name: c{n}\n  inputs: q\n  expected_output: {row[1]}\n  evaluators:\n  - {row[0]}\n"
        for n, row in enumerate(DECIDED)
    ]
    imported = read(project, "cases:\n" + "".join(cases))
    assert imported.untranslated == []
    project.recorded({f"c{n}": list(row[2:]) for n, row in enumerate(DECIDED)}, cases=imported.cases, criteria=[])
    for number, row in enumerate(DECIDED):
        shown = project.json("show", "--case", f"c{number}")["rows"]
        assert [attempt["verdict"] for attempt in shown] == ["pass", "fail"], row


def test_the_public_data_set(bare, public_data):
    bare.agent()
    result = bare.json("import", public_data / "peer-cases/pydantic-evals-time-range.yaml", "--out", "suite.yaml")
    cases = yaml.safe_load(bare.read("suite.yaml"))["cases"]
    assert [len(case["criteria"]) for case in cases] == [1, 2, *[1] * 8]
    assert cases[0]["input"] == {"prompt": "I want to see logs from 2021-05-08", "now": "2023-10-28T09:30:00Z"}
    names = ("IsInstance", "ValidateTimeRange", "UserMessageIsConcise", "AgentCalledTool")
    for entry, name in zip(result["untranslated"], names, strict=True):
        assert name in entry
    assert "problems" not in bare.json("check", "suite.yaml")


def test_judges_and_what_is_left_out(bare):
    imported = read(
        bare,
        """
        cases:
          - inputs: [1, 2]
            metadata: easy
            evaluators:
              - LLMJudge: {rubric: It is kind., model: "openai:gpt-5"}
              - StructuredJudge: {questions: {brief: It is brief.}}
              - GEval: {criteria: Flow, evaluation_steps: [Read it.]}
              - MaxDuration: soon
              - {Equals: 1, Contains: 2}
          - {inputs: q, expected_output: a}
        evaluators: [Mine]
        report_evaluators: [ConfusionMatrixEvaluator]
        """,
    )
    first, second = imported.cases
    assert (first["input"], first["metadata"]) == ("[1,2]", {"metadata": "easy"})
    assert [criterion["judge"] for criterion in first["criteria"]] == [
        "It is kind.",
        "It is brief.",
        "Flow\n1. Read it.",
    ]
    assert second["criteria"][0]["metric"] == "answer_correctness"
    words = ("`model`", "`seconds`", "neither a name", "(2 times)", "report_evaluators")
    for entry, word in zip(imported.untranslated, words, strict=True):
        assert word in entry


@pytest.mark.parametrize(
    ("content", "options", "said"),
    [
        ("cases: [{inputs: q}]\nevaluators: Equals", (), "`evaluators` is not a list"),
        ("cases: [{inputs: q}]", ("--column", "input=inputs"), "Remove `--column`"),
    ],
)
def test_refusals(bare, content, options, said):
    bare.write("set.yaml", content)
    assert said in bare.refused("import", "set.yaml", "--out", "suite.yaml", *options)
