"""`judge: local` from the suite file to the gate. Only the NLI model's outputs are scripted."""

import json
import sys
from types import SimpleNamespace

import pytest

from giteval.judging.local import loading
from giteval.judging.local.nli import DEFAULT_MODEL, DEFAULT_REVISION, Inference, Nli
from support.project import by_id
from support.server import verdict

RIGHT = {"id": "right", "metric": "answer_correctness"}
TONE = {"id": "tone", "judge": "It is polite."}
NAME = f"local:{DEFAULT_MODEL}"
COMMIT = "ab" * 20
CASES = [
    {"id": "good", "input": "Which city is first?", "expected": "Paris"},
    {"id": "bad", "input": "Which city is second?", "expected": "Paris"},
]
AGENT = """
def answer(question):
    log(question)
    return "It is " + {"first?": "Paris", "second?": "Lyon", "third?": "Boom"}[question.split()[-1]]
"""


class ScriptedNli:
    window = 512

    def __init__(self):
        self.loaded = []
        self.asked = []

    def length(self, premise, hypothesis):
        return len(f"{premise} {hypothesis}".split())

    def infer(self, premise, hypothesis):
        self.asked.append(premise)
        if "Boom" in premise:
            raise RuntimeError("out of memory")
        return Inference(0.0, 0.99) if "Lyon" in premise else Inference(0.99, 0.0)


@pytest.fixture(autouse=True)
def forget_models():
    loading.load_model.cache_clear()
    yield
    loading.load_model.cache_clear()


@pytest.fixture
def nli(monkeypatch):
    model = ScriptedNli()
    monkeypatch.setattr(Nli, "load", lambda *source: model.loaded.append(source) or model)
    return model


def write(project, judge="local", cases=CASES, criteria=(RIGHT,), **keys):
    project.agent(AGENT)
    project.suite(cases, judge=judge, criteria=list(criteria), **keys)


def write_labels(project):
    rows = [
        {"input": f"Which city, {n}?", "answer": city, "expected": "Paris", "label": label}
        for n in range(10)
        for city, label in (("Paris", "pass"), ("Lyon", "fail"))
    ]
    project.lines("gold.jsonl", rows)


def verdicts(result):
    return {name: case["verdict"] for name, case in by_id(result).items()}


def test_it_decides_once_for_each_answer_and_the_baseline_hands_that_down(project, nli):
    write(project, attempts=3)
    assert verdicts(project.run()) == {"good": "pass", "bad": "fail"}
    assert nli.loaded == [(DEFAULT_MODEL, DEFAULT_REVISION)]
    calls = project.records("call")
    assert [(c["model"], c["cost"], c["params"]["revision"]) for c in calls] == [(NAME, 0, DEFAULT_REVISION)] * 2
    assert {j["by"] for j in project.records("judgment")} == {"judge"}
    assert all(DEFAULT_REVISION[:12] in j["version"] for j in project.records("judgment"))
    project.json("baseline", "set", "latest", "--allow-uncalibrated")
    nli.asked.clear()
    project.run()
    project.json("judge", "latest", code=None)
    assert nli.asked == []
    project.json("judge", "latest", "--fresh", code=None)
    assert nli.asked
    checked = project.json("check", "suite.yaml")
    assert (checked["judge_calls"], checked["estimate"]["judge"]["cost"]) == (0, 0)
    assert project.verifies()


def test_the_gate_wants_a_calibration_of_this_revision_and_needs_no_model(project, nli):
    write(project, cases=CASES[:1])
    project.run()
    project.json("baseline", "set", "latest", "--allow-uncalibrated")
    project.run()
    refused = project.cli("gate", "latest")
    assert refused.code == 3
    assert f"{NAME} decides 'right' and is uncalibrated" in " ".join(refused.out.split())
    write_labels(project)
    project.json("calibrate", "suite.yaml", "--criterion", "right", "--gold", "gold.jsonl")
    loading.load_model.cache_clear()
    nli.loaded.clear()
    for command in (("gate",), ("show", "latest"), ("report",)):
        project.json(*command)
    assert nli.loaded == []
    write(project, {"local": {"revision": COMMIT}}, CASES[:1])
    assert "judge.local" in project.cli("gate").out
    nli.asked.clear()
    project.json("judge", "latest", "--suite", "suite.yaml", code=None)
    assert nli.asked
    assert "uncalibrated" in project.cli("gate", "latest").out


def test_an_llm_beside_it_takes_the_rest_and_its_budget_holds_back_no_local_call(project, nli, server):
    server.in_turn(verdict(1))
    write(project, server.judge(local=True, max_tokens=1, concurrency=1), criteria=(TONE, RIGHT))
    project.run()
    assert len(server.requests) == 1
    assert sum(call["model"] == NAME for call in project.records("call")) == 2
    assert "fallback" not in project.cli("show", "latest").out
    assert project.json("check", "suite.yaml")["judge_calls"] == 2
    assert "no fallback" in project.refused("calibrate", "suite.yaml", "--criterion", "right", "--fallback")


