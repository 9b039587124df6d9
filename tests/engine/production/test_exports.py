import base64
import csv
import gzip
import io
import json

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tracers import LangChainTracer
from langsmith import Client

from giteval.engine.production import gathering
from giteval.suites.files import streams
from support.traffic import chat, imported, logged, otlp, save, trace

REFUND = ("refund", {"order": 7}, "ok")
REFUNDED = [{"name": "refund", "args": {"order": 7}, "result": "ok"}]


@pytest.mark.parametrize(
    ("name", "asked", "said", "tools", "tokens"),
    [
        ("adk-jaeger", "list all Helm releases", "There are two", ["helm_list_releases"], None),
        ("adk-tempo", "list all helm releases\n", "There are two", ["helm_list_releases"], 4777),
        ("pydantic-ai-spans", "What's the weather like in Seattle right now?", "The current", ["get_weather"], 1329),
        (
            "openai-agents-spans",
            "What is 42 multiplied by 17, then divided by 3?",
            "The result of",
            ["ask_math_specialist", "multiply_numbers", "divide_numbers", "divide_numbers"],
            1422,
        ),
    ],
)
def test_a_real_export_becomes_a_case_that_can_be_judged_at_once(
    project, public_data, name, asked, said, tools, tokens
):
    made = imported(project, None, name=str(public_data / f"traces/{name}.json"))
    assert made.asked == [asked]
    assert made.cases[0].keys() == {"id", "input", "metadata"}
    assert "nothing decides" in project.refused("run", "suite.yaml")
    project.write("suite.yaml", project.read("suite.yaml") + f"criteria: [{{check: tool_called, value: {tools[0]}}}]\n")
    project.run(code=0)
    [attempt] = project.attempts()
    assert attempt["answer"].startswith(said)
    assert attempt["tools"] == tools
    assert attempt["trace_id"] == made.cases[0]["metadata"]["trace_id"]
    assert tokens in (None, attempt["usage"]["total_tokens"])


def test_every_way_to_save_an_export_gives_the_same_suite(bare, monkeypatch):
    monkeypatch.setattr(streams, "_PIECE_BYTES", 300)
    traces = [trace(1, "Refund order 7.", calls=[REFUND]), trace(2, "Wo ist mein Paket? 你好")]
    whole = otlp(*traces)
    spans = [span for one in traces for span in one]
    in_base64 = [s | {k: base64.b64encode(bytes.fromhex(s[k])).decode() for k in s if k.endswith("Id")} for s in spans]
    forms = {
        "pretty.json": b"\xef\xbb\xbf"
        + json.dumps(whole, indent="\t", ensure_ascii=False).replace("\n", "\r\n").encode(),
        "collector.json": "\n".join(json.dumps(otlp([span])) for span in spans[::-1]).encode(),
        "lines.jsonl": [otlp([span]) for span in spans[::2] + spans[1::2]],
        "list.json": spans,
        "tempo.json": {"trace": otlp(in_base64)},
        "packed.json.gz": gzip.compress(json.dumps(whole).encode()),
    }
    first = imported(bare, whole)
    assert first.asked == ["Refund order 7.", "Wo ist mein Paket? 你好"]
    assert [line["tool_calls"] for line in first.lines] == [REFUNDED, []]
    for number, (name, content) in enumerate(forms.items()):
        made = imported(bare, content, name=name, suite=f"s{number}.yaml")
        assert (made.cases, made.lines) == (first.cases, first.lines), name


def test_traces_of_one_conversation_are_its_turns_and_a_turn_that_was_not_exported_has_unknown_calls(project):
    same = {"gen_ai.conversation.id": "c1"}
    before = [("Hello there", "Hi."), ("I want money back", "Which order?")]
    export = otlp(
        trace(3, "Order 7", "Refunded.", [REFUND], before, **same),
        trace(1, "Hello there", "Hi.", **same),
        trace(2, "Is it open?", "Yes.", **{"mcp.session.id": "m"}),
        trace(4, "When?", "At nine.", **{"mcp.session.id": "m"}),
    )
    made = imported(project, export)
    assert made.asked == [["Hello there", "I want money back", "Order 7"], "Is it open?", "When?"]
    assert made.cases[0]["metadata"] == {"trace_id": f"a{1:031x}", "later_trace_ids": [f"a{3:031x}"], "times_seen": 1}
    project.write("suite.yaml", project.read("suite.yaml") + "criteria: [{check: not_tool_called, value: delete}]\n")
    project.run(code=3)
    [talk] = [attempt for attempt in project.attempts() if "turns" in attempt]
    assert [turn["answer"] for turn in talk["turns"]] == ["Hi.", "Which order?", "Refunded."]
    assert sorted(judgment["verdict"] for judgment in project.records("judgment")) == ["pass", "pass", "pending"]


