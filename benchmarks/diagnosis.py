"""Injects faults into the demo's agent and sees which layer is suggested: `python -m benchmarks.diagnosis [CASES]`.

Only questions that the sound agent gets right are used, so that a failure is the injected fault's doing.
Each fault is one small edit of the agent's source, its documents or its judge, and the judge is scripted.
"""

import json
import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.common import giteval, new_project, public_data, read_lines, write_lines
from benchmarks.demo_agent import AGENT
from giteval.analysis.diagnosis.suggestions import LAYERS
from tests.support.server import Server, chat, error, verdict

INSIDE = ("retrieval", "agent_loop", "prompt", "model", "citation")
CRITERIA = [{"id": "fact", "check": "contains"}, {"id": "cited", "check": "cites"}]
SEARCH = 'scores = self.index.get_scores(terms(query) or [""])'
PICK = "passages, _separator, question = "
RETRIEVE = 'return {"documents": search.invoke(state["messages"][-1].content)}'
CITE = '"citations": [cited[2]]'
# The same agent behind a plain function, which leaves no trace.
UNTRACED = """

def untraced(question, session):
    config = {"configurable": {"session": session, "params": {}}, "recursion_limit": 12}
    state = graph.invoke({"messages": [("user", question)]}, config)
    contexts = [{"text": d.page_content, **d.metadata} for d in state["documents"]]
    return {"answer": state["messages"][-1].content, "citations": state["citations"], "contexts": contexts}
"""


@dataclass(frozen=True)
class Fault:
    layer: str
    name: str
    old: str = ""
    new: str = ""
    # Takes a gold document's text and answers, and gives the bytes to store in its place.
    damage: object = None
    judge: object = None
    suite: dict = field(default_factory=dict)


def _without_answers(text, answers):
    for answer in answers:
        text = text.replace(answer, "(removed)")
    return text.encode()


def _wobbling():
    turns = Counter()

    def script(request):
        turns[request.prompt] += 1
        return verdict([0, 0.2, 1][(turns[request.prompt] - 1) % 3])

    return script


FAULTS = [
    Fault("infrastructure", "connection refused", SEARCH, "raise ConnectionRefusedError('index')"),
    Fault(
        "infrastructure", "rate limit", PICK, "raise type('E', (Exception,), {'status_code': 429})()\n        " + PICK
    ),
    Fault(
        "infrastructure",
        "deadline",
        SEARCH,
        "__import__('time').sleep(60)",
        suite={"policy": {"timeout": 1, "replacements": 0, "concurrency": 64}},
    ),
    Fault("collection", "wrong encoding", damage=lambda text, _: text.encode("utf-16")),
    Fault("collection", "answer edited out", damage=_without_answers),
    Fault("collection", "emptied", damage=lambda *_: b""),
    Fault("collection", "stale index", "Document(b.text,", "Document(' '.join(b.text.split()[::-1][::2]),"),
    Fault("retrieval", "inverted ranking", "-scores[position]", "scores[position] or 99"),
    Fault("retrieval", "threshold too high", "scores[position] > 0", "scores[position] > 99"),
    Fault("retrieval", "wrong scope", 'not block.source.startswith("staff/")', 'block.source.startswith("Oxygen-1")'),
    Fault("retrieval", "chunks cut short", "Document(b.text,", "Document(b.text[:60],"),
    Fault("agent_loop", "skips retrieval", RETRIEVE, 'return {"documents": []}'),
    Fault(
        "agent_loop",
        "never stops",
        '.add_edge(START, "retrieve")',
        '.add_edge(START, "retrieve").add_edge("answer", "answer")',
    ),
    Fault("agent_loop", "crashes", "    cited = re.fullmatch", '    state["missing"]\n    cited = re.fullmatch'),
    Fault("agent_loop", "drops the reply", "AIMessage(cited[1])", "AIMessage(cited[2])"),
    Fault("prompt", "no passages", "{passages}\\n\\nQuestion", "Question"),
    Fault("prompt", "no question", '"question": question', '"question": ""'),
    Fault("prompt", "objects for text", "{d.page_content}", "{object.__repr__(d)}"),
    Fault("prompt", "passages truncated", '"\\n\\n".join(passages)', '"\\n\\n".join(passages)[:70]'),
    Fault("model", "picks the last sentence", "share >= 0.3 and share - 0.05 * rank > best", "rank == 0"),
    Fault("model", "refuses", "share >= 0.3", "share >= 9"),
    Fault("model", "reply cut short", "        return reply\n", "        return reply[:15]\n"),
    Fault("citation", "block that does not exist", CITE, '"citations": ["nowhere#9"]'),
    Fault("citation", "another result", CITE, '"citations": [state["documents"][-1].metadata["source"]]'),
    Fault("citation", "never retrieved", CITE, '"citations": ["Rhine-00.txt#1"]'),
    Fault("citation", "none", CITE, '"citations": []'),
    Fault("judge", "server error", judge=lambda _: error(500)),
    Fault("judge", "no verdict", judge=lambda _: chat("Looks fine to me.")),
    Fault("judge", "rounds disagree", judge=_wobbling()),
]


