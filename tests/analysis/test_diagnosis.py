import json
import shutil

import pytest

from benchmarks import diagnosis
from giteval.analysis.diagnosis import inside
from giteval.analysis.diagnosis import suggestions as diagnosis_rules
from giteval.analysis.diagnosis.suggestions import LAYERS
from giteval.cli.diagnosing import LAYER
from support.reviewing import ruling

CASE = {"id": "a", "input": "How long for returns?", "expected": "30 days", "sources": ["returns.md"]}
OTHER_CASE = CASE | {"id": "b", "input": "When is it too late?"}
CRITERIA = [{"id": "fact", "check": "contains"}]
AGENT = """
GOOD = {{"text": "You have 30 days.", "source": "returns.md", "block": "1"}}
OTHER = {{"text": "Shipping is free.", "source": "shipping.md", "block": "1"}}

def answer(q, s):
    def search(*found):
        s.step("retrieval", "search", input=q, output=list(found))
    def think(*shown, say="No idea.", **details):
        s.step("model", "llm", input=" ".join(shown), output=say, **details)
    {}
    return "No idea."
"""


def diagnosed(project, statements, **keys):
    project.write("docs/returns.md", keys.pop("document", "You have 30 days."))
    project.write("docs/shipping.md", "Shipping is free.")
    project.agent(AGENT.format(statements))
    project.suite(
        **{"cases": [CASE], "criteria": CRITERIA, "collection": "docs", "policy": {"replacements": 0}, **keys}
    )
    project.run()
    return project.json("diagnose", "latest")


@pytest.mark.parametrize(
    ("statements", "layer", "evidence"),
    [
        ("raise ConnectionError('refused')", "infrastructure", "refused"),
        ("s.step('retrieval', 'search').error = 'ReadTimeout'; think(q)", "infrastructure", "went on without it"),
        ("search(GOOD | {'text': 'You have 14 days.'}); think(q)", "collection", "index may be stale"),
        ("search(); think(q)", "retrieval", "found nothing"),
        ("search(OTHER); think()", "retrieval", "1 other result: shipping.md#1"),
        ("search(OTHER, GOOD); think(q, OTHER['text'])", "retrieval", "rank 2 of 2"),
        ("think(q)", "agent_loop", "no retrieval at all"),
        ("[search(GOOD) for _ in range(3)]; think(q, GOOD['text'])", "agent_loop", "3 times"),
        ("search(GOOD); think(q, GOOD['text'], say='30 days')", "agent_loop", "final answer does not"),
        ("search(GOOD); think(GOOD['text'])", "prompt", "holds the question"),
        ("search(GOOD); think(q)", "prompt", "no prompt holds it"),
        ("search(GOOD); think(q, GOOD['text'], '[object Object]')", "prompt", "where a value should be"),
        ("search(GOOD); think(q, GOOD['text'], finish_reason='length')", "model", "cut off"),
        ("search(GOOD); think(q, GOOD['text'])", "model", "evidence was in the prompt"),
        ("search(GOOD)", "insufficient_evidence", "the model's call"),
        ("s.step('node', 'open').__enter__(); search()", "insufficient_evidence", "partial"),
        ("return {'answer': 'No.', 'contexts': [OTHER]}", "insufficient_evidence", "session.step"),
        ("raise KeyError('k')", "insufficient_evidence", "KeyError"),
    ],
)
def test_the_first_suggestion(project, statements, layer, evidence):
    [suggestion] = diagnosed(project, statements)["suggestions"]
    assert (suggestion["case"], suggestion["attempt"], suggestion["layer"]) == ("a", 1, layer)
    assert evidence in suggestion["evidence"][0]["text"]
    assert project.verifies()


@pytest.mark.parametrize(("shown", "layer"), [("", "prompt"), ("q", "model")])
def test_a_passage_that_shares_the_questions_words_is_not_the_question(project, shown, layer):
    text = "How long for returns?  You have\n30 days."
    statements = f"search(GOOD | {{'text': {text!r}}}); think({text!r}, {shown})"
    assert diagnosed(project, statements, document=text)["suggestions"][0]["layer"] == layer


@pytest.mark.parametrize("entities", [["returns"], ["returns", "30 days"]])
@pytest.mark.parametrize(
    ("statements", "layers"),
    [("search(); think(q)", ["retrieval"]), ("think(q)", ["agent_loop"]), ("think(q, GOOD['text'])", ["model"])],
)
def test_an_entity_that_the_question_names_is_no_evidence(project, entities, statements, layers):
    keys = {"cases": [CASE | {"entities": entities}], "document": "For returns: You have 30 days."}
    [suggestion] = diagnosed(project, statements, **keys)["suggestions"]
    assert [finding["layer"] for finding in suggestion["evidence"]] == layers


