"""Pages show a case's images, play its sounds, and link to its PDFs."""

import httpx
from playwright.sync_api import expect

from support.browser import serious_violations
from support.media import PDF, asking, b64, png, url, wav
from support.reviewing import serving
from support.server import chat

SVG = url(b"<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'/>", "image/svg+xml")


def is_shown(page):
    for image in page.locator(".attachments img").all():
        image.scroll_into_view_if_needed()
    expect(page.locator(".attachments img")).to_have_js_property("naturalWidth", 200)
    expect(page.locator(".attachments audio")).to_have_js_property("duration", 0.5)
    expect(page.locator(".attachments figure")).to_have_count(4)
    return page.get_by_role("link", name="Open the PDF").evaluate("link => link.href")


def test_the_site_a_single_file_and_the_review_queue(project, server, page):
    server.script = lambda request: chat("No verdict.")
    project.agent("def answer(given):\n    return 'A cat.'")
    project.write("<b>.png", png(side=200))
    project.write("lease.pdf", PDF)
    inline = [{"type": "audio", "base64": b64(wav())}, {"type": "image_url", "image_url": {"url": SVG}}]
    given = asking({"file": "<b>.png"}, {"file": "lease.pdf"}, *inline)
    project.suite([{"id": "a", "input": given}], judge=server.judge(), criteria=[{"judge": "Right."}])
    project.run()
    project.json("report")
    project.json("report", "latest", "--html", "one.html", code=None)

    site = project.folder / "giteval-report"
    assert sorted(file.suffix for file in site.glob("attachments/*")) == [".pdf", ".png", ".wav"]
    assert not any(b64(wav())[:99].encode() in file.read_bytes() for file in site.rglob("*.*"))
    page.goto(next(site.glob("runs/*/case*.html")).as_uri())
    assert is_shown(page) == next(site.glob("attachments/*.pdf")).as_uri()
    expect(page.locator("figcaption").first).to_contain_text("<b>.png")
    assert serious_violations(page) == []
    page.goto((project.folder / "one.html").as_uri())
    assert is_shown(page) == url(PDF, "application/pdf")

    with serving(project) as served:
        served.open(page, "review")
        pdf = httpx.get(is_shown(page))
    assert (pdf.content, pdf.headers["content-type"]) == (PDF, "application/pdf")
