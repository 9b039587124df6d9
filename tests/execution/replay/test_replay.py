"""A run that is answered from another: what it sends, what it says of that, and when it goes live."""

import json
import os
import shutil
import sys
import time
from xml.etree import ElementTree

import pytest

from giteval.engine.run import recordings
from giteval.execution.replay import marking
from support.replaying import DONE, parted
from support.server import chat, error, verdict

ONE_RESULT = ('f"RESULT: {order} has left"', 'f"RESULT: {order} " + ("is late" if order == "a" else "has left")')


def test_an_unchanged_agent_sends_nothing_and_each_attempt_keeps_its_own_replies(shop):
    first = shop.accept()
    shop.edit("def finish", "# A refactoring.\ndef finish")
    ran = shop.replay("--gate")
    assert (ran["sent"], ran["gate"]["verdict"], ran["gate"]["p_fall"]) == (0, "no_change", 1)
    assert shop.answers(ran) == shop.answers(first)
    assert len(set(shop.answers(ran))) == 4
    assert sorted(shop.project.calls()) == ["a"] * 4 + ["b"] * 4
    counts = {key: ran["replay"][key] for key in ("of", "whole", "live", "replayed_requests", "spent", "divergences")}
    assert counts == {"of": first["run"], "whole": 4, "live": 0, "replayed_requests": 8, "spent": 0, "divergences": []}
    assert ran["replay"]["saved"] == ran["spend"]["cost"] == first["spend"]["cost"] == pytest.approx(0.8)
    assert (ran["spend"]["latency"], ran["replay"]["latency"]) == ({}, first["spend"]["latency"])
    for attempt in shop.project.attempts(ran["run"]):
        assert (attempt["replayed"]["last_drawn_in"], attempt["tools"]) == (first["run"], ["lookup"])
        assert "latency" not in attempt
    assert shop.project.verifies()


def test_an_attempt_is_live_from_its_first_different_request_and_every_output_says_where(shop):
    shop.accept()
    shop.edit(*ONE_RESULT)
    project = shop.project
    shown = project.cli("run", "suite.yaml", "--replay", "baseline", "--gate", "--markdown", "c.md", "--junit", "j.xml")
    assert (shown.code, len(shop.server.requests)) == (0, 8 + 2)
    project.json("report")
    [page] = (path.read_text(encoding="utf-8") for path in project.folder.glob("giteval-report/**/*/compare.html"))
    counts = "2 attempts replayed whole and 2 went live"
    near_the_top = [shown.out, project.cli("show", "latest").out, project.cli("gate").out, project.read("c.md"), page]
    for text in near_the_top:
        plain = text.replace("\\", "").replace("<code>", "`").replace("</code>", "`")
        assert plain.count(counts) == 1
        assert "6 requests replayed and 2 sent; $0.200 spent and $0.600 saved; the oldest reply was under a" in plain
        assert "2 attempts in 1 case: the result of `lookup` changed (a)" in plain
        assert "- RESULT: a has left" in plain
        assert "+ RESULT: a is late" in plain
    properties = ElementTree.fromstring(project.read("j.xml")).iter("property")
    assert counts in next(one.get("value") for one in properties if one.get("name") == "replay")
    assert counts in project.store_repo.git("log", "-1")
    assert "2 replayed, 2 live" in project.cli("log").out
    assert "Live after 1 replayed request" in project.cli("show", "latest", "--case", "a").out


@pytest.mark.parametrize(
    ("old", "new", "what", "sent"),
    [
        ("Be brief.", "Be kind.", "one line of the system prompt changed", 8),
        ('"model": "scripted"', '"model": "other"', "the model changed", 8),
        ('"model": "scripted"', '"model": "scripted", "temperature": 0', "`temperature` in the request is new", 8),
        ('{"name": "lookup"}', '{"name": "lookup", "description": "Finds it."}', "the tool `lookup` changed", 8),
        ('"content": question', '"content": "Hi, " + question', "the user's message changed", 8),
        ('"/chat/completions"', '"/chat/completions?region=eu"', "the model's address changed", 8),
        ("    return finish(", "    ask(messages)\n    return finish(", "a request to the model is new", 4),
        (
            "    while calls",
            '    ask(messages)\n    return "Done"\n    while calls',
            "a request to the model is no longer sent",
            0,
        ),
    ],
)
def test_what_changed_is_named(shop, old, new, what, sent):
    shop.accept()
    shop.edit(old, new)
    ran = shop.replay()
    assert (parted(ran), ran["sent"]) == ([(4, what)], sent)
    assert not ran["replay"]["divergences"][0]["is_volatile"]


