"""A run whose judgments all wait for review, and `giteval serve` in a thread."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from giteval.cli.server import listen
from giteval.store import catalog
from giteval.store.location import find_store
from support.server import verdict

FUSED = "What the chunks were fused into."
AGENT = f"""
def answer(question):
    return {{"answer": question, "contexts": [f"chunk {{n}} END" for n in range(35)], "fused_context": {FUSED!r}}}
"""


def fill_queue(project, server, count=7):
    server.script = lambda request: verdict(0.6)
    project.agent(AGENT)
    cases = [f"c{number}" for number in range(1, count + 1)]
    project.suite(cases, criteria=[{"id": "tone", "judge": "Is it polite?"}], judge=server.judge(retries=0))
    return project.run()


def ruling(run, case, label, reason="Model-labelled.", *, criterion="tone", attempt=1):
    """The command that reviews one judgment."""
    judgment = "--case", case, "--attempt", attempt, "--criterion", criterion
    return "review", run, *judgment, "--verdict", label, "--reason", reason


def reviews(project):
    """Those in force, by case."""
    newest = catalog.resolve(find_store(project.store), "latest")
    return {newest.attempt(attempt).case: (made.verdict, made.reason) for attempt, _, made in newest.reviews()}


@dataclass
class Serving:
    url: str
    run: str

    @property
    def origin(self):
        return self.url.partition("#")[0]

    def address(self, name):
        return f"{self.origin}runs/{self.run}/{name}.html"

    def open(self, page, name):
        page.goto(f"{self.address(name)}#{self.url.partition('#')[2]}")


@contextmanager
def serving(project, suite=None):
    with TemporaryDirectory() as site:
        server, url = listen(None if suite else project.store, Path(site), 0, suite=suite)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield Serving(url, "" if suite else catalog.resolve_id(find_store(project.store), "latest"))
        finally:
            server.shutdown()
            thread.join()
