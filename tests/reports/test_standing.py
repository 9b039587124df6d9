"""What the pages say of a run's verdict, its acceptance and its reviews."""

import re

import pytest
from markupsafe import Markup
from playwright.sync_api import expect

from giteval.reports.site.markup import rendered
from giteval.reports.site.model import case_name
from support.reviewing import reviews, ruling, serving
from support.server import verdict
from support.team import Origin

SLOW = {"timeout": 30_000}
GOOD, BAD = {"a": ["yes"] * 6, "b": ["yes"] * 6}, {"a": ["yes"] * 6, "b": ["no"] * 6}


def pages(project, *options):
    project.json("report", *options)
    return lambda path: Markup(project.read(f"giteval-report/{path}.html")).striptags()


def regressed(project):
    project.recorded(GOOD)
    project.json("baseline", "set", "latest")
    return project.recorded(BAD)["run"]


def test_an_accepted_regression_is_never_shown_as_no_change(project):
    run = regressed(project)
    project.json("baseline", "set", "latest", "--reason", "Cheaper")
    said = "Regressed, accepted by Test Model"
    ended = project.cli("gate", "--markdown", "../comment.md")
    assert (ended.code, ended.out.partition("\n")[0], said in ended.out) == (0, "REGRESSED, ACCEPTED s", True)
    assert project.read("../comment.md").startswith("## s: regressed, accepted;")
    assert [project.json("gate")[key] for key in ("verdict", "verdict_unaccepted")] == ["no_change", "regressed"]
    own = [f"runs/{run}/index", f"runs/{run}/compare", "audit"]
    page = pages(project)
    for text in map(page, ["index", *own]):
        assert (said in text, "no change " in text.replace("no change that", "")) == (True, False)
    project.recorded(GOOD)
    project.json("baseline", "set", "latest")
    assert all(said in text for text in map(pages(project), own))


@pytest.mark.parametrize("flags", [("--cases", "a"), ("--cases", "a", "--attempts", 1), ("--param", "x=1")])
def test_the_overview_keeps_the_verdict_of_the_last_whole_run(project, flags):
    project.agent("def answer(question):\n    return question")
    project.suite(["a", "b"], attempts=6)
    project.run()
    project.json("baseline", "set", "latest")
    project.agent("def answer(question, session):\n    return question if session.params else 'a'")
    project.run(code=1)
    project.run(*flags, code=0)
    for options in ((), ("--last", 1)):
        lead = pages(project, *options)("index").partition("Runs ")[0]
        assert "s ↓ regressed Latest whole run: 1 failed, 1 passed of 2 cases" in lead
        assert re.search(r"Pass rate 50.0% .* \d{4}-\d\d-\d\d", lead)


def test_a_baseline_with_a_later_review_is_still_the_baseline(project):
    run = project.recorded({"a": ["yes"], "b": ["yes"]})["run"]
    project.json("baseline", "set", "latest")
    project.json(*ruling("latest", "a", "fail", criterion="ok"))
    page = pages(project)
    for text in map(page, ["index", f"runs/{run}/index", f"runs/{run}/compare"]):
        assert ("Accepted by Test Model" in text, "later review" in text, "cannot tell" in text) == (True, True, False)


def test_confirming_a_judge_blames_nobody(project, server):
    server.script = lambda request: verdict(0)
    run = project.recorded({"a": ["no"]}, judge=server.judge(), criteria=[{"id": "tone", "judge": "Polite?"}])["run"]
    project.json(*ruling("latest", "a", "fail"))
    [suggestion] = project.json("diagnose")["suggestions"]
    assert "judge" not in [finding["layer"] for finding in suggestion["evidence"]]
    page = pages(project)
    assert ("tone: confirmed fail" in page("audit"), "overruled" in page("audit")) == (True, False)
    assert "Confirmed: fail" in page(f"runs/{run}/{case_name('a')}")


def test_the_page_stays_on_the_attempt_that_was_overruled(project, tab):
    project.recorded({"a": ["no", "yes", "never"]})
    with serving(project) as site:
        site.open(tab, case_name("a"))
        first = tab.locator("#a1")
        first.get_by_text("Overrule or confirm").click()
        first.locator("[data-action=review]").get_by_label("Reason").fill("Model-labelled.")
        first.get_by_role("button", name="Pass").click()
        expect(first.get_by_text("Overruled: fail")).to_be_visible(**SLOW)
        expect(tab.locator("#a3")).not_to_have_attribute("open", "")


@pytest.fixture
def two_reviewers(tmp_path):
    origin = Origin(tmp_path)
    ours = origin.found()
    ours.suite(["a", "b", "c"])
    ours.run()
    ours.json("sync")
    theirs = origin.member("second")
    ours.json(*ruling("latest", "a", "fail", "Ours", criterion="ok"))
    theirs.json(*ruling("latest", "b", "fail", "Theirs", criterion="ok"))
    return ours, theirs


def test_setting_a_baseline_joins_both_reviews_and_its_steps_stay_until_done(two_reviewers, tab):
    ours, theirs = two_reviewers
    theirs.json("sync")
    ours.json("sync")
    with serving(ours) as site, pytest.MonkeyPatch.context() as here:
        here.chdir(ours.folder)
        site.open(tab, "index")
        expect(tab.get_by_text("reviewed in more than one clone")).to_be_visible()
        tab.get_by_label("Why accept this run?").fill("Model-labelled.")
        tab.get_by_role("button", name="Set as baseline").click()
        steps = tab.locator(".steps li")
        expect(steps).to_have_text(
            ["giteval sync", "git add suite.baseline", re.compile("git commit"), "git push"], **SLOW
        )
        assert ours.json("show", "baseline")["summary"]["fail"] == 2
        for act, count in ((lambda: ours.json("sync"), 3), (ours.commit_all, 1), (lambda: ours.git("push"), 0)):
            act()
            tab.reload()
            expect(steps).to_have_count(count)