def test_a_lone_trace_keeps_its_history_and_stands_for_the_traces_before_it(bare):
    made = imported(
        bare, otlp(trace(1, "Refund it", "Which?"), trace(2, "Order 7", "Done.", [REFUND], [("Refund it", "Which?")]))
    )
    assert made.asked == [chat("Refund it", "Which?", "Order 7")["messages"]]
    assert made.lines[0]["tool_calls"] == REFUNDED


def test_a_failure_is_recorded_and_what_was_not_seen_is_not(bare):
    lossy = trace(2, "Cancel it", calls=[REFUND])
    lossy[1]["droppedAttributesCount"] = 2
    silent = [span | {"attributes": span["attributes"][:1]} for span in trace(3, "unrecorded")]
    made = imported(bare, otlp(trace(1, "Refund it", error="KeyError: 7"), lossy, silent))
    assert made.lines[0]["error"] == "KeyError: 7"
    assert "tool_calls" not in made.lines[1]
    assert "no message from a user" in made.result["untranslated"][0]
    save(bare, "silent.json", otlp(silent))
    assert "record the content of messages" in bare.refused("import", "silent.json", "--out", "other.yaml")


def _langfuse():
    def observation(name, kind, second, **fields):
        times = {"startTime": f"2026-05-01T10:00:0{second}.000Z", "endTime": f"2026-05-01T10:00:0{second}.900Z"}
        return {
            "id": name + str(second),
            "traceId": "t1",
            "type": kind,
            "name": name,
            "parentObservationId": None,
            **times,
            **fields,
        }

    prompt = [
        {"role": "system", "content": "Help."},
        {"role": "user", "content": "Context: …\nQuestion: Refund order 7."},
    ]
    call = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}
    usage = {"usageDetails": {"input": 30, "input_cache_read": 10, "output": 5, "total": 45}, "model": "m"}
    observations = [
        observation("chat", "GENERATION", 1, input=prompt, output={"role": "assistant", "tool_calls": [call]}, **usage),
        observation("refund", "TOOL", 2, input={"order": 7}, output="ok"),
        observation("chat", "GENERATION", 3, input={"messages": prompt}, output="Refunded.", **usage),
    ]
    own = {"id": "t1", "timestamp": "2026-05-01T10:00:00.000Z", "projectId": "p", "sessionId": None, "name": "shop"}
    own |= {"input": {"question": "Refund order 7."}, "output": {"answer": "Refunded."}}
    score = {"traceId": "t1", "name": "feedback", "value": 0, "stringValue": "down", "dataType": "CATEGORICAL"}
    return own, observations, score


def _as_text(row):
    return {key: json.dumps(value) if key in ("input", "output") else value for key, value in row.items()}


def test_langfuse_is_read_from_its_api_its_pages_and_its_blob_export(bare):
    own, observations, score = _langfuse()

    def in_snake_case(row):
        return {
            "".join(f"_{c.lower()}" if c.isupper() else c for c in key): "" if v is None else v
            for key, v in _as_text(row).items()
        }

    for table, rows in {"traces": [own], "observations": observations, "scores": [score]}.items():
        save(bare, f"blob/{table}/day.jsonl", list(map(in_snake_case, rows)))
    forms = {
        "api.json": {"data": [own | {"observations": observations, "scores": [score]}], "meta": {"page": 1}},
        "page.json": {"trace": _as_text(_as_text(own)) | {"scores": [score]}, "observations": observations},
        "blob": None,
    }
    for number, (name, content) in enumerate(forms.items()):
        made = imported(bare, content, "--where", "feedback=down", name=name, suite=f"s{number}.yaml")
        assert (made.result["tool"], made.asked) == ("Langfuse", ["Refund order 7."]), name
        [line] = made.lines
        assert (line["answer"], line["tool_calls"], line["usage"]["total_tokens"]) == ("Refunded.", REFUNDED, 90)
        assert made.cases[0]["metadata"] == {"trace_id": "t1", "times_seen": 1, "logged": {"scores.feedback": "down"}}


def test_a_table_of_traces_without_their_observations_says_nothing_of_calls(bare, monkeypatch):
    row = _as_text(_langfuse()[0]) | {"userId": "u", "feedback": "[0]"}
    table = io.StringIO()
    csv.writer(table).writerows([row, row.values()])
    for number, size in enumerate([2**20, 0]):
        monkeypatch.setattr(streams, "_SMALL_TABLE_BYTES", size)
        made = imported(bare, table.getvalue().encode(), "--where", "feedback<1", name="t.csv", suite=f"s{number}.yaml")
        assert made.asked == ["Refund order 7."]
        assert made.lines[0].keys() == {"case", "answer", "trace_id"}


