import csv
import io
import json
import os
import re
import shutil
from urllib.parse import unquote, urlsplit

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from support.browser import chromium, chromium_path, watched_page
from support.server import chat, verdict

MARKUP = "</script><b>3<4</b><img src=x onerror=alert(1)>'\""
AGENT = f"""
def answer(q, session):
    found = [{{"text": "退货期限是三十天。" + {MARKUP!r}, "source": "returns.md", "block": "1"}}]
    session.step("retrieval", {MARKUP!r}, input=q, output=found)
    with session.step("model", "llm", input=[{{"role": "user", "content": q + found[0]["text"]}}], cost=0.001):
        if session.models["reason"] == "weak" and q in ("down", "crash"):
            raise ConnectionError("refused") if q == "down" else KeyError(q)
    worse = {{"退货": "退货期限是九十天", "leak": "leak SECRET", {MARKUP!r}: {MARKUP!r} + " wrong", "murky": "hmm"}}
    text = worse.get(q, q) if session.models["reason"] == "weak" else q
    return {{"answer": text, "citations": ["returns.md#1"], "trace_id": "t/1"}}
"""


@pytest.fixture
def rich(project, server):
    """A baseline, a calibration, a swap, a review and a conclusion, with every state of an attempt but one."""
    server.script = lambda request: chat("?") if request.shown("answer") == "hmm" else verdict(1, MARKUP)
    project.write("docs/returns.md", "退货期限是三十天。")
    project.agent(AGENT)
    cases = [
        {"id": q, "input": q, "expected": q, "tags": ["odd" if n % 2 else MARKUP]}
        for n, q in enumerate(("fine", "退货", "leak", "down", "crash", MARKUP))
    ]
    cases.append({"id": "murky", "input": "murky", "expected": ["murky", "hmm"], "sources": ["returns.md"]})
    criteria = [
        {"id": "ok", "check": "equals"},
        {"id": "red", "check": "not_contains", "value": "SECRET", "red_line": True},
        {"id": "tone", "judge": MARKUP},
    ]
    project.suite(
        cases,
        agent={"python": "agent.py:answer", "models": {"reason": "strong"}},
        attempts=2,
        criteria=criteria,
        collection="docs",
        judge=server.judge(),
        metrics=["A10", "D"],
        policy={"replacements": 0},
        trace_url="http://127.0.0.1:1/traces/{trace_id}",
    )
    project.json("swap", "suite.yaml", "--role", "reason", "weak", "strong", code=3)
    project.json("baseline", "set", "latest", "--allow-uncalibrated", "--reason", MARKUP)
    project.run("--model", "reason=weak")
    project.json(
        "review",
        "latest",
        "--case",
        MARKUP,
        "--attempt",
        2,
        "--criterion",
        "ok",
        "--verdict",
        "pass",
        "--reason",
        MARKUP,
    )
    project.json("conclude", "latest", "--case", "leak", "--layer", "prompt", "--reason", MARKUP)
    project.write("other.yaml", project.read("suite.yaml").replace("openai/scripted", "openai/other"))
    project.lines("gold.jsonl", [{"input": MARKUP, "answer": MARKUP, "label": "fail"}])
    project.json("calibrate", "other.yaml", "--criterion", "tone", "--gold", "gold.jsonl", code=1)
    return project


def built(project, out="site"):
    project.json("report", "--out", out)
    return project.folder / out


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_same_records_give_the_same_bytes_and_every_link_leads_somewhere(rich):
    site = built(rich)
    assert contents(site) == contents(built(rich.clone("clone"), "elsewhere"))
    pages = {path: path.read_text(encoding="utf-8") for path in site.rglob("*.html")}
    for path, html in pages.items():
        for link in map(urlsplit, set(re.findall(r'<(?:a|link|script) [^>]*?(?:href|src)="([^"]+)"', html))):
            if not link.scheme:
                target = (path.parent / unquote(link.path)).resolve() if link.path else path
                assert target.is_file(), (path, link)
                assert not link.fragment or f'id="{link.fragment}"' in pages[target], (path, link)
    assert any("http://127.0.0.1:1/traces/t%2F1" in html for html in pages.values())
    assert rich.git("rev-parse", "HEAD")[:9] in pages[site / "audit.html"]


