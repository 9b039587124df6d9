import csv
import io
import json
import os
import re
import shutil
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect

from support.browser import serious_violations, watched_page
from support.project import contents
from support.rich import MARKUP


def built(project, out="site"):
    project.json("report", "--out", out)
    return project.folder / out


def test_the_same_records_give_the_same_bytes_and_every_link_leads_somewhere(rich):
    site = built(rich)
    assert contents(site) == contents(built(rich.clone_with_store("clone"), "elsewhere"))
    pages = {path: path.read_text(encoding="utf-8") for path in site.rglob("*.html")}
    for path, html in pages.items():
        for link in map(urlsplit, set(re.findall(r'<(?:a|link|script) [^>]*?(?:href|src)="([^"]+)"', html))):
            if not link.scheme:
                target = (path.parent / unquote(link.path)).resolve() if link.path else path
                assert target.is_file(), (path, link)
                assert not link.fragment or f'id="{link.fragment}"' in pages[target], (path, link)
    assert any("http://127.0.0.1:1/traces/t%2F1" in html for html in pages.values())
    assert rich.store_repo.git("rev-parse", "HEAD")[:9] in pages[site / "audit.html"]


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
    assert "did not face the same test" in next(
        site.glob(f"runs/{project.json('show')['run']}/compare.html")
    ).read_text(encoding="utf-8")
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


def test_from_the_overview_to_the_evidence_in_three_clicks(rich, page):
    page.goto((built(rich) / "index.html").as_uri())
    page.get_by_role("link", name="Latest run").click()
    page.locator("#grid li", has_text="退货").locator("a.cell.fail").last.click()
    attempt = page.locator("#a2")
    expect(attempt).to_contain_text("No cause can be suggested.")
    expect(attempt.get_by_text('differs from "退货"')).to_be_visible()
    attempt.locator("#a2-s2 summary").click()
    expect(attempt.get_by_text("user: 退货退货期限是三十天。")).to_be_visible()


def test_filters_live_in_the_url_and_arrows_walk_the_grid(rich, page):
    page.goto((built(rich) / "runs" / rich.json("show")["run"] / "index.html").as_uri())
    shown = page.locator("#grid li:visible .what a")
    expect(shown.first).to_have_text("leak")
    page.get_by_label("Verdict").select_option("fail")
    page.get_by_role("combobox", name="Tag").select_option("odd")
    page.get_by_label("Sort").select_option("rate")
    page.reload()
    assert urlsplit(page.url).query == "verdict=fail&tag=odd&sort=rate"
    expect(shown).to_have_text(["退货", MARKUP])
    shown.first.focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#a2")).to_contain_text("Overruled: fail")
    for query, expected in (
        ("layer=infrastructure", ["down"]),
        ("pending=tone", ["murky"]),
        ("criterion=tone", []),
        ("criterion=red", ["leak"]),
        ("q=FIN", ["fine"]),
    ):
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
        *site.glob("[cm]*/*.html"),
        latest / "index.html",
        latest / "compare.html",
        *cases,
    ]:
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        assert page.locator("main b, main img, main script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        assert page.locator(".scroll").evaluate_all("all => all.every(box => box.scrollWidth === box.clientWidth)"), (
            path
        )
        if path.name != "one-file.html":
            assert serious_violations(page) == [], path
    assert (MARKUP in page.locator("h1").inner_text(), faults) == (True, [])


def test_one_file_holds_a_whole_run(rich, page, tmp_path):
    rich.json("report", "latest", "--html", "run.html")
    page.goto(shutil.move(rich.folder / "run.html", tmp_path / "alone.html").as_uri())
    page.get_by_label("Verdict").select_option("red line")
    page.locator("#grid li:visible a.cell").last.click()
    expect(page.locator("details:target")).to_contain_text("leak SECRET")
