"""A real small model as the judge: `make test-models`. It prints the figures that docs/benchmarks.md gives."""

import os
import socket
import subprocess
from collections import Counter

import httpx
import pytest

from giteval.analysis.human.calibration import kappa
from support.project import read_lines, wait_until

pytestmark = pytest.mark.models
MODEL = os.environ.get("GITEVAL_TEST_MODEL", "HuggingFaceTB/SmolLM2-360M-Instruct")


@pytest.fixture(scope="module")
def judge():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    program = os.environ.get("GITEVAL_TRANSFORMERS", "transformers")
    options = ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
    server = subprocess.Popen([program, "serve", MODEL, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def is_up():
        assert server.poll() is None, "transformers serve exited"
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    try:
        wait_until(is_up, 900)
        yield {
            "model": f"openai/{MODEL}",
            "api_base": f"http://127.0.0.1:{port}/v1",
            "params": {"temperature": 0, "max_tokens": 120},
            "concurrency": 1,
            "timeout": 600,
            "rounds": 1,
        }
    finally:
        server.kill()
        server.wait()


def show_replies(project):
    for reply, count in Counter(call.get("reply") for call in project.records("call")).most_common(12):
        print(f"  {count} x {reply!r:.300}")


def test_judging_and_calibrating(project, judge, public_data):
    rows = read_lines(public_data / "nq301/labels.jsonl")[::37][:40]
    gold = [
        {"input": r["question"], "expected": r["answers"], "answer": r["answer"], "label": r["human"]} for r in rows
    ]
    project.lines("gold.jsonl", gold)
    criteria = [{"id": "right", "judge": "The answer means the same as a reference answer."}]
    cases = [{"id": "a", "input": "What is the capital of France?", "expected": "Paris"}]
    ran = project.recorded({"a": ["Paris", "Rome"]}, cases=cases, criteria=criteria, judge=judge)
    result = project.json("calibrate", "suite.yaml", "--criterion", "right", "--gold", "gold.jsonl", code=None)
    print(f"\n{MODEL} on 40 rows of nq301:", {key: result[key] for key in ("kappa", "unscored", "confusion", "passed")})
    show_replies(project)
    assert (ran["judge_spend"]["calls"], result["examples"], project.verifies()) == (2, 40, True)
    assert all(call.get("reply") for call in project.records("call"))


def test_faithfulness_beside_people_and_ragas(project, judge, public_data):
    questions = {case["id"]: case for case in read_lines(public_data / "mtrag/cases.jsonl")}
    rows = [
        r
        for r in read_lines(public_data / "mtrag/labels.jsonl")
        if 0 < len("".join(questions[r["id"]]["contexts"])) < 2000
    ]
    # Short answers, so that a small model on a CPU can list their claims.
    rows = [row for row in rows if len(row["answer"]) < 260][:16]
    cases = [
        {"id": str(n), "input": questions[r["id"]]["question"], "expected": questions[r["id"]]["answers"]}
        for n, r in enumerate(rows)
    ]
    answers = {
        str(n): [{"answer": r["answer"], "contexts": questions[r["id"]]["contexts"]}] for n, r in enumerate(rows)
    }
    judge = judge | {"params": {"temperature": 0, "max_tokens": 300}}
    ran = project.recorded(
        answers, cases=cases, criteria=[{"check": "token_f1"}], judge=judge, metrics=["faithfulness"]
    )

    def agreement(scores):
        words = {True: "pass", False: "fail"}
        pairs = [
            (row["human_median"] >= 4, score >= 0.7)
            for row, score in zip(rows, scores, strict=True)
            if score is not None
        ]
        value = kappa(Counter(f"{words[person]}_{words[scored]}" for person, scored in pairs))
        return f"{len(pairs)} of {len(rows)} scored, kappa {value if value is None else round(float(value), 3)}"

    print(f"\n{MODEL} on mtrag:", agreement([case["metrics"]["faithfulness"] for case in ran["cases"]]))
    print("Recorded Ragas on the same rows:", agreement([row["ragas_faithfulness"] for row in rows]))
    show_replies(project)
    assert sum(ran["metric_counts"]["faithfulness"][key] for key in ("scored", "pending", "not_applicable")) == len(
        rows
    )

    whole = project.json("judge", "latest", "--metrics", "all", "--cases", "0", code=None)
    scored = [name for name, score in whole["cases"][0]["metrics"].items() if score is not None and len(name) > 1]
    print(f"Of a whole scorecard for one answer, in {whole['judge_spend']['calls']} calls, these have scores: {scored}")
    assert project.verifies()
