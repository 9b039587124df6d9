"""The demo's agent on public data: `python -m benchmarks.demo_agent`."""

import tempfile
from pathlib import Path

from benchmarks.common import giteval, new_project, public_data, read_lines, write_lines

AGENT = (Path(__file__).parents[1] / "templates/demo/agent.py").read_text(encoding="utf-8")
# Each block is filed under its neighbour's words.
BREAK = ("for block in public]", "for block in public[7:] + public[:7]]")


def _run(folder, data, agent, cases, **keys):
    agent_block = {"langgraph": "agent.py:graph", "params": {"not_found": ""}}
    suite = {"suite": data.name, "agent": agent_block, "collection": str(data / "corpus.jsonl"), "attempts": 1}
    new_project(folder, {**suite, "cases": "cases.jsonl", **keys}, agent)
    write_lines(folder / "cases.jsonl", cases)
    return giteval(folder, "run", "suite.yaml")


def scorecard(folder, data, *, broken, every=1):
    assert BREAK[0] in AGENT
    cases = [case | {"entities": case["answers"][:1]} for case in read_lines(data / "cases.jsonl")[::every]]
    agent = AGENT.replace(*BREAK) if broken else AGENT
    return _run(folder, data, agent, cases, criteria=[{"check": "contains"}], metrics=["A"])


def squad(folder, data):
    def own(case):
        return [{"id": "holds", "check": "contains"} if case["answers"] else {"id": "abstains", "check": "equals"}]

    cases = [case | {"criteria": own(case)} for case in read_lines(data / "cases.jsonl")]
    return _run(folder, data, AGENT, cases, criteria=[{"check": "exact_match"}, {"check": "token_f1"}])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, tally in squad(Path(scratch, "squad2"), public_data() / "squad2")["criteria"].items():
            print(
                f"squad2 {name}: {tally['passes']} of {tally['passes'] + tally['fails']}, mean score {tally['score']}"
            )
        for name in ("xquad-en", "xquad-zh", "cmrc2018"):
            for broken in (False, True):
                ran = scorecard(Path(scratch, f"{name}-{broken}"), public_data() / name, broken=broken)
                figures = ", ".join(
                    f"{key} {ran['metrics'][key]:.3f}" for key in ("A", "context_recall", "mrr", "ndcg")
                )
                print(f"{name}{' broken' * broken}: {ran['passes']} of {ran['attempts']} hold the answer; {figures}")
