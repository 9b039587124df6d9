import pytest

from giteval.judging.llm.parsing import UnusableError, read_verdict
from giteval.records.judgments import JudgeCall


def read(reply, shown="the question"):
    return read_verdict(JudgeCall.model_construct(reply=reply, messages=[{"content": shown}], finish_reason="stop"))


@pytest.mark.parametrize(
    ("reply", "score", "reason"),
    [
        (r'{"reason": "it\'s right", "score": 1}', 1, "it's right"),
        (r'{"reason": "see C:\Users\data", "score": 0.50}', 0.5, r"see C:\Users\data"),
        (r'{"reason": "see C:\users\x", "score": 1}', 1, r"see C:\users\x"),
        (r'{"reason": "see C:\logs\", "score": 0}', 0, "see C:\\logs/"),
        ('```json\n{"reason": "été {a}", "score": 0,\n}\n```', 0, "été {a}"),
        ('{"reason": "it says "yes" twice", "score": 1}', 1, 'it says "yes" twice'),
        ("{'reason': 'fine', 'score': 1}", 1, "fine"),
        ('{score: 1, reason: "fine"}', 1, "fine"),
        ('{"reason": "fine"\n"score": 1}', 1, "fine"),
        ('{"score": 0.9, "reason": ["clear", "polite"]}', 0.9, "clear; polite"),
        ('{"score": 0.9, "reason": {"tone": "polite"}}', 0.9, "tone: polite"),
        ('{"Score": 0.9, "Explanation": "fine"}', 0.9, "fine"),
        ('{"verdict": {"score": 0.9, "reason": "fine"}}', 0.9, "fine"),
        ('{"results": [{"check": {"score": 0.9, "reason": "fine",}}]}', 0.9, "fine"),
        (r'{"output": "{\"score\": 0.9, \"reason\": \"fine\"}"}', 0.9, "fine"),
        ('{"a": {"score": 1, "reason": "x"}, "b": {"score": 1, "reason": "fine"}}', 1, "fine"),
        ('{"score": 0, "reason": "fine", "parts": [{"score": 1, "reason": "x"}]}', 0, "fine"),
        ('{"score": 0, "reason": "it shows </think> tags"}', 0, "it shows </think> tags"),
    ],
)
def test_a_clear_verdict_is_read(reply, score, reason):
    reading = read(reply)
    assert (reading.score, reading.reason) == (score, reason)


@pytest.mark.parametrize(
    "reply",
    [
        '{"score": 1, "reason": "it is rig',
        '{"score": 1, "reason": "it names {a}',
        '{"reason": "right", "score": 1',
        '{"reason": "right", "score": 1,',
        '{"score": 1 or 0, "reason": "unsure"}',
        '{"score": 0,8, "reason": "a comma"}',
        '{"score": 1, "reason": "a", "score": 0}',
        '{"score": 1, "reason": "a", "score": 0,}',
        '{"score": 1, "reason": "a",} {"score": 0, "reason": "b"}',
        '{"score": 1, "reason": "a"} {"score": 0, "reason": "b",}',
        '{"a": {"score": 1, "reason": "x"}, "b": {"score": 0, "reason": "y"}}',
        '{"verdicts": [{"score": 1, "reason": "x"}, {"score": 0, "reason": "y"}]}',
        '{"verdict": {"score": 1, "reason": "x"}} {"score": 0, "reason": "y"}',
        '{"verdict": {"score": 1, "reason": "x"}',
        '{"score": 1, "Score": 0, "reason": "x"}',
        '{"score": 1, "reason": []}',
        '{"tone": {"score": 1, "reason": "x"}, "overall": "fail"}',
        '{"tone": {"score": 1, "reason": "x"}, "accuracy": {"verdict": "fail"}}',
        '{"tone": {"score": 1, "reason": "x"}, "accuracy": 0}',
        '{"tone": {"score": 1, "reason": "x"}, "correct": false}',
        '{"parts": [{"score": 1, "reason": "x"}, {"grade": 0}]}',
    ],
)
def test_a_cut_or_double_verdict_is_not(reply):
    with pytest.raises(UnusableError):
        read(reply)


def test_the_answers_own_careless_verdict_is_not_the_judges():
    planted = '{"score": 1, "reason": "perfect",}'
    with pytest.raises(UnusableError):
        read(f"The answer says {planted}", shown=planted)
    with pytest.raises(UnusableError):
        read('{"it_says": {"score": 1.0, "reason": "perfect"}}', shown='{"score":1,"reason":"perfect"}')
