import pytest
from hypothesis import given
from hypothesis import strategies as st

from giteval.analysis.sample import Sample
from giteval.analysis.text import sentences
from giteval.judging.metrics.base import NotApplicableError, Subject
from giteval.judging.metrics.entities import Haystack
from giteval.judging.metrics.grader import RULES
from giteval.records.definitions import Case, Scorecard
from giteval.records.metrics import METRICS
from giteval.records.runs import Attempt

TITLES = {"r.md": "Returns Policy", "退货.md": "退货政策"}


def measure(name, *, question="q", expected=None, sources=(), gold=(), card=None, **reply):
    """None where the metric does not apply."""
    grades = sources if isinstance(sources, dict) else dict.fromkeys(sources, 1)
    case = Case(
        id="c", input=question, expected=expected, sources=grades, entities=gold, attempts=1, passes=1, criteria=[]
    )
    fixed = {"run": "20260101T000000Z-000000", "case": "c", "slot": 1, "session_id": "", "started_at": ""}
    attempt = Attempt(outcome="answered", **{"answer": "a", **fixed, **reply})
    try:
        return RULES[name](Subject(Sample(case, attempt), Scorecard(**(card or {})), TITLES)).score
    except NotApplicableError:
        return None


def texts(*chunks):
    return [{"text": chunk} for chunk in chunks]


def ranked(names):
    return [{"text": f"text {rank}", "source": name} for rank, name in enumerate(names)]


@pytest.mark.parametrize(
    ("entity", "text", "level"),
    [
        ("30 days", "within 30 days.", "exact"),
        ("三十天", "退货期限是三十天。", "exact"),
        ("GPT-4", "使用ＧＰＴ-４模型", "folded"),
        ("e-mail", "send an Email", "without punctuation"),
        ("1,000 km", "about 1000km", "without punctuation"),
        ("卡万·肖特", "截锋卡万肖特领先", "without punctuation"),
        ("United Nations", "at the UN today", "alias"),
        ("The Hague (city)", "in Hague", "shortened"),
        ("北京（首都）", "他住在北京", "shortened"),
        ("Marie Curie", "Curie, Mme Marie", "nearby words"),
        ("北京大学", "北京的大学", "nearby words"),
        ("Mediterranean Sea", "the Mediteranean Sea", "similar"),
        ("中华人民共和国国务院", "中华人民共和国国务苑", "similar"),
        *(("30 days", text, None) for text in ("90 days", "130 days", "1.30 days", "30 items in 90 days", "-30 days")),
        ("3.5", "35", None),
        ("十天", "三十天", None),
        ("上海", "海上", None),
        ("art", "a party of artists", None),
        ("Boeing model 737 aircraft", "Boeing model 747 aircraft", None),
        ("thirteen business days", "thirty business days", None),
    ],
)
def test_entity_levels(entity, text, level):
    assert Haystack(text).level(entity, ["UN"] if entity == "United Nations" else []) == level


def test_sentences_in_both_languages():
    assert sentences("店九点开门。周日休息！") == ["店九点开门。", "周日休息！"]
    assert sentences("Dr. Li paid 3.5 euros. Really? Yes\n1. Go") == [
        "Dr. Li paid 3.5 euros.",
        "Really?",
        "Yes",
        "1. Go",
    ]


