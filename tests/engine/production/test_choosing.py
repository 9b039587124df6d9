import random

import pytest

from support.traffic import chat, imported, logged, otlp, save, trace


@pytest.fixture
def export(bare):
    traces = [
        trace(1, "Refund it", calls=[("refund", {}, "ok")], feedback="down", stars=1, metadata={"plan": "Pro"}),
        trace(2, "Is it open?", feedback="up", stars=10),
        trace(3, "Cancel it", error="KeyError", feedback="down", stars=3),
        trace(4, "Who are you?"),
    ]
    save(bare, "traces.json", otlp(*traces, **{"deployment.environment": "prod"}))


@pytest.mark.parametrize(
    ("conditions", "asked"),
    [
        (["feedback=down"], ["Refund it", "Cancel it"]),
        (["feedback=down", "stars>=2"], ["Cancel it"]),
        (["feedback = DOWN|up", "environment=prod", "stars<3"], ["Refund it"]),
        (["feedback!=down"], ["Is it open?", "Who are you?"]),
        (["metadata.plan=pro"], ["Refund it"]),
        (["error=true"], ["Cancel it"]),
        (["tool=refund"], ["Refund it"]),
        (["input~who are"], ["Who are you?"]),
    ],
)
def test_where_filters_by_any_field(bare, export, conditions, asked):
    assert imported(bare, None, *(word for one in conditions for word in ("--where", one))).asked == asked


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ("fedback=down", "Did you mean 'feedback'?"),
        ("feedback=bad", '`feedback` has "down", "up"'),
        ("down", "FIELD=VALUE"),
    ],
)
def test_a_condition_that_finds_nothing_says_why(bare, export, condition, said):
    assert said in bare.refused("import", "traces.json", "--out", "s.yaml", "--where", condition)


def test_one_turn_that_meets_the_condition_brings_its_conversation(bare):
    session = {"session.id": "s"}
    traces = trace(1, "Refund it", **session), trace(2, "No!", feedback="down", **session), trace(3, "Other")
    assert imported(bare, otlp(*traces), "--where", "feedback=down").asked == [["Refund it", "No!"]]


@pytest.mark.parametrize(
    ("texts", "are_folded"),
    [
        (
            ["Where is my order?", "where is my order", "Hi, where is my order please??", "Where is my ordre? Thanks!"],
            True,
        ),
        (["Refund order 10442.", "Refund order #A-99107", "refund order 555"], True),
        (["Mail it to ann@shop.example", "Mail it to bo@corp.example"], True),
        (["My name is Jane Doe, is it open?", "My name is Omar Haddad, is it open?"], True),
        (["我的订单在哪里？", "我的订单在哪里"], True),
        (["Cancel my order", "Don't cancel my order", "Do not cancel my order"], False),
        (["From Paris to Rome", "From Rome to Paris"], False),
        (["What is 2+2?", "What is 2*2?", "What is 3+2?"], False),
        (["Is it typical?", "Is it atypical?"], False),
        (["Hi", "Thanks"], False),
        (["我的订单是在哪里发货的", "我的订单是从哪里发货的"], False),
        ([f"{'Answer from the policy. ' * 40}Question: {word}?" for word in ("returns", "shipping")], False),
    ],
)
def test_near_duplicates_are_folded_with_their_count(bare, texts, are_folded):
    made = logged(bare, [chat(text, "Yes.") for text in texts])
    assert [case["metadata"]["times_seen"] for case in made.cases] == ([len(texts)] if are_folded else [1] * len(texts))


def test_orders_that_the_agent_dealt_with_differently_stay_apart(bare):
    traces = [trace(n, f"Refund order {1000 + n}", calls=[("refund", {}, "ok")] * (n < 2)) for n in range(3)]
    assert [case["metadata"]["times_seen"] for case in imported(bare, otlp(*traces)).cases] == [2, 1]


def test_a_sample_is_varied_and_does_not_depend_on_the_order_of_the_export(bare):
    things = "shoes hats coats socks lamps desks chairs books pens mugs bags belts".split()  # noqa: SIM905
    common = [f"Where is my parcel with the {a} and {b}?" for a in things for b in things]
    rare = ["Can I pay in instalments?", "Delete my account", "Die Rechnung ist falsch"]
    traces = [trace(number, text) for number, text in enumerate([*common, *rare])]
    traces.append(trace(500, "Where is my parcel with the shoes and keys?", calls=[("escalate", {}, "ok")]))
    first = imported(bare, otlp(*traces), "--sample", "6")
    assert len(first.cases) == 6
    assert {*rare, "Where is my parcel with the shoes and keys?"} <= set(first.asked)
    random.Random(1).shuffle(traces)
    assert imported(bare, otlp(*traces), "--sample", "6", suite="again.yaml").cases == first.cases
    assert imported(bare, None, "--sample", "6").result["cases"] == 0
    assert imported(bare, None, "--sample", "9").cases[:6] == first.cases


def test_the_conversation_that_went_wrong_stands_for_its_duplicates_and_a_date_is_a_time(bare):
    rows = [
        chat("Open?", said, feedback=vote, ts=ts) for said, vote, ts in [("Yes.", "up", 1.7e9), ("Eh?", "down", 1.8e9)]
    ]
    assert [line["answer"] for line in logged(bare, rows).lines] == ["Eh?"]
    early = logged(bare, None, "--where", "ts<2026-05-01", "--where", "input~open", suite="early.yaml")
    assert [line["answer"] for line in early.lines] == ["Yes."]