def test_the_page_asks_who_is_right_where_two_reviewers_disagree(two_reviewers, tab):
    ours, theirs = two_reviewers
    theirs.json(*ruling("latest", "a", "pass", "Fine", criterion="ok"))
    theirs.json("sync")
    ours.json("sync")
    with serving(ours) as site:
        site.open(tab, "index")
        tab.get_by_label("Why accept this run?").fill("Model-labelled.")
        tab.get_by_role("button", name="Set as baseline").click()
        expect(tab.locator(".unsaved")).to_contain_text("choose who is right", **SLOW)
        assert "--" not in tab.locator(".unsaved").inner_text()
        tab.get_by_label("said pass (Fine)").check()
        tab.get_by_role("button", name="Join the reviews").click()
        expect(tab.get_by_text("reviewed in more than one clone")).to_have_count(0, **SLOW)
    assert reviews(ours) == {"a": ("pass", "Fine"), "b": ("fail", "Theirs")}


def test_a_join_keeps_an_undo(two_reviewers):
    ours, theirs = two_reviewers
    for clone in (theirs, ours):
        clone.json("sync")
    ours.json("review", "latest", "--join")
    for clone in (ours, theirs):
        clone.json("sync")
    ours.json(*ruling("latest", "a", "undo", criterion="ok"))
    theirs.json(*ruling("latest", "b", "undo", criterion="ok"))
    for clone in (theirs, ours):
        clone.json("sync")
    assert ours.json("review", "latest", "--join")["summary"]["pass"] == 3


def test_filters_and_the_picker_say_what_they_show(project, page):
    criteria = [{"id": "ok", "check": "equals"}, {"id": "cheap", "check": "max_cost", "value": 1}]
    answers = {"unknown": ["yes"], "bad": [{"answer": "no", "cost": 0}], "good": [{"answer": "yes", "cost": 0}]}
    runs = [project.recorded(answers, criteria=criteria)["run"] for _ in range(3)]
    project.json("report")
    site = (project.folder / "giteval-report").as_uri()
    page.goto(f"{site}/runs/{runs[0]}/index.html?sort=rate")
    expect(page.locator("#grid .what a")).to_have_text(["bad", "good", "unknown"])
    page.goto(f"{site}/runs/{runs[0]}/index.html?tag=gone")
    expect(page.locator("#shown")).to_have_text("0 of 3 cases")
    expect(page.get_by_label("Tag")).to_contain_text("gone (not in this run)")
    page.goto(f"{site}/compare.html")
    page.get_by_label("Before").select_option(runs[0])
    assert page.url.endswith(f"?before={runs[0]}&after={runs[2]}")


@pytest.mark.parametrize("text", ["**注意：**以下", "见**“条款”**一节", "これは**重要。**です"])
def test_emphasis_needs_no_spaces_in_chinese_or_japanese(text):
    assert ("<strong>" in rendered(text), "*" in rendered(text)) == (True, False)
    assert rendered("3 * 4 和 5 * 6") is None


def test_the_scorecards_totals_say_what_is_pending(project, server):
    server.script = lambda request: verdict(1) if "yes" in request.shown("answer") else {"choices": []}
    project.recorded({"a": ["yes"], "b": ["no"]}, judge=server.judge(retries=0), metrics=["answer_relevancy"])
    shown = project.cli("show").out
    assert re.search(r"Overall +1.000 \(1 pending\)", shown)
    assert re.search(r"\nAnswer +1.000 \(1 pending\)", shown)


@pytest.mark.parametrize("is_reviewed", [True, False])
def test_accepting_a_regression_again_does_not_hide_it(project, is_reviewed):
    run = regressed(project)
    project.json("baseline", "set", "latest")
    if is_reviewed:
        project.json(*ruling("latest", "b", "fail", criterion="ok"))
    project.json("baseline", "set", "latest")
    assert project.json("gate")["verdict_unaccepted"] == "regressed"
    for text in map(pages(project), ["index", f"runs/{run}/index", f"runs/{run}/compare"]):
        assert ("Regressed, accepted by" in text, "12 → 6 of 12" in text) == (True, True)


def test_a_run_that_cannot_be_accepted_has_no_form_for_it(project, tab):
    project.recorded(GOOD)
    project.run("--cases", "a")
    with serving(project) as site:
        site.open(tab, "index")
        expect(tab.get_by_text("This run cannot be the baseline: it covers only some")).to_be_visible()
        expect(tab.get_by_role("button", name="Set as baseline")).to_have_count(0)
        tab.goto(f"{site.origin}compare.html?before=nope")
        expect(tab.get_by_text("asks for a run that is not here: nope")).to_be_visible()


def test_a_product_is_no_emphasis():
    assert rendered("It costs 2*3*4 or a*b*c, and 2**3**4.") is None
    assert rendered("__注意：__以下 *is* un**believ**able") == (
        "<p><strong>注意：</strong>以下 <em>is</em> un<strong>believ</strong>able</p>\n"
    )


def test_the_overview_follows_the_variant_that_is_the_baseline(project):
    project.agent("def answer(question, session):\n    return question")
    project.suite(["a"], attempts=6)
    project.run("--param", "x=1")
    project.json("baseline", "set", "latest")
    project.agent("def answer(question, session):\n    return '?'")
    project.run("--param", "x=1", code=1)
    assert "s ↓ regressed Latest run" in pages(project)("index")