def test_newer_rules_store_only_what_they_say_differently(project, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(diagnosis_rules, "RULES", 1)
        older.setattr(inside, "_gold_was_shown", lambda facts: True)
        diagnosed(project, "search(*[OTHER] * (q != 'How long for returns?')); think(q)", cases=[CASE, OTHER_CASE])
    project.json("diagnose", "latest")
    stored = sorted((record["rules"], len(record["findings"])) for record in project.records("suggestion"))
    assert stored == [(1, 1), (1, 2), (diagnosis_rules.RULES, 1)]


@pytest.mark.parametrize(("document", "evidence"), [(b"\xff\xfe", "not UTF-8"), ("You have a month.", "in no block")])
def test_a_fault_in_the_collection_comes_before_the_retrieval_that_it_starves(project, document, evidence):
    [suggestion] = diagnosed(project, "search(OTHER); think(q)", document=document)["suggestions"]
    assert [finding["layer"] for finding in suggestion["evidence"]] == ["collection", "retrieval"]
    assert evidence in suggestion["evidence"][0]["text"]
    assert suggestion["evidence"][1]["steps"] == [1]


@pytest.mark.parametrize(
    ("cited", "evidence"), [("gone.md#7", "does not exist"), ("shipping.md#1", "was never retrieved")]
)
def test_citations(project, cited, evidence):
    statements = f"search(GOOD); think(q, GOOD['text']); return {{'answer': '30 days', 'citations': [{cited!r}]}}"
    [suggestion] = diagnosed(project, statements, criteria=[*CRITERIA, {"check": "cites"}])["suggestions"]
    assert (suggestion["layer"], suggestion["evidence"][0]["blocks"]) == ("citation", [cited])
    assert evidence in suggestion["evidence"][0]["text"]


def test_a_pending_or_overruled_judgment_points_to_the_judge(project):
    project.recorded(
        {"a": [{"answer": "yes", "cost": 0}], "b": ["yes"]}, criteria=[{"id": "ok", "check": "max_cost", "value": 1}]
    )
    project.json(*ruling("latest", "a", "fail", criterion="ok"))
    suggestions = project.json("diagnose")["suggestions"]
    assert [(s["layer"], len(s["evidence"][0]["judgments"])) for s in suggestions] == [("judge", 1)] * 2


FLAKY = (
    "log(q); odd = len(open('calls.log').readlines()) % 2; "
    "search(GOOD if odd else OTHER); think(q)\n    if odd: return '30 days'"
)
SERIAL = {"attempts": 4, "policy": {"concurrency": 1}}


def test_where_passing_and_failing_traces_part(project):
    [parting] = diagnosed(project, FLAKY, **SERIAL)["partings"]
    assert (parting["passed"], parting["failed"], parting["step"]) == (1, 2, 1)
    assert "output of retrieval search" in parting["text"]


def test_only_conclusions_count_and_none_changes_a_verdict(project):
    found = diagnosed(project, FLAKY, **SERIAL)
    assert (found["suggested"], found["concluded"]) == ({"retrieval": 2}, {})
    assert "Suggested cause: retrieval" in project.cli("diagnose").out
    assert project.json("conclude", "latest", "--suggested", "retrieval")["concluded"] == {"retrieval": 2}
    corrected = project.json(
        "conclude", "latest", "--case", "a", "--attempt", 4, "--layer", "collection", "--reason", "Model-labelled."
    )
    assert (corrected["concluded"], corrected["revision"]) == ({"collection": 1, "retrieval": 1}, found["revision"])
    assert (len(project.records("conclusion")), project.verifies(), list(LAYER.choices)) == (3, True, list(LAYERS))
    assert "no suggestion fits" in project.refused("conclude", "latest", "--case", "a", "--attempt", 1)


@pytest.fixture
def withheld(project):
    diagnosed(project, FLAKY, attempts=4, policy={"concurrency": 1, "keep_traces": "failures"})
    return project


def test_only_failing_traces_are_committed_and_a_clone_still_verifies_and_judges(withheld):
    assert (len(withheld.records("trace")), len(withheld.records("revision")[0]["withheld_traces"])) == (2, 2)
    assert all(attempt["trace_summary"] == {"retrieval": 1, "model": 1} for attempt in withheld.attempts())
    clone = withheld.clone_with_store("clone")
    assert (clone.verifies(), clone.json("judge", "latest", "--metrics", "A", code=1)["metrics"]["mrr"]) == (True, 0.5)


def test_a_new_fail_or_a_baseline_commits_the_traces_that_waited(withheld):
    withheld.json(*ruling("latest", "a", "fail", criterion="fact"))
    assert len(withheld.records("trace")) == 3
    withheld.json("baseline", "set", "latest")
    assert (len(withheld.records("trace")), withheld.json("verify")["uncommitted"]) == (4, 0)


def test_traces_that_are_gone_are_said_to_be(withheld):
    shutil.rmtree(withheld.store / ".git/giteval")
    assert "2 withheld traces" in withheld.json("baseline", "set", "latest")["notices"][0]
    assert withheld.verifies()


SPANS = """
import asyncio, json
from opentelemetry.sdk.trace import TracerProvider
provider = TracerProvider()
tracer = provider.get_tracer("agent")

async def answer(q):
    with tracer.start_as_current_span("request"):
        with tracer.start_as_current_span("find", attributes={
            "openinference.span.kind": "RETRIEVER", "input.value": q,
            "retrieval.documents.0.document.content": f"About {q}.",
            "retrieval.documents.0.document.metadata": json.dumps({"source": "d.md"}),
        }):
            await asyncio.sleep(0.01)
        with tracer.start_as_current_span("chat", attributes={
            "gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 5, "gen_ai.usage.output_tokens": 2,
            "gen_ai.response.finish_reasons": ["stop"],
            **({} if q == "private" else {"gen_ai.input.messages": json.dumps([{"role": "user", "parts": [q]}])}),
        }):
            return q
"""


def test_spans_in_process_go_to_their_own_attempt(project):
    project.agent(SPANS)
    project.suite(["a", "b", "private"])
    project.run(code=0)
    attempts = project.attempts()
    assert [attempt["contexts"] for attempt in attempts] == [
        [{"text": f"About {q}.", "source": "d.md"}] for q in ("a", "b", "private")
    ]
    assert [attempt["trace_status"] for attempt in attempts] == ["complete", "complete", "partial"]
    assert ({len(attempt["trace_id"]) for attempt in attempts}, attempts[0]["usage"]["total_tokens"]) == ({32}, 7)
    assert {tuple(step["kind"] for step in trace["steps"]) for trace in project.records("trace")} == {
        ("retrieval", "model")
    }


def test_otlp_spans_in_an_http_or_recorded_reply(project, server):
    def span(number, parent, attributes, **more):
        listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        times = {"startTimeUnixNano": str(10**18 + number * 10**9), "endTimeUnixNano": str(10**18 + 9 * 10**9)}
        return {
            "traceId": "ab" * 16,
            "spanId": str(number),
            "parentSpanId": parent,
            "name": "n",
            "attributes": listed,
            **times,
            **more,
        }

    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "lookup",
        "gen_ai.tool.call.arguments": json.dumps({"q": 1}),
    }
    spans = [
        span(3, "2", tool, status={"code": 2, "message": "no row"}),
        span(2, "1", {"db.system": "x"}),
        span(1, "", {"openinference.span.kind": "AGENT"}),
    ]
    reply = {"answer": "a", "spans": {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}}
    server.in_turn(reply)
    project.suite(agent={"http": server.url})
    project.run()
    ran = project.recorded({"a": [reply], "b": [{"answer": "kept", "spans": [7]}]})
    [steps] = {json.dumps(trace["steps"]) for trace in project.records("trace")}
    assert json.loads(steps)[1] == {
        "kind": "tool",
        "name": "lookup",
        "parent": 0,
        "input": {"q": 1},
        "error": "no row",
        "start": 2,
        "duration": 6,
    }
    assert [(a["trace_status"], a.get("tools"), a["answer"]) for a in project.attempts(ran["run"])] == [
        ("complete", ["lookup"], "a"),
        ("missing", None, "kept"),
    ]
    assert "`spans`" in ran["notices"][0]


def test_a_few_injected_faults(tmp_path, public_data, benchmarks_in_process):
    faults = [f for f in diagnosis.FAULTS if f.name in ("wrong scope", "no passages", "refuses")]
    table = diagnosis.confusion(tmp_path, public_data / "squad2", 5, faults)
    assert all(counts[layer] == counts.total() > 0 for (layer, _), counts in table.items())
