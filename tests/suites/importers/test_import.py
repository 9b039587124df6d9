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
        ({"type": "equals", "value": {"size": "M", "n": 2}}, '{"n":2,"size":"M"}', '{"n":2,"size":"M","x":1}'),
        ({"type": "equals", "value": [1, 2]}, "[1,2]", "1"),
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
    assert recorded(bare) == [{"case": suite["cases"][0]["id"], "answer": "007", "contexts": ["one", "two"]}]


def verdicts(project, case, *answers):
    project.recorded({case["id"]: list(answers)}, cases=[case], criteria=[])
    return [row["verdict"] for row in project.json("show", "--case", case["id"])["rows"]]


def recorded(bare):
    return read_lines(bare.folder / "suite.answers.jsonl")


def test_promptfoo_scenarios_references_and_defaults(bare):
    result, suite = imported(
        bare,
        "p.yaml",
        """
        description: Letters
        assertionTemplates: {polite: {type: icontains, value: regards}}
        defaultTest: {assert: [{$ref: "#/assertionTemplates/polite"}], metadata: {team: desk}}
        tests:
          - vars: {text: a}
            options: {disableDefaultAsserts: true}
            assert: [{type: assert-set, assert: [{type: contains, value: own}]}]
        scenarios:
          - config: [{vars: {language: Dutch}}, {vars: {language: Thai}}]
            tests: [{vars: {text: b}, assert: [{type: contains, value: "{{language}}"}]}]
        """,
    )
    assert result["untranslated"] == []
    values = [[criterion["value"] for criterion in case["criteria"]] for case in suite["cases"]]
    assert values == [["own"], ["regards", "Dutch"], ["regards", "Thai"]]
    assert suite["cases"][2]["input"] == {"language": "Thai", "text": "b"}
    assert suite["cases"][0]["metadata"] == {"team": "desk"}
    assert "Letters" in bare.read("suite.yaml")


def test_promptfoo_prompts_providers_and_tests_come_from_their_files(bare):
    bare.write("ask.txt", "Weather in {{town}}?\n---\nSecond {{town}}\n")
    bare.write("more.csv", "town,__expected\nGhent,contains: rain\n")
    result, suite = imported(
        bare,
        "p.yaml",
        """
        prompts: [file://ask.txt, "Third {{town}}"]
        providers:
          - {id: "ollama:chat:llama3", config: {temperature: 0, apiKey: hunter2hunter2}}
          - openai:chat:other
        tests: file://more.csv
        """,
    )
    assert suite["agent"] == {
        "model": "ollama_chat/llama3",
        "params": {"temperature": 0},
        "prompt": "Weather in {{town}}?",
    }
    assert suite["cases"][0]["input"] == {"town": "Ghent"}
    for entry, word in zip(result["untranslated"], ("Second", "Third", "apiKey", "openai/other"), strict=True):
        assert word in entry
    assert "hunter2" not in bare.read("suite.yaml")


def test_a_promptfoo_chat_prompt_becomes_the_input(bare):
    bare.write("chat.json", '[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "To {{town}}"}]')
    _, suite = imported(bare, "p.yaml", "prompts: [file://chat.json]\ntests: [{vars: {town: Ghent}}]")
    assert [turn["content"] for turn in suite["cases"][0]["input"]] == ["Be brief.", "To Ghent"]


def test_promptfoo_keys_are_listed_at_every_level(bare):
    bare.write(".private/note.txt", "private {{q}}")
    result, suite = imported(
        bare,
        "p.yaml",
        """
        prompts: [file://.private/note.txt, file://gone.txt]
        providers: [echo]
        extensions: [file://hook.js]
        scenarios:
          - extra: 1
            config: [{vars: {q: a}, options: {prefix: x}}]
            tests:
              - assert:
                  - {type: contains, value: booked, metric: Done}
                  - {type: contains, value: enjoy, weight: 0}
                  - {$ref: "#/nowhere"}
        """,
    )
    words = ("note.txt", "gone.txt", "echo", "extra", "prefix", "metric", "weight", "$ref", "extensions")
    for entry, word in zip(result["untranslated"], words, strict=True):
        assert word in entry
    assert [criterion["value"] for criterion in suite["cases"][0]["criteria"]] == ["booked"]


