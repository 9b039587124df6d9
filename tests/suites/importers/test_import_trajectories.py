import pytest
import yaml

CALL = {"name": "refund", "args": {"order": "007"}}


def deepeval(order):
    called = [{"name": "refund", "input_parameters": {"order": order}, "output": "ok"}]
    wanted = [{"name": "refund", "input_parameters": CALL["args"], "output": None}]
    return {"input": "Refund", "actual_output": "Done", "tools_called": called, "expected_tools": wanted}


def ragas(order):
    messages = [
        {"type": "human", "content": "Hi"},
        {"type": "ai", "content": "Hello"},
        {"type": "human", "content": "Refund"},
        {"type": "ai", "content": "", "tool_calls": [{"name": "refund", "args": {"order": order}}]},
        {"type": "tool", "content": "ok"},
        {"type": "ai", "content": "Done"},
    ]
    return {"user_input": messages, "reference_tool_calls": [CALL]}


def agentevals(order):
    def trajectory(number):
        call = {"function": {"name": "refund", "arguments": f'{{"order": "{number}"}}'}}
        return [{"role": "assistant", "content": "", "tool_calls": [call]}, {"role": "assistant", "content": "Done"}]

    return {"inputs": {"question": "Refund"}, "outputs": trajectory(order), "reference_outputs": trajectory("007")}


def inspect(order):
    call = {"id": "1", "function": "refund", "arguments": {"order": order}}
    messages = [{"role": "assistant", "content": [{"type": "text", "text": "Done"}], "tool_calls": [call]}]
    return {"input": "Refund", "target": "done", "messages": messages, "expected_tools": [CALL]}


def imported(project, name):
    project.json("import", name, "--out", "suite.yaml")
    return yaml.safe_load(project.read("suite.yaml"))["cases"]


@pytest.mark.parametrize("row", [deepeval, ragas, agentevals, inspect])
def test_the_wrong_argument_fails_an_imported_case(project, row):
    project.lines("peer.jsonl", [{"id": order, **row(order)} for order in ("007", "008")])
    assert [case["expected_tools"] for case in imported(project, "peer.jsonl")] == [[CALL], [CALL]]
    assert [case["verdict"] for case in project.run(code=1)["cases"]] == ["pass", "fail"]


def test_deepevals_conversations_are_played_or_simulated(bare):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    golden = {"scenario": "Wants a refund", "user_description": "Ann", "expected_outcome": "Refunded"}
    bare.lines("peer.jsonl", [golden | {"turns": None}, golden | {"turns": turns}])
    simulated, played = imported(bare, "peer.jsonl")
    assert simulated["simulated_user"]["goal"] == "Ann\nWants a refund"
    assert played["turns"] == [{"user": "Hi"}]
    assert played["criteria"][0]["judge"].endswith("Refunded")


def test_a_langsmith_trajectory_is_expected_in_order(bare):
    bare.lines("peer.jsonl", [{"inputs": {"question": "q"}, "outputs": {"response": "r", "trajectory": ["a", "b"]}}])
    (case,) = imported(bare, "peer.jsonl")
    assert (case["expected"], case["expected_tools"]) == (["r"], [{"name": "a"}, {"name": "b"}])
    assert case["criteria"][0]["match"] == "in_order"


def test_promptfoos_tool_assertions_and_conversations(bare):
    bare.write(
        "promptfooconfig.yaml",
        """
        tests:
        - provider: {id: 'promptfoo:simulated-user', config: {maxTurns: 4}}
          vars: {instructions: Get a refund}
          assert: [{type: tool-call-f1, value: [find]}, {type: tool-call-f1, value: [find], threshold: 0.5}]
        - vars: {question: Hi}
          metadata: {conversationId: c}
          assert: [{type: 'not-trajectory:tool-used', value: refund}]
        - vars: {question: '007'}
          metadata: {conversationId: c}
          assert:
          - {type: 'trajectory:tool-args-match', value: {name: refund, args: {order: '{{ question }}'}}}
          - {type: 'trajectory:tool-sequence', value: {steps: [find, refund]}}
        """,
    )
    simulated, written = imported(bare, "promptfooconfig.yaml")
    assert (simulated["simulated_user"]["max_turns"], len(simulated["criteria"])) == (4, 1)
    assert "cannot pass on part" in bare.read("suite.yaml")
    first, second = (turn["criteria"] for turn in written["turns"])
    assert (first[0]["check"], second[0]["value"], second[1]["match"]) == ("not_tool_called", [CALL], "in_order")
    assert second[0]["partial"] is True
    bare.agent()
    bare.json("check", "suite.yaml")
