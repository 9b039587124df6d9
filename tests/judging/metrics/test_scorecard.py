import hashlib
import json

import pytest

from benchmarks import demo_agent
from giteval.records.metrics import METRICS
from support.project import ROOT, read_lines
from support.server import chat, error, verdict

CHUNKS = [{"text": f"Fact {n}: 30 days.", "source": f"d{n}"} for n in range(15)]
REPLY = {"answer": "It is 30 days. Shops agree.", "contexts": CHUNKS, "citations": ["d0", "gone"], "latency": 9}
CASE = {
    "id": "a",
    "input": "How long?",
    "expected": "30 days",
    "entities": ["30 days", "receipt"],
    "sources": ["d1"],
    "multi_hop": True,
}
CONTAINS = [{"check": "contains"}]


def scripted(request):
    """A well-formed reply to whichever prompt it is."""
    task = request.prompt.rpartition("Task:")[2]
    if '"grades"' in task:
        reply = {"grades": ([0, 0, 1] + [0.5] * 12)[: len(request.all("context"))]}
    elif '"points"' in task:
        reply = {"points": [{"point": "the time", "present": True}, {"point": "the unit", "present": False}]}
    elif '"supports"' in task:
        reply = {"claims": [{"claim": "time", "cited": True}], "supports": [True] * len(request.all("citation"))}
    elif '"claims"' in task:
        verdicts = ["supported", "unsupported", "invented"]
        reply = {
            "claims": [
                {"sentence": n + 1, "claim": s, "verdict": verdicts[n]} for n, s in enumerate(request.all("sentence"))
            ]
        }
    else:
        return verdict(0.7)
    return chat(json.dumps(reply))


@pytest.fixture
def score(project, server):
    server.script = scripted

    def run(metrics, replies=(REPLY,), judge=None, **keys):
        settings = {
            "cases": [CASE],
            "criteria": CONTAINS,
            "judge": server.judge(**{"rounds": 1, **(judge or {})}),
            **keys,
        }
        return project.recorded({"a": list(replies)}, metrics=metrics, **settings)

    return run


def judgment(project, metric):
    return next(j for j in project.records("judgment") if j.get("metric") == metric)


def test_a_full_scorecard_takes_eighteen_calls_a_round(project, server, score):
    metrics = score("all", judge={"rounds": None})["metrics"]
    assert len(server.requests) == project.json("check", "suite.yaml")["judge_calls"] == 18 * 3
    expected = {
        "context_recall": 0.5,
        "context_precision": 7 / 15,
        "mrr": 1 / 2,
        "answer_completeness": 0.5,
        "faithfulness": 0.5,
        "hallucination_rate": 1,
        "citation_f1": 2 * 0.5 / 1.5,
        "cot_quality": 0.7,
        "end_to_end_norm": 0.9,
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    assert [name for name in METRICS if metrics[name] is None] == [
        m.name for m in METRICS.values() if m.code in "D1 D2 D3 D6 D7"
    ]
    assert metrics["B"] == pytest.approx(sum(metrics[m.name] for m in METRICS.values() if m.dimension == "B") / 9)
    assert metrics["overall"] == pytest.approx(0.4 * metrics["A"] + 0.35 * metrics["B"] + 0.25 * metrics["C"])
    assert judgment(project, "context_recall")["tracks"]["rule"]["evidence"] == {
        "found": {"30 days": "exact"},
        "missed": ["receipt"],
    }
    assert judgment(project, "faithfulness")["tracks"]["llm"]["evidence"] == {"unsupported_claims": ["Shops agree."]}
    assert "max of rule 0.067 and LLM 0.467, over 0.3 apart on 1" in project.cli("show").out
    assert project.verifies()


def test_each_prompt_gets_only_the_fields_that_it_needs(server, score):
    score(["B4", "B9", "A2"], judge={"concurrency": 1})
    tags = ("question", "reference", "context", "answer", "sentence")
    assert [[tag for tag in tags if request.all(tag)] for request in server.requests] == [
        ["question", "context"],
        ["question", "context", "sentence"],
        ["answer"],
    ]


def test_the_built_in_prompts_never_change():
    files = sorted((ROOT / "templates/judge/v1/metrics").iterdir())
    assert hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16] == "fb7ff77abbf2f397"


def test_merges_weights_and_added_metrics_cost_only_what_is_new(project, server, score):
    score(["mrr"])
    merged = {
        m: project.json("judge", "latest", "--merge", m)["metrics"]["mrr"]
        for m in ("rule_only", "llm_only", "min", "avg", "max")
    }
    assert merged == pytest.approx({"rule_only": 1 / 2, "llm_only": 1 / 3, "min": 1 / 3, "avg": 5 / 12, "max": 1 / 2})
    assert project.json("judge", "latest", "--metrics", "A2,ndcg")["metrics"]["mrr"] == 0.5
    assert len(server.requests) == 1
    assert project.json("judge", "latest", "--metrics", "B1")["metric_counts"]["overall"]["partial"] is True
    project.suite(
        [CASE], criteria=CONTAINS, judge=server.judge(rounds=1), metrics=["mrr", "B1"], weights={"A": 3, "B": 1, "C": 0}
    )
    assert project.json("judge", "latest", "--suite", "suite.yaml")["metrics"]["overall"] == pytest.approx(
        (3 * 0.5 + 0.7) / 4
    )
    assert len(server.requests) == 2


