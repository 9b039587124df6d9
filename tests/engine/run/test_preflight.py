import pytest


def test_every_problem_is_listed_at_once_with_nothing_called_or_written(project):
    project.write("docs/a.md", "# Title\n\nText")
    project.write("agent.py", "x = 1\nimport nowhere")
    project.write(
        "suite.yaml",
        """
        suite: s
        collection: docs
        agent: {python: agent.py:answer}
        policy: {concurrency: 0, max_cost: -1}
        atempts: 3
        cases:
          - {id: a, input: q, attempts: 2, passes: 3, criteria: [{check: contans, value: x}]}
          - {id: a, input: q, criteria: [{check: equals, value: x}]}
          - id: b
            input: q
            sources: [b.md, "a.md#titel"]
            criteria:
              - {check: regex, value: "("}
              - {check: contains}
              - {judge: Is polite.}
              - {check: python, value: "gone.py:f"}
          - {id: c, input: q, expected: x}
        """,
    )
    before = project.files()
    refusal = project.json("run", "suite.yaml", code=2)
    assert refusal["error"] == "invalid_plan"
    expected = [
        (3, "does not import at line 2"),
        (4, "concurrency"),
        (4, "max_cost"),
        (5, "Did you mean 'attempts'"),
        (7, "is above `attempts`"),
        (7, "Did you mean 'contains'"),
        (8, "duplicate id 'a'"),
        (11, "'b.md' is not in the collection"),
        (11, "Did you mean 'a.md#title'"),
        (13, "not a valid regular expression"),
        (14, "nothing to look for"),
        (15, "needs an LLM judge"),
        (16, "no file gone.py"),
        (17, "nothing decides"),
    ]
    for problem, (line, text) in zip(refusal["problems"], expected, strict=True):
        assert problem["where"] == f"suite.yaml:{line}"
        assert text in problem["message"]
    assert project.files() == before
    assert not (project.folder / "__pycache__").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"collection": "nowhere"}, "no such folder"),
        ({"collection": "."}, "eval-data is inside the collection"),
        ({"collection": "docs", "cases": "docs/cases.csv"}, "cases.csv is inside the collection"),
        ({"cases": "gone.csv"}, "no file gone.csv"),
        ({"cases": []}, "one case or more"),
        ({"suite": "../x"}, "names folders and tags"),
        ({"attempts": 3, "passes": 4}, "above `attempts`"),
        ({"attempts": 0}, "greater than or equal to 1"),
        ({"attempts": "many"}, "whole number"),
        ({"policy": {"timeout": "nan"}}, "timeout"),
        ({"policy": {"timout": 1}}, "Did you mean 'timeout'"),
        ({"agent": {"python": "agent.py:nothing"}}, "does not define 'nothing'"),
        ({"agent": {"python": "agent.py:answer", "http": "http://127.0.0.1:1"}}, "exactly one of"),
        ({"agent": {"python": "agent.py:answer", "pins": ["gone/"]}}, "cannot pin"),
        ({"agent": {"langgraph": "agent.py:pathlib"}}, "neither a LangGraph graph"),
        ({"agent": {"command": ["no-such-program"]}}, "not on PATH"),
        ({"agent": {"http": "ftp://127.0.0.1"}}, "must start with http"),
        ({"agent": {"http": {"url": "http://127.0.0.1:1", "headers": {"K": "${UNSET_ONE}"}}}}, "UNSET_ONE is not set"),
        (
            {"agent": {"http": {"url": "http://127.0.0.1:1", "request": {"q": "{{ expected }}"}}}},
            "'expected' is undefined",
        ),
        ({"agent": {"recorded": "answers.jsonl"}}, "answers.jsonl:1: the suite has no case 'zz'"),
        ({"criteria": [{"check": "contains", "value": ""}]}, "nothing to look for"),
        ({"criteria": [{"check": "equals", "judge": "x"}]}, "exactly one of"),
        ({"criteria": [{"check": "equals", "min": 0.5}]}, "`min` means nothing"),
        ({"criteria": [{"check": "equals"}, {"check": "equals"}]}, "duplicate criterion id"),
        ({"criteria": [{"check": "max_cost", "value": "cheap"}]}, "needs a number"),
        ({"criteria": [{"check": "json_schema", "value": {"type": "thing"}}]}, "not a valid JSON Schema"),
        ({"criteria": [{"check": "python", "value": "agent.py:answer"}]}, "asks for 'question'"),
        ({"judge": {"model": "m", "params": {"api_key": "x"}}}, "api_key_env"),
        ({"judge": {"model": "m", "prompt": "v99"}}, "neither a built-in prompt"),
        ({"redact": ["("]}, "not a valid regular expression"),
        ({"encoding": "klingon"}, "no known encoding"),
    ],
)
def test_refusals(project, keys, message):
    project.agent()
    project.write("docs/cases.csv", "id,input,expected\na,a,a\n")
    project.lines("answers.jsonl", [{"case": "zz", "answer": ""}])
    project.suite(**keys)
    assert message in project.refused("run", "suite.yaml")
    assert project.calls() == []


