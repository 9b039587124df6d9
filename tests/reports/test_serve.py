import json
import shutil
import threading
from urllib.parse import urljoin

import httpx
import pytest
from playwright.sync_api import expect
from werkzeug import Request, Response
from werkzeug.serving import make_server

from support.reviewing import FUSED, reviews, ruling, serving
from support.rich import MARKUP
from support.server import verdict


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
    expect(page.locator("#left")).to_have_text("2 left")
    for keys, left in (("jf", 1), ("p", 0)):
        page.keyboard.type(keys + "Model-labelled, just fine.\n")
        expect(page.locator("#left")).to_have_text(f"{left} left", timeout=30_000)
    subjects = rich.store_repo.git("log", "-2", "--format=%s").split("\n")
    assert [subject.split()[0] for subject in subjects] == ["Review", "Review"]
    assert sum(j.get("reason") == "Model-labelled, just fine." for j in rich.records("judgment")) == 4

    page.get_by_role("link", name="Back to the run").click()
    expect(page.locator("#grid li", has_text="murky")).to_contain_text("2/2")
    page.get_by_role("link", name="crash").click()
    page.locator("#a1").get_by_role("button", name="Conclude for the case").click()
    expect(page.locator("#a1")).to_contain_text("Concluded: model", timeout=30_000)
    assert rich.store_repo.git("log", "-1", "--format=%s").endswith("model for 2 attempts")


def test_a_baseline_is_set_from_the_browser(rich, served, page):
    rich.run()
    page.goto(served)
    page.get_by_role("link", name="Latest run").click()
    page.get_by_label("Why accept this run?").fill("Model-labelled.")
    page.get_by_label("Waive the missing calibration").check()
    page.get_by_role("button", name="Set as baseline").click()
    expect(page.get_by_text("Accepted by Test Model")).to_be_visible(timeout=30_000)
    assert len(rich.store_repo.git("tag").split()) == 2


def test_the_server_guards_its_writes_and_serves_only_the_site(rich, served):
    root, token = served.split("/#token=")
    origin = root.rpartition("/")[0]
    head, shown = rich.store_repo.git("rev-parse", "HEAD"), rich.json("show")
    body = {
        "run": f"{shown['run']}@{shown['parent']}",
        "case": MARKUP,
        "attempts": "2",
        "criterion": "ok",
        "verdict": "fail",
        "reason": "x",
    }
    good = {"Origin": origin, "X-Giteval-Token": token}
    with httpx.Client(base_url=root, trust_env=False) as client:
        assert (origin.startswith("http://127.0.0.1:"), token in client.get("/").text) == (True, False)
        assert client.get("/", headers={"Host": "evil.example"}).status_code == 403
        for headers in (
            {"Origin": origin},
            {"X-Giteval-Token": token},
            good | {"Origin": "http://evil.example"},
            good | {"X-Giteval-Token": "x"},
        ):
            assert client.post("/api/review", json=body, headers=headers).status_code == 403
        assert "has since ruled pass" in client.post("/api/review", json=body, headers=good).text
        assert client.post("/api/review", json=[], headers=good).status_code == 409
        assert client.get("/" + "..%2f" * 8 + str(rich.folder / "suite.yaml")).status_code == 404
    assert rich.store_repo.git("rev-parse", "HEAD") == head


