import json

import pytest
import yaml

from giteval.suites.importers.peers import read_peer_file

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
FIND, PAY, LOG = {"name": "find", "args": {"orderId": "7"}}, {"name": "pay", "args": {"sum": 2}}, {"name": "log"}


def turn(said, reference=None, calls=(), **others):
    content = {"parts": [{"text": "Hm.", "thought": True}, {"text": reference}]}
    asked = {"parts": [{"text": said, "inline_data": None}]}
    return {"user_content": asked, "final_response": content, "intermediate_data": {"tool_uses": calls}, **others}


def rubric(name, kind):
    return {"rubric_id": name, "rubric_content": {"text_property": f"It is {name}."}, "type": kind}


def read(bare, content, name="set.evalset.json", config=None):
    if config:
        bare.write("test_config.json", json.dumps(config))
    bare.write(name, json.dumps(content))
    return read_peer_file(bare.folder / name, None, {})


def verdicts(project, case, *replies):
    project.recorded({case["id"]: list(replies)}, cases=[case], criteria=[])
    return [row["verdict"] for row in project.json("show", "--case", case["id"])["rows"]]


def test_the_public_sets_pass_with_the_agent_that_they_describe(project, public_data):
    file = public_data / "peer-cases/adk-order-query.test.json"
    assert project.json("import", file, "--out", "new.yaml")["untranslated"] == []
    [case] = yaml.safe_load(project.read("new.yaml"))["cases"]
    turns = [
        {"answer": t["final_response"]["parts"][0]["text"], "tool_calls": t["intermediate_data"]["tool_uses"]}
        for t in json.loads(file.read_bytes())["eval_cases"][0]["conversation"]
    ]
    lazy = [*turns[:2], turns[2] | {"tool_calls": turns[2]["tool_calls"][:-1]}, turns[3]]
    assert verdicts(project, case, {"turns": turns}, {"turns": lazy}) == ["pass", "fail"]
    [older] = read_peer_file(public_data / "peer-cases/adk-older-form.test.json", None, {}).cases
    assert (older["expected"], older["expected_tools"][0]["args"]["status"]) == (
        "I have set the device_3 status to off.",
        "OFF",
    )


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        (1.0, "pass fail fail fail"),
        ({"threshold": 1, "matchType": "IN_ORDER"}, "pass pass fail fail"),
        ({"threshold": 1, "match_type": "ANY_ORDER"}, "pass pass pass fail"),
        ({"threshold": 1, "ignore_args": True}, "pass fail fail pass"),
    ],
)
def test_calls_match_as_the_configuration_says(project, settings, wanted):
    content = {"eval_cases": [{"eval_id": "a", "conversation": [turn("Pay", calls=[FIND, PAY])]}]}
    imported = read(project, content, config={"criteria": {"tool_trajectory_avg_score": settings}})
    made = ([FIND, PAY], [FIND, LOG, PAY], [PAY, LOG, FIND], [FIND, {"name": "pay", "args": {"sum": 3}}])
    assert imported.untranslated == []
    assert verdicts(project, imported.cases[0], *({"answer": "", "tool_calls": c} for c in made)) == wanted.split()


def test_the_older_forms_give_the_same_case(bare):
    use = {"tool_name": "find", "tool_input": {"orderId": "7"}}
    data = [
        {"query": "Hi", "expected_tool_use": [], "reference": "Hello"},
        {"query": "Find 7", "expected_tool_use": [use], "reference": "Found"},
    ]
    today = {"eval_id": "a", "conversation": [turn("Hi", "Hello"), turn("Find 7", "Found", [FIND])]}
    [case] = read(bare, {"eval_cases": [today]}).cases
    assert read(bare, data, "a.test.json").cases == read(bare, [{"name": "a", "data": data}]).cases == [case]
    assert [[c["value"] for c in t["criteria"]] for t in case["turns"]] == [[[], "Hello"], [[FIND], "Found"]]


def test_camel_case_events_and_an_image(bare):
    calls = [{"functionCall": {"name": "adk_request_confirmation"}}, {"functionCall": FIND}]
    written = {
        "userContent": {"parts": [{"text": "What?"}, {"inlineData": {"mimeType": "image/png", "data": PNG}}]},
        "finalResponse": {"parts": [{"text": "A dot"}]},
        "intermediateData": {"invocationEvents": [{"author": "a", "content": {"parts": calls}}]},
    }
    [case] = read(bare, {"eval_cases": [{"evalId": "a", "conversation": [written]}]}).cases
    assert (case["id"], case["expected"], case["expected_tools"]) == ("a", "A dot", [FIND])
    assert case["input"][0]["content"][1] == {"inline_data": {"mime_type": "image/png", "data": PNG}}


def test_rubrics_scenarios_and_what_is_left_out(bare):
    cases = [
        {
            "eval_id": "a",
            "conversation": [turn("Hi", "Hello", rubrics=[rubric("frugal", "TOOL_USE_QUALITY")]), turn("Bye", "Bye")],
            "rubrics": [rubric("direct", "TRAJECTORY_QUALITY")],
            "session_input": {"app_name": "shop", "state": {"tier": 1}},
            "final_session_state": {"tier": 2},
        },
        {"eval_id": "b", "conversation_scenario": {"starting_prompt": "Hi", "conversation_plan": "Book a room."}},
        {"eval_id": "c", "conversation": "torn"},
    ]
    criteria = {
        "final_response_match_v2": 0.5,
        "rubric_based_final_response_quality_v1": {"threshold": 1, "rubrics": [rubric("kind", None)]},
        "safety_v1": 0.8,
    }
    imported = read(bare, {"eval_cases": cases}, config={"criteria": criteria})
    first, second = imported.cases
    seen = [(c["id"], c.get("sees")) for c in (*first["turns"][0]["criteria"], *first["criteria"])]
    assert seen == [("reference", None), ("kind", None), ("frugal", "tool_calls"), ("direct", "tool_calls")]
    assert (second["turns"], second["simulated_user"]["goal"]) == ([{"user": "Hi"}], "Book a room.")
    words = ("`threshold`", "safety_v1", "`state`", "final_session_state", "`conversation` is not a list")
    for entry, word in zip(imported.untranslated, words, strict=True):
        assert word in entry


def test_a_table_of_queries_is_no_conversation(bare):
    rows = [{"query": "a", "reference": "b"}, {"query": "c", "reference": "d"}]
    assert [case["input"] for case in read(bare, rows, "rows.json").cases] == ["a", "c"]