def test_judge_cases_asks_only_about_those(project, server):
    project.recorded({"a": ["yes"], "b": ["no"]}, judge=server.judge(rounds=1), metrics=["B1"])
    server.in_turn(verdict(0))
    assert project.json("judge", "latest", "--fresh", "--cases", "b", code=1)["metrics"]["answer_correctness"] == 0.5
    assert len(server.requests) == 3


@pytest.mark.parametrize("contexts", [None, [" "]])
def test_faithfulness_without_contexts_does_not_apply_and_its_criterion_is_pending(project, server, score, contexts):
    ran = score([], [{"answer": "It is.", "contexts": contexts}], criteria=[{"metric": "faithfulness", "min": 0.5}])
    assert (ran["exit"], ran["metrics"]["faithfulness"], ran["metrics"]["overall"], server.requests) == (
        3,
        None,
        None,
        [],
    )
    assert "faithfulness does not apply" in project.cli("show").out


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ([{"sentence": 1, "claim": "开门", "verdict": "supported"}], "left out sentence 2"),
        (
            [{"sentence": 1 + n % 2, "claim": "c", **({"verdict": "supported"} if n < 2 else {})} for n in range(4)],
            "4 claims, but 2 verdicts",
        ),
    ],
)
def test_both_chinese_sentences_must_be_judged(project, server, score, claims, reason):
    server.in_turn(chat(json.dumps({"claims": claims})))
    ran = score(["faithfulness"], [{"answer": "店九点开门。周日休息！", "contexts": ["九点开门"]}])
    assert server.requests[0].all("sentence") == ["店九点开门。", "周日休息！"]
    assert (ran["metrics"]["faithfulness"], ran["metric_counts"]["faithfulness"]["pending"]) == (None, 1)
    assert reason in judgment(project, "faithfulness")["reason"]


def test_a_claim_is_not_called_unsupported_because_its_evidence_was_cut(project, server, score):
    ran = score(["faithfulness", "hallucination_rate"], judge={"context_chars": 150})
    assert sum(map(len, server.requests[0].all("context"))) == 150
    assert (ran["metrics"]["faithfulness"], ran["metrics"]["hallucination_rate"]) == (None, 1)
    assert "context_chars" in judgment(project, "faithfulness")["reason"]
    assert "150 characters" in judgment(project, "hallucination_rate")["warnings"][0]


def test_a_failed_track_is_pending_and_an_observed_metric_blocks_nothing(project, server, score):
    server.in_turn(error(400))
    ran = score(["mrr"])
    assert (ran["exit"], ran["metrics"]["mrr"], ran["metrics"]["A"]) == (0, None, None)
    project.json("baseline", "set", "latest")


def test_a_score_off_the_reasoning_scale_is_pending(server, score):
    server.in_turn(verdict(0.6))
    assert score(["C1"])["metric_counts"]["cot_quality"]["pending"] == 1


def test_metric_attempts_bounds_the_bill(server, score):
    counts = score(["B1", "D5"], [f"30 days {n}" for n in range(5)], metric_attempts=2)["metric_counts"]
    assert (len(server.requests), counts["answer_correctness"]["scored"], counts["token_efficiency"]["scored"]) == (
        2,
        2,
        5,
    )


def test_with_no_judge_rules_stand_alone_and_check_says_what_will_not_apply(project):
    ran = project.recorded(
        {"a": [REPLY]}, cases=[CASE | {"sources": []}], criteria=CONTAINS, metrics="all", merge="llm_only"
    )
    assert (ran["metrics"]["context_recall"], ran["metrics"]["B"], ran["cases"][0]["metrics"]["mrr"]) == (0.5, None, 1)
    assert "scored by rule alone" in ran["caveats"][0]
    absent = project.json("check", "suite.yaml")["not_applicable"]
    assert (absent["faithfulness"], absent["paper_hit"]) == ("the suite has no judge", "no case has `sources`")
    assert len(project.json("metrics")["metrics"]) == 31
    assert "Did you mean 'faithfulness'" in project.refused("run", "suite.yaml", "--metrics", "faithfullness")
    project.suite([CASE], agent={"recorded": "answers.jsonl"}, criteria=[{"metric": "B4"}])
    assert "needs an LLM judge" in project.refused("run", "suite.yaml")


