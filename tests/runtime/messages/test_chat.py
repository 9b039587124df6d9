"""An agent's reply and an imported file are read alike."""

import pytest

from giteval.execution.replies.reading import read_reply
from giteval.suites.importers.trajectories import messages_in, recorded_reply

ARGS = {"order": "007"}
MESSAGES = {
    "openai": {"content": "Done", "tool_calls": [{"function": {"name": "refund", "arguments": '{"order": "007"}'}}]},
    "anthropic": {"content": [{"type": "text", "text": "Done"}, {"type": "tool_use", "name": "refund", "input": ARGS}]},
    "langchain": {"data": {"content": "Done", "tool_calls": [{"name": "refund", "args": ARGS}]}},
    "deepeval": {"content": "Done", "tools_called": [{"name": "refund", "input_parameters": ARGS}]},
    "inspect": {"content": [{"text": "Done"}], "tool_calls": [{"function": "refund", "arguments": ARGS}]},
}


@pytest.mark.parametrize("form", MESSAGES)
def test_each_form_gives_the_same_answer_and_call(form):
    messages = [{"role": "assistant", **MESSAGES[form]}]
    for reply in ({"messages": messages}, recorded_reply(messages_in(messages))):
        fields = read_reply(reply)
        assert (fields["answer"], fields["tool_calls"]) == ("Done", [{"name": "refund", "args": ARGS}])


@pytest.mark.parametrize(
    "value",
    [[], ["a"], [{"type": "function", "name": "refund", "content": "ok"}], [{"type": "tool", "name": "refund"}]],
)
def test_an_import_takes_no_other_list_for_messages(value):
    assert messages_in(value) is None
