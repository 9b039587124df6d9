from giteval.analysis.evaluation import JudgedAttempt
from giteval.analysis.human.review_queue import ReviewItem
from giteval.records.definitions import Case, Criterion
from giteval.records.runs import Attempt
from giteval.reports.words.facts import flat, to_review

CALLS = [{"name": "refund", "args": {"order": 7}}]
ATTEMPT = Attempt.model_validate(
    {
        "run": "20260101T000000Z-abcdef",
        "case": "c",
        "slot": 1,
        "session_id": "",
        "started_at": "",
        "outcome": "answered",
        "answer": "Done",
        "tool_calls": CALLS,
        "world": {"state": {"refunded": 7}},
        "turns": [{"user": "Refund", "answer": "Which?", "tool_calls": []}, {"user": "7", "answer": "Done"}],
        "metadata": {"route": "billing"},
    }
)


def shown(**rule):
    case = Case(id="c", input="Refund", expected=["Done"], attempts=1, passes=1, criteria=[])
    return flat(
        to_review(ReviewItem(case, Criterion(id="x", **rule), "", None, None, [JudgedAttempt("", ATTEMPT, [])]))
    )


def test_a_reviewer_is_shown_the_turn_the_calls_and_the_world_that_were_judged():
    assert shown(judge="Right?", sees=["tool_calls", "world"]) == {
        "conversation": "user: Refund\nagent: Which?\nuser: 7",
        "expected": "Done",
        "tool_calls": '{"name":"refund","args":{"order":7}}',
        "world": '{"refunded":7}',
        "answer": "Done",
        "rule": "Right?",
    }
    first = {"conversation": "user: Refund", "tool_calls": "[]", "answer": "Which?", "rule": "Right?"}
    assert shown(judge="Right?", sees=["tool_calls"], turn=1) == first
    assert 'metadata: {"route":"billing"}' in shown(check="python", value="checks.py:routed")["also_recorded"]
