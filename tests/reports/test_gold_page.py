import re

import httpx
import pytest
import yaml
from playwright.sync_api import expect

from giteval.suites.files.tables import ReadOptions, read_rows
from support.browser import serious_violations
from support.reviewing import serving
from support.traffic import chat, imported, otlp, save, trace

HOSTILE = "</textarea><script>alert(1)</script> <b>3<4"


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def test_a_person_walks_the_open_cases_and_the_suite_then_runs(project, page):
    calls = [("find", {"order": 7}, "found"), ("refund", {"order": 7}, "ok")]
    traces = [
        trace(1, "Refund it", "Refunded.", calls),
        trace(2, HOSTILE, "14 days"),
        trace(3, "Junk"),
        trace(4, "Be kind"),
    ]
    dropped = imported(project, otlp(*traces)).cases[2]["id"]
    project.write("suite.yaml", project.read("suite.yaml").replace("cases:", "cases:  # mine"))
    commits = project.git("rev-list", "--all")
    with serving(project, project.folder / "suite.yaml") as site:
        page.goto(site.url)
        expect(page.locator("h1")).to_contain_text("4 left")
        assert serious_violations(page) == []
        page.get_by_label("find(").uncheck()
        page.get_by_label("passes if it").select_option("exact_match")
        press(page, "Keep both")
        expect(page.locator(".speech.user")).to_contain_text(HOSTILE)
        page.get_by_label("The right answer").fill("30 days")
        page.reload()
        page.get_by_label("passes if it").select_option("mentions")
        press(page, "Save what I wrote")
        before = project.read("suite.yaml"), project.read("suite.answers.jsonl")
        press(page, "Drop it")
        press(page, "Undo")
        assert (project.read("suite.yaml"), project.read("suite.answers.jsonl")) == before
        press(page, "Drop it")
        page.get_by_label("Or a rubric").fill("It is kind.")
        press(page, "Keep that it made no call")
        expect(page.locator("main")).to_contain_text("Every case of suite.yaml has something that decides it.")
    text = project.read("suite.yaml")
    gold = [
        {key: case[key] for key in case.keys() - {"id", "input", "metadata"}} for case in yaml.safe_load(text)["cases"]
    ]
    assert gold == [
        {
            "expected": "Refunded.",
            "expected_tools": [{"name": "refund", "args": {"order": 7}}],
            "criteria": [{"id": "right-answer", "check": "exact_match"}, {"id": "right-calls", "check": "tool_calls"}],
        },
        {"expected": "30 days", "criteria": [{"id": "right-answer", "check": "mentions"}]},
        {
            "expected_tools": [],
            "criteria": [
                {"id": "right-calls", "check": "tool_calls", "match": "exact"},
                {"id": "rubric", "judge": "It is kind."},
            ],
        },
    ]
    assert "cases:  # mine" in text
    assert dropped not in project.read("suite.answers.jsonl")
    assert project.git("rev-list", "--all") == commits
    assert imported(project, None).result["cases"] == 0
    passing = ",".join(case["id"] for case in yaml.safe_load(text)["cases"][:2])
    assert [case["verdict"] for case in project.run("--cases", passing, code=1)["cases"]] == ["pass", "fail"]


class Desk:
    """The page's form, sent as its script does."""

    def __init__(self, site):
        self.origin, token = site.url.partition("/gold.html")[0], site.url.partition("#token=")[2]
        self.host = self.origin.rpartition("/")[0]
        self.headers = {"Origin": self.host, "X-Giteval-Token": token}

    def form(self, query=""):
        html = httpx.get(f"{self.origin}/gold.html{query}").text
        return dict(re.findall(r'<input type="hidden" name="(suite|case|mark)" value="([^"]*)"', html))

    def send(self, form, **fields):
        return httpx.post(f"{self.host}/api/gold", json=form | fields, headers=self.headers)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cases.csv", "Question,Reference\r\nfirst,1\r\nsecond,\r\nthird,\r\n"),
        ("cases.jsonl", '{"question":"first","reference":1}\n{"question":"second"}\n{"question":"third"}\n'),
        ("cases.json", '[{"question":"first","reference":1},{"question":"second"},{"question":"third"}]'),
        ("cases.yaml", "- {question: first, reference: 1}\n- question: second\n  reference:\n- question: third\n"),
    ],
)
def test_it_writes_the_files_own_column_and_adds_no_criterion_that_the_suite_has(bare, name, text):
    bare.write(name, text.encode())
    suite = bare.suite(name, criteria=[{"check": "number"}])
    with serving(bare, suite) as site:
        desk = Desk(site)
        assert "cannot use that answer" in desk.send(desk.form(), choice="written", answer="many").text
        assert "write the right answer" in desk.send(desk.form(), choice="written").text
        assert desk.send(desk.form(), choice="written", answer="2").status_code == 200
        assert desk.send(desk.form(), choice="drop").status_code == 200
        assert desk.form() == {}
    rows = read_rows(bare.folder / name, ReadOptions(), len)
    assert [list(row.values()) for row in rows] == [["first", "1"], ["second", "2"]]
    save(bare, "log.jsonl", [chat("Unlike the others", "Yes.")])
    adding = "import", "log.jsonl", "--from", "production", "--into", "suite.yaml"
    assert bare.json(*adding)["cases"] == 1
    with serving(bare, suite) as site:
        assert Desk(site).send(Desk(site).form(), choice="drop").status_code == 200
    assert bare.json(*adding)["cases"] == 0


def test_a_form_is_refused_once_its_case_has_changed_or_without_the_token(bare):
    suite = bare.suite([{"id": "a", "input": "One"}], criteria=[])
    with serving(bare, suite) as site:
        desk = Desk(site)
        form = desk.form()
        assert httpx.post(f"{desk.host}/api/gold", json=form, headers={"Origin": desk.host}).status_code == 403
        assert "no such suite" in desk.send(form, suite="../other.yaml", choice="drop").text
        assert "calls are unknown" in desk.send(form, choice="calls").text
        bare.suite([{"id": "a", "input": "Two"}], criteria=[])
        before = suite.read_bytes()
        assert "has changed" in desk.send(form, choice="written", answer="1").text
        assert suite.read_bytes() == before


def test_cases_that_only_a_shared_rubric_decides_are_walked_on_request(project):
    project.recorded({"a": ["yes"]})
    project.suite([{"id": "a", "input": "One"}], criteria=[{"check": "not_contains", "value": "sorry"}])
    with serving(project) as site:
        desk = Desk(site)
        desk.origin = site.origin.rstrip("/")
        assert (desk.form(), desk.form("?shared=1")["case"]) == ({}, "a")
