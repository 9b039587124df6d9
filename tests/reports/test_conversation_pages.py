from playwright.sync_api import expect

from giteval.reports.site.model import case_name
from support.reviewing import serving

BOOK = {"name": "book", "args": {"flight": "HAT1", "bags": 0, "seat": "2A"}}
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Book it."}]


def asks(number, name, **args):
    call = {"id": str(number), "function": {"name": name, "arguments": args}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": str(number), "content": "ok"}]


MESSAGES = [
    *ASKED,
    *asks(1, "book", flight="HAT9", bags=1, seat="2A"),
    {"role": "assistant", "content": "Which flight?"},
    {"role": "user", "content": "HAT1, <b>please</b>."},
    *asks(2, "search"),
    *asks(3, "book", flight="HAT1", bags=1, seat="2A"),
    {"role": "assistant", "content": "**Booked.**"},
]


def record(project, value=(BOOK,), **criterion):
    criteria = [{"id": "calls", "check": "tool_calls", "value": list(value), "red_line": True, **criterion}]
    project.recorded({"a": [{"messages": MESSAGES}]}, cases=[{"id": "a", "input": ASKED}], criteria=criteria)


def test_recorded_messages_read_as_a_conversation_that_marks_the_call_of_the_reason(project, page):
    record(project)
    with serving(project) as site:
        site.open(page, case_name("a"))
        expect(page.locator(".facts .speaker")).to_have_text(["System", "User"])
        talk = page.get_by_role("list", name="Conversation")
        expect(talk.locator(".speech.user .words")).to_have_text(["HAT1, <b>please</b>."])
        expect(talk.locator(".markdown strong")).to_have_text("Booked.")
        expect(page.locator(".notes")).to_contain_text("the nearest is call 3")
        page.locator(".notes").get_by_role("link", name="Go to call 3 (book: other arguments)").click()
        named = page.locator(".call.named:target")
        expect(named).to_be_in_viewport()
        expect(named.locator("mark")).to_have_text(["bags=1"])
        expect(named).to_contain_text("expects bags=0")
        expect(page.get_by_role("row", name="other arguments")).to_contain_text("Call 3")
        site.open(page, "review")
        expect(page.locator(".question .speaker")).to_have_text(["System", "User"])
        expect(page.locator(".reply strong")).to_have_text("Booked.")
    shown = project.cli("show", "latest", "--case", "a").out
    assert "user: HAT1" in shown
    assert 'call 3: book(bags=1, flight="HAT1", seat="2A") ← other arguments, by calls' in shown


def test_a_call_that_is_out_of_order_is_not_shown_as_a_match(project, page):
    record(project, ["search", {"name": "book", "args": {"flight": "HAT9"}}], match="in_order")
    project.json("report", "latest", "--html", "run.html")
    page.goto((project.folder / "run.html").as_uri())
    expect(page.get_by_role("row", name="out of order")).to_contain_text("Call 1")
    expect(page.locator(".call.named")).to_contain_text("Call 1")
