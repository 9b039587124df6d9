"""`giteval replay`: one attempt again, with nothing stored and nothing sent."""

import subprocess

import pytest

from support.server import verdict


def again(shop, *arguments, code=0):
    return shop.project.json("replay", "baseline", "--case", "b", *arguments, code=code)


def test_it_prints_the_steps_and_the_verdicts_and_stores_nothing(shop):
    first = shop.accept()
    before = shop.project.files(), shop.project.store_repo.git("rev-parse", "HEAD"), len(shop.server.requests)
    assert again(shop, "--attempt", "2")["answer"] == shop.answers(first)[3]
    shown = shop.project.cli("replay", "baseline", "--case", "b").out
    for part in (
        "PASS b attempt 1",
        "model scripted (replayed)",
        'out: lookup({"order":"b"})',
        "PASS ok:",
        "Every request",
    ):
        assert part in shown
    assert before == (shop.project.files(), shop.project.store_repo.git("rev-parse", "HEAD"), len(shop.server.requests))


def test_a_request_that_differs_is_shown_and_sent_only_with_live(shop):
    shop.accept()
    shop.edit("has left", "is late")
    ended = shop.project.cli("replay", "baseline", "--case", "b")
    assert (ended.code, len(shop.server.requests)) == (3, 8)
    for part in (
        "Request 2 is the first that differs: the result of `lookup` changed",
        "+ RESULT: b is late",
        "--live",
    ):
        assert part in ended.out
    assert (again(shop, "--live")["divergence"]["request"], len(shop.server.requests)) == (2, 9)


@pytest.mark.parametrize(
    "call",
    [
        "httpx.get(URL)",
        "__import__('requests').get(URL)",
        "__import__('urllib.request').request.urlopen(URL)",
        "__import__('http.client').client.HTTPConnection(URL.split('/')[2]).request('GET', '/')",
    ],
)
def test_no_other_request_is_sent_even_by_a_tool_that_swallows_errors(shop, call):
    shop.accept()
    tool = f"    URL = os.environ['OPENAI_BASE_URL']\n    try:\n        {call}\n    except Exception:\n        pass\n"
    shop.edit("def lookup(order):\n", f"def lookup(order):\n{tool}")
    assert "127.0.0.1" in again(shop, code=3)["refused"]
    assert len(shop.server.requests) == 8


def test_an_attempt_that_got_by_without_a_refused_request_is_no_pass(shop):
    shop.accept()
    pool = "__import__('concurrent.futures').futures.ThreadPoolExecutor()"
    shop.edit(
        "    return text", f"    {pool}.submit(httpx.get, os.environ['OPENAI_BASE_URL']).exception()\n    return text"
    )
    found = again(shop, code=3)
    assert (found["state"], "127.0.0.1" in found["refused"], len(shop.server.requests)) == ("unknown", True, 8)
    shown = shop.project.cli("replay", "baseline", "--case", "b").out
    assert ("Answer:" in shown, "Every request" in shown) == (True, False)


def test_nothing_is_sent_while_the_agent_is_imported_or_when_the_process_exits(shop):
    shop.accept()
    ping = "httpx.get(os.environ['OPENAI_BASE_URL'])"
    shop.edit("def lookup", f"__import__('atexit').register(lambda: {ping})\ndef lookup")
    assert shop.project.process("replay", "baseline", "--case", "b", cold=True).code == 0
    shop.edit(f"__import__('atexit').register(lambda: {ping})", ping)
    assert "Pass --live" in shop.project.refused("replay", "baseline", "--case", "b")
    assert len(shop.server.requests) == 8


def test_the_judge_is_asked_only_about_a_new_answer_and_only_with_live(shop):
    shop.server.script = lambda request: shop.model(request) if "tools" in request.body else verdict(1)
    shop.suite(criteria=[{"id": "polite", "judge": "It is polite."}], judge=shop.server.judge())
    shop.accept()
    assert again(shop)["criteria"]["polite"]["verdict"] == "pass"
    shop.edit("    return text", "    return text + '!'")
    assert (again(shop, code=3)["state"], len(shop.server.requests)) == ("pending", 12)
    assert (again(shop, "--live")["state"], len(shop.server.requests)) == ("pass", 13)


@pytest.mark.parametrize(("line", "options", "code"), [("breakpoint()", [], 0), ("1 / 0", ["--pdb"], 1)])
def test_a_debugger_stops_in_the_agent_past_its_deadline(shop, line, options, code):
    shop.accept()
    shop.suite(agent={"python": "agent.py:answer", "isolate": True}, policy={"timeout": 0.001})
    shop.edit("    return text", f"    {line}\n    return text")
    process = shop.project.spawn("replay", "baseline", "--case", "b", *options, stdin=subprocess.PIPE)
    out, err = process.communicate("p text.upper()\nc\n", timeout=60)
    assert (process.returncode, "DONE WITH B" in err) == (code, True), out + err


def test_what_cannot_be_replayed_is_refused_with_the_fix(shop):
    shop.accept()
    assert "It has 1, 2" in shop.project.refused("replay", "latest", "--case", "a", "--attempt", "3")
    assert "no case 'c'" in shop.project.refused("replay", "latest", "--case", "c")
    shop.suite(agent={"http": shop.server.url})
    assert "Pass --live" in shop.project.refused("replay", "latest", "--case", "a")
