"""The site of a run of 10,000 attempts: `python -m benchmarks.report`. It needs Chromium."""

import tempfile
import time
from pathlib import Path

from benchmarks.common import GITEVAL, giteval, hardware
from benchmarks.peers import measure, prepare
from tests.support.browser import chromium

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        folder = prepare(Path(scratch), 1000)
        index = folder / "giteval-report/runs" / giteval(folder, "run", "suite.yaml")["run"] / "index.html"
        first, second = (measure([*GITEVAL, "report"], folder)[0] for _ in range(2))
        page = browser.new_page()
        began = time.perf_counter()
        page.goto(index.as_uri())
        page.get_by_label("Search").fill("question 999")
        page.get_by_text("1 of 1000 cases").wait_for()
        usable = time.perf_counter() - began
        print(f"{hardware()}\nFirst build {first:.1f} s, second {second:.1f} s.")
        print(f"The run page is {index.stat().st_size / 1e6:.2f} MB; it opens and answers a search in {usable:.2f} s.")
