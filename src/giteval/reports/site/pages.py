"""Renders the pages from `templates/site`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from giteval.analysis import calibration, explanation, review_queue, text
from giteval.analysis.diagnosis import suggestions
from giteval.records.calibrations import Calibration
from giteval.records.definitions import Agent, Case, Collection, Suite
from giteval.records.judgments import Baseline, JudgeCall, Judgment, Revision
from giteval.records.runs import Attempt, Run, Trace
from giteval.records.source import Records
from giteval.reports import phrases
from giteval.reports.escaping import printable
from giteval.reports.scorecard import scorecard_rows
from giteval.reports.site import audit, details, trends
from giteval.reports.site.model import RunView, Site, case_name
from giteval.runtime.assets import TEMPLATES

SITE_TEMPLATES = TEMPLATES / "site"
ASSETS = ("site.css", "site.js", "live.js")
_KINDS = {
    kind.__name__: kind
    for kind in (
        Agent,
        Attempt,
        Baseline,
        Calibration,
        Case,
        Collection,
        JudgeCall,
        Judgment,
        Revision,
        Run,
        Suite,
        Trace,
    )
}


@dataclass(frozen=True)
class Links:
    """Addresses as seen from one page. In a single file there is no `root`, and only anchors."""

    records: Records
    root: str | None

    def page(self, path: str) -> str | None:
        return None if self.root is None else self.root + path

    def run(self, view: RunView, page: str = "index") -> str | None:
        return self.page(f"{view.folder}/{page}.html")

    def case(self, view: RunView, case: str) -> str:
        return self.run(view, case_name(case)) or f"#{case_name(case)}"

    def anchor_prefix(self, case: str) -> str:
        return "" if self.root is not None else f"{case_name(case)}-"

    def attempt_prefix(self, case: str) -> str:
        """From a page of the same run. The grid repeats it for every attempt, so it is short."""
        return f"{case_name(case)}.html#" if self.root is not None else f"#{case_name(case)}-"

    def record(self, kind: str, digest: str, run: str | None = None) -> str | None:
        return self.page(f"records/{self.records.path_of(_KINDS[kind], digest, run)}")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(SITE_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    modules = (audit, calibration, details, explanation, phrases, review_queue, suggestions, text, trends)
    environment.globals.update({module.__name__.rpartition(".")[2]: module for module in modules})
    environment.globals.update(scorecard_rows=scorecard_rows, case_name=case_name)
    environment.filters.update(printable=printable, readable=details.readable, when=phrases.when)
    return environment


class Renderer:
    """`live` adds the forms that only `giteval serve` can answer."""

    def __init__(self, records: Records, *, live: bool = False) -> None:
        self._records, self._live = records, live

    def _page(self, path: str, template: str, **values: object) -> tuple[str, bytes]:
        links = Links(self._records, "../" * path.count("/"))
        return path, _environment().get_template(f"{template}.html").render(
            links=links, live=self._live, **values
        ).encode()

    def shared_pages(self, site: Site) -> Iterator[tuple[str, bytes]]:
        swaps = list(site.swaps())
        yield from ((f"assets/{name}", (SITE_TEMPLATES / name).read_bytes()) for name in ASSETS)
        yield self._page("index.html", "overview", site=site, swaps=swaps)
        yield self._page("audit.html", "audit", site=site, events=audit.events(site, self._records))
        yield self._page("calibrations.html", "calibrations", site=site)
        for digest, record in site.calibrations.items():
            yield self._page(f"calibrations/{digest[:12]}.html", "calibration", digest=digest, record=record)
        for path, reading, views in swaps:
            yield self._page(path, "swap", reading=reading, views=views)

    def run_pages(self, view: RunView) -> Iterator[tuple[str, bytes]]:
        yield self._page(f"{view.folder}/index.html", "run", view=view)
        if view.gate:
            yield self._page(f"{view.folder}/compare.html", "comparison", view=view)
        if self._live and view.is_newest:
            yield self._page(f"{view.folder}/review.html", "review", view=view)
        for case in view.evaluation.cases:
            yield self._page(f"{view.folder}/{case_name(case)}.html", "case", view=view, case_id=case)

    def single_file(self, view: RunView) -> bytes:
        assets = {name.partition(".")[2]: (SITE_TEMPLATES / name).read_text(encoding="utf-8") for name in ASSETS[:2]}
        template = _environment().get_template("export.html")
        return template.render(links=Links(self._records, None), live=False, view=view, inline=assets).encode()
