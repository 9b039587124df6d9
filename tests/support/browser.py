"""A real Chromium that notes every console error and every request that leaves the site."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


def chromium_path():
    names = (os.environ.get("GITEVAL_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=_QUIET)
        yield browser
        browser.close()


def watched_page(browser, faults, **options):
    page = browser.new_context(**options).new_page()
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append("a dialog opened"), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith(("file:", "data:", "http://127.0.0.1:")) or faults.append(r.url))
    return page
