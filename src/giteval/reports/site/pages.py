"""Renders the pages from `templates/site`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import chain
from typing import cast
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from giteval import wording
from giteval.analysis import divergences, explanation, slices, statistics, text
from giteval.analysis.calls import faults, tool_calls
from giteval.analysis.choosing.matrix import MatrixReading
from giteval.analysis.diagnosis import suggestions
from giteval.analysis.human import calibration, review_queue
from giteval.analysis.human.sampling import Sampling
from giteval.errors import GitevalError
from giteval.records.base import Json, Record
from giteval.records.definitions import Criterion, Definitions
from giteval.records.encoding.attachments import is_inline, labels_in, name_in
from giteval.records.encoding.codec import as_text
from giteval.records.judgments import Baseline, JudgeCall
from giteval.records.source import Records
from giteval.reports.escaping import printable
from giteval.reports.site import (
    audit,
    conduct,
    details,
    diffs,
    lazy_values,
    markup,
    matrix,
    pairs,
    search,
    seen,
)
from giteval.reports.site.charts import scatter, trends
from giteval.reports.site.copies import GATHERED, Copies, Reader
from giteval.reports.site.model import RunView, Site, case_name
from giteval.reports.site.pairs import RunPair, with_reference
from giteval.reports.site.templating import QuickEnvironment
from giteval.reports.words import (
    behaviour,
    by_tag,
    calibrations,
    code,
    conversations,
    facts,
    figures,
    findings,
    next_steps,
    phrases,
    preferences,
    replays,
    sampling,
    verdicts,
)
from giteval.reports.words import matrix as matrix_words
from giteval.reports.words.scorecard import scorecard_rows
from giteval.runtime.assets import TEMPLATES
from giteval.runtime.messages.attached import without_data

SITE_TEMPLATES = TEMPLATES / "site"
ASSETS = ("site.css", "site.js", "live.js", "queue.js", "pick.js")
_MODULES_FOR_TEMPLATES = (
    *(calibration, divergences, explanation, review_queue, slices, statistics, suggestions, text, tool_calls, wording),
    *(by_tag, calibrations, facts, figures, findings, next_steps, phrases, preferences, replays, sampling),
    *(behaviour, conversations, faults, verdicts),
    *(audit, conduct, details, diffs, lazy_values, markup, matrix, pairs, search, scatter, seen, trends),
)
# Templates name a kind of record by its class.
_KINDS = {kind.__name__: kind for kind in Record.__subclasses__()}


@dataclass(frozen=True)
class ShownAttachment:
    label: str
    # Of the user's file, if it came from one.
    name: str
    # These are None where it was erased, is missing, or is of a type that no page shows.
    medium: str | None = None
    address: str | None = None
    file: str | None = None


@dataclass(frozen=True)
class Links:
    """Addresses as seen from one page. In a single file there is no `root`, and only anchors."""

    records: Records
    root: str | None
    # In a single file that holds cases of two runs: the first, and whether these links are seen from its cases.
    earlier: RunView | None = None
    is_in_earlier: bool = False
    # None where a server answers for each record.
    copies: Copies | None = None

    def page(self, path: str) -> str | None:
        return None if self.root is None else self.root + path

    def run(self, view: RunView, page: str = "index") -> str | None:
        return self.page(f"{view.folder}/{page}.html")

    def case(self, view: RunView, case: str) -> str:
        return self.run(view, case_name(case)) or f"#{'before-' * (view is self.earlier)}{case_name(case)}"

    def older_case(self, older: RunView, case: str) -> str | None:
        """The single file of one run does not have it."""
        return None if self.root is None and self.earlier is None else self.case(older, case)

    def picker(self, before: RunView | None, after: RunView) -> str | None:
        chosen = {"before": before, "after": after}
        return self.page(f"compare.html?{urlencode({key: pairs.name_of(v) for key, v in chosen.items() if v})}")

    def anchor_prefix(self, case: str) -> str:
        return "" if self.root is not None else f"{'before-' * self.is_in_earlier}{case_name(case)}-"

    def attempt_prefix(self, case: str) -> str:
        """From a page of the same run. The grid repeats it for every attempt, so it is short."""
        return f"{case_name(case)}.html#" if self.root is not None else f"#{self.anchor_prefix(case)}"

    def attachments(self, value: Json, definitions: Definitions | None = None, case: str = "") -> list[ShownAttachment]:
        """Those whose labels are in the value. A single file holds their bytes itself."""
        spellings = definitions.cases[case].attachments or {} if definitions else None
        shown = []
        for label in labels_in(value) if spellings is None else filter(spellings.__contains__, labels_in(value)):
            spelling = (spellings or {}).get(label, "")
            name = "" if is_inline(spelling) else spelling
            try:
                record = (definitions or self.records).attachment(label)
                content = b"" if record.erased or record.medium == "data" else record.content
            except (GitevalError, ValueError):
                content = b""
            if not content:
                shown.append(ShownAttachment(label, name))
                continue
            file = f"{name_in(label)}.{record.ending}"
            lazy_values.put_file(f"attachments/{file}", content)
            shown.append(
                ShownAttachment(label, name, record.medium, self.page(f"attachments/{file}") or record.url, file)
            )
        return shown

    def path_of(self, kind: str, digest: str, run: str | None = None) -> str:
        return self.records.path_of(_KINDS[kind], digest, run)

    def record(self, kind: str, digest: str, run: str | None = None) -> str | None:
        if self.copies:
            return self.page(self.copies.address(_KINDS[kind], digest, run))
        # A server shows a record that may refer to texts in a page with them.
        return self.page(f"records/{self.path_of(kind, digest, run)}{'.html' * (_KINDS[kind] in GATHERED)}")


@cache
def _environment() -> Environment:
    environment = QuickEnvironment(
        loader=FileSystemLoader(SITE_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,
    )
    environment.globals.update({module.__name__.rpartition(".")[2]: module for module in _MODULES_FOR_TEMPLATES})
    environment.globals.update(
        scorecard_rows=scorecard_rows,
        case_name=case_name,
        calibration_address=calibration_address,
        code_words=code,
        matrix_words=matrix_words,
        remembered=lru_cache,
    )
    environment.filters.update(
        as_text=as_text, printable=printable, readable=details.readable, when=wording.when, without_data=without_data
    )
    return environment


@dataclass(frozen=True)
class SitePage:
    path: str
    template: str
    values: dict[str, object]
    # Records from outside the runs that go with it, though it has no link to them.
    carries: Iterable[tuple[type[Record], str]] = ()


def calibration_address(digest: str) -> str:
    return f"calibrations/{digest[:12]}.html"


def shared_pages(site: Site) -> Iterator[SitePage]:
    yield SitePage("index.html", "overview", {"site": site})
    yield SitePage("audit.html", "audit", {"site": site})
    yield SitePage("compare.html", "pick", {"site": site})
    yield SitePage("calibrations.html", "calibrations", {"site": site})
    for digest, record in site.calibrations.items():
        calls = ((JudgeCall, call) for call in record.calls)
        yield SitePage(calibration_address(digest), "calibration", {"digest": digest, "record": record}, calls)


def matrix_page(reading: MatrixReading) -> SitePage:
    return SitePage(matrix.address(reading), "matrix", {"reading": reading})


def run_pages(view: RunView, *, live: bool = False) -> Iterator[SitePage]:
    if view.pruning:
        yield SitePage(f"{view.folder}/index.html", "pruned", {"view": view})
        return
    for case in view.evaluation.cases:
        path = f"{view.folder}/{case_name(case)}.html"
        criteria = [(Criterion, digest) for digest in view.evaluation.definitions.cases[case].criteria]
        yield SitePage(path, "case", {"view": view, "case_id": case}, criteria)
    # After the cases, so that each record is first read when its page is about to copy it.
    yield SitePage(f"{view.folder}/index.html", "run", {"view": view})
    if live and view.is_newest:
        yield SitePage(f"{view.folder}/review.html", "review", {"view": view})
    if live and view.can_be_sampled:
        yield SitePage(f"{view.folder}/sample.html", "sample", {"view": view, "sample": Sampling(view.evaluation)})
    if compared := with_reference(view):
        yield SitePage(f"{view.folder}/compare.html", "comparison", {"compared": compared})


def pair_page(compared: RunPair) -> SitePage:
    return SitePage(pairs.address(compared.older, compared.newer), "comparison", {"compared": compared})


def assets() -> Iterator[tuple[str, bytes]]:
    return ((f"assets/{name}", (SITE_TEMPLATES / name).read_bytes()) for name in ASSETS)


class Renderer:
    """`live` adds the forms that only `giteval serve` can answer. With `read`, pages come with their records."""

    def __init__(
        self,
        records: Records,
        read: Reader | None = None,
        *,
        live: bool = False,
        unshared: Sequence[tuple[Baseline, list[str]]] = (),
    ) -> None:
        """`unshared` are the baselines that the team does not have yet, with the steps that are left."""
        self._unshared = unshared
        self._records = records
        self._read = read
        self._live = live

    def files(self, pages: Iterable[SitePage]) -> Iterator[tuple[str, bytes]]:
        for page in pages:
            with lazy_values.opened() as held:
                copies = Copies(page.path, self._records, self._read, held) if self._read else None
                made = [self._rendered(page, copies)]
                if copies:
                    for kind, digest in page.carries:
                        copies.address(kind, digest)
                    made += self._copied(copies, page)
            yield from (*made, *held.scripts(), *held.files.items())

    def record_files(self, kind: type[Record], digest: str, run: str | None) -> list[tuple[str, bytes]]:
        """The page of one record and its texts, for a server."""
        assert self._read
        with lazy_values.opened() as held:
            copies = Copies(f"{self._records.path_of(kind, digest, run)}.html", self._records, self._read, held)
            copies.address(kind, digest, run)
            return self._copied(copies, None)

    def _copied(self, copies: Copies, source: SitePage | None) -> list[tuple[str, bytes]]:
        sections = copies.finish()
        page = SitePage(copies.page, "records", {"sections": sections, "source": source})
        return [*copies.files.items(), *([self._rendered(page)] if sections else [])]

    def _rendered(self, page: SitePage, copies: Copies | None = None) -> tuple[str, bytes]:
        links = Links(self._records, "../" * page.path.count("/"), copies=copies)
        template = _environment().get_template(f"{page.template}.html")
        return page.path, template.render(links=links, live=self._live, unshared=self._unshared, **page.values).encode()

    @lazy_values.opened(is_single_file=True)
    def single_file(self, view: RunView) -> bytes:
        return _whole("export", links=Links(self._records, None), view=view, compared=with_reference(view))

    @lazy_values.opened(is_single_file=True)
    def single_comparison(self, compared: RunPair) -> bytes:
        links = Links(self._records, None, compared.older)
        return _whole(
            "export_comparison", links=links, earlier_links=replace(links, is_in_earlier=True), compared=compared
        )

    @lazy_values.opened(is_single_file=True)
    def single_matrix(self, reading: MatrixReading) -> bytes:
        return _whole("matrix", links=Links(self._records, None), reading=reading)


def gold_files(values: dict[str, object]) -> dict[str, bytes]:
    """The page on which cases get their gold, and what it loads. It is made from a suite, and links to no record."""
    return dict(
        chain(assets(), Renderer(cast(Records, None), live=True).files([SitePage("gold.html", "gold", values)]))
    )


def _whole(template: str, **values: object) -> bytes:
    assets = {name.partition(".")[2]: (SITE_TEMPLATES / name).read_text(encoding="utf-8") for name in ASSETS[:2]}
    return _environment().get_template(f"{template}.html").render(live=False, inline=assets, **values).encode()
