"""The review queue and the blind sample, one card at a time."""

import pytest
from playwright.sync_api import expect

from support.browser import serious_violations
from support.reviewing import FUSED, reviews, ruling, serving
from support.server import verdict

SLOW = {"timeout": 30_000}
LONG = "\n\n".join(f"**Point {number}.** Some words." for number in range(120))


def shown(page):
    return page.locator("#queue > li:visible")


def left(page, count):
    expect(page.locator("#left")).to_have_text(f"{count} left", **SLOW)


def judged(project, server, answers, score=lambda answer: 0.6):
    server.script = lambda request: verdict(score(request.shown("answer")))
    return project.recorded(answers, judge=server.judge(), criteria=[{"id": "tone", "judge": "Is it polite?"}])


@pytest.mark.parametrize("size", [(1280, 800), (390, 780)])
def test_a_key_rules_on_the_one_card_that_shows_however_far_it_is_read(project, server, tab, size):
    judged(project, server, {"first": [LONG], "second": [f"{LONG} More."]})
    tab.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    with serving(project) as site:
        site.open(tab, "review")
        card = shown(tab)
        for part in (card.locator(".question"), card.locator("strong").first, card.get_by_role("button", name="Fail")):
            expect(part).to_be_in_viewport()
        assert serious_violations(tab) == []
        tab.keyboard.press("End")
        expect(card.locator(".markdown p").last).to_be_in_viewport()
        tab.evaluate("scrollTo(0, 1e6)")
        expect(card.locator("form")).to_contain_text("first attempt 1, on tone")
        tab.keyboard.type("f too long\n")
        expect(tab.locator("#status")).to_contain_text("Failed first, attempt 1, on tone. Committed as", **SLOW)
        expect(shown(tab)).to_contain_text("question second")
    assert reviews(project) == {"first": ("fail", "too long")}


def test_typing_never_rules_and_no_key_is_lost_to_a_save(queued, tab):
    keys = tab.keyboard
    with serving(queued) as site:
        site.open(tab, "review")
        expect(shown(tab).get_by_text(FUSED, exact=True)).to_be_visible()
        for text in ("fine answer", "FINE ANSWER", "Fine", "poor", "a stray pass"):
            keys.type(f"{text}\n")
            expect(shown(tab).get_by_label("Reason")).to_have_value(text)
            expect(tab.locator(".chosen")).to_have_count(0)
            shown(tab).get_by_label("Reason").fill("")
            keys.press("Escape")
        for key in ("Control+f", "Alt+p"):
            keys.press(key)
        expect(tab.locator(".chosen")).to_have_count(0)
        keys.type("jjJ")
        tab.reload()
        expect(shown(tab)).to_contain_text("c4")
        keys.type("kkk")

        held = []
        tab.route("**/api/review", held.append)
        for _ in range(3):
            keys.down("f")
        keys.up("f")
        keys.type(" Rude")
        keys.press("Shift+Enter")
        shown(tab).get_by_label("Reason").dispatch_event("keydown", {"key": "Enter", "isComposing": True})
        left(tab, 7)
        # The second Enter finds no verdict, and "P" is how Caps Lock sends it.
        keys.type("\n\nP good\nf wrong ")
        expect(tab.locator("#left")).to_have_text("5 left, saving…")
        [request] = held
        tab.unroute("**/api/review")
        keys.type("price\n")
        left(tab, 4)
    assert request.request.post_data_json["case"] == "c1"
    assert reviews(queued) == {"c1": ("fail", "Rude"), "c2": ("pass", "good"), "c3": ("fail", "wrong price")}


def test_undo_puts_back_the_judgment_and_the_card(queued, tab):
    with serving(queued) as site:
        site.open(tab, "review")
        tab.keyboard.type("f One\nf Two\n")
        tab.keyboard.press("Control+z")
        left(tab, 6)
        assert reviews(queued) == {"c1": ("fail", "One")}
        expect(shown(tab)).to_contain_text("c2")
        tab.keyboard.type("p\n")
        left(tab, 5)
        tab.goto(f"{site.origin}audit.html")
        expect(tab.get_by_role("row", name="took back")).to_contain_text("c2, attempt 1, tone: taken back")
    assert reviews(queued) == {"c1": ("fail", "One"), "c2": ("pass", "Two")}
    assert "nothing to undo" in queued.refused(*ruling("latest", "c3", "undo"))
    assert queued.verifies()