def test_the_runs_that_langchain_sends_to_langsmith_are_read_nested_or_flat(bare, server):
    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    def refund(order: int) -> str:
        """Refunds an order."""
        return "ok"

    asking = AIMessage("", tool_calls=[{"name": "refund", "args": {"order": 7}, "id": "c"}])
    agent = create_agent(Scripted(messages=iter([asking, AIMessage("Refunded."), AIMessage("Bye.")])), [refund])
    server.script = lambda request: {}
    tracer = LangChainTracer(client=Client(server.url, api_key="none", auto_batch_tracing=False, info={}))
    for text in ("Refund order 7.", "Nothing else"):
        agent.invoke({"messages": [("user", text)]}, {"callbacks": [tracer], "metadata": {"thread_id": "t"}})
    tracer.wait_for_futures()
    runs = {}
    for sent in (request.body for request in server.requests):
        run = runs.setdefault(sent["id"], {"session_id": "the project"})
        run |= {key: value for key, value in sent.items() if value is not None}
    next(iter(runs.values()))["feedback_stats"] = {"thumbs": {"n": 1, "avg": 0, "values": {}}}

    def below(parent):
        return [run | {"child_runs": below(run["id"])} for run in runs.values() if run.get("parent_run_id") == parent]

    nested = below(None)
    for number, (name, rows) in enumerate({"nested.json": nested, "flat.jsonl": list(runs.values())[::-1]}.items()):
        made = imported(bare, rows, "--where", "thumbs=0", name=name, suite=f"s{number}.yaml")
        assert (made.result["tool"], made.asked) == ("LangSmith", [["Refund order 7.", "Nothing else"]])
        turns = made.lines[0]["turns"]
        assert [(turn["answer"], turn["tool_calls"]) for turn in turns] == [("Refunded.", REFUNDED), ("Bye.", [])]
    assert "none of 2 traces" in bare.refused("import", "flat.jsonl", "--out", "x.yaml", "--where", "thumbs=1")
    # The project's id joins no conversation, and a root run's own messages tell of its calls.
    roots = [row | {"child_runs": None, "extra": {}} for row in nested]
    assert [line.get("tool_calls") for line in imported(bare, roots, name="roots.jsonl").lines] == [REFUNDED, None]


_TALK = ["Refund it", "Which?", "Order 7", "Done."]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("a.jsonl", [chat(*_TALK, "Thanks")]),
        ("a.jsonl", [chat(*_TALK)["messages"]]),
        ("a.json", {"conversations": [chat(*_TALK, id="c")], "count": 1}),
        ("a.json", [{"conversations": [{"from": ("human", "gpt")[n % 2], "value": t} for n, t in enumerate(_TALK)]}]),
        ("a.jsonl", [chat(*_TALK[:2], session_id="s"), chat(*_TALK, session_id="s")]),
        ("a.jsonl", [{"turns": [{"user": _TALK[0], "bot": _TALK[1]}, {"user": _TALK[2], "bot": _TALK[3]}]}]),
        (
            "a.jsonl",
            [{"sessionId": "s", "ts": 9 - n, "question": _TALK[2 - n], "answer": _TALK[3 - n]} for n in (0, 2)],
        ),
        (
            "a.jsonl",
            [
                {
                    "chat_id": 5,
                    "request": chat(*_TALK[:n]),
                    "response": {"choices": [{"message": chat(*_TALK)["messages"][n]}]},
                }
                for n in (1, 3)
            ],
        ),
        (
            "a.csv",
            b"Conversation ID;Sender;Text\n1;Bot;Welcome\n1;Customer;Refund it\n"
            b"1;Agent;Which?\n1;Customer;Order 7\n1;Agent;Done.\n",
        ),
    ],
)
def test_a_log_of_chats_in_its_usual_shapes(bare, name, rows):
    made = logged(bare, rows, name=name)
    assert made.asked == [["Refund it", "Order 7"]]
    # A log that shows no call at all may have left them out.
    assert [(turn["answer"], turn.get("tool_calls")) for turn in made.lines[0]["turns"]] == [
        ("Which?", None),
        ("Done.", None),
    ]


def test_a_log_needs_its_flag_and_may_name_its_columns(bare):
    save(bare, "log.jsonl", [{"q": {"text": "Open?"}, "a": "Yes.", "vote": "down"}])
    assert "--from production" in bare.refused("import", "log.jsonl", "--out", "s.yaml", "--where", "vote=down")
    assert "--column input=HEADER" in bare.refused("import", "log.jsonl", "--out", "s.yaml", "--from", "production")
    made = logged(bare, None, "--column", "input=q.text", "--column", "answer=a", name="log.jsonl")
    assert (made.asked, made.lines[0]["answer"]) == (["Open?"], "Yes.")
    assert "expected" not in made.cases[0]