@pytest.mark.parametrize(
    ("name", "content", "options", "said"),
    [
        ("p.yaml", "a: {b: [{$ref: '#/a'}]}\ntests: [{vars: {q: x}}]", (), "$ref"),
        ("p.yaml", "scenarios: [file://gone.yaml]", (), "scenarios"),
        ("t.csv", "question,answer,human_answer\nq,four,six\n", (), "--column expected="),
        ("t.csv", "inputs.question,outputs.answer\nq,four\n", (), "--column expected=outputs.answer"),
        ("t.csv", "Frage,Gold\nq,a\n", (), "--column input="),
        ("t.csv", "Frage,Gold\nq,a\n", ("--column", "input=Frag"), "Frage"),
        ("t.csv", "Frage,Gold\nq,a\n", ("--column", "question=Frage"), "input, expected"),
    ],
)
def test_what_is_unclear_is_refused_with_the_fix(bare, name, content, options, said):
    bare.write(name, content)
    assert said in bare.refused("import", name, "--out", "suite.yaml", *options)
    assert not (bare.folder / "suite.yaml").exists()


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("t.csv", "question,correct_answer,answer\nq,six,four\n", ()),
        ("t.csv", "question,answer,Truth\nq,four,six\n", ()),
        ("t.csv", "question,answer,response\nq,six,four\n", ()),
        ("t.csv", "inputs.question,outputs.answer,reference.answer\nq,four,six\n", ()),
        ("t.jsonl", '{"inputs": {"text": "q"}, "outputs": {"a": "four"}, "reference_outputs": {"a": "six"}}', ()),
        ("t.csv", "Title\n\nFrage,Soll,answer\nq,six,four\n", ("--column", "input=Frage", "--column", "expected=soll")),
        (
            "t.jsonl",
            '{"a": {"b": "q"}, "gold": "six", "said": "four"}',
            ("--column", "input=a.b", "--column", "answer=said"),
        ),
    ],
)
def test_a_recorded_answer_is_never_the_gold(bare, name, content, options):
    bare.write(name, content)
    bare.json("import", name, "--out", "suite.yaml", *options)
    [case] = yaml.safe_load(bare.read("suite.yaml"))["cases"]
    assert (case["input"], case["expected"], recorded(bare)[0]["answer"]) == ("q", ["six"], "four")


def test_a_langsmith_data_set_holds_gold_in_its_outputs(bare):
    result, suite = imported(bare, "t.csv", "input_question,input_language,output_answer\nq,Thai,six\n")
    assert (result["tool"], result["answers"]) == ("LangSmith", 0)
    assert (suite["cases"][0]["input"], suite["cases"][0]["expected"]) == (
        {"question": "q", "language": "Thai"},
        ["six"],
    )


def test_cells_without_an_answer_are_kept(bare):
    result, suite = imported(
        bare,
        "r.csv",
        "question,contexts,ground_truth,metadata,done\nq,['one' 'two'],['Saturday' 'Sat'],[{'source': 'pool.md'}],0\n",
    )
    assert suite["cases"][0]["expected"] == ["Saturday", "Sat"]
    assert suite["cases"][0]["metadata"] == {
        "metadata": [{"source": "pool.md"}],
        "contexts": ["one", "two"],
        "done": "0",
    }
    assert any("contexts, done" in notice or "contexts and done" in notice for notice in result["notices"])


def test_deepeval_contexts_are_split_at_bars_unless_they_are_a_table(bare):
    table = "| a | b |\n| 1 | 2 |"
    result, _ = imported(bare, "d.csv", f'input,actual_output,retrieval_context\nq,a,"{table}"\nr,a,one|two\n')
    assert [row["contexts"] for row in recorded(bare)] == [[table], ["one", "two"]]
    assert any(notice.startswith("d.csv:4") and "split" in notice for notice in result["notices"])


def test_the_note_for_openai_evals_names_the_prefix_match(bare):
    result, _ = imported(bare, "e.jsonl", '{"input": "Largest moon?", "ideal": "Titan"}')
    assert "`Match`" in result["notices"][0]


@pytest.mark.parametrize("target", ["B", "Zinc"])
def test_inspect_choices_are_lettered(project, target):
    _, suite = imported(project, "i.csv", f'input,choices,target\nA metal?,"Neon,Zinc,Argon",{target}\n')
    [case] = suite["cases"]
    assert "A) Neon\nB) Zinc\nC) Argon" in case["input"]
    assert verdicts(project, case, "B", "zinc.", "Probably A.", "Neon") == ["pass", "pass", "fail", "fail"]


@pytest.mark.parametrize("target", [["A", "C"], "AC", ["Argon", "Neon"]])
def test_inspect_requires_all_of_several_targets(project, target):
    row = {"input": "Gases?", "choices": ["Neon", "Zinc", "Argon"], "target": target}
    [case] = imported(project, "i.jsonl", json.dumps(row))[1]["cases"]
    assert verdicts(project, case, "C and A", "A", "A, B, C") == ["pass", "fail", "fail"]


def test_more_choices_than_letters_are_refused(project):
    choices = [f"option {number}" for number in range(30)]
    project.write("i.jsonl", json.dumps({"input": "Which?", "choices": choices, "target": choices[-1]}))
    assert "more `choices` than there are letters" in project.refused("import", "i.jsonl", "--out", "suite.yaml")
