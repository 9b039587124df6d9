"""Small exports of traffic, and what an import made of them."""

import json
from dataclasses import dataclass

import yaml


def _attributes(values):
    return [
        {"key": key, "value": {"stringValue": v if isinstance(v, str) else json.dumps(v)}} for key, v in values.items()
    ]


def trace(number, asked, said="Done.", calls=(), history=(), error=None, **attributes):
    """The spans of one request, in OTLP's JSON and the GenAI convention. A call is its name, arguments and result."""

    def span(index, name, parent, values):
        start = (1_700_000_000 + 60 * number + index) * 10**9
        times = {"startTimeUnixNano": str(start), "endTimeUnixNano": str(start + (10**9 if parent else 30 * 10**9))}
        ids = {"traceId": f"a{number:031x}", "spanId": f"{index + 1:016x}", "parentSpanId": parent and f"{parent:016x}"}
        return {**ids, "name": name, **times, "attributes": _attributes(values)}

    def message(role, text):
        return {"role": role, "parts": [{"type": "text", "content": text}]}

    earlier = [message(role, text) for pair in history for role, text in zip(("user", "assistant"), pair, strict=True)]
    shown = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": [message("system", "Help."), *earlier, message("user", asked)],
    }
    spans = [span(0, "invoke_agent shop", "", {"gen_ai.operation.name": "invoke_agent", **attributes})]
    for name, arguments, result in calls:
        tool = {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result}
        spans.append(span(len(spans), f"execute_tool {name}", 1, {"gen_ai.operation.name": "execute_tool", **tool}))
    spans.append(
        span(len(spans), "chat", 1, shown | ({} if error else {"gen_ai.output.messages": [message("assistant", said)]}))
    )
    if error:
        spans[0]["status"] = {"code": 2, "message": error}
    return spans


def otlp(*traces, **resource):
    spans = [span for spans in traces for span in spans]
    scope = {"scope": {"name": "shop"}, "spans": spans}
    return {"resourceSpans": [{"resource": {"attributes": _attributes(resource)}, "scopeSpans": [scope]}]}


def chat(*texts, **fields):
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)], **fields}


@dataclass
class Made:
    result: dict
    cases: list
    lines: list
    # Of both files.
    text: str

    @property
    def asked(self):
        return [case.get("input") or [turn["user"] for turn in case["turns"]] for case in self.cases]


def save(project, name, content):
    if name.endswith(".jsonl"):
        return project.write(name, "".join(f"{json.dumps(row)}\n" for row in content).encode())
    return project.write(name, content if isinstance(content, bytes) else json.dumps(content).encode())


def imported(project, content, *options, name="traces.json", suite="suite.yaml"):
    """With no content, `name` is a file that is there."""
    if content is not None:
        save(project, name, content)
    result = project.json("import", name, "--into", suite, *options)
    answers = project.folder / suite.replace(".yaml", ".answers.jsonl")
    lines = answers.read_text(encoding="utf-8") if answers.exists() else ""
    cases = yaml.safe_load(project.read(suite))["cases"]
    return Made(result, cases, [json.loads(line) for line in lines.split("\n") if line], project.read(suite) + lines)


def logged(project, rows, *options, name="chats.jsonl", **more):
    return imported(project, rows, "--from", "production", *options, name=name, **more)