def test_it_scores_an_observed_metric_and_what_it_cannot_score_is_pending(project, nli):
    odd = [
        {"id": "boom", "input": "Which city is third?", "expected": "Paris"},
        {"id": "no-gold", "input": "Which city is first?"},
    ]
    check = {"check": "not_contains", "value": "x"}
    write(project, cases=CASES + odd, criteria=[check], metrics=["answer_correctness", "mrr"])
    project.run()
    found = [j for j in project.records("judgment") if j.get("metric") == "answer_correctness"]
    assert sorted(j["verdict"] for j in found) == ["not_applicable", "pending", "scored", "scored"]
    assert any("out of memory" in j["reason"] for j in found)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"criteria": [TONE]}, "local: true"),
        ({"criteria": [{"metric": "faithfulness"}]}, "not good enough for faithfulness"),
        ({"metrics": ["conciseness"]}, "conciseness cannot be measured"),
        ({"cases": [{"input": "Why?"}]}, "the case has none"),
        ({"redact": ["Paris"]}, "masked text"),
        ({"judge": ["local", "openai/x"]}, "{model: NAME, local: true}"),
        ({"judge": {"model": "local", "rounds": 3}}, "`judge.rounds` is a setting of an LLM judge"),
        ({"judge": {"local": False}}, "names no judge"),
        ({"judge": {"local": {"revison": "v1"}}}, "revision"),
        ({"judge": {"local": "./nowhere"}}, "no config.json in ./nowhere"),
        ({"judge": {"local": {"folder": "m", "revision": "v1"}}}, "takes no `model` or `revision`"),
    ],
)
def test_what_it_cannot_decide_is_refused_before_any_call(project, nli, keys, said):
    write(project, **keys)
    assert said in project.refused("check", "suite.yaml")
    assert said in project.refused("run", "suite.yaml")
    assert project.calls() == nli.loaded == []


@pytest.mark.parametrize("judge", [{"model": "local"}, {"local": True}, {"local": {}}, {"local": DEFAULT_MODEL}])
def test_other_spellings_name_the_default_model(project, nli, judge):
    write(project, judge)
    assert "unmeasured" not in project.cli("check", "suite.yaml").out
    assert nli.loaded == [(DEFAULT_MODEL, DEFAULT_REVISION)]


def test_a_served_model_named_local_is_still_an_llm(project, nli):
    write(project, {"model": "local", "api_base": "http://127.0.0.1:9/v1"}, criteria=(TONE, RIGHT))
    assert project.json("check", "suite.yaml")["judge_calls"] > 0
    assert nli.loaded == []


def test_without_the_extra_the_error_gives_the_command(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    write(project)
    assert "pip install '.[local]'" in project.refused("run", "suite.yaml")
    assert project.calls() == []


def test_a_model_that_does_not_load_stops_the_run_before_the_agent(project, monkeypatch):
    def load(*_):
        raise OSError("no connection\nand much more")

    monkeypatch.setattr(Nli, "load", load)
    write(project)
    assert f"cannot load {DEFAULT_MODEL}: no connection. Check" in project.refused("run", "suite.yaml")
    assert project.calls() == []


def test_a_branch_is_pinned_to_its_commit_and_the_gate_does_not_ask_the_hub(project, nli, monkeypatch):
    hub = SimpleNamespace(hf_hub_download=lambda *_, revision: f"snapshots/{COMMIT}/config.json")
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    write(project, {"local": "team/nli"}, CASES[:1])
    assert "unmeasured with team/nli" in json.dumps(project.run())
    assert nli.loaded == [("team/nli", COMMIT)]
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    project.json("baseline", "set", "latest", "--allow-uncalibrated")
    project.json("gate", "--allow-uncalibrated")


def test_a_folder_is_known_by_its_files_and_not_by_its_place(project, nli):
    project.write("nli/config.json", "{}")
    project.write("nli/model.safetensors", "one")
    write(project, {"local": {"folder": str(project.folder / "nli")}})
    project.run()
    assert not any(str(project.folder).encode() in data for data in project.files().values())
    assert "--suite SUITE" in project.refused("judge", "latest", "--fresh")
    nli.asked.clear()
    write(project, {"local": "nli"})
    project.json("judge", "latest", "--suite", "suite.yaml", code=None)
    assert nli.asked == []
    project.json("judge", "latest", "--fresh", code=None)
    project.write("nli/model.safetensors", "two")
    project.json("judge", "latest", "--suite", "suite.yaml", code=None)
    assert len({call["params"]["revision"] for call in project.records("call")}) == 2


def test_another_recipe_never_answers_under_a_run_s_version(project, nli, monkeypatch):
    write(project)
    project.run()
    loading.load_model.cache_clear()
    monkeypatch.setattr(loading, "RECIPE_VERSION", 99)
    assert "this giteval has 99" in project.refused("judge", "latest", "--fresh")
    project.json("judge", "latest", "--suite", "suite.yaml", code=None)
    assert sum(call["params"]["recipe"] == 99 for call in project.records("call")) == 2
