import json

import pytest

from support.providers import NO_REFUND, verdicts


def replayed(project, spans, **keys):
    project.recorded({case: [{"answer": "yes", "spans": given}] for case, given in spans.items()}, **keys)
    return {attempt["case"]: attempt for attempt in project.attempts()}


def test_real_exports_give_their_published_counts(project, public_data):
    files = {path.stem: json.loads(path.read_bytes()) for path in (public_data / "traces").glob("*.json")}
    got = replayed(project, files)
    assert {case: (a["trace_status"], a.get("notes"), a["trace_summary"]["model"]) for case, a in got.items()} == {
        "adk-jaeger": ("complete", None, 2),
        "adk-tempo": ("complete", None, 2),
        "openai-agents-spans": ("complete", None, 5),
        "pydantic-ai-spans": ("complete", None, 2),
    }
    assert {case: [call["name"] for call in attempt["tool_calls"]] for case, attempt in got.items()} == {
        "adk-jaeger": ["helm_list_releases"],
        "adk-tempo": ["helm_list_releases"],
        "openai-agents-spans": ["ask_math_specialist", "multiply_numbers", "divide_numbers", "divide_numbers"],
        "pydantic-ai-spans": ["get_weather"],
    }
    counts = {case: (a["usage"]["input_tokens"], a["usage"]["output_tokens"]) for case, a in got.items()}
    assert (counts["openai-agents-spans"], counts["pydantic-ai-spans"], sum(counts["adk-tempo"])) == (
        (1228, 194),
        (1251, 78),
        4777,
    )
    assert [case for case, attempt in got.items() if "unconfirmed_calls" in attempt] == []


def span(name, attributes, own="1", **fields):
    return {"name": name, "spanId": own, "attributes": attributes, **fields}


SEARCH = span("search", {"openinference.span.kind": "TOOL", "tool.name": "search", "input.value": "{}"}, "s")
PROMPT = json.dumps([{"role": "user", "content": "Refund 7"}])
ASKED = json.dumps([{"toolCallId": "c", "toolName": "refund", "input": '{"order": 7}'}])


def test_a_span_is_read_or_named(project):
    vercel = {"ai.toolCall.name": "refund", "ai.toolCall.args": '{"order": 7}'}
    model = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": PROMPT}
    spans = {
        "vercel": [span("ai.toolCall", vercel)],
        "tempo": {"batches": [{"instrumentationLibrarySpans": [{"spans": [span("ai.toolCall", vercel)]}]}]},
        "vercel-asked": [
            span(
                "s",
                {
                    "ai.operationId": "ai.generateText.doGenerate",
                    "ai.prompt.messages": PROMPT,
                    "ai.response.toolCalls": ASKED,
                },
            )
        ],
        "database": [SEARCH, span("SELECT tools", {"db.system": "sqlite"})],
        "operation": [SEARCH, span("act", {"gen_ai.operation.name": "teleport"})],
        "convention": [SEARCH, span("run", {"acme.tool.name": "refund"})],
        "part": [
            span("chat", model | {"gen_ai.output.messages": '[{"role": "assistant", "parts": [{"type": "deed"}]}]'})
        ],
        "no-reply": [span("chat", model)],
    }
    got = replayed(project, spans, criteria=[NO_REFUND])
    assert verdicts(project, "no-refund") == dict.fromkeys(spans, "pending") | {
        "vercel": "fail",
        "tempo": "fail",
        "database": "pass",
    }
    assert got["vercel"]["tool_calls"] == [{"name": "refund", "args": {"order": 7}}]
    named = {"operation": "`act`", "convention": "`run`", "part": "`deed`"}
    assert [case for case, name in named.items() if name not in got[case]["notes"][0]] == []


def test_two_libraries_spans_of_one_call_count_once_and_two_calls_twice(project):
    usage = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 90, "gen_ai.usage.output_tokens": 10}
    said = {"gen_ai.input.messages": PROMPT, "gen_ai.output.messages": '[{"role": "assistant", "content": "yes"}]'}
    second = 10**9

    def timed(name, own, attributes, start, end):
        return span(name, attributes, own, startTimeUnixNano=start * second, endTimeUnixNano=end * second)

    got = replayed(
        project,
        {
            "beside": [timed("instrumentor", "1", usage | said, 1, 9), timed("sdk", "2", usage, 2, 8)],
            "at-once": [timed("chat", "1", usage | said, 1, 9), timed("chat", "2", usage | said, 2, 8)],
            "in-turn": [timed("one", "1", usage | said, 1, 2), timed("other", "2", usage | said, 3, 4)],
        },
    )
    assert {case: (a["trace_status"], a["usage"]["total_tokens"]) for case, a in got.items()} == {
        "beside": ("complete", 100),
        "at-once": ("complete", 200),
        "in-turn": ("complete", 200),
    }


def test_reasoning_tokens_have_their_own_price(project):
    counts = {"input_tokens": 1000, "output_tokens": 1000, "reasoning.output_tokens": 900}
    attributes = {"gen_ai.request.model": "qwen-plus", "gen_ai.provider.name": "dashscope"}
    attributes |= {f"gen_ai.usage.{name}": count for name, count in counts.items()}
    assert replayed(project, {"a": [span("chat", attributes)]})["a"]["cost"] == pytest.approx(0.00412)
