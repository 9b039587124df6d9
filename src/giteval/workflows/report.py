"""`giteval report`: the static site, or one run as a single file."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.lineage import heads
from giteval.errors import refusal
from giteval.records.base import Record
from giteval.records.calibrations import Calibration
from giteval.records.codec import digest, hash_bytes
from giteval.records.diagnoses import Conclusion, Suggestion
from giteval.records.judgments import Revision
from giteval.records.runs import Attempt, Run
from giteval.reports import as_json, sheets
from giteval.reports.site.model import RunView, Site
from giteval.reports.site.output import SiteFolder
from giteval.reports.site.pages import SITE_TEMPLATES, Renderer
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.references import KINDS
from giteval.store.store import RECORD_NAME, WORK, Store
from giteval.version import __version__
from giteval.workflows.outcome import StorePath

DEFAULT_FOLDER = "giteval-report"
_MADE_BY_PEOPLE = (
    "baselines/*",
    "calibrations/*",
    "runs/*/run/*",
    "runs/*/revisions/*",
    "runs/*/diagnoses/conclusions/*",
)


@dataclass(frozen=True)
class Built:
    index: Path
    runs: int
    written: int


def _committed_only(store_path: StorePath) -> Store:
    """Withheld traces are on one machine alone, and the same records must give the same site."""
    return Store(find_store(store_path).root, sees_withheld=False)


def _views(store: Store, run: Run, pinned: set[str]) -> Iterator[RunView]:
    [run_hash] = store.all(Run, run.id)
    revisions = store.all(Revision, run.id)
    tips = heads({name: revision.parents() for name, revision in revisions.items()})
    if not tips:
        yield RunView(Evaluation(store, run_hash, run, None, None), True, revisions)
    for name in sorted({*tips, *(pinned & revisions.keys())}):
        yield RunView(Evaluation(store, run_hash, run, name, revisions[name]), name == tips[0], revisions)


def _site(store: Store, runs: list[Run], extra_revision: str | None = None) -> Site:
    baselines = catalog.baselines(store)
    pinned = {baseline.revision for baseline in baselines.values()} | {extra_revision or ""}
    views = [view for run in sorted(runs, key=lambda run: run.started_at) for view in _views(store, run, pinned)]
    return Site(views, baselines, store.all(Calibration), store.repository.first_commits(_MADE_BY_PEOPLE))


def _chosen_runs(store: Store, last: int | None) -> list[Run]:
    """The newest, and those that they are compared with."""
    runs = {run.id: run for run in islice(catalog.newest_first(store), last)}
    for baseline in catalog.baselines(store).values() if last else ():
        if baseline.run not in runs:
            runs[baseline.run] = next(iter(store.all(Run, baseline.run).values()))
    return list(runs.values())


def _record_paths(store: Store, run: str | None) -> list[str]:
    folders = [store.folder_of(kind, run) for kind in KINDS if bool(run) == kind.IN_RUN]
    return [f"{folder}/{name}" for folder in folders for name in store.names(folder) if RECORD_NAME.fullmatch(name)]


def _copies(store: Store, paths: list[str]) -> Iterator[tuple[str, bytes]]:
    return ((f"records/{path}", store.read(path) or b"") for path in paths)


def _key(store: Store, view: RunView, common: object) -> str:
    """Everything that a run's pages are made from."""
    evaluation, run = view.evaluation, view.evaluation.run.id
    others = [
        (other.evaluation.name, other.folder, other.is_baseline)
        for other in (*view.history, *filter(None, [view.reference]))
    ]
    kinds: list[type[Record]] = [Revision, Suggestion, Conclusion]
    kinds += [] if evaluation.revision else [Attempt]
    names = [store.names(store.folder_of(kind, run)) for kind in kinds]
    traces = [store.names(f"runs/{home}/traces") for home in (run, *evaluation.run.carried)]
    accepted = view.accepted.model_dump() if view.accepted else None
    return digest([common, others, view.reference_is_baseline, names, traces, accepted, list(map(str, view.judges))])


def build(
    store_path: StorePath = None, out: Path | None = None, *, last: int | None = None, live: bool = False
) -> Built:
    store = _committed_only(store_path)
    out = out or Path(DEFAULT_FOLDER)
    if out.resolve().is_relative_to(store.root) and not out.resolve().is_relative_to(store.root / WORK):
        raise refusal("refused", out, "this is inside the store, which holds records alone. Name another with --out.")
    runs, folder, renderer = _chosen_runs(store, last), SiteFolder(out), Renderer(store, live=live)
    site = _site(store, runs)
    templates = [hash_bytes(file.read_bytes()) for file in sorted(SITE_TEMPLATES.rglob("*.*"))]
    folder.part("shared", None, partial(renderer.shared_pages, site))
    for view in site.views:
        folder.part(view.folder, _key(store, view, [__version__, templates, live]), partial(renderer.run_pages, view))
        view.evaluation.forget()
    # The pages link to the records behind every figure, so the site carries them.
    for home in [None, *dict.fromkeys(name for run in runs for name in (run.id, *run.carried))]:
        paths = _record_paths(store, home)
        folder.part(f"records of {home}", digest(paths), partial(_copies, store, paths))
    # GitHub Pages would otherwise run Jekyll, and the default folder should not dirty a work tree.
    markers = {".nojekyll": b"", **({".gitignore": b"*\n"} if out.name == DEFAULT_FOLDER else {})}
    folder.part("markers", None, markers.items)
    folder.close()
    return Built(out / "index.html", len(runs), folder.written)


def export(name: str, store_path: StorePath, *, scope: str | None, html: Path | None, csv: Path | None) -> Evaluation:
    store = _committed_only(store_path)
    evaluation = catalog.resolve(store, name, scope)
    if csv:
        csv.write_bytes(sheets.as_csv(as_json.attempts(evaluation, evaluation.cases)))
    if html:
        runs = list(catalog.newest_first(store, evaluation.run.scope))
        site = _site(store, runs, evaluation.revision_hash)
        view = next(view for view in site.views if view.evaluation.name == evaluation.name)
        html.write_bytes(Renderer(store).single_file(view))
    return evaluation