def _run(folder, corpus, cases, fault, *, traced):
    assert fault.old in AGENT
    agent = {"langgraph": "agent.py:graph"} if traced else {"python": "agent.py:untraced"}
    policy = {"replacements": 0, "max_steps": 12, "concurrency": 64}
    suite = {
        "suite": "faults",
        "agent": agent,
        "collection": "docs",
        "attempts": 1,
        "policy": policy,
        "criteria": CRITERIA,
    }
    with Server() as server:
        if fault.judge:
            server.script = fault.judge
            suite |= {"judge": server.judge(rounds=3, retries=0), "criteria": [*CRITERIA, {"judge": "It is right."}]}
        source = AGENT.replace(fault.old, fault.new) if fault.old else AGENT
        new_project(folder, {**suite, "cases": "cases.jsonl", **fault.suite}, source + UNTRACED)
        write_lines(folder / "cases.jsonl", [case | {"doc_id": f"{case['doc_id']}.txt"} for case in cases])
        (folder / "docs").mkdir()
        for name, text in corpus.items():
            answers = [answer for case in cases if case["doc_id"] == name for answer in case["answers"]]
            data = fault.damage(text, answers) if fault.damage and answers else text.encode()
            (folder / "docs" / f"{name}.txt").write_bytes(data)
        return giteval(folder, "run", "suite.yaml")


def confusion(folder, data, count, faults=FAULTS, *, traced=True):
    """For each fault, how often each layer came first."""
    corpus = {row["id"]: row["text"] for row in read_lines(data / "corpus.jsonl")}
    pool = random.Random(0).sample([case for case in read_lines(data / "cases.jsonl") if case["answers"]], 3 * count)
    sound = _run(folder / "sound", corpus, pool, Fault("", "sound"), traced=True)
    cases = [case for case, result in zip(pool, sound["cases"], strict=True) if result["verdict"] == "pass"][:count]
    table = {}
    for index, fault in enumerate(faults):
        _run(folder / str(index), corpus, cases, fault, traced=traced)
        table[fault.layer, fault.name] = Counter(
            s["layer"] for s in giteval(folder / str(index), "diagnose")["suggestions"]
        )
    return table


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 40
    with tempfile.TemporaryDirectory() as scratch:
        seen = confusion(Path(scratch, "traced"), public_data() / "squad2", size)
        print(*(f"{layer}, {name}: {json.dumps(counts)}" for (layer, name), counts in seen.items()), sep="\n")
        print("| Injected | " + " | ".join(LAYERS) + " |")
        for injected in LAYERS[:-1]:
            row = sum((counts for (layer, _), counts in seen.items() if layer == injected), Counter())
            print(f"| {injected} | " + " | ".join(str(row[layer] or "") for layer in LAYERS) + " |")
        right, total = sum(c[layer] for (layer, _), c in seen.items()), sum(c.total() for c in seen.values())
        print(f"The first suggestion is the injected layer in {right} of {total} ({right / total:.1%}).", flush=True)
        blind = sum(
            confusion(Path(scratch, "untraced"), public_data() / "squad2", size, traced=False).values(), Counter()
        )
        print(
            f"Without traces, {sum(blind[layer] for layer in INSIDE)} of {blind.total()} name a cause inside the agent."
        )