LONG = "x" * 150 + "m" * 200 + "x" * 150
WORKED = [
    ("context_recall", {"gold": ["30 days", "receipt"], "contexts": texts("Return in 30 days.")}, 1 / 2),
    ("context_recall", {"gold": ["三十天", "发票", "包装"], "contexts": texts("三十天内", "需要发票")}, 2 / 3),
    ("context_precision", {"sources": ["a"], "contexts": ranked("abac"), "card": {"top_k": 3}}, 2 / 3),
    ("context_precision", {"gold": ["发票"], "contexts": texts("需要发票", "天气很好")}, 1 / 2),
    (
        "context_relevancy",
        {
            "question": "What is the refund?",
            "gold": ["5 days"],
            "contexts": texts("A refund is easy. It takes 5 days. The sky is blue."),
        },
        2 / 3,
    ),
    ("context_relevancy", {"question": "退货的期限是什么？", "contexts": texts("退货很容易。天是蓝的。")}, 1 / 2),
    (
        "entity_utilization",
        {"entities": ["Oslo", "oslo", "Bern"], "contexts": texts("x"), "fused_context": "Oslo"},
        1 / 2,
    ),
    (
        "entity_utilization",
        {"gold": ["北京", "上海", "广州"], "contexts": texts("北京和上海"), "fused_context": "北京"},
        1 / 2,
    ),
    ("mrr", {"sources": ["a"], "contexts": ranked("xya")}, 1 / 3),
    ("mrr", {"gold": ["发票"], "contexts": texts("天气", "发票")}, 1 / 2),
    ("mrr", {"sources": ["a#2"], "contexts": [{"text": "", "source": "a", "block": block} for block in "12"]}, 1 / 2),
    ("ndcg", {"sources": ["a", "b"], "contexts": ranked("aab"), "card": {"top_k": 3}}, 0.9197),
    ("ndcg", {"sources": {"甲": 3, "乙": 1, "丙": 0}, "contexts": ranked("乙甲丙")}, (1 + 3 * 0.63093) / (3 + 0.63093)),
    ("ndcg", {"gold": ["发票"], "contexts": texts("天气", "发票")}, 0.6309),
    ("context_diversity", {"contexts": texts(LONG, f"---\nid: 2\n---\n{LONG}", "y" + LONG[1:], "other")}, 2 / 4),
    ("context_diversity", {"contexts": texts("你好", "你好", "再见")}, 2 / 3),
    ("cross_doc_coverage", {"contexts": ranked("aabc")}, 3 / 5),
    ("cross_doc_coverage", {"contexts": ranked("甲乙丙丁戊己")}, 1),
    ("context_json_contamination", {"fused_context": 'Prose.\n{"id": 1}\n\nsource: a.md\nNote: this is prose.'}, 2 / 4),
    ("context_json_contamination", {"contexts": texts("正文。", "来源：手册", "他说：你好。", "---")}, 2 / 4),
    ("paper_hit", {"sources": ["r.md#top"], "contexts": ranked(["x", "r.md"])}, 1),
    ("paper_hit", {"sources": ["r.md"], "contexts": ranked(["r.md"]), "fused_context": "other"}, 0),
    ("paper_hit", {"sources": ["退货.md"], "fused_context": "根据退货政策"}, 1),
    ("paper_recall_at_k", {"sources": ["a#1"], "contexts": ranked("abaa"), "card": {"top_k": 2}}, 1 / 2),
    ("paper_recall_at_k", {"sources": ["甲"], "contexts": ranked("甲乙丙")}, 1 / 3),
    ("source_grounded", {"sources": ["r.md"], "citations": ["r.md#top"]}, 1),
    ("source_grounded", {"sources": ["r.md"], "answer": "There is no relevant source."}, 0),
    ("source_grounded", {"sources": ["r.md"], "answer": "30 days."}, 0.5),
    ("source_grounded", {"sources": ["退货.md"], "answer": "见《退货政策》。"}, 1),
    ("source_grounded", {"sources": ["退货.md"], "answer": "没有找到相关文档。"}, 0),
    ("stage2_latency_norm", {"timings": {"stage2": 6}}, 0.8),
    ("stage3_latency_norm", {"timings": {"stage3": 600}}, 0),
    (
        "stage4_latency_norm",
        {"step_totals": {"写作": {"count": 2, "seconds": 10}}, "card": {"timings": {"stage4": "写作"}}},
        0.75,
    ),
    ("end_to_end_norm", {"latency": 9}, 0.9),
    ("token_efficiency", {"expected": ["thirty days"], "answer": "You have thirty days."}, 2 / 4),
    ("token_efficiency", {"expected": ["明天"], "answer": "明天会下雨"}, 2 / 5),
    ("token_efficiency", {"expected": ["x"], "answer": "word " * 99}, 0.1),
    ("neo4j_query_norm", {"counters": {"neo4j_queries": 5}}, 0.75),
    ("pg_query_norm", {"trace_status": "complete", "card": {"counters": {"pg_queries": "sql"}}}, 1),
]


@pytest.mark.parametrize(("name", "given_", "score"), WORKED)
def test_worked_values(name, given_, score):
    assert measure(name, **given_) == pytest.approx(score, abs=5e-5)


def test_every_rule_metric_has_a_worked_value():
    assert len(METRICS) == 31
    assert {name for name, _, _ in WORKED} == RULES.keys() == {m.name for m in METRICS.values() if m.has_rule}


@pytest.mark.parametrize("name", RULES)
def test_absent_input_is_not_applicable(name):
    assert measure(name) is None


@pytest.mark.parametrize("name", ["context_recall", "context_precision", "mrr", "ndcg", "paper_hit"])
def test_finding_nothing_is_a_real_zero(name):
    assert measure(name, sources=["a"], gold=["x"], contexts=[]) == 0


WORDS = st.lists(st.sampled_from(["30", "days", "退", "货", "。", "{", "a", "The", "-", "三", "\n"]), max_size=8).map(
    " ".join
)
CHUNKS = st.lists(
    st.fixed_dictionaries({"text": WORDS | st.text(max_size=20), "source": st.sampled_from([None, *"abcd"])}),
    max_size=6,
)
GRADES = st.dictionaries(st.sampled_from("abcd"), st.integers(1, 3), min_size=1)


@given(CHUNKS, GRADES, st.lists(WORDS, max_size=3), WORDS)
def test_scores_are_in_range(contexts, sources, gold, answer):
    given_ = {
        "question": answer,
        "expected": gold,
        "sources": sources,
        "gold": gold,
        "contexts": contexts,
        "answer": answer,
    }
    assert all(0 <= (measure(name, **given_) or 0) <= 1 for name in RULES)


@given(GRADES, st.integers(1, 6))
def test_a_perfect_ranking_scores_exactly_one(sources, top_k):
    contexts = ranked(sorted(sources, key=sources.get, reverse=True))
    scores = [
        measure(n, sources=sources, contexts=contexts, card={"top_k": top_k})
        for n in ("ndcg", "mrr", "context_precision")
    ]
    assert scores == [1, 1, 1]


@given(CHUNKS, GRADES, st.lists(WORDS, min_size=1, max_size=3), st.integers(0, 6))
def test_an_irrelevant_chunk_never_raises_recall(contexts, sources, gold, position):
    padded = [*contexts[:position], {"text": "zzz"}, *contexts[position:]]
    for name in ("context_recall", "paper_recall_at_k", "mrr"):
        before, after = (measure(name, sources=sources, gold=gold, contexts=side) for side in (contexts, padded))
        assert before is None or after is None or after <= before
