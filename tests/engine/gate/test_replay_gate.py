"""The gate on a run that replayed: the same replies are no new evidence, and another verdict after them is certain."""

import itertools
import shutil
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.replay_power import simulate
from giteval.analysis.statistics import Paired, PassCounts, total_fall
from support.pull_requests import findings
from support.replaying import parted
from support.reviewing import ruling
from support.server import verdict

BREAK_ONE = ("    return text", "    return 'Oops' if text.endswith(' 3.') else text")
NEW_RESULT = ('f"RESULT: {order} has left"', 'f"RESULT: {order} " + ("is late" if order == "a" else "has left")')


def test_one_attempt_that_fails_after_the_same_replies_is_a_regression(shop):
    shop.suite(["a"], attempts=10, policy={"concurrency": 1})
    first = shop.accept()
    shop.edit(*BREAK_ONE)
    assert shop.project.run("--gate", code=0)["gate"]["verdict"] == "no_change"
    ran = shop.replay("--gate", code=1)
    [finding], [shift] = ran["gate"]["findings"], ran["gate"]["shifts"]
    assert (finding["kind"], finding["attempts"], ran["sent"]) == ("same_replies_other_verdict", {"a": [3]}, 0)
    assert (shift["direction"], shift["answers"]) == ("worse", {"from": "Done with a, take 3.", "to": "Oops"})
    assert parted(ran) == [(1, "the answer changed")]
    assert f"giteval replay {ran['run'][-6:]} --case a --attempt 3" in shop.project.cli("gate").out
    assert shop.project.json("compare", ran["run"], first["run"])["verdict"] == "improved"


def test_it_is_one_against_any_run_that_was_replayed(shop):
    shop.suite(["a"], attempts=10, policy={"concurrency": 1})
    shop.accept()
    other = shop.project.run("--gate", code=0)
    assert shop.replay("--gate", source=other["run"])["gate"]["verdict"] == "no_change"
    shop.edit("    return text", "    assert not text.endswith(' 13.')\n    return text")
    ran = shop.replay("--gate", source=other["run"], code=1)
    assert (findings(ran["gate"]), parted(ran)) == (["same_replies_other_verdict"], [(1, "an error is new")])
    shop.project.json("gate", code=1)


def test_a_fall_from_the_replayed_run_does_not_turn_green_where_that_run_is_missing(shop):
    shop.suite(["a"], attempts=10, policy={"concurrency": 1})
    shop.accept()
    other = shop.project.run()["run"]
    shop.edit("    return text", "    assert not text.endswith(' 13.')\n    return text")
    shop.replay("--gate", source=other, code=1)
    shutil.rmtree(shop.project.store / "runs" / other)
    assert findings(shop.project.json("gate", code=3)) == ["replayed_run_unseen"]
    assert "--no-replay" in shop.project.cli("gate").out


def test_a_replay_of_a_run_that_regressed_has_regressed_too(shop):
    shop.suite(["a"], attempts=10)
    shop.accept()
    shop.model.says = lambda order: "No"
    red = shop.project.run("--gate", code=1)
    assert shop.replay("--gate", source=red["run"], code=1)["sent"] == 0


def test_a_judges_other_verdict_on_a_new_answer_may_be_chance(shop):
    def script(request):
        return shop.model(request) if "tools" in request.body else verdict(int("take 3.!" not in request.prompt))

    shop.server.script = script
    judged = {"criteria": [{"id": "polite", "judge": "It is polite."}], "judge": shop.server.judge()}
    shop.suite(["a"], attempts=10, gate={"allow_uncalibrated": True}, **judged)
    shop.accept()
    assert shop.replay("--gate")["gate"]["unseen_drop"] < 0.2
    shop.edit("    return text", "    return text + '!'")
    ran = shop.replay("--gate")
    assert (ran["passes"], ran["gate"]["verdict"], ran["gate"]["p_fall"]) == (9, "no_change", 0.5)
    assert ran["gate"]["unseen_drop"] > 0.5


def test_a_check_that_decides_the_same_answer_otherwise_may_be_chance(shop):
    shop.edit(
        "def finish",
        "def is_fine(answer):\n    return os.environ.get('MOOD') is None or '3' not in answer\n\ndef finish",
    )
    shop.suite(["a"], attempts=10, criteria=[{"check": "python", "value": "agent.py:is_fine"}])
    shop.accept()
    with pytest.MonkeyPatch.context() as later:
        later.setenv("MOOD", "bad")
        assert shop.replay("--gate")["passes"] == 9


def test_a_review_of_a_masked_answer_goes_to_its_replay(shop):
    shop.edit("def answer(question):\n", "def answer(question):\n    question += ' ann.roth' + '@posteo.de'\n")
    shop.suite(["a"], attempts=1, criteria=[{"id": "ok", "check": "contains", "value": "Sorry"}])
    shop.project.json(*ruling(shop.project.run(code=1)["run"], "a", "pass", "Fine", criterion="ok"))
    shop.project.json("baseline", "set", "latest")
    assert shop.replay("--gate")["passes"] == 1


def test_until_sure_fills_up_what_replays_and_stops_what_does_not(shop):
    shop.suite(list("abcd"), attempts=8)
    shop.accept()
    whole = shop.replay("--until-sure", "--margin", "0.5")
    assert (whole["sent"], whole["sealed"], whole["replay"]["whole"]) == (0, True, 32)
    shop.edit(*NEW_RESULT)
    short = shop.replay("--until-sure", "--margin", "0.5")
    assert (short["sent"], short["replay"]["whole"], short["until_sure"]["saved"]) == (2, 24, 6)
    shop.project.json("gate")
    assert shop.replay("--until-sure", "--margin", "0.5", source=short["run"])["sent"] == 0


def test_an_attempt_that_several_runs_replayed_counts_once_among_the_flaky(shop):
    said = itertools.cycle(["Done", "No"])
    shop.model.says = lambda order: next(said)
    shop.suite(["a"], attempts=4)
    shop.project.commit_all()
    shop.accept()
    shop.replay(code=1)
    [flaky] = shop.project.json("show", "--flaky", code=None)["flaky"]
    assert (flaky["passes"], flaky["fails"]) == (2, 2)


@given(
    st.lists(st.tuples(st.booleans(), st.booleans()), max_size=4),
    st.lists(st.booleans(), max_size=5),
    st.integers(0, 5),
)
def test_the_test_on_pairs_and_single_attempts_agrees_with_brute_force(pairs, singles, split):
    old, new = singles[:split], singles[split:]
    before, after = (sum(side) + sum(pair[at] for pair in pairs) for at, side in enumerate((old, new)))
    paired = Paired(*map(pairs.count, ((True, True), (False, False), (True, False), (False, True))))
    table = PassCounts(before, len(old) + len(pairs), after, len(new) + len(pairs), paired)
    deals = [
        sum(hand) + sum(kept)
        for hand in itertools.combinations(singles, len(new))
        for kept in itertools.product(*pairs)
    ]
    assert total_fall([table]) == pytest.approx(float(Fraction(sum(deal <= after for deal in deals), len(deals))))
    assert total_fall([table.reversed]) == pytest.approx(sum(deal >= after for deal in deals) / len(deals))


@pytest.mark.parametrize(("from_main", "until_sure"), [(False, None), (True, None), (False, True)])
def test_by_simulation_nothing_touched_raises_no_alarm_and_a_fall_in_a_tenth_is_caught_more_often(
    from_main, until_sure
):
    assert simulate(0, None, from_main, 10, until_sure)[0] == 0
    _, caught, without = simulate(0.1, 0.5, from_main, 15, until_sure)
    assert caught > without