def test_a_second_build_redoes_only_what_changed(project):
    first = project.recorded({"a": ["yes"]})
    site = built(project)
    assert project.json("report", "--out", "site")["written"] == 0
    page = site / "runs" / first["run"] / "index.html"
    os.utime(page, (0, 0))
    project.recorded({"a": ["no"], "b": ["yes"]})
    project.json("report", "--out", "site")
    assert page.stat().st_mtime == 0
    project.json("baseline", "set", first["run"])
    project.json("judge", first["run"])
    assert contents(built(project)) == contents(built(project, "anew"))
    assert "Cross-scene" in next(site.glob(f"runs/{project.json('show')['run']}/compare.html")).read_text(
        encoding="utf-8"
    )
    assert 'class="break"' in (site / "index.html").read_text(encoding="utf-8")


def test_the_site_never_overwrites_a_folder_of_the_users(project):
    project.write("site/index.html", "mine")
    assert "holds other files" in project.refused("report", "--out", "site")
    assert "inside the store" in project.refused("report", "--out", "eval-data/site")


def test_huge_answers_leave_pages_small_and_the_full_text_reachable(project):
    project.recorded({"a": [f"{n} " + "long text " * 100_000 + "END" for n in range(5)]})
    site = built(project)
    assert max(page.stat().st_size for page in site.rglob("*.html")) < 100_000
    [case] = site.glob("runs/*/case-*.html")
    record = re.search(r'Preview of [\d,]+ characters. <a href="([^"]+)"', case.read_text(encoding="utf-8"))[1]
    assert json.loads((case.parent / record).read_bytes())["answer"].endswith("END")


def test_csv_keeps_a_formula_as_text(project):
    project.recorded({"a": ["=2+3", "-1", "你好,\n再见"]})
    project.json("report", "latest", "--csv", "run.csv")
    rows = list(csv.DictReader(io.StringIO((project.folder / "run.csv").read_bytes().decode("utf-8-sig"))))
    assert [(row["answer"], row["criterion.ok.verdict"]) for row in rows] == [
        ("'=2+3", "fail"),
        ("'-1", "fail"),
        ("你好,\n再见", "fail"),
    ]