def test_no_git_identity(project, isolated):
    project.agent()
    project.suite()
    (isolated / ".gitconfig").write_text("")
    assert "user.name" in project.refused("run", "suite.yaml")
    assert project.calls() == []


def test_unknown_cases_and_roles(project):
    project.agent()
    project.suite(["returns"])
    refusal = project.refused("run", "suite.yaml", "--cases", "retruns", "--model", "reason=x")
    assert "Did you mean 'returns'" in refusal
    assert "no role 'reason'" in refusal


def test_check_counts_the_calls_and_makes_none(bare):
    bare.agent()
    bare.suite(["a", "b"], attempts=10, judge={"model": "m", "rounds": 3}, criteria=[{"judge": "Is right."}])
    checked = bare.json("check", "suite.yaml")
    assert (checked["calls"], checked["judge_calls"], bare.calls()) == (20, 60, [])


def test_text_stays_as_typed(project):
    project.agent("import json\ndef answer(q):\n    return q if isinstance(q, str) else json.dumps(q)")
    project.write(
        "suite.yaml",
        """
        suite: s
        agent: {python: agent.py:answer}
        attempts: 1
        criteria: [{check: equals}]
        cases:
          - {id: 1, input: no, expected: no}
          - {id: 2, input: 007, expected: [007]}
          - {id: 3, input: 1.10, expected: 1.10, criteria: [{check: contains, value: 1.10}]}
          - {id: 4, input: 2024-01-02, expected: 2024-01-02}
          - {id: 5, input: null, expected: null}
          - input: {zip: 007, n: 3, on: true, v: 1.10}
            expected: '{"zip": "007", "n": 3, "on": true, "v": "1.10"}'
        """,
    )
    project.run(code=0)
    assert [attempt["answer"] for attempt in project.attempts()][:5] == ["no", "007", "1.10", "2024-01-02", "null"]


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOMB, "with its aliases written out"),
        ("a: " + "[" * 100_000, "nested deeper"),
        ("a: &a [*a]", "no finished anchor"),
        ("suite: a\nsuite: b", "suite.yaml:2: 'suite' is already set on line 1"),
        ("agent:\n\tpython: x", "suite.yaml:2: this is not YAML"),
        ("a: !!python/object/apply:os.getcwd []", "is not supported"),
        ("a: 1\n---\nb: 2", "second YAML document"),
        ("a: 1\nb: \x01", "suite.yaml:2"),
        ("", "a suite is a mapping"),
        ("#" * (33 * 2**20), "over the limit"),
    ],
    ids=range(10),
)
def test_yaml_that_is_refused(bare, text, message):
    bare.write("suite.yaml", text.encode())
    assert message in bare.refused("check", "suite.yaml")


def test_collections_have_addressable_blocks_and_keep_their_failures(project):
    project.write("docs/a.md", "Intro\n\n# One\n\n```\n# no heading\n```\n\n## 退货 policy\n\nText\n\n# One\n")
    project.write("docs/b.txt", "First\n\nSecond\n")
    project.write("docs/c.pdf", b"%PDF\xff\xfe")
    project.agent("def answer(q, session):\n    return ' '.join(block.reference for block in session.blocks)")
    expected = "a.md#top a.md#one a.md#退货-policy a.md#one-1 b.txt#1 b.txt#2"
    project.suite([{"id": "a", "input": "q", "expected": expected, "sources": ["b.txt#2", "c.pdf"]}], collection="docs")
    assert "c.pdf" in project.run(code=0)["notices"][0]
    [collection] = project.records("collection")
    assert collection["documents"]["c.pdf"]["error"].startswith("it is damaged, or is not a PDF")
