"""Real recorded answers and judges, held to the reference figures that come with the data."""

import json

import pytest

from benchmarks import figures
from giteval.analysis.choosing.bradley_terry import Vote, strengths
from giteval.analysis.human.calibration import agreement
from giteval.records.calibrations import Example
from giteval.records.encoding.codec import digest
from support.project import ROOT, read_lines
from support.server import verdict, winner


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


def test_real_runs_that_differ_by_nothing_break_no_limit_and_a_dearer_agent_always_does(public_data):
    found = figures.on_real_runs()
    assert (found["unchanged pairs"], found["said to have moved in latency"]) == (100, 0)
    assert max(found["exit 1 at limits of 0"], found["said to have moved"]) <= 5
    assert found["break the limit on cost"] == found["dearer pairs"] == 25


def test_azure_rag_groundedness_moves_only_with_the_bad_prompt(project, public_data, reference):
    data, means = public_data / "azure-rag", reference["azure-rag"]["runs"]
    project.write("scores.py", "def grounded(metadata): return metadata['groundedness']")
    keys = {
        "custom_metrics": {"groundedness": {"python": "scores.py:grounded", "scale": [1, 5]}},
        "criteria": [{"metric": "groundedness", "min": 1}],
        "gate": {"max_metric_drop": {"groundedness": 0}},
    }
    names = ("baseline-2", "baseline-1", "ignore-sources")
    runs = [replay(project, data / "cases.jsonl", data / f"run-{name}.jsonl", **keys) for name in names]
    assert [run["metrics"]["groundedness"] for run in runs] == pytest.approx(
        [means[n]["groundedness"]["mean"] for n in names]
    )
    noise, fall = (project.json("compare", runs[0]["run"], run["run"]) for run in runs[1:])
    assert (noise["verdict"], fall["verdict"]) == ("no_change", "regressed")
    moved = [[figure["name"] for figure in one["figures"] if figure["significant"]] for one in (noise, fall)]
    assert moved == [[], ["groundedness"]]


def test_mtbench_preferences_are_gpt4s_in_both_orders(project, server, public_data, reference):
    path, expected = public_data / "mtbench-pairs/labels.jsonl", reference["mtbench-pairs"]
    rows = read_lines(path)
    picks = {}
    for row in rows:
        # A few pairs come twice, and would share one reply, so each question is marked with its row.
        row["question"] += f" ({row['id']})"
        picks[row["question"], row["answer_1"]] = "A" if row["judge"] == 1 else "B"
        picks[row["question"], row["answer_2"]] = "A" if row["judge_swapped"] == 2 else "B"
    server.script = lambda request: winner(picks[request.shown("question"), request.shown("answer_a")], "replayed")
    project.lines("cases.jsonl", ({"id": row["id"], "input": row["question"]} for row in rows))
    keys = {
        "judge": server.judge(concurrency=8),
        "criteria": [{"check": "regex", "value": ".?"}],
        "keep_personal": True,
    }
    runs = []
    for side in ("answer_1", "answer_2"):
        project.lines("answers.jsonl", ({"case": row["id"], "answer": row[side]} for row in rows))
        runs.append(replay(project, "cases.jsonl", "answers.jsonl", **keys)["run"])
    found = project.json("compare", *runs, "--prefer", "Better.")["preference"]
    assert (found["losses"], found["wins"], found["ties"] + found["pending"], found["split"]) == (
        *(expected["answer_1_wins_both"], expected["answer_2_wins_both"], 0),
        expected["pairs"] - expected["consistent"],
    )
    position = (found["position"]["always_first"], found["position"]["always_second"])
    assert position == (expected["always_first_shown"], expected["always_second_shown"])
    project.lines("gold.jsonl", rows)
    confusion = project.json("calibrate", "suite.yaml", "--prefer", "Better.", "--gold", "gold.jsonl", code=1)[
        "confusion"
    ]
    assert confusion["a_a"] + confusion["b_b"] == expected["right_in_both"]


def test_llmfao_is_ranked_as_published(public_data, reference):
    rows, expected = read_lines(public_data / "llmfao/votes.jsonl"), reference["llmfao"]["strengths"]
    names = sorted(expected)
    points = {"left": 1, "tie": 0.5, "right": 0}
    votes = [Vote(r["prompt"], names.index(r["left"]), names.index(r["right"]), points[r["winner"]]) for r in rows]
    found = dict(zip(names, strengths(len(names), votes), strict=True))
    assert sorted(found, key=lambda name: -found[name].share) == list(expected)
    assert {name: own.share for name, own in found.items()} == pytest.approx(expected, abs=1e-5)
    assert all(own.interval[0] < own.share < own.interval[1] for own in found.values())