def test_a_diff_is_text_in_every_output(shop):
    shop.accept()
    shop.edit("Be brief.", "``` <script>alert(1)</script> \\x1b[31m @all")
    shown = shop.project.cli("run", "suite.yaml", "--replay", "baseline", "--gate", "--markdown", "c.md").out
    shop.project.json("report")
    assert ("alert(1)" in shown, "\x1b" in shown + shop.project.read("c.md")) == (True, False)
    assert "````diff\n- Be brief.\n+ ``` <script>" in shop.project.read("c.md")
    assert not any(
        b"<script>alert" in page.read_bytes() for page in shop.project.folder.glob("giteval-report/**/*.html")
    )


def test_a_request_that_means_the_same_is_the_same(shop):
    shop.edit('"model": "scripted"', '"model": "scripted", "top_p": 1.0')
    shop.edit('"/chat/completions"', '"/chat/completions?a=1&b=2&key=first-key-1"')
    shop.edit(
        "        messages.append(message)",
        "        calls[0]['id'] = os.urandom(9).hex()\n        messages.append(message)",
    )
    shop.accept()
    shop.edit('"top_p": 1.0', '"stream": False, "top_p": 1, "seed": None')
    shop.edit("a=1&b=2&key=first-key-1", "key=another-key-22&b=2&a=1")
    shop.edit("json=body", "content=json.dumps(body, indent=2, sort_keys=True)")
    assert shop.replay()["sent"] == 0


@pytest.mark.parametrize(
    ("value", "is_volatile"),
    [
        ("__import__('datetime').datetime.now().isoformat()", True),
        ("str(__import__('time').time())", True),
        ("str(__import__('uuid').uuid4())", True),
        ("'Due on 2019-03-0' + open('day').read()", False),
    ],
)
def test_a_time_or_a_random_id_in_a_prompt_is_said_to_be_the_only_change(shop, value, is_volatile):
    shop.edit('"content": SYSTEM}', f'"content": SYSTEM + "\\n" + {value}}}')
    shop.project.write("day", "1")
    shop.accept()
    shop.project.write("day", "2")
    [group] = shop.replay()["replay"]["divergences"]
    assert (group["is_volatile"], "only in a time or a random id" in group["text"]) == (is_volatile, is_volatile)
    assert [line[0] for line in group["diff"]] == ["-", "+"]


def test_calls_made_at_once_may_come_in_any_order(shop):
    shop.project.agent(
        shop.project.read("agent.py")
        + """
import asyncio, time
def one(question, word, wait):
    time.sleep(wait)
    return ask([{"role": "user", "content": word}, {"role": "tool", "content": question}])["content"]

async def answer(question):
    waits = (0, 0.05)
    return " ".join(await asyncio.gather(*(asyncio.to_thread(one, question, *pair) for pair in zip("xy", waits))))
"""
    )
    first = shop.accept()
    shop.edit("(0, 0.05)", "(0.05, 0)")
    ran = shop.replay()
    assert (ran["sent"], shop.answers(ran)) == (0, shop.answers(first))


def test_a_protocol_that_is_not_read_is_replayed_and_what_it_saved_is_unknown(shop):
    shop.server.script = lambda request: {"response": shop.model.says("it")}
    shop.project.agent(
        """
        import os, httpx
        def ask(prompt):
            address = os.environ["OPENAI_BASE_URL"] + "/api/generate"
            return httpx.post(address, json={"model": "m", "prompt": prompt}).json()["response"]
        def answer(question):
            return ask(ask(question) + " Go on.")
        """
    )
    shop.accept()
    assert shop.replay()["sent"] == 0
    shop.edit("Go on.", "More.")
    ran = shop.replay()
    assert (ran["sent"], parted(ran), ran["replay"]["saved"]) == (4, [(4, "`prompt` in the request changed")], None)


def test_a_try_that_failed_is_not_replayed(shop):
    shop.edit(
        "    return reply.raise",
        "    if reply.status_code == 429:\n        return ask(messages)\n    return reply.raise",
    )
    limited = [error(429)]
    shop.server.script = lambda request: limited.pop() if limited else shop.model(request)
    shop.accept()
    ran = shop.replay()
    assert (ran["sent"], ran["replay"]["replayed_requests"], parted(ran)) == (0, 8, [])


