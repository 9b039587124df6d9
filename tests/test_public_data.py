"""Real recorded answers and judges, held to the reference figures that come with the data."""

import json

import pytest

from giteval.analysis.human.calibration import agreement
from giteval.records.calibrations import Example
from giteval.records.encoding.codec import digest
from support.project import ROOT, read_lines
from support.server import verdict


@pytest.fixture(scope="module")
def reference(public_data):
    return json.loads((public_data / "reference.json").read_text(encoding="utf-8"))


def replay(project, cases, answers, **keys):
    project.suite(str(cases), agent={"recorded": str(answers)}, **keys)
    return project.run()


def compared(project, before, after, *flags):
    result = project.json("compare", before["run"], after["run"], *flags)
    directions = [flip["to"] for flip in result["flips"]]
    return result["verdict"], directions.count("fail"), directions.count("pass")


@pytest.mark.long
def test_squad_systems_score_and_compare_as_published(project, public_data, reference):
    data, figures, runs = public_data / "squad2", reference["squad2"], {}
    criteria = [{"check": "exact_match"}, {"check": "token_f1", "min": 0}]
    for name, expected in figures["systems"].items():
        runs[name] = replay(project, data / "cases.jsonl", data / f"predictions-{name}.jsonl", criteria=criteria)
        assert runs[name]["summary"]["pass"] == expected["exact_match_count"]
        assert runs[name]["criteria"]["token_f1"]["score"] == pytest.approx(expected["f1"], abs=1e-12)
    counts = figures["comparisons"]["bert->bidaf-elmo"]
    assert compared(project, runs["bert"], runs["bidaf-elmo"]) == (
        "regressed",
        counts["pass_to_fail"],
        counts["fail_to_pass"],
    )
    assert compared(project, runs["bidaf-elmo"], runs["bert"])[0] == "improved"
    p_value = project.json("compare", runs["bert"]["run"], runs["nlnet"]["run"])["p_fall"]
    assert 2 * p_value == pytest.approx(figures["comparisons"]["bert->nlnet"]["mcnemar_exact_p"])


def test_the_demo_agent_answers_squad_through_to_a_report(project, public_data):
    data = public_data / "squad2"
    agent = {"langgraph": f"{ROOT}/templates/demo/agent.py:graph", "params": {"not_found": ""}}
    # `benchmarks.demo_agent` asks them all.
    project.lines("questions.jsonl", read_lines(data / "cases.jsonl")[::5])
    project.suite(
        "questions.jsonl", agent=agent, collection=str(data / "corpus.jsonl"), criteria=[{"check": "token_f1"}]
    )
    ran = project.run(code=1)
    assert (ran["sealed"], bool(ran["commit"]), ran["summary"]["pass"] + ran["summary"]["fail"]) == (True, True, 225)
    assert not any(case["errors"] for case in ran["cases"])
    project.json("report")
    assert len(list(project.folder.glob("giteval-report/runs/*/case-*.html"))) == 225


@pytest.fixture
def tau(project, public_data):
    project.write("checks.py", "def rewarded(metadata): return metadata['reward'] == 1")

    def run(trials, **keys):
        rows = [row for row in read_lines(public_data / "tau-airline/trials.jsonl") if row["trial"] in trials]
        criteria = [{"check": "python", "value": "checks.py:rewarded"}]
        answers = project.lines("trials.jsonl", rows)
        return replay(
            project, public_data / "tau-airline/cases.jsonl", answers, criteria=criteria, attempts=len(trials), **keys
        )

    return run


def test_tau_airline_gives_the_reference_counts(tau, reference):
    figures = reference["tau-airline"]
    for k, expected in figures["tasks_with_at_least_k_passes"].items():
        ran = tau(range(4), passes=int(k))
        assert ran["summary"]["pass"] == expected
    assert (ran["pass_hat_k"], ran["pass_at_k"]) == (
        pytest.approx(figures["pass_hat_k"]),
        pytest.approx(figures["pass_at_k"]),
    )


