"""Fits the local judge's weights on nq301 and measures it: `python -m benchmarks.local_judge`, with `[local]`."""

import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.common import hardware, public_data, read_lines
from benchmarks.sentences import in_sentence
from giteval.analysis.human.calibration import kappa
from giteval.judging.local.correctness import WEIGHTS, assess, score
from giteval.judging.local.nli import DEFAULT_MODEL, DEFAULT_REVISION, Nli
from giteval.records.settings import DEFAULT_MIN

# Questions, answers and labels all written by a language model.
MODEL_LABELLED = Path(__file__).with_name("local_judge_model_labelled.jsonl")
CHAT = Path(__file__).with_name("local_judge_chat_model_labelled.jsonl")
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
    """Logistic regression with a unit ridge, by Newton's method, on the answers that get a fitted score."""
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


def in_sentences(rows):
    return [row | {"answer": in_sentence(row["question"], row["answer"])} for row in rows]


def report_labelled(title, nli, rows):
    """A pending answer counts as not passed, except where it says otherwise."""
    started = time.process_time()
    rows = assessed(nli, rows)
    print(f"{title}: {len(rows)} answers, {(time.process_time() - started) / len(rows):.2f} CPU s each")
    print(f"  fitted weights:  {fit(rows)}\n  shipped weights: {WEIGHTS}")
    groups = cross_fitted(rows)
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    low, high = np.quantile([agreement(pair for at in draw for pair in groups[at]) for draw in draws], [0.025, 0.975])
    pairs = [pair for group in groups for pair in group]
    print(f"  kappa, cross-fitted: {agreement(pairs):.3f} ({low:.3f} to {high:.3f})")
    print(f"  (people, judge): {dict(Counter(pairs))}")
    print(f"  kappa, shipped weights: {agreement((row['human'], passes(row)) for row in rows):.3f}")
    decided = [(row["human"], passes(row)) for row in rows if row["found"].score is not None]
    print(f"  kappa, without {len(rows) - len(decided)} pending: {agreement(decided):.3f}")
    contains = ((r["human"], any(gold.lower() in r["answer"].lower() for gold in r["answers"])) for r in rows)
    print(f"  kappa, contains: {agreement(contains):.3f}")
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


def squad2(count=100):
    """Spans that a system picked. No person judged them, so overlap stands in."""
    rows = [row for row in joined("squad2", "predictions-bidaf-elmo") if row["answers"] and row["answer"]]
    kinds = {
        "exact": [row for row in rows if row["exact_match"]][::3],
        "F1 of 0.5 or more": [row for row in rows if row["f1"] >= 0.5 and not row["exact_match"]],
        "F1 of 0": [row for row in rows if row["f1"] == 0],
    }
    return [row | {"kind": kind} for kind, same in kinds.items() for row in same[:count]]


def azure_rag(count=20):
    """Paragraphs against long references, against a distant question's reference, and as answers to that question."""
    rows = joined("azure-rag", "run-baseline-1")
    own = [row | {"kind": "own reference"} for row in rows[:: len(rows) // count]]
    pairs = [(row, own[at - count // 2]) for at, row in enumerate(own)]
    return [
        *own,
        *(row | {"kind": "another's reference", "answers": other["answers"]} for row, other in pairs),
        *(other | {"kind": "another's question", "answer": row["answer"]} for row, other in pairs),
    ]


if __name__ == "__main__":
    print(hardware())
    model = Nli.load(DEFAULT_MODEL, DEFAULT_REVISION)
    nq301 = read_lines(public_data() / "nq301" / "labels.jsonl")
    report_labelled("nq301", model, nq301)
    report_labelled("nq301, in sentences", model, in_sentences(nq301))
    report_passes("model-labelled", model, read_lines(MODEL_LABELLED))
    report_passes("model-labelled chat", model, read_lines(CHAT))
    report_passes("squad2", model, squad2())
    report_passes("squad2, in sentences", model, in_sentences(squad2()))
    report_passes("azure-rag", model, azure_rag())