def test_an_attempt_with_no_usable_recording_is_live_and_the_others_replay(shop):
    shop.suite(["a", "b", "c", "d"], attempts=1)
    first = shop.accept()
    project = shop.project
    attempts = {attempt["case"]: attempt for attempt in project.attempts()}
    project.json("erase", "--matching", "Done with b", "--yes", "--reason", "Asked")
    shutil.rmtree(project.store / ".git/giteval", ignore_errors=True)
    (project.store / "runs" / first["run"] / "traffic" / f"{attempts['a']['traffic'][:16]}.json").unlink()
    shop.suite(["a", "b", "c", "d", "e"], attempts=1)
    ran = shop.replay()
    assert (ran["sent"], parted(ran)) == (6, [(2, "missing"), (1, "erased")])
    assert not any(b"Done with b" in data for path, data in project.files().items() if first["run"] in path.parts)


def test_erasing_a_case_takes_its_recording_and_leaves_the_others(shop):
    first = shop.accept()
    shop.project.json("erase", "--case", "a", "--yes", "--reason", "Asked")
    assert not any(b"Done with a" in data for data in shop.project.files().values())
    shop.suite(["b"])
    assert shop.replay(source=first["run"])["sent"] == 0


def test_erasing_a_run_takes_its_replies_from_the_runs_that_replayed_them(shop):
    first = shop.project.run()
    shop.replay(source=first["run"])
    shop.project.json("erase", "--run", first["run"], "--yes", "--reason", "Asked")
    assert not any(b"Done with" in data for data in shop.project.files().values())


def test_attempts_that_are_reused_are_neither_replayed_nor_live(shop):
    shop.accept()
    shop.suite(["a", "b", "c"])
    replay = shop.replay("--reuse", "baseline")["replay"]
    assert (replay["whole"], replay["live"], replay["spent"]) == (0, 2, pytest.approx(0.4))


def test_a_stream_that_was_not_read_to_its_end_is_cut(shop):
    shop.project.agent(
        """
        import os, httpx
        def answer(question):
            body = {"model": "scripted", "stream": True, "messages": [{"role": "user", "content": question}]}
            with httpx.stream("POST", os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body):
                return "Done"
        """
    )
    shop.accept()
    ran = shop.replay()
    assert (ran["sent"], parted(ran)) == (4, [(4, "cut")])


def test_a_request_from_a_bare_thread_keeps_the_attempt_from_counting_as_replayed(shop):
    shop.suite(["a"], attempts=1)
    shop.accept()
    side = "    (side := __import__('threading').Thread(target=ask, args=[messages])).start()\n    side.join()\n"
    shop.edit("    return finish(", f"{side}    return finish(")
    ran = shop.replay()
    assert (ran["sent"], ran["replay"]["whole"], parted(ran)) == (1, 0, [(1, "unseen")])


def test_a_call_to_a_model_that_is_not_heard_keeps_the_attempt_from_counting_as_replayed(shop):
    shop.edit(
        "def answer(question):\n", "def answer(question, session):\n    with session.step('model', 'local'): pass\n"
    )
    shop.accept()
    ran = shop.replay()
    assert (ran["sent"], ran["replay"]["whole"], parted(ran)) == (0, 0, [(4, "unseen")])


def test_replies_age_from_when_they_were_made_however_often_they_are_replayed(shop, monkeypatch):
    first = shop.accept()
    second = shop.replay()
    third = shop.replay(source=second["run"])
    assert third["sent"] == 0
    assert third["replay"]["oldest_reply"] == second["replay"]["oldest_reply"] < second["started_at"]
    assert {attempt["replayed"]["last_drawn_in"] for attempt in shop.project.attempts(third["run"])} == {first["run"]}
    later = recordings.datetime.fromisoformat(first["started_at"]) + recordings.timedelta(days=15)
    monkeypatch.setattr(recordings, "now", later.isoformat)
    assert parted(shop.replay(source=third["run"])) == [(4, "old")]
    shop.suite(replay={"max_age": "3w"})
    assert shop.replay(source=None)["sent"] == 0
    assert shop.replay("--no-replay", source=None)["replay"] is None


def test_nothing_more_is_replayed_once_a_live_reply_names_another_model(shop):
    shop.suite(["a", "b", "c"], attempts=1, policy={"concurrency": 1, "max_cost": 1})
    shop.accept()
    shop.edit(*ONE_RESULT)
    shop.model.model = "scripted-0915"
    ran = shop.replay()
    assert (ran["sent"], parted(ran)) == (5, [(1, "the result of `lookup` changed"), (2, "model")])
    # Nor after a resume.
    shop.suite(["a", "b", "c"], attempts=1, policy={"concurrency": 1, "max_cost": 0.1})
    assert shop.replay(code=3)["sent"] == 1
    shop.suite(["a", "b", "c"], attempts=1, policy={"concurrency": 1})
    assert parted(shop.project.json("resume", "latest")) == parted(ran)


