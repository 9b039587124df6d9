"""A store with something for every page to show."""

from support.reviewing import ruling
from support.server import chat, verdict, winner

MARKUP = "</script><b>3<4</b><img src=x onerror=alert(1)>'\""
AGENT = f"""
def answer(q, session):
    found = [{{"text": "退货期限是三十天。" + {MARKUP!r}, "source": "returns.md", "block": "1"}}]
    session.step("retrieval", {MARKUP!r}, input=q, output=found)
    with session.step("model", "llm", input=[{{"role": "user", "content": q + found[0]["text"]}}], cost=0.001):
        if session.models["reason"] == "weak" and q in ("down", "crash"):
            raise ConnectionError("refused") if q == "down" else KeyError(q)
    worse = {{"退货": "退货期限是九十天", "leak": "leak SECRET", {MARKUP!r}: {MARKUP!r} + " wrong", "murky": "hmm"}}
    text = worse.get(q, q) if session.models["reason"] == "weak" else q
    return {{"answer": text, "citations": ["returns.md#1"], "trace_id": "t/1"}}
"""


def fill(project, server):
    """A baseline, a calibration, a matrix, reviews and a conclusion, with every state of an attempt but one."""

    def judge(request):
        if request.all("answer_a"):
            return winner("A" if len(request.shown("answer_a")) < len(request.shown("answer_b")) else "B", MARKUP)
        return chat("?") if request.shown("answer") == "hmm" else verdict(1, MARKUP)

    server.script = judge
    project.write("docs/returns.md", "退货期限是三十天。")
    project.agent(AGENT)
    cases = [
        {"id": q, "input": q, "expected": q, "tags": ["odd" if n % 2 else MARKUP]}
        for n, q in enumerate(("fine", "退货", "leak", "down", "crash", MARKUP))
    ]
    cases.append({"id": "murky", "input": "murky", "expected": ["murky", "hmm"], "sources": ["returns.md"]})
    criteria = [
        {"id": "ok", "check": "equals"},
        {"id": "red", "check": "not_contains", "value": "SECRET", "red_line": True},
        {"id": "tone", "judge": MARKUP},
    ]
    project.suite(
        cases,
        agent={"python": "agent.py:answer", "models": {"reason": "strong"}},
        attempts=2,
        criteria=criteria,
        collection="docs",
        judge=server.judge(),
        metrics=["A10", "D"],
        policy={"replacements": 0},
        trace_url="http://127.0.0.1:1/traces/{trace_id}",
    )
    tried = project.json("matrix", "suite.yaml", "--model", "reason=weak,strong", "--prefer", MARKUP, code=3)
    project.json("baseline", "set", tried["best"], "--allow-uncalibrated", "--reason", MARKUP)
    project.run("--model", "reason=weak")
    project.json("compare", "baseline", "latest", "--prefer", MARKUP)
    choice = ("--case", MARKUP, "--attempt", 1, "--winner", "tie", "--reason", MARKUP)
    project.json("review", "latest", "--against", "baseline", *choice)
    project.json(*ruling("latest", MARKUP, "pass", MARKUP, criterion="ok", attempt=2))
    project.json("conclude", "latest", "--case", "leak", "--layer", "prompt", "--reason", MARKUP)
    project.write("other.yaml", project.read("suite.yaml").replace("openai/scripted", "openai/other"))
    project.lines("gold.jsonl", [{"input": MARKUP, "answer": MARKUP, "label": "fail"}])
    project.json("calibrate", "other.yaml", "--criterion", "tone", "--gold", "gold.jsonl", code=1)
