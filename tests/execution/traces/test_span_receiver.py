"""A service that exports its spans with OpenTelemetry's own SDK."""

import json
import socket

import httpx
import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from giteval.execution.traces import span_receiver
from support.providers import NO_REFUND, verdicts


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def tool(name):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.arguments": "{}"}


def test_each_attempt_gets_the_spans_of_its_own_trace(project, server, port):
    tracing = TracerProvider()
    exporter = OTLPSpanExporter(f"http://127.0.0.1:{port}/v1/traces", compression=Compression.Gzip)
    tracing.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=300))
    tracer = tracing.get_tracer("service")

    def serve(request):
        caller = TraceContextTextMapPropagator().extract(request.headers)
        with tracer.start_as_current_span("POST /", caller, SpanKind.SERVER):
            tracer.start_span("call", attributes=tool(request.body["input"])).end()
        return {"answer": "a"}

    server.script = serve
    talk = {"id": "talk", "turns": [{"user": "search"}, {"user": "refund"}]}
    project.suite(["refund", "search", talk], agent={"http": server.url, "otlp_port": port}, criteria=[NO_REFUND])
    project.run(code=1)
    tracing.shutdown()
    got = project.attempts()
    assert [(a["tools"], a["trace_status"]) for a in got] == [
        (t, "complete") for t in (["refund"], ["search"], ["search", "refund"])
    ]
    assert {a["trace_id"] for a in got} == {request.headers["traceparent"].split("-")[1] for request in server.requests}
    assert len({a["trace_id"] for a in got}) == 3


def test_spans_that_do_not_all_come_establish_nothing(project, server, port, monkeypatch):
    monkeypatch.setattr(span_receiver, "WAIT_SECONDS", 0.2)

    def serve(request):
        _, trace, caller, _ = request.headers["traceparent"].split("-")
        attributes = [{"key": key, "value": {"stringValue": value}} for key, value in tool("search").items()]
        span = {"traceId": trace, "spanId": "aa", "name": "call", "attributes": attributes}
        spans = {"whole": [span | {"parentSpanId": caller}], "orphan": [span | {"parentSpanId": "bb"}], "none": []}
        export = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans[request.body["input"]]}]}]})
        httpx.post(f"http://127.0.0.1:{port}/v1/traces", content=export, headers={"content-type": "application/json"})
        return {"answer": "a"}

    server.script = serve
    project.suite(["whole", "orphan", "none"], agent={"http": server.url, "otlp_port": port}, criteria=[NO_REFUND])
    notices = " ".join(project.run(code=3)["notices"])
    assert verdicts(project, "no-refund") == {"whole": "pass", "orphan": "pending", "none": "pending"}
    assert ("No span reached" in notices, "did not reach" in notices) == (True, True)


def test_the_cost_of_some_of_the_spans_is_not_the_attempts(project, server, port, monkeypatch):
    monkeypatch.setattr(span_receiver, "WAIT_SECONDS", 0.2)

    def serve(request):
        _, trace, caller, _ = request.headers["traceparent"].split("-")
        attributes = {"openinference.span.kind": "LLM", "input.value": "q", "output.value": "a", "llm.cost.total": 2}
        parent = caller if request.body["input"] == "whole" else "bb"
        span = {"traceId": trace, "spanId": "aa", "parentSpanId": parent, "name": "ask", "attributes": attributes}
        httpx.post(f"http://127.0.0.1:{port}/v1/traces", json={"spans": [span]})
        return {"answer": "a"}

    server.script = serve
    project.suite(["whole", "orphan"], agent={"http": server.url, "otlp_port": port})
    project.run()
    assert {attempt["case"]: attempt.get("cost") for attempt in project.attempts()} == {"whole": 2, "orphan": None}


def test_a_port_that_is_taken_is_refused_before_any_call(project, server):
    project.suite(agent={"http": server.url, "otlp_port": int(server.url.rpartition(":")[2])})
    assert "cannot listen on `otlp_port`" in project.refused("run", "suite.yaml")