def test_what_is_replayed_does_not_count_against_the_budget_and_a_resume_replays_too(shop):
    shop.suite(["b", "a", "c"], policy={"concurrency": 1})
    shop.accept()
    shop.suite(["b", "a", "c"], policy={"concurrency": 1, "max_cost": 0.1, "max_tokens": 120})
    assert shop.replay()["replay"]["whole"] == 6
    shop.edit(*ONE_RESULT)
    stopped = shop.replay(code=3)
    assert (stopped["replay"]["whole"], stopped["replay"]["live"], stopped["sent"]) == (1, 1, 1)
    shop.suite(["b", "a", "c"])
    shop.project.json("seal", "latest")
    resumed = shop.project.json("resume", "latest")
    assert (resumed["replay"]["whole"], resumed["replay"]["live"], len(shop.server.requests)) == (4, 2, 12 + 2)


def test_a_replay_that_is_killed_is_resumed_from_the_same_recordings(shop):
    shop.suite(policy={"concurrency": 1})
    shop.edit(
        "    return text", "    if os.environ.get('DIES') and 'take 3' in text:\n        os._exit(9)\n    return text"
    )
    first = shop.accept()
    assert shop.project.process("run", "suite.yaml", "--replay", "baseline", env=os.environ | {"DIES": "1"}).code == 9
    resumed = shop.project.json("resume", "latest", "--replace-unknown")
    assert (resumed["replay"]["whole"], len(shop.server.requests), shop.project.verifies()) == (4, 8, True)
    assert list(filter(None, shop.answers(resumed))) == shop.answers(first)


def test_the_judge_is_not_asked_again_about_the_answers_of_the_replayed_run(shop):
    shop.server.script = lambda request: shop.model(request) if "tools" in request.body else verdict(1)
    shop.suite(criteria=[{"id": "polite", "judge": "It is polite."}], judge=shop.server.judge())
    first = shop.project.run(code=0)
    ran = shop.replay(source=first["run"])
    assert (first["judge_spend"]["calls"], ran["judge_spend"]["calls"], ran["sent"], ran["passes"]) == (4, 0, 0, 4)


def test_a_simulated_user_is_replayed_too(shop):
    said = iter(f"Now order {number}" for number in range(99))

    def script(request):
        if request.body["model"] != "customer":
            return shop.model(request)
        return chat("[DONE]" if len(request.body["messages"]) > 4 else next(said))

    shop.server.script = script
    user = {"model": "openai/customer", "goal": "Ask twice."}
    shop.suite([{"id": "talk", "simulated_user": user}])
    first = shop.accept()
    ran = shop.replay()
    assert (ran["sent"], ran["replay"]["replayed_requests"]) == (0, 2 * (3 + 4))
    was, now = (
        [[(t["user"], t["answer"]) for t in a["turns"]] for a in shop.project.attempts(r["run"])] for r in (first, ran)
    )
    assert was == now
    shop.edit("    return text", "    return text + '!'")
    assert parted(shop.replay()) == [(2, "for the simulated user, the user's message changed")]


def test_a_model_agent_is_replayed(shop):
    shop.server.script = lambda request: chat(shop.model.says("it"))
    shop.suite(agent={"model": "openai/scripted", "prompt": "Be brief."})
    first = shop.accept()
    ran = shop.replay()
    assert (ran["sent"], shop.answers(ran), ran["replay"]["saved"]) == (0, shop.answers(first), pytest.approx(0.4))
    shop.suite(agent={"model": "openai/scripted", "prompt": "Be kind."})
    assert parted(shop.replay()) == [(4, "one line of the system prompt changed")]


def test_a_change_of_any_address_that_a_model_agent_may_use_is_another_request(shop, monkeypatch):
    shop.server.script = lambda request: chat(shop.model.says("it"))
    shop.suite(agent={"model": "openai/scripted", "prompt": "Be brief."})
    shop.accept()
    monkeypatch.setenv("OPENAI_API_BASE", f"{shop.server.url}/elsewhere")
    assert shop.replay()["sent"] == 4
    assert "elsewhere" not in json.dumps(shop.project.records("traffic"))


def test_a_schemas_definition_is_compared_whatever_its_name(shop):
    shop.edit('{"name": "lookup"}', '{"name": "lookup", "parameters": {"$defs": {"headers": {"type": "string"}}}}')
    shop.accept()
    shop.edit('"string"', '"object"')
    assert parted(shop.replay()) == [(4, "the tool `lookup` changed")]


def test_what_a_tool_cost_is_spent_even_where_the_model_has_no_price(shop):
    shop.edit(
        "def answer(question):\n",
        "def answer(question, session):\n    session.step('tool', 'map', output='x', cost=1)\n",
    )
    shop.suite(prices={})
    shop.accept()
    assert shop.replay()["replay"]["spent"] == 4


