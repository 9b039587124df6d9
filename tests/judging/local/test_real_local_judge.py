"""`judge: local` with its real model, from the suite file to the verdict: `make test-models`."""

import os
from pathlib import Path

import pytest

from support.project import by_id

pytestmark = pytest.mark.models
# Read before each test gets a home of its own, so that the model is downloaded once.
HUB_HOME = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
ANSWERS = {
    "reworded": ("How long do I have to return an item?", "You can send it back within thirty days.", "30 days"),
    "number": ("How long do I have to return an item?", "You have 60 days.", "30 days"),
    "negated": ("What is the capital of France?", "The capital of France is not Paris.", "Paris"),
    "object": (
        "Which team did Spain beat in the 2010 final?",
        "Spain beat the Netherlands in the 2010 final.",
        "The Netherlands",
    ),
    "whose": (
        "Watson was whose companion?",
        "Watson was the companion of Sherlock Holmes in the stories by Arthur Conan Doyle.",
        "Sherlock Holmes",
    ),
    "list": ("How long do I have?", "14 days, 30 days, 60 days, 90 days.", "30 days"),
    "long": ("What is the capital of France?", "The city has many old streets. " * 200 + "It is Paris.", "Paris"),
}


def test_the_real_model_decides_a_run_and_the_same_way_again(project, monkeypatch):
    monkeypatch.setenv("HF_HOME", HUB_HOME)
    project.lines("answers.jsonl", ({"case": name, "answer": answer} for name, (_, answer, _) in ANSWERS.items()))
    cases = [{"id": name, "input": question, "expected": gold} for name, (question, _, gold) in ANSWERS.items()]
    project.suite(
        cases, agent={"recorded": "answers.jsonl"}, judge="local", criteria=[{"metric": "answer_correctness"}]
    )
    verdicts = {name: case["verdict"] for name, case in by_id(project.run()).items()}
    assert verdicts == {
        **dict.fromkeys(("reworded", "object", "whose"), "pass"),
        **dict.fromkeys(("number", "negated", "list"), "fail"),
        "long": "pending",
    }
    project.json("judge", "latest", "--fresh", code=None)
    calls = project.records("call")
    assert len(calls) == 2 * len({(call["request"], call["reply"]) for call in calls}) == 2 * len(ANSWERS)