def test_nothing_is_read_without_the_address_and_the_folder_is_private(rich, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    record = next(rich.store.glob("runs/*/run/*.json")).relative_to(rich.store).as_posix()
    with rich.spawn("serve", "--json") as process, httpx.Client(trust_env=False) as client:
        try:
            root, token = json.loads(process.stdout.readline())["url"].split("/#token=")
            origin, _, folder = root.rpartition("/")
            for path in ("", "audit.html", "assets/site.css", ".giteval-site.json", f"records/{record}"):
                assert client.get(f"{root}/{path}").status_code == 200
                assert client.get(f"{origin}/{path}", headers={"X-Giteval-Token": token}).status_code == 200
                for start in (origin, root[:-1], f"{root}0", f"{origin}/é"):
                    refused = client.get(f"{start}/{path}")
                    assert (refused.status_code, "Open the whole address" in refused.text) == (403, True)
            [site] = temporary.glob("giteval-*")
            assert site.stat().st_mode & 0o077 == 0
            shutil.rmtree(site)
            assert (client.get(f"{root}/").status_code, site.stat().st_mode & 0o077) == (200, 0)
            # A page that cannot be written is logged as an error.
            (site / "calibrations.html").mkdir()
            assert client.get(f"{root}/calibrations.html").status_code == 500
        finally:
            process.terminate()
        log = process.communicate()[1]
    assert ("/calibrations.html" in log, folder in log, token in log) == (True, False, False)


@pytest.fixture
def neighbour():
    """Another server on this machine: its address, and all that it is sent."""
    received = []

    @Request.application
    def note(request):
        received.append(f"{request.url} {request.headers}")
        return Response("<title>Other</title>", mimetype="text/html")

    with make_server("127.0.0.1", 0, note, threaded=True) as other:
        thread = threading.Thread(target=other.serve_forever, args=(0.01,))
        thread.start()
        yield f"http://127.0.0.1:{other.port}/", received
        other.shutdown()
        thread.join()


def test_two_servers_share_a_browser_and_a_third_is_sent_nothing_of_theirs(project, tab, neighbour):
    address, received = neighbour
    project.recorded({"a": [f"[elsewhere]({address})"]})
    with serving(project) as one, serving(project) as two:
        tab.goto(one.address("index").replace(one.origin, urljoin(one.origin, "/")))
        expect(tab.get_by_text("Open the whole address")).to_be_visible()
        for site in (one, two):
            tab.goto(site.url)
        for site in (one, two):
            new = tab.context.new_page()
            new.goto(urljoin(site.origin, "/"))
            new.get_by_role("link", name="Latest run").click()
            new.locator("#grid").get_by_role("link", name="a", exact=True).click()
            new.reload()
            assert new.url.startswith(site.origin)
            new.get_by_role("link", name="elsewhere").first.click()
            expect(new).to_have_title("Other")
            assert new.evaluate("[document.referrer, document.cookie, localStorage.length]") == ["", "", 0]
    secrets = [secret for site in (one, two) for secret in site.url.split("/", 3)[3].split("/#token=")]
    assert received
    assert not any(secret in request for secret in secrets for request in received)


def card(page, case):
    return page.locator("#queue > li", has=page.get_by_role("link", name=case, exact=True))


def test_only_a_real_clash_is_refused_and_a_reason_outlives_the_server(queued, tab):
    status = tab.locator("#status")
    tab.clock.install()
    with serving(queued) as site:
        site.open(tab, "review")
        queued.json(*ruling("latest", "c1", "pass", "Theirs"))
        tab.keyboard.type("jfOther card\n")
        expect(status).to_contain_text("Committed as", timeout=30_000)
        tab.clock.fast_forward(10_000)
        expect(status).to_be_empty()
        tab.keyboard.type("kfMine\n")
        tab.get_by_role("button", name="Open it").click()
        expect(card(tab, "c1")).to_contain_text('has since ruled pass: "Theirs"', timeout=30_000)
        assert "Test Model" in status.inner_text()
        other = tab.context.new_page()
        other.goto(tab.url)
        expect(other.locator(".unsaved")).to_contain_text("(c1, attempt 1, tone): Mine")
        other.close()
        tab.get_by_role("button", name="Save mine instead").click()
        expect(tab.locator("#left")).to_have_text("5 left", timeout=30_000)
        tab.keyboard.type("pKept")
    tab.keyboard.press("Enter")
    expect(status).to_contain_text("The server has stopped")
    with serving(queued) as site:
        tab.get_by_role("button", name="Open it").click()
        tab.keyboard.press("Enter")
        expect(status).to_contain_text("The server has restarted")
        tab.get_by_role("button", name="Open it").click()
        tab.goto(site.origin)
        tab.goto(site.url)
        expect(tab).to_have_url(site.origin)
        while "review" not in tab.url:
            tab.go_back()
        expect(tab).to_have_url(site.address("review"))
        expect(card(tab, "c3").get_by_label("Reason")).to_have_value("Kept")
        card(tab, "c3").get_by_label("Reason").press("Enter")
        expect(tab.locator("#left")).to_have_text("4 left", timeout=30_000)
    assert reviews(queued) == {"c1": ("fail", "Mine"), "c2": ("fail", "Other card"), "c3": ("pass", "Kept")}


def test_a_stale_page_sets_no_baseline_and_undoes_no_conclusion(project, tab):
    first = project.recorded({"a": ["yes"], "b": ["yes"]})["run"]
    project.recorded({"a": ["yes"], "b": ["no"]})
    status = tab.locator("#status")

    def accept():
        tab.get_by_role("button", name="Set as baseline").click()

    with serving(project) as site:
        site.open(tab, "compare")
        tab.get_by_label("Why accept this run?").fill("Meant")
        project.json(*ruling("latest", "a", "fail", "No", criterion="ok"))
        accept()
        expect(status).to_contain_text("this run has changed; reload", timeout=30_000)
        tab.reload()
        project.json("baseline", "set", first, "--reason", "Theirs")
        accept()
        expect(status).to_contain_text(f'has since accepted {first[-6:]}: "Theirs"', timeout=30_000)
        assert len(project.records("baseline")) == 1
        tab.reload()
        accept()
        expect(tab.locator(".actions")).to_contain_text("Meant", timeout=30_000)

        site.open(tab, "index")
        tab.locator("#grid").get_by_role("link", name="b", exact=True).click()
        tab.get_by_label("Cause").select_option("citation")
        tab.get_by_role("button", name="Conclude", exact=True).click()
        expect(tab.locator(".finding").first).to_contain_text("corrected", timeout=30_000)
        expect(tab.get_by_label("Cause")).to_have_value("citation")
        project.json("conclude", "latest", "--case", "b", "--layer", "judge")
        tab.get_by_role("button", name="Conclude for the case").click()
        expect(status).to_contain_text("has since concluded judge", timeout=30_000)
    assert sorted(record["layer"] for record in project.records("conclusion")) == ["citation", "judge"]


def test_a_sample_is_drawn_and_labelled_in_the_browser(project, server, page):
    reason = "What the judge thought."
    server.script = lambda request: verdict(1, reason)
    answers = {f"c{n}": ["good <img src=x onerror=alert(1)>"] for n in range(3)}
    project.recorded(answers, judge=server.judge(), criteria=[{"id": "ok", "judge": "The answer is good."}])
    with serving(project) as site:
        page.goto(site.url)
        page.get_by_role("link", name="Latest run").click()
        page.get_by_role("link", name="Label a random sample").click()
        page.get_by_label("Attempts in the sample").fill("2")
        page.get_by_role("button", name="Draw").click()
        expect(page.locator("#left")).to_have_text("2 left", timeout=30_000)
        assert reason not in page.content()
        for key, left in (("p", 1), ("f", 0)):
            page.keyboard.type(key)
            page.keyboard.press("Enter")
            expect(page.locator("#left")).to_have_text(f"{left} left", timeout=30_000)
        page.get_by_role("link", name="Back to the run").click()
        expect(page.get_by_role("region", name="What people would have said")).to_contain_text("50.0%")


def test_a_blind_label_replaces_none_that_was_not_seen(queued, tab):
    [ask, _] = queued.json("review", "latest", "--sample", 2)["sample"]
    with serving(queued) as site:
        site.open(tab, "sample")
        expect(tab.get_by_text(FUSED).first).to_be_visible()
        queued.write("theirs.csv", f"case,attempt,criterion,label\n{ask['case']},1,tone,pass\n")
        queued.json("review", "latest", "--sample", 2, "--import", "theirs.csv")
        tab.keyboard.type("f\n")
        expect(tab.locator("#status")).to_contain_text("has since labelled it pass", timeout=30_000)
        tab.get_by_role("button", name="Open it").click()
        tab.get_by_role("button", name="Save mine instead").click()
        expect(tab.locator("#left")).to_have_text("1 left", timeout=30_000)
    assert sorted(record["verdict"] for record in queued.records("label")) == ["fail", "pass"]