def test_a_label_can_be_taken_back(queued, tab):
    queued.json("review", "latest", "--sample", 2)
    with serving(queued) as site:
        site.open(tab, "sample")
        tab.keyboard.type("f\n")
        tab.get_by_role("button", name="Undo").click()
        left(tab, 2)
        assert queued.json("show")["corrected"]["waiting"] == 2
        tab.keyboard.type("p\np\n")
        left(tab, 0)
    assert queued.json("show")["corrected"]["attempts"]["rate"] == 1


def test_a_card_rules_only_on_what_it_shows(project):
    calls = {"tool_calls": [{"name": "wipe", "args": {}}]}
    replies = [{"answer": answer, "latency": at, **calls} for at, answer in enumerate(("Done.", "Sorry.", "Done."))]
    project.recorded({"a": replies}, criteria=[{"check": "not_tool_called", "value": "wipe", "red_line": True}])
    queue = project.json("review", "latest")["queue"]
    assert [(item["answer"], item["attempts"]) for item in queue] == [("Done.", [1, 3]), ("Sorry.", [2])]


def test_blind_labels_calibrate_the_judge_from_the_page(project, server, tab):
    answers = {f"c{n}": [f"{'Thanks' if n % 2 else 'Go away'} {n}"] for n in range(20)}
    judged(project, server, answers, lambda answer: int("Thanks" in answer))
    with serving(project) as site:
        site.open(tab, "index")
        tab.get_by_role("button", name="Calibrate the judge on tone").click()
        expect(tab.locator("form .unsaved")).to_contain_text("Label a random sample first.", **SLOW)
        tab.get_by_label("Why accept this run?").fill("Model-labelled.")
        tab.get_by_role("button", name="Set as baseline").click()
        expect(tab.locator(".actions .unsaved")).to_contain_text("has passed no calibration", **SLOW)
        assert "--" not in "".join(tab.locator(".unsaved").all_inner_texts())

        asked = project.json("review", "latest", "--sample", 20)["sample"]
        rows = (f"{a['case']},1,tone,{'pass' if 'Thanks' in a['answer'] else 'fail'}\n" for a in asked)
        project.write("labels.csv", "case,attempt,criterion,label\n" + "".join(rows))
        project.json("review", "latest", "--sample", 20, "--import", "labels.csv")
        project.json(*ruling("latest", "c1", "fail"))
        site.open(tab, "sample")
        tab.get_by_role("button", name="Calibrate the judge on tone").click()
        expect(tab.get_by_text("Kappa is 1.0")).to_be_visible(**SLOW)
    assert project.json("calibrate", "suite.yaml", "--criterion", "tone")["examples"] == 20
    assert project.json("baseline", "set", "latest")["waived"] == []


def test_a_word_moves_no_card_and_a_slip_can_be_corrected(queued, tab):
    keys = tab.keyboard
    with serving(queued) as site:
        site.open(tab, "review")
        left(tab, 7)
        keys.type("just wrong")
        shown(tab).get_by_role("button", name="Fail").click()
        keys.type("fp fine")
        shown(tab).locator(".beside dt").first.click()
        keys.type("for once\nf")
        keys.press("Backspace")
        expect(shown(tab).locator(".chosen")).to_have_count(0)
        keys.press("Escape")
        keys.type("f bad\np")
        keys.press("Control+z")
        keys.type("p good\n")
        left(tab, 4)
    assert reviews(queued) == {"c1": ("fail", "just wrong"), "c2": ("pass", "fine for once"), "c3": ("pass", "good")}


def test_what_the_server_missed_is_never_counted_as_done(queued, tab):
    queued.json("review", "latest", "--sample", 3)
    with serving(queued) as site:
        site.open(tab, "sample")
        left(tab, 3)
        tab.keyboard.type("f\n")
        left(tab, 2)
        tab.route("**/api/label", lambda route: route.fulfill(status=200, body="cut off"))
        tab.keyboard.press("Control+z")
        expect(shown(tab)).to_contain_text("Not undone, so your fail still holds")
        left(tab, 2)
        tab.keyboard.type("jp\n")
        expect(tab.locator("#unsaved")).to_contain_text("Not saved")
        tab.unroute("**/api/label")
        tab.reload()
        tab.get_by_role("button", name="Open it").click()
        tab.keyboard.press("Enter")
        left(tab, 1)
    assert sorted(label["verdict"] for label in queued.records("label")) == ["fail", "pass"]