def test_the_calls_in_a_real_log_survive(project, public_data):
    log = public_data / "tau-conversations/trials.jsonl"
    made = logged(project, None, "--where", "case=airline-00", name=str(log))
    rows = [row for row in map(json.loads, log.read_text().splitlines()) if row["case"] == "airline-00"]
    project.write(
        "suite.yaml", project.read("suite.yaml") + "criteria: [{check: tool_called, value: book_reservation}]\n"
    )
    project.run()
    asked = [[call["function"]["name"] for m in row["messages"] for call in m.get("tool_calls") or ()] for row in rows]
    assert sorted(attempt["tools"] for attempt in project.attempts()) == sorted(asked)
    for detail in ("Mia", "mia_li", "mia.li3818", "975 Sunset Drive", "1990-04-05"):
        assert detail in json.dumps(rows)
        assert detail not in made.text


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.jsonl", b'{"messages": []}\n{"messages": [\n', "a.jsonl:2: this line is not JSON"),
        ("a.json", b'[\n{"messages": []},\n{"messages": [}\n]', "a.json:3: this is not whole JSON"),
        ("a.json", b"[" * 100, "nested deeper"),
        ("a.jsonl", b"[" * 100_000, "nested deeper"),
        ("a.jsonl", '{"input": "你好"}'.encode("gbk"), "--encoding"),
        ("a.jsonl.gz", gzip.compress(b'{"input": "a"}\n' * 99)[:-20], "not a whole gzip file"),
        ("a.jsonl", b"7\n", "a.jsonl:1: a row of a log is a mapping"),
        ("a.json", b"[]", "holds no traces"),
        ("a.json", b'[{"spanId": "1", "attributes": 5}]', "a.json, item 1: this cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_export_is_refused_with_its_place(bare, name, content, said):
    bare.write(name, content)
    assert said in bare.cli("import", name, "--from", "production", "--out", "s.yaml").err
    assert not (bare.folder / "s.yaml").exists()


def test_an_export_past_a_limit_is_refused(bare, monkeypatch):
    monkeypatch.setattr(gathering, "MAX_TRACES", 2)
    save(bare, "t.json", otlp(*(trace(number, "Hi") for number in range(3))))
    assert "past the limit of 2 traces" in bare.refused("import", "t.json", "--out", "s.yaml")
    monkeypatch.setattr(streams, "MAX_PIECE_BYTES", 100)
    save(bare, "t.jsonl", [chat("long " * 50)])
    assert "one item is over the limit" in bare.refused("import", "t.jsonl", "--from", "production", "--out", "s.yaml")


def test_a_log_says_where_it_cannot_tell_who_spoke_or_when(bare):
    table = "chat_id,time,role,text\n1,04/03/2026,user,Open?\n1,04/03/2026,bot,Yes.\n2,,user,Hi\n2,,Jane Doe,Hello\n"
    made = logged(bare, table.encode(), name="a.csv")
    assert made.asked == ["Open?"]
    assert "neither the user's nor the agent's" in made.result["untranslated"][0]
    assert "jane" not in made.text.lower()
    assert "the file's order" in made.result["notices"][0]


def test_a_log_with_peoples_details_is_not_taken_whole_by_mistake(bare):
    save(bare, "log.jsonl", [chat("I am ann@corp.example", "Hello.")])
    assert "--from production" in bare.refused("import", "log.jsonl", "--out", "s.yaml")
    assert bare.json("import", "log.jsonl", "--out", "s.yaml", "--keep-personal")["cases"] == 1


def test_a_log_may_spell_no_session_as_null_and_hold_a_turn_in_several_requests(bare):
    call = {
        "role": "assistant",
        "tool_calls": [{"id": "1", "function": {"name": "refund", "arguments": '{"order": 7}'}}],
    }
    asked = chat("Refund it")["messages"]
    again = [*asked, call, {"role": "tool", "tool_call_id": "1", "content": "ok"}]
    rows = [
        {"session_id": "s", "request": {"messages": asked}, "response": {"choices": [{"message": call}]}},
        {"session_id": "s", "request": {"messages": again}, "response": "Done."},
        *({"session_id": "NULL", "transcript": f"Customer: {text}\nAgent: Yes."} for text in ("Open?", "Closed?")),
    ]
    made = logged(bare, rows)
    assert sorted(made.asked) == ["Closed?", "Open?", "Refund it"]
    assert [line["tool_calls"] for line in made.lines if line["answer"] == "Done."] == [REFUNDED]


def test_a_data_set_is_not_taken_for_traces_by_the_names_of_its_columns(bare):
    rows = [{"question": "Who?", "spans": [{"start": 0, "end": 3}], "observations": ["calm"], "trace_id": "t"}]
    assert imported(bare, rows, name="set.jsonl").result["traffic"] is None
