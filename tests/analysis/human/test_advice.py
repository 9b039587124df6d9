import hashlib
import random

import pytest

from giteval.analysis.human.advice import MoreLabels, best_min, more_labels
from giteval.analysis.human.calibration import agreement
from giteval.records.calibrations import Example
from support.server import verdict


def scored(pairs, question=str, **more):
    return [
        Example(where="", digest=hashlib.sha256(b"%d" % n).hexdigest(), input=question(n), answer="", label=label,
                score=score, reason="", **more)
        for n, (label, score) in enumerate(pairs)
    ]  # fmt: skip


def table(pass_pass, pass_fail, fail_pass, fail_fail, unscored=0):
    good = [("pass", 1)] * pass_pass + [("pass", 0)] * pass_fail + [("pass", None)] * unscored
    return scored(good + [("fail", 1)] * fail_pass + [("fail", 0)] * fail_fail)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((50, 0, 0, 50), MoreLabels("settled_above", 0, 0, 0)),
        ((30, 20, 20, 30), MoreLabels("settled_below")),
        ((20, 0, 0, 40, 40), MoreLabels("settled_below")),
        ((17, 3, 3, 17), MoreLabels("too_close")),
        ((0, 0, 0, 0, 30), MoreLabels("unscored")),
        # Wilson's bound for n of n reaches the 85% that a kappa of 0.7 needs at n = 22.
        ((10, 0, 0, 10), MoreLabels("likely_above", 2, 1, 1)),
        ((1, 0, 0, 1), MoreLabels("unknown", 20, 10, 10)),
        ((20, 0, 0, 0), MoreLabels("unknown", 10, 0, 10)),
    ],
)
def test_more_labels(counts, expected):
    assert more_labels(table(*counts), 0.55) == expected


@pytest.mark.parametrize(("counts", "outlook"), [((9, 1, 1, 9), "likely_above"), ((24, 4, 3, 9), "likely_below")])
def test_so_many_more_of_the_same_do_settle_it_and_fewer_do_not(counts, outlook):
    found = more_labels(table(*counts), 0.55)
    times = -(-found.more // sum(counts)) + 1
    fewer, enough = (agreement(table(*(count * k for count in counts)), 0.55).interval for k in (times - 1, times))
    assert (found.outlook, fewer[0] < 0.7 < fewer[1], enough[0] < 0.7 < enough[1]) == (outlook, True, False)


def test_repeats_settle_nothing():
    assert more_labels(table(5, 0, 0, 5) * 10, 0.55) == more_labels(table(5, 0, 0, 5), 0.55)


def noisy(chance, count, good, bad):
    means = [("pass", good), ("fail", bad)] * (count // 2)
    return scored((label, min(1, max(0, chance.gauss(mean, 0.1)))) for label, mean in means)


def test_a_lenient_judge_gets_a_higher_min_whatever_the_order():
    examples = noisy(random.Random(0), 100, 0.9, 0.6)
    found = best_min(examples, 0.55)
    assert found.suggested == pytest.approx(0.75, abs=0.05)
    assert found.current_kappa < 0.5 < found.held_out_kappa <= agreement(examples, found.suggested).kappa
    assert best_min(examples[::-1], 0.55) == found


@pytest.mark.parametrize(("good", "bad"), [(0.65, 0.45), (0.55, 0.55)])
def test_luck_seldom_suggests_a_min(good, bad):
    chance = random.Random(0)
    assert sum(best_min(noisy(chance, 40, good, bad), 0.55).suggested is not None for _ in range(30)) <= 2


def test_one_question_cannot_vouch_for_its_own_min():
    pairs = [("fail", 0.6)] * 20 + [("pass", 0.9), ("fail", 0.1)] * 10
    assert best_min(scored(pairs), 0.55).suggested == 0.75
    assert best_min(scored(pairs, lambda n: str(max(n, 19))), 0.55).suggested is None


def test_no_min_from_too_little_or_for_cases_with_their_own():
    pairs = [("pass", 0.9), ("fail", 0.6)] * 10
    for examples in (scored(pairs[1:]), scored([("pass", 0.5)] * 30), scored(pairs, threshold=0.5)):
        assert best_min(examples, 0.55) is None


def test_following_the_advice_calibrates_the_judge(project, server):
    server.script = lambda request: verdict(0.9 if "good" in request.shown("answer") else 0.6, "because")
    gold = [{"input": "question a", "expected": "yes", "answer": f"{word} {n}", "label": label}
            for n in range(10) for word, label in (("good", "pass"), ("bad", "fail"))]  # fmt: skip
    project.lines("gold.jsonl", gold)

    def calibrate(code, **more):
        project.recorded({"a": ["good 0"]}, judge=server.judge(), criteria=[{"id": "ok", "judge": "Fine.", **more}])
        return project.json("calibrate", "suite.yaml", "--criterion", "ok", "--gold", "gold.jsonl", code=code)

    first = calibrate(1)
    assert first["advice"]["min"] == {
        "suggested": 0.75,
        "held_out_kappa": 1,
        "current_kappa": 0,
        "held_out": "examples",
    }
    with open(first["report"], encoding="utf-8") as report:
        assert "min: 0.75" in report.read()
    assert calibrate(0, min=0.75)["advice"]["min"]["suggested"] is None