@pytest.fixture
def browser():
    if not chromium_path() and not os.environ.get("CI"):
        pytest.skip("needs Chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    faults = []
    yield watched_page(browser, faults)
    assert faults == []


def test_from_the_overview_to_the_evidence_in_three_clicks(rich, page):
    page.goto((built(rich) / "index.html").as_uri())
    page.get_by_role("link", name="Latest run").click()
    page.locator("#grid li", has_text="退货").locator("a.cell.fail").last.click()
    attempt = page.locator("#a2")
    expect(attempt).to_contain_text("Suggested:")
    expect(attempt.get_by_text('differs from "退货"')).to_be_visible()
    attempt.locator("#a2-s2 summary").click()
    expect(attempt.get_by_text("user: 退货退货期限是三十天。")).to_be_visible()


def test_filters_live_in_the_url_and_arrows_walk_the_grid(rich, page):
    page.goto((built(rich) / "runs" / rich.json("show")["run"] / "index.html").as_uri())
    shown = page.locator("#grid li:visible .what a")
    expect(shown.first).to_have_text("leak")
    page.get_by_label("Verdict").select_option("fail")
    page.get_by_label("Tag").select_option("odd")
    page.get_by_label("Sort").select_option("rate")
    page.reload()
    assert urlsplit(page.url).query == "verdict=fail&tag=odd&sort=rate"
    expect(shown).to_have_text(["退货", MARKUP])
    shown.first.focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#a2")).to_contain_text("Overruled: fail")
    for query, expected in (("layer=infrastructure", ["down"]), ("criterion=tone", ["murky"]), ("q=FIN", ["fine"])):
        page.goto(re.sub(r"case-.*|index.html.*", f"index.html?{query}", page.url))
        expect(shown).to_have_text(expected)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_every_kind_of_page_is_accessible_fits_and_shows_markup_as_text(rich, browser, scheme, width):
    site, faults = built(rich), []
    rich.json("report", "latest", "--html", "site/one-file.html")
    latest = site / "runs" / rich.json("show")["run"]
    cases = [path for path in latest.glob("case-*") if "Overruled" in path.read_text(encoding="utf-8")]
    page = watched_page(browser, faults, color_scheme=scheme, viewport={"width": width, "height": 800})
    for path in [
        *site.glob("*.html"),
        *site.glob("[cs]*/*.html"),
        latest / "index.html",
        latest / "compare.html",
        *cases,
    ]:
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        assert page.locator("main b, main img, main script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        if path.name != "one-file.html":
            violations = Axe().run(page, options={"preload": False}).response["violations"]
            assert [
                (v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")
            ] == [], path
    assert (MARKUP in page.locator("h1").inner_text(), faults) == (True, [])


def test_one_file_holds_a_whole_run(rich, page, tmp_path):
    rich.json("report", "latest", "--html", "run.html")
    page.goto(shutil.move(rich.folder / "run.html", tmp_path / "alone.html").as_uri())
    page.get_by_label("Verdict").select_option("red line")
    page.locator("#grid li:visible a.cell").last.click()
    expect(page.locator("details:target")).to_contain_text("leak SECRET")


@pytest.fixture
def served(rich):
    process = rich.spawn("serve", "--json")
    try:
        yield json.loads(process.stdout.readline())["url"]
    finally:
        process.terminate()
        process.communicate()


def test_reviews_by_keyboard_and_conclusions_show_up_in_git_log(rich, served, page):
    page.goto(served)
    page.get_by_role("link", name="Latest run").click()
    page.get_by_role("link", name="Walk the review queue").click()
    expect(page.locator("#queue > li").first).to_be_focused()
    for keys, left in (("jf", 1), ("p", 0)):
        page.keyboard.type(keys + "Model-labelled, just fine.")
        page.keyboard.press("Enter")
        expect(page.locator("#queue > li")).to_have_count(left, timeout=30_000)
    assert [line.split()[0] for line in rich.git("log", "-2", "--format=%s").split("\n")] == ["Review", "Review"]
    assert sum(j.get("reason") == "Model-labelled, just fine." for j in rich.records("judgment")) == 4

    page.get_by_role("link", name="Back to the run").click()
    expect(page.locator("#grid li", has_text="murky")).to_contain_text("2/2")
    page.get_by_role("link", name="crash").click()
    page.locator("#a1").get_by_role("button", name="Conclude for the case").click()
    expect(page.locator("#a1")).to_contain_text("Concluded: model", timeout=30_000)
    assert rich.git("log", "-1", "--format=%s").endswith("model for 2 attempts")


def test_a_baseline_is_set_from_the_browser(rich, served, page):
    rich.run()
    page.goto(served)
    page.get_by_role("link", name="Latest run").click()
    page.get_by_label("Why accept this run?").fill("Model-labelled.")
    page.get_by_label("Waive the missing calibration").check()
    page.get_by_role("button", name="Set as baseline").click()
    expect(page.get_by_text("Accepted by Test Model")).to_be_visible(timeout=30_000)
    assert len(rich.git("tag").split()) == 2


def test_the_server_guards_its_writes_and_serves_only_the_site(rich, served):
    origin, token = served.split("/#token=")
    head, shown = rich.git("rev-parse", "HEAD"), rich.json("show")
    body = {
        "run": f"{shown['run']}@{shown['parent']}",
        "case": "fine",
        "attempts": "1",
        "criterion": "ok",
        "verdict": "fail",
        "reason": "x",
    }
    good = {"Origin": origin, "X-Giteval-Token": token}
    with httpx.Client(base_url=origin, trust_env=False) as client:
        assert (origin.startswith("http://127.0.0.1:"), token in client.get("/").text) == (True, False)
        assert client.get("/", headers={"Host": "evil.example"}).status_code == 403
        for headers in (
            {"Origin": origin},
            {"X-Giteval-Token": token},
            good | {"Origin": "http://evil.example"},
            good | {"X-Giteval-Token": "x"},
        ):
            assert client.post("/api/review", json=body, headers=headers).status_code == 403
        assert "only the newest revision" in client.post("/api/review", json=body, headers=good).text
        assert client.post("/api/review", json=[], headers=good).status_code == 409
        assert client.get("/" + "..%2f" * 8 + str(rich.folder / "suite.yaml")).status_code == 404
    assert rich.git("rev-parse", "HEAD") == head
