"""What an export does not show is never taken for "the same" or for "none"."""

import json

import pytest

from giteval.engine.production.open_cases import open_case
from giteval.suites.editing.changes import load_for_editing
from support.traffic import chat, imported, logged, otlp, save, trace

CALL = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"order": 1}'}}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "ok"}
REFUND = {"name": "refund", "args": {"order": 1}}


def with_call(asked, said, call=CALL):
    first, last = chat(asked, said)["messages"]
    return {"messages": [first, {"role": "assistant", "content": None, "tool_calls": [call]}, RESULT, last]}


@pytest.mark.parametrize("history", [("yes", "Sure?"), ("yes", "Which order?", "The first", "Refund it?")])
def test_words_that_a_user_says_again_are_a_new_turn(project, history):
    made = logged(project, [{"history": chat(*history)["messages"], "input": "yes", "answer": "Refunded."}])
    assert [message["content"] for message in made.cases[0]["input"]] == [*history, "yes"]
    assert made.lines[0]["answer"] == "Refunded."


@pytest.mark.parametrize("beside", [{}, {"answer": "Which order?"}, {"answer": "Refunded.\n"}])
def test_columns_that_repeat_the_messages_add_no_turn(project, beside):
    made = logged(project, [chat("Refund it", "Which order?", "The first", "Refunded.", input="Refund it", **beside)])
    assert made.asked == [["Refund it", "The first"]]
    assert [turn["answer"] for turn in made.lines[0]["turns"]] == ["Which order?", "Refunded."]


def test_calls_and_contexts_beside_the_messages_are_read(project):
    rows = [
        chat("Refund it", "Done.", tool_calls=[CALL], contexts=["The policy"]),
        chat("Money back", "Which order?", "The first", "Done.", tool_calls=[CALL]),
        with_call("Cancel it", "Done.") | {"tool_calls": [CALL]},
    ]
    made = logged(project, rows)
    lines = {str(asked): line for asked, line in zip(made.asked, made.lines, strict=True)}
    assert (lines["Refund it"]["tool_calls"], lines["Refund it"]["contexts"][0]["text"]) == ([REFUND], "The policy")
    assert lines["Cancel it"]["tool_calls"] == [REFUND | {"result": "ok"}]
    # Nothing says in which turn the call was made.
    assert lines[str(["Money back", "The first"])]["turns"] == [{"answer": "Which order?"}, {"answer": "Done."}]


def test_a_response_does_not_make_the_unread_calls_of_its_request_none(project):
    asked, said = chat("Refund it", "Checking.")["messages"]
    response = {"choices": [{"message": {"role": "assistant", "content": "Refunded."}}]}
    made = logged(project, [{"messages": [asked, RESULT, said], "response": response}, with_call("Cancel it", "Done.")])
    assert {line["answer"]: "tool_calls" in line for line in made.lines} == {"Refunded.": False, "Done.": True}


@pytest.mark.parametrize("results", [[], [{"text": "A page"}]])
def test_a_row_with_a_list_of_results_is_no_envelope(project, results):
    rows = [{"question": "Where is it?", "answer": "Soon.", "results": results}, {"question": "Why?", "items": []}]
    assert sorted(logged(project, rows).asked) == ["Where is it?", "Why?"]


def test_no_list_of_an_envelope_is_passed_over(project):
    assert logged(project, {"items": [], "data": [chat("Why?", "So.")]}, name="one.json").asked == ["Why?"]
    save(project, "two.json", {"items": [chat("How?", "So.")], "data": [chat("When?", "Now.")]})
    ended = project.cli("import", "two.json", "--from", "production", "--into", "suite.yaml")
    assert ended.code == 2
    assert "`items` and `data`" in ended.err


def test_inputs_that_differ_beside_the_question_are_two_cases(project):
    rows = [{"input": {"question": "What is my limit?", "plan": plan}, "answer": "Ten."} for plan in ("free", "team")]
    assert sorted(asked["plan"] for asked in logged(project, rows).asked) == ["free", "team"]


def test_a_case_with_a_runtime_context_is_not_another_tools_case_without(project):
    project.write(
        "suite.yaml", "suite: s\nagent: {python: 'a.py:b'}\ncases:\n- {id: a, input: Why, context: {plan: free}}\n"
    )
    assert imported(project, [{"input": "Why", "target": "So"}], name="set.jsonl").asked == ["Why", "Why"]


def test_a_trace_that_asks_nothing_leaves_the_calls_of_its_conversation_unknown(project):
    session = {"session.id": "s"}
    *unasked, _ = trace(2, "", calls=[("refund", {"order": 1}, "ok")], **session)
    made = imported(project, otlp(trace(1, "Refund it", "Sure?", **session), unasked, trace(3, "Fine", **session)))
    assert ["tool_calls" in turn for turn in made.lines[0]["turns"]] == [False, False]
    assert "no message from a user" in made.result["untranslated"][0]


def test_the_sum_of_a_partial_trace_is_not_its_usage(project):
    spans = trace(1, "Refund it")
    counts = ({"key": f"gen_ai.usage.{side}_tokens", "value": {"intValue": "5"}} for side in ("input", "output"))
    spans[-1]["attributes"] += counts
    assert imported(project, otlp(spans), suite="whole.yaml").lines[0]["usage"]["total_tokens"] == 10
    assert imported(project, otlp(spans[1:])).lines[0].keys() == {"case", "answer", "trace_id"}


def test_an_argument_named_type_or_role_is_not_spared(project):
    arguments = json.dumps({"type": "jo.b@gmail.com", "role": "Manager, jo.b@gmail.com"})
    made = logged(
        project, [with_call("Tell me", "Sent.", CALL | {"function": {"name": "tell", "arguments": arguments}})]
    )
    assert "jo.b" not in made.text
    assert made.lines[0]["tool_calls"][0]["args"]["role"].startswith("Manager, ")


@pytest.mark.parametrize(
    ("line", "last", "answer"), [({"error": "Timed out"}, {}, None), ({}, {"calls_unknown": True}, "Done.")]
)
def test_the_gold_page_reads_a_recorded_line_as_a_run_does(project, line, last, answer):
    project.write(
        "s.yaml", "suite: s\nagent: {recorded: a.jsonl}\ncases:\n- {id: a, turns: [{user: Hi}, {user: Go}]}\n"
    )
    turns = [{"answer": "Yes?", "tool_calls": []}, {"answer": "Done.", "tool_calls": [], **last}]
    save(project, "a.jsonl", [{"case": "a", "turns": turns, **line}])
    found = open_case(load_for_editing(project.folder / "s.yaml"), "a")
    assert (found.answer, found.calls) == (answer, None)
