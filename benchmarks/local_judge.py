"""Fits the local judge's weights on nq301 and measures it: `python -m benchmarks.local_judge`, with `[local]`."""

import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.common import hardware, public_data, read_lines
from giteval.analysis.human.calibration import kappa
from giteval.judging.local.correctness import WEIGHTS, assess, score
from giteval.judging.local.nli import DEFAULT_MODEL, DEFAULT_REVISION, Nli
from giteval.records.settings import DEFAULT_MIN

# Questions, answers and labels all written by a language model.
MODEL_LABELLED = Path(__file__).with_name("local_judge_model_labelled.jsonl")
FEATURES = [name for name in WEIGHTS if name != "bias"]
FOLDS, RESAMPLES = 10, 1000


def assessed(nli, rows):
    return [row | {"found": assess(nli, row["question"], row["answer"], row["answers"])} for row in rows]


def passes(row, weights=WEIGHTS):
    found = row["found"]
    value = score(found.evidence, weights) if found.evidence["rule"] == "fitted" else found.score
    return value is not None and value >= DEFAULT_MIN


def agreement(pairs):
    return float(kappa(Counter("_".join("pass" if side else "fail" for side in pair) for pair in pairs)))


def fit(rows):
    """Logistic regression with a unit ridge, by Newton's method, on the answers that no rule decides."""
    rows = [row for row in rows if row["found"].evidence["rule"] == "fitted"]
    x = np.array([[1, *(row["found"].evidence[name] for name in FEATURES)] for row in rows])
    y = np.array([row["human"] for row in rows])
    ridge, weights = np.diag([0] + [1] * len(FEATURES)), np.zeros(x.shape[1])
    for _ in range(25):
        p = 1 / (1 + np.exp(-x @ weights))
        weights -= np.linalg.solve((x.T * p * (1 - p)) @ x + ridge, x.T @ (p - y) + ridge @ weights)
    return dict(zip(["bias", *FEATURES], weights.round(2).tolist(), strict=True))


def cross_fitted(rows):
    """For each question, its (label, verdict) pairs under weights that never saw it."""
    questions = list(dict.fromkeys(row["question"] for row in rows))
    pairs = {}
    for fold in range(FOLDS):
        held = questions[fold::FOLDS]
        weights = fit([row for row in rows if row["question"] not in held])
        for question in held:
            pairs[question] = [(row["human"], passes(row, weights)) for row in rows if row["question"] == question]
    return list(pairs.values())


def report_nq301(nli):
    started = time.process_time()
    rows = assessed(nli, read_lines(public_data() / "nq301" / "labels.jsonl"))
    print(f"nq301: {len(rows)} answers, {(time.process_time() - started) / len(rows):.2f} CPU s each")
    print(f"  fitted weights:  {fit(rows)}\n  shipped weights: {WEIGHTS}")
    groups = cross_fitted(rows)
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    low, high = np.quantile([agreement(pair for at in draw for pair in groups[at]) for draw in draws], [0.025, 0.975])
    pairs = [pair for group in groups for pair in group]
    print(f"  kappa, cross-fitted: {agreement(pairs):.3f} ({low:.3f} to {high:.3f})")
    print(f"  (people, judge): {dict(Counter(pairs))}")
    print(f"  kappa, shipped weights: {agreement((row['human'], passes(row)) for row in rows):.3f}")
    print(f"  kappa, GPT-4: {agreement((row['human'], row['judge']) for row in rows if row['judge'] is not None):.3f}")
    for rule, count in Counter(row["found"].evidence["rule"] for row in rows).most_common():
        accepted = sum(row["human"] for row in rows if row["found"].evidence["rule"] == rule)
        print(f"  {rule}: {count}, of which people accept {accepted}")


def report_passes(title, nli, rows):
    started = time.process_time()
    rows = assessed(nli, rows)
    print(f"{title}: {(time.process_time() - started) / len(rows):.2f} CPU s an answer")
    for kind in dict.fromkeys(row["kind"] for row in rows):
        same = [row for row in rows if row["kind"] == kind]
        pending = sum(row["found"].score is None for row in same)
        print(f"  {kind}: {sum(map(passes, same))} of {len(same)} pass, {pending} pending")


def joined(folder, name):
    cases = {case["id"]: case for case in read_lines(public_data() / folder / "cases.jsonl")}
    return [cases[row["id"]] | row for row in read_lines(public_data() / folder / f"{name}.jsonl")]


def squad2(count=30):
    """Spans that are not exact matches. No person judged them, so overlap stands in."""
    rows = [row for row in joined("squad2", "predictions-bidaf-elmo") if row["answers"] and row["answer"]]
    near = [row | {"kind": "F1 of 0.5 or more"} for row in rows if row["f1"] >= 0.5 and not row["exact_match"]]
    return near[:count] + [row | {"kind": "F1 of 0"} for row in rows if row["f1"] == 0][:count]


def azure_rag(count=20):
    """Paragraphs against long references, and against the reference of a distant question."""
    rows = joined("azure-rag", "run-baseline-1")
    own = [row | {"kind": "own reference"} for row in rows[:: len(rows) // count]]
    return own + [row | {"kind": "another's", "answers": own[at - count // 2]["answers"]} for at, row in enumerate(own)]


if __name__ == "__main__":
    print(hardware())
    model = Nli.load(DEFAULT_MODEL, DEFAULT_REVISION)
    report_nq301(model)
    report_passes("model-labelled", model, read_lines(MODEL_LABELLED))
    report_passes("squad2", model, squad2())
    report_passes("azure-rag", model, azure_rag())
