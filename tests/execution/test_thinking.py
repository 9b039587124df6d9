"""A reasoning block is kept, and is no part of the answer."""

import pytest

from giteval.analysis.answers.thinking import without_thinking
from support.server import chat, verdict


@pytest.mark.parametrize(
    "text",
    [
        *("<think>Lima?</think>Quito", "\n<THINKING>\nLima?\n</THINKING>\n\nQuito", "Lima?\n</think>\nQuito"),
        *("<reasoning>Lima?</reasoning> Quito", "<thought>Lima?</thought>Quito", "[THINK]Lima?[/THINK]Quito"),
        *("◁think▷Lima?◁/think▷Quito", "<seed:think>Lima?</seed:think>Quito", "<think> Lima? </think> Quito"),
        *("<think>Lima?</think><think></think>Quito", "Quito\n<think>Lima?</think>", "Quito. <think> Lima?"),
        "<|channel|>analysis<|message|>Lima?<|end|><|start|>assistant<|channel|>final<|message|>Quito",
        *(
            "<|channel>thought\nLima?<channel|>Quito",
            "Lima? </think> Quito",
            "Thinking...\nLima?\n...done thinking.\n\nQuito",
        ),
    ],
)
def test_a_block_is_set_apart(text):
    answer, thinking = without_thinking(text)
    assert (answer.rstrip("."), thinking) == ("Quito", "Lima?")


@pytest.mark.parametrize(
    "text",
    [
        "Qwen ends its reasoning with </think> and then answers.",
        "Put it between <think> and </think>.",
        'Split on "</think>" first, as in `text.split("</think>")`.',
        "For example:\n```\n<think>a</think>b\n```",
        '{"raw": "<think>a</think>b"}',
        "<result><reasoning>a</reasoning></result>",
    ],
)
def test_an_answer_about_the_tags_is_whole(text):
    assert without_thinking(text) == (text, None)


def test_a_fence_that_the_thinking_left_open_hides_no_mark():
    assert without_thinking("Lima? ```py\n</think>\nQuito").answer == "Quito"


def test_checks_and_judges_read_the_answer_without_it(project, server):
    server.script = lambda request: verdict(int("Lima" in request.shown("answer")))
    criteria = [{"check": "mentions", "value": "Lima"}, {"judge": "It is Lima."}]
    own = {"answer": "<think>Lima?</think>Quito", "metadata": {"thinking": "on"}}
    answers = {"a": ["<think>Lima?</think>Quito", own, "<think>Lima"]}
    dropped = project.recorded(answers, criteria=criteria, judge=server.judge())
    assert [counts["passes"] for counts in dropped["cases"][0]["criteria"].values()] == [0, 0]
    assert "only the model's thinking" in " ".join(dropped["notices"])
    assert [attempt["metadata"] for attempt in project.attempts(dropped["run"])] == [
        {"thinking": "Lima?"},
        {"thinking": "on", "thinking_in_answer": "Lima?"},
        {"thinking": "Lima"},
    ]
    agent = {"recorded": "answers.jsonl", "drop_thinking": False}
    assert project.recorded(answers, criteria=criteria, judge=server.judge(), agent=agent)["cases"][0]["passes"] == 3


def test_a_model_agents_thinking_is_kept(project, server):
    server.in_turn(chat("<think>Lima?</think>a"))
    project.suite(agent={"model": "openai/scripted", "api_base": f"{server.url}/v1"})
    project.run(code=0)
    assert project.attempts()[0]["metadata"] == {"thinking": "Lima?"}


def test_a_judge_is_calibrated_on_what_it_would_read(project, server):
    server.script = lambda request: verdict(int("Lima" in request.shown("answer")))
    project.agent()
    project.suite(criteria=[{"id": "j", "judge": "It is Lima."}], judge=server.judge())
    labels = {"<think>Quito?</think>Lima": "pass", "<think>Lima?</think>Quito": "fail"}
    project.lines(
        "gold.jsonl", ({"input": f"q{n}", "answer": a, "label": labels[a]} for n in range(15) for a in labels)
    )
    assert project.json("calibrate", "suite.yaml", "--criterion", "j", "--gold", "gold.jsonl")["kappa"] == 1