def test_what_was_spent_is_unknown_where_the_replayed_part_of_a_stated_cost_is(shop):
    shop.edit("    return text", "    return {'answer': text, 'cost': 1}")
    shop.suite(["a"], prices={})
    shop.accept()
    shop.edit(*ONE_RESULT)
    replay = shop.replay()["replay"]
    assert (replay["live"], replay["spent"], replay["saved"]) == (2, None, None)


@pytest.mark.parametrize("how", ["isolate", "proxy"])
def test_an_agent_in_another_process_is_replayed(shop, warm_workers, how):
    shop.project.write("main.py", "import sys, agent\nprint(agent.answer(sys.stdin.read()))")
    agents = {"isolate": {"python": "agent.py:answer", "isolate": True}}
    agents["proxy"] = {"command": [sys.executable, "main.py"], "capture": "proxy"}
    shop.suite(
        [{"id": "a", "input": "a"}, {"id": "b", "input": "I am ann.lee@posteo.de"}], agent=agents[how], attempts=1
    )
    shop.accept()
    shop.edit(*ONE_RESULT)
    ran = shop.replay()
    assert (ran["sent"], ran["replay"]["whole"], parted(ran)) == (1, 1, [(1, "the result of `lookup` changed")])
    assert shop.project.json("replay", "baseline", "--case", "b")["replayed_requests"] == 2
    assert shop.project.json("replay", "baseline", "--case", "a", code=3)["refused"]
    assert len(shop.server.requests) == 4 + 1


@pytest.mark.parametrize("agent", ["off", "http"])
def test_an_agent_that_is_not_heard_says_so_and_runs_live(shop, agent):
    if agent == "http":
        shop.server.script = lambda request: {"answer": "Done"}
    shop.suite(agent={"http": shop.server.url} if agent == "http" else {"python": "agent.py:answer", "capture": "off"})
    shop.accept()
    ran = shop.replay()
    assert (ran["sent"] >= 4, parted(ran)) == (True, [(4, "unheard")])
    assert "giteval cannot hear this agent" in shop.project.cli("show", "latest").out


def test_keeping_only_the_traces_of_failures_keeps_no_recording_unless_the_suite_replays(shop):
    shop.suite(policy={"keep_traces": "failures"})
    shop.accept()
    assert (shop.project.records("traffic"), parted(shop.replay())) == ([], [(4, "not_kept")])
    assert shop.replay(source="latest")["sent"] == 0


def test_checks_on_time_read_the_recorded_waits_and_the_agents_own_time(shop, monkeypatch):
    shop.server.script = lambda request: time.sleep(0.1 * ("slow" in json.dumps(request.body))) or shop.model(request)
    limits = {"slow": 0.15, "quick": 0.3}
    cases = [
        {"id": n, "input": n, "criteria": [{"id": "t", "check": "max_latency", "value": v}]} for n, v in limits.items()
    ]
    shop.suite(cases, attempts=1, criteria=DONE, gate={"max_latency_increase": 0.01, "strict": True})
    first = shop.accept()
    ran = shop.replay("--gate")
    assert [case["verdict"] for case in ran["cases"]] == [case["verdict"] for case in first["cases"]]
    assert ran["cases"][0]["verdict"] == "fail"
    monkeypatch.setattr(marking, "_SLACK_SECONDS", 0)
    shop.edit("    return text", "    __import__('time').sleep(max(0.4, 2 * SLOWEST))\n    return text")
    shop.edit("SLOWEST", str(first["spend"]["latency"]["max"]))
    slower = shop.replay("--gate", code=1)
    assert (slower["sent"], slower["passes"]) == (0, 0)
    assert "limit_broken" in [finding["kind"] for finding in slower["gate"]["findings"]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"replay": "baseline"}, "must be `true`, `false` or a mapping"),
        ({"replay": {"max_age": "a fortnight"}}, "such as 30d"),
        ({"agent": {"python": "agent.py:answer", "record": ["https://api.shop.example/v1"]}}, "no scheme or path"),
        ({"agent": {"python": "agent.py:answer", "record": "shop", "capture": "off"}}, "hears nothing"),
        ({"agent": {"command": ["true"], "record": ["shop"]}}, "`record` is for a python"),
    ],
)
def test_a_bad_key_is_refused_with_its_place(shop, keys, message):
    shop.suite(**keys)
    said = shop.project.refused("run", "suite.yaml")
    assert said.startswith("suite.yaml:")
    assert message in said