@pytest.mark.parametrize("partner", [1, 2, 3])
def test_two_tau_trials_against_the_other_two_never_regress(project, tau, partner):
    first, second = tau({0, partner}), tau({1, 2, 3} - {partner})
    for pair in ((first, second), (second, first)):
        assert (compared(project, *pair)[0], compared(project, *pair, "--totals-only")[0]) == (
            "cannot_tell",
            "no_change",
        )


def test_azure_rag_noise_is_no_regression_and_a_bad_prompt_is(project, public_data):
    data = public_data / "azure-rag"
    project.write("checks.py", "def grounded(metadata): return metadata['groundedness'] >= 4")

    def run(name):
        criteria = [{"check": "python", "value": "checks.py:grounded"}]
        return replay(project, data / "cases.jsonl", data / f"run-{name}.jsonl", criteria=criteria)

    run("baseline-1")
    project.json("baseline", "set", "latest")
    run("baseline-2")
    assert project.json("gate", code=3)["verdict"] == "cannot_tell"
    assert project.json("gate", "--totals-only")["verdict"] == "no_change"
    run("ignore-sources")
    assert project.json("gate", code=1)["verdict"] == "regressed"
    assert run("text-retrieval")["summary"]["pending"] == 11


def calibrate(project, server, gold, scores):
    server.script = lambda request: verdict(scores[request.shown("question"), request.shown("answer")], "replayed")
    project.lines("gold.jsonl", gold)
    project.suite(judge=server.judge(concurrency=8), criteria=[{"id": "ok", "judge": "As labelled."}])
    return project.json("calibrate", "suite.yaml", "--criterion", "ok", "--gold", "gold.jsonl", code=None)


def test_the_recorded_judge_of_llmbar_passes(project, server, public_data, reference):
    rows = read_lines(public_data / "llmbar-natural/labels.jsonl")
    gold = [
        {"input": r["question"], "answer": f"1: {r['answer_1']}\n2: {r['answer_2']}", "label": r["human"] == 1}
        for r in rows
    ]
    scores = {(g["input"], g["answer"]): float(r["judge"] == 1) for g, r in zip(gold, rows, strict=True)}
    result = calibrate(project, server, gold, scores)
    assert result["kappa"] == pytest.approx(reference["llmbar-natural"]["human_vs_judge"]["kappa"], abs=1e-12)
    assert (result["exit"], result["passed"], result["examples"]) == (0, True, 100)


def recorded_agreement(rows):
    examples = [
        Example(
            where=str(number),
            digest=digest([row["question"], row["answer"]]),
            input=row["question"],
            answer=row["answer"],
            label="pass" if row["human"] else "fail",
            score=None if row["judge"] is None else float(row["judge"]),
            reason="replayed",
        )
        for number, row in enumerate(rows)
    ]
    return agreement(examples, threshold=0.5)


def test_the_recorded_judge_of_nq301_falls_just_short(public_data, reference):
    result = recorded_agreement(read_lines(public_data / "nq301/labels.jsonl"))
    assert result.kappa == pytest.approx(reference["nq301"]["human_vs_judge"]["kappa"], abs=1e-12)
    assert (result.passed, result.unscored) == (False, 3)


def test_calibrate_finds_that_agreement_on_a_part_of_nq301(project, server, public_data):
    every_row = read_lines(public_data / "nq301/labels.jsonl")
    rows = [row for number, row in enumerate(every_row) if row["judge"] is None or number % 25 == 0]
    gold = [
        {"input": r["question"], "answer": r["answer"], "expected": r["answers"], "label": r["human"]} for r in rows
    ]
    scores = {(r["question"], r["answer"]): None if r["judge"] is None else float(r["judge"]) for r in rows}
    result = calibrate(project, server, gold, scores)
    assert result["kappa"] == pytest.approx(recorded_agreement(rows).kappa, abs=1e-12)
    assert (result["exit"], result["passed"], result["unscored"]) == (1, False, 3)
