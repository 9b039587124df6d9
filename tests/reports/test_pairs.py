import re
import shutil
from html import unescape

import httpx
import pytest
from playwright.sync_api import expect

from giteval.engine.code import code_diffs, code_log
from giteval.reports.site import pairs
from support.isolation import copy_project, template_project
from support.reviewing import serving
from support.team import Origin

SUBJECT = "Cut <img src=x onerror=alert(1)> | `short` @everyone \x1b[31m"
ODD_NAME = "<b>|odd ```.txt"
KEY = "sk-proj-Zx81Qm4Tb7Lk2Wd9Rv5Ny3Hc6Jf0Ps8A"
PASSPHRASE = "Vt4mQ9zLw2Xk7RbN"
AGENT = "import helper\n\ndef answer(question):\n    return helper.shape(question)\n"


def text_of(path):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", path.read_text(encoding="utf-8"))).split())


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Run A is the baseline. Two commits lead to B, which regresses. C has an edit that is not committed."""
    with template_project(tmp_path_factory) as project:
        project.write("agent.py", AGENT)
        project.write("helper.py", "def shape(text):\n    return text\n")
        project.write("notes.txt", "first note\n")
        project.write("settings.cfg", "MODE=a\n")
        project.write(".gitignore", "__pycache__\n")
        project.suite(["a", "long"], env_file="settings.cfg", redact=[r"ACCT-\d+"])
        project.commit_all("Start")
        runs = [project.run()["run"]]
        project.json("baseline", "set", "latest")
        project.commit_all("Accept the first run")
        project.write("helper.py", "def shape(text):\n    return text[:2]\n")
        project.commit_all(SUBJECT)
        project.write("notes.txt", f"second note\n```\n{KEY} {PASSPHRASE} ACCT-90210\n")
        project.write("settings.cfg", f"MODE=hidden-mode\nSHOP_TOKEN={PASSPHRASE}\n")
        project.write(".env.local", "WORD=hidden-word\n")
        project.write(ODD_NAME, "<script>alert(1)</script>\n")
        project.write("model.bin", b"\0\1")
        project.write("huge.txt", b"x\n" * code_diffs.MOST_FILE_BYTES)
        project.write("long.txt", "".join(f"line {n}\n" for n in range(5000)))
        project.commit_all(f"Add notes with {KEY}")
        runs.append(project.run()["run"])
        project.write("helper.py", "def shape(text):\n    return text[:9]\n")
        project.write("output.txt", "nothing reads this")
        runs.append(project.run()["run"])
    return project, runs


@pytest.fixture
def runs(history):
    return history[1]


@pytest.fixture
def shop(bare, history):
    return copy_project(history[0], bare)


def test_every_output_names_the_commits_and_files_and_none_shows_a_secret(shop, runs):
    a, b, _ = runs
    shop.write(".git/info/attributes", "* diff=own\n")
    for key in ("diff.external", "diff.own.textconv", "diff.own.command"):
        shop.git("config", key, "touch ran; cat")
    code = shop.json("compare", a, b, "--markdown", "comment.md", "--html", "out/pair.html")["code"]
    newest, breaking = shop.git("log", "--format=%H", "--", "helper.py", "notes.txt").split()[:2]
    assert [commit["commit"] for commit in code["commits"]] == [newest, breaking]
    assert (code["to"], code["changed"], code["gap"]) == ({"commit": newest, "dirty": False}, True, None)
    unpinned = [".env.local", ODD_NAME, "huge.txt", "long.txt", "model.bin", "notes.txt", "settings.cfg"]
    assert [(f["path"], f["pinned"]) for f in code["files"]] == [("helper.py", True), *((n, False) for n in unpinned)]

    page, comment, terminal = text_of(shop.folder / "out/pair.html"), shop.read("comment.md"), shop.cli("compare", a, b)
    for output in (page, comment, terminal.out):
        assert f"{code['from']['commit'][:7]} → {newest[:7]}: 2 commits, 8 files changed" in output
        assert breaking[:7] in output
    for output in (page, comment, terminal.out, str(code)):
        assert not re.search(f"{KEY}|{PASSPHRASE}|\\b90210\\b|hidden-mode|hidden-word|\x1b", output)
    for words in ("+ return text[:2]", "+second note", "it is binary", "over 256 KiB", "more lines not shown"):
        assert words in page
    assert "Cut &lt;img src=x onerror=alert(1)&gt; \\| \\`short\\` @&#8288;everyone" in comment
    assert "-    return text\n+    return text[:2]\n" in comment
    assert "````diff\n--- notes.txt" in comment
    assert not (shop.folder / "ran").exists()


def test_reversed_diverged_and_long_histories_say_so(shop, runs, monkeypatch):
    a, b, _ = runs
    assert "The second run is of older code" in shop.cli("compare", b, a).out
    shop.git("checkout", "-q", "helper.py")
    shop.git("checkout", "-q", "-b", "other", shop.git("log", "-1", "--format=%H", "--grep=Accept the first"))
    shop.write("notes.txt", "another note\n")
    # Or on a quick machine it shares its second with the others, and the order is open.
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2099-01-01T00:00:00Z")
    shop.git("commit", "-qam", "Go another way")
    other = shop.run()["run"]
    monkeypatch.setattr(code_log, "MOST_COMMITS", 2)
    code = shop.json("compare", b, other, "--markdown", "comment.md")["code"]
    assert (code["gained"], code["dropped"], [c["dropped"] for c in code["commits"]]) == (1, 2, [False, True])
    assert re.search(r"(?s)have diverged.*\(dropped\) Add notes.*1 more not shown", shop.read("comment.md"))

    shop.json("compare", a, other, "--html", "pair.html")
    assert "the code changed, in files that the agent was not seen to use" in text_of(shop.folder / "pair.html")
    shop.json("report", other, "--html", "run.html")
    assert "The agent The code changed, in files that the agent was not seen to use: notes.txt" in text_of(
        shop.folder / "run.html"
    )


def test_an_edit_is_shown_only_once_it_is_committed_and_the_site_notices(shop, runs):
    _, b, c = runs
    code = shop.json("compare", b, c)["code"]
    assert (code["commits"], code["to"]["dirty"]) == ([], True)
    assert code["files"] == [{"path": "helper.py", "change": "changed", "pinned": True, "uncommitted": True}]
    page = shop.folder / f"site/pairs/{b}/{c}.html"
    shop.json("report", "--out", "site")
    assert ("what was run was never committed" in text_of(page), "text[:9]" in text_of(page)) == (True, False)
    shop.commit_all("Cut later")
    shop.json("report", "--out", "site")
    assert "+ return text[:9]" in text_of(page)


def test_a_shallow_clone_says_what_to_do_and_the_site_notices_when_it_is_done(shop, runs):
    a, b, _ = runs
    clone = shop.clone_with_store("shallow", "--depth=1")
    pages = [clone.folder / "site" / path for path in (f"runs/{b}/compare.html", f"pairs/{a}/{b}.html")]
    clone.json("report", "--out", "site")
    code = clone.json("compare", a, b, "--markdown", "comment.md")["code"]
    assert (code["changed"], code["commits"]) == (True, [])
    for output in (*map(text_of, pages), clone.read("comment.md")):
        assert re.search("history is not at hand.*git fetch --unshallow", output)
    clone.git("fetch", "-q", "--unshallow")
    clone.json("report", "--out", "site")
    assert all("Add notes with" in text_of(page) and "not at hand" not in text_of(page) for page in pages)


def test_after_a_squash_merge_the_commit_that_accepted_the_baseline_stands_in(tmp_path):
    origin = Origin(tmp_path)
    first = origin.found()
    first.git("checkout", "-qb", "change")
    first.write("notes.txt", "a note")
    first.commit_all("Add a note")
    lost = first.git("rev-parse", "HEAD")
    first.run()
    first.json("baseline", "set", "latest")
    first.json("sync")
    first.commit_all("Accept")
    first.git("checkout", "-q", "main")
    first.git("merge", "-q", "--squash", "change")
    first.commit_all("Squashed")
    first.write("notes.txt", "another note")
    first.commit_all("Edit the note")
    first.git("push", "-q")
    second = origin.member("second")
    code = second.run("--gate")["gate"]["code"]
    assert (code["stands_for"], code["from"]["commit"]) == (lost, second.git("rev-parse", "HEAD^"))
    assert [commit["subject"] for commit in code["commits"]] == ["Edit the note"]


def test_a_store_in_its_own_repository_finds_the_code_only_from_a_clone_of_it(bare):
    bare.json("init", "--no-starter")
    bare.agent()
    bare.suite()
    outside = bare.run()["run"]
    bare.git("init", "-q")
    bare.write(".gitignore", "eval-data\n__pycache__\n")
    bare.commit_all("Start")
    first = bare.run()["run"]
    bare.write("notes.txt", "a note")
    bare.git("add", "notes.txt")
    bare.git("commit", "-qm", "Add a note")
    second = bare.run()["run"]
    assert "was made outside git" in bare.json("compare", outside, first)["code"]["gap"]
    code = bare.json("compare", first, second)["code"]
    assert ([c["subject"] for c in code["commits"]], [f["path"] for f in code["files"]]) == (
        ["Add a note"],
        ["notes.txt"],
    )
    shutil.rmtree(bare.folder / ".git")
    assert "Run this in a clone of the code" in bare.json("compare", first, second)["code"]["gap"]


def test_the_reader_picks_any_two_runs(shop, runs, page, monkeypatch):
    a, b, c = runs
    monkeypatch.setattr(pairs, "NEWEST_RUNS", 1)
    shop.json("report", "--out", "site")
    site = shop.folder / "site"
    assert list(site.glob("pairs/*/*")) == [site / f"pairs/{a}/{c}.html"]
    page.goto((site / "index.html").as_uri())
    page.get_by_text("Compare any two").click()
    go = page.locator(".picker a")
    page.get_by_label("Before").select_option(b)
    expect(go).to_be_hidden()
    command = page.locator(".picker code").inner_text().split()
    page.get_by_label("Before").select_option(a)
    go.click()
    expect(page.locator("h1")).to_contain_text(f"{a[-6:]} → {c[-6:]} = no change")

    assert shop.json(*command[1:])["html"] == command[-1]
    page.goto((shop.folder / command[-1]).as_uri())
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(e => e.id)")
    targets = page.evaluate("[...document.links].map(a => a.getAttribute('href'))")
    assert len(ids) == len(set(ids))
    assert {target.removeprefix("#") for target in targets} <= set(ids)
    page.get_by_text("1 case flipped within noise: 1 to pass.").click()
    for count, side, answer in (("0/1", "Before", "lo"), ("1/1", "After", "long")):
        page.get_by_role("link", name=f"{count} passed").click()
        expect(page.locator(":target > .banner")).to_contain_text(side)
        expect(page.locator(":target .answer .words")).to_have_text(answer)

    with serving(shop) as live:
        root = live.origin
        page.goto(f"{root}compare.html?before={c}&after={b}")
        go.click()
        verdict = shop.json("compare", c, b)["verdict"].replace("_", " ")
        expect(page.locator("h1")).to_contain_text(re.compile(f"{c[-6:]} → {b[-6:]} . {verdict}"))
        page.goto(f"{root}pairs/{a}/{b}.html")
        expect(page.get_by_label("Commits")).to_contain_text("Cut <img src=x onerror=alert(1)>")
        assert httpx.get(f"{root}pairs/{a}/nothing.html").status_code == 404