def test_a_metric_criterion_is_calibrated_reviewed_and_gated(project, score):
    assert score([], criteria=[{"id": "grounded", "metric": "B4", "min": 0.6}])["exit"] == 1
    assert "uncalibrated" in project.refused("baseline", "set", "latest")
    rows = [(f"Good {n}.", "pass") for n in range(10)] + [(f"Good {n}. Bad.", "fail") for n in range(10)]
    project.lines(
        "gold.jsonl", ({"input": "q", "answer": answer, "contexts": ["c"], "label": label} for answer, label in rows)
    )
    assert project.json("calibrate", "suite.yaml", "--criterion", "grounded", "--gold", "gold.jsonl")["kappa"] == 1
    ruling = (
        "--case",
        "a",
        "--attempt",
        1,
        "--criterion",
        "faithfulness",
        "--score",
        0.9,
        "--reason",
        "Model-labelled.",
    )
    project.json("review", "latest", *ruling)
    again = project.json("judge", "latest")
    assert (again["metrics"]["faithfulness"], again["passes"], project.verifies()) == (0.9, 1, True)


def test_the_gate_limits_the_fall_of_a_metric(project):
    keys = {"cases": [CASE], "criteria": CONTAINS, "metrics": ["mrr"], "gate": {"max_metric_drop": {"mrr": 0.1}}}
    project.recorded({"a": [REPLY]}, **keys)
    project.json("baseline", "set", "latest")
    project.recorded({"a": [REPLY | {"contexts": CHUNKS[::-1]}]}, **keys)
    assert "mrr fell from 0.500 to 0.071" in project.json("gate", "--strict", code=1)["reasons"][0]
    assert "too few attempts to tell from chance" in project.json("gate", code=3)["reasons"][0]
    project.recorded({"a": [REPLY]}, top_k=3, **keys)
    assert "top_k" in project.json("gate", code=3)["reasons"][0]


def test_users_add_metrics_as_functions_or_rubrics(project, server, score):
    project.write(
        "mine.py",
        "def short(answer): return 1 / len(answer.split()), 'by words'\n"
        "def absent(cost): return cost\ndef wild(): return 7",
    )
    custom = {name: {"python": f"mine.py:{name}"} for name in ("short", "absent", "wild")} | {
        "kind": {"rubric": "Is kind.", "dimension": "B"}
    }
    ran = score([], custom_metrics=custom)
    assert [ran["metrics"][name] for name in (*custom, "B")] == [1 / 6, None, None, 0.7, 0.7]
    assert (ran["metric_counts"]["wild"]["pending"], "Is kind." in server.requests[0].prompt) == (1, True)


def test_the_embedding_is_the_last_resort_is_paid_once_and_numbers_must_agree(project, server):
    def embeddings(request):
        near = {"automobile", "car", "30 days", "90 days"}
        data = [
            {"object": "embedding", "index": i, "embedding": [1, 0.1] if text in near else [0, 1]}
            for i, text in enumerate(request.body["input"])
        ]
        return {"object": "list", "model": "e", "data": data, "usage": {"prompt_tokens": 1, "total_tokens": 1}}

    server.script = embeddings
    keys = {"cases": [CASE | {"entities": ["automobile", "30 days"]}], "criteria": CONTAINS, "metrics": ["A1"]}
    keys["embedding"] = {"model": "openai/e", "api_base": server.url}
    answers = {"a": [{"answer": "", "contexts": ["The car has 90 days."]}]}
    assert project.recorded(answers, **keys)["metrics"]["context_recall"] == 0.5
    assert judgment(project, "context_recall")["tracks"]["rule"]["evidence"]["found"] == {
        "automobile": "embedding: car"
    }
    project.json("judge", "latest", "--merge", "min", code=1)
    assert (len(server.requests), project.verifies()) == (1, True)
    server.in_turn(error(500))
    assert project.recorded(answers, **keys)["metric_counts"]["context_recall"]["pending"] == 1


@pytest.mark.parametrize(("top_k", "key"), [(10, "ndcg@10"), (15, "ndcg@15"), (1000, "ndcg")])
def test_mrr_and_ndcg_equal_trec_evals(project, public_data, top_k, key):
    queries = read_lines(public_data / "trec-eval/queries.jsonl")
    reference = json.loads((public_data / "reference.json").read_bytes())["trec-eval"]["per_query"]
    cases = [{"id": q["id"], "input": q["id"], "expected": "", "sources": q["relevant_ids"]} for q in queries]
    answers = {
        q["id"]: [{"answer": "", "contexts": [{"source": name} for name in q["retrieved_ids"]]}] for q in queries
    }
    for case in project.recorded(answers, cases=cases, metrics=["mrr", "ndcg"], top_k=top_k)["cases"]:
        expected = reference[case["id"]]
        assert (case["metrics"]["mrr"], case["metrics"]["ndcg"]) == pytest.approx(
            (expected["mrr"], expected[key]), abs=1e-9
        )


@pytest.mark.parametrize("name", ["xquad-en", "xquad-zh", "cmrc2018"])
def test_broken_retrieval_lowers_dimension_a(tmp_path, public_data, benchmarks_in_process, name):
    sound, broken = (
        demo_agent.scorecard(tmp_path / str(b), public_data / name, broken=b, every=8)["metrics"] for b in (False, True)
    )
    assert sound["mrr"] > 0.9
    assert broken["A"] < sound["A"] - 0.2
