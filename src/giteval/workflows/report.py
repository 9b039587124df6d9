"""`giteval report`: the static site, or one run or comparison as a single file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import chain, islice
from pathlib import Path

from giteval.analysis.choosing.matrix import MatrixReading
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.decision import Gate
from giteval.analysis.lineage import newest_revisions
from giteval.engine.code.code_log import CodeLog
from giteval.engine.gate.inputs import compare_pair, gate_pair, stored_gate
from giteval.engine.gate.sharing import unshared_baselines
from giteval.engine.outcome import StorePath
from giteval.engine.revision.joining import merge
from giteval.errors import GitevalError, refusal
from giteval.records.base import Record
from giteval.records.calibrations import Calibration
from giteval.records.choosing.preferences import Preference
from giteval.records.diagnoses import Conclusion, Suggestion
from giteval.records.encoding.attachments import Attachment
from giteval.records.encoding.codec import digest, hash_bytes
from giteval.records.judgments import Baseline, Revision
from giteval.records.keeping import Bulk, Erasure, Pruning
from giteval.records.labels import Draw, Label
from giteval.records.pins import Pins
from giteval.records.runs import Attempt, Run, Trace
from giteval.records.verdicts import GateVerdict
from giteval.reports.exports import as_json, sheets
from giteval.reports.exports.ci_files import write_report
from giteval.reports.site import matrix, pages, pairs
from giteval.reports.site.copies import GATHERED, Reader
from giteval.reports.site.model import HISTORY, RunView, Site
from giteval.reports.site.output import SiteFolder
from giteval.reports.site.pages import SITE_TEMPLATES, Renderer, SitePage
from giteval.reports.site.pairs import RunPair
from giteval.runtime.forks import in_forks, usable_cores
from giteval.store import catalog
from giteval.store.layout import kinds_in, place_of
from giteval.store.location import find_store
from giteval.store.store import WORK, Store
from giteval.version import __version__

DEFAULT_FOLDER = "giteval-report"
ATTEMPTS_WORTH_FORKS = 500
_CASES_A_SHARE = 10
_MADE_BY_PEOPLE = (Baseline, Calibration, Run, Revision, Conclusion, Draw, Label, Preference, Pruning, Erasure)


@dataclass(frozen=True)
class Built:
    index: Path
    runs: int
    written: int
    left_out: int


class _RereadStore(Store):
    """A record is read to show it, and a moment later to copy it."""

    @cached_property
    def _recent(self) -> Reader:
        return lru_cache(maxsize=512)(super().read)

    def read(self, path: str) -> bytes | None:
        return self._recent(path)


def _committed_only(store_path: StorePath) -> Store:
    """Withheld traces are on one machine alone, and the same records must give the same site."""
    return _RereadStore(find_store(store_path).root, sees_withheld=False)


def _gate_of(code: CodeLog, view: RunView) -> Gate:
    assert view.reference is not None
    before, after = view.reference.evaluation, view.evaluation
    if view.verdict:
        return stored_gate(view.verdict.decision, before, after, code)
    accepted = view.accepted if view.reference_is_baseline else None
    return gate_pair(before, after, accepted, code, is_against_baseline=view.reference_is_baseline and not accepted)


def _views(store: Store, code: CodeLog, run: Run, pinned: set[str]) -> Iterator[RunView]:
    gate_of = partial(_gate_of, code)
    if pruning := store.pruning_of(run.id):
        yield RunView(catalog.open_counts(store, run.id), True, store.revision_counts(run.id), gate_of, pruning)
        return
    [run_hash] = store.all(Run, run.id)
    revisions = store.all(Revision, run.id)
    tips = newest_revisions(revisions)
    if not tips:
        yield RunView(Evaluation(store, run_hash, run, None, None), True, revisions, gate_of)
    for name in sorted({*tips, *(pinned & revisions.keys())}):
        yield RunView(Evaluation(store, run_hash, run, name, revisions[name]), name == tips[0], revisions, gate_of)


def _site(
    store: Store, code: CodeLog, runs: list[Run], extra_revision: str | None = None, left_out: Sequence[Run] = ()
) -> Site:
    catalog.fetch(store, (run.id for run in runs))
    baselines = catalog.baselines(store)
    pinned = {baseline.revision for baseline in baselines.values()} | {extra_revision or ""}
    views = [view for run in sorted(runs, key=lambda run: run.started_at) for view in _views(store, code, run, pinned)]
    commits = catalog.commits_adding(store, _MADE_BY_PEOPLE)
    removals: dict[str, Pruning | Erasure] = {**store.all(Pruning), **store.erasures.tombstones}
    return Site(views, baselines, catalog.in_force(store).current, store.all(Calibration), commits, left_out, removals)


def _chosen_runs(store: Store, last: int | None) -> tuple[list[Run], list[Run]]:
    """The newest, the baselines, and the latest run and latest whole run of each of their scopes; then the rest."""
    every = list(catalog.newest_first(store, with_variants=True))
    runs = {run.id: run for run in every[:last]}
    for baseline in catalog.baselines(store).values() if last else ():
        if baseline.run not in runs:
            runs[baseline.run] = next(iter(store.all(Run, baseline.run).values()))
    matrices = {run.matrix.id for run in runs.values() if run.matrix}
    runs |= {run.id: run for run in every if run.matrix and run.matrix.id in matrices}
    scopes = {run.scope for run in runs.values()}
    latest = {(run.scope, run.is_as_written): run for run in reversed(every) if not run.matrix and run.scope in scopes}
    newest = {run.scope: run for run in reversed(every) if not run.matrix}
    runs |= {run.id: run for run in latest.values() if run.is_as_written or run is newest[run.scope]}
    return list(runs.values()), [run for run in every if run.id not in runs]


def _record_paths(store: Store, run: str | None) -> list[str]:
    kinds: list[type[Record]] = [Run, Pins, GateVerdict, Bulk] if run and store.pruning_of(run) else kinds_in(run)
    # An attachment goes with the pages that show it, as a file of its own type.
    return [path for kind in kinds if kind not in (*GATHERED, Attachment) for path in store.paths(kind, run)]


def _copies(store: Store, paths: list[str]) -> Iterator[tuple[str, bytes]]:
    return ((f"records/{path}", store.read(path) or b"") for path in paths)


def _key(store: Store, code: CodeLog, view: RunView, common: object) -> str:
    """Everything that a run's pages are made from."""
    evaluation = view.evaluation
    run = view.evaluation.run.id
    # An erased record keeps its name.
    common = [common, list(store.erasures.tombstones)]
    if view.pruning:
        return digest([common, evaluation.name, store.paths(GateVerdict, run), view.pruning.pruned_at])
    held = view.held
    others: list[object] = [
        (other.evaluation.name, other.folder, other.is_baseline)
        for other in (*view.history, *filter(None, [view.reference, held.reference]))
    ]
    kinds: list[type[Record]] = [Revision, GateVerdict, Suggestion, Conclusion, Draw, Label, Preference]
    kinds += [] if evaluation.revision else [Attempt]
    names = [store.paths(kind, run) for kind in kinds]
    names += [store.paths(Preference, view.reference.evaluation.run.id)] if view.reference else []
    traces = [store.paths(Trace, home) for home in (run, *evaluation.run.carried)]
    accepted = held.accepted.model_dump() if held.accepted else None
    others.append(view.reference and code.at_hand(view.reference.evaluation, evaluation))
    return digest(
        [
            common,
            others,
            view.earlier_runs,
            view.reference_is_baseline,
            names,
            traces,
            accepted,
            list(map(str, view.judges)),
            store.paths(Calibration) if evaluation.gate_settings.prefer else None,
        ]
    )


def _pair_files(renderer: Renderer, code: CodeLog, older: RunView, newer: RunView) -> Iterator[tuple[str, bytes]]:
    compared = RunPair(older, newer, compare_pair(older.evaluation, newer.evaluation, code))
    yield from renderer.files([pages.pair_page(compared)])


def _run_files(renderer: Renderer, view: RunView, cores: int) -> Iterator[tuple[str, bytes]]:
    listed = list(pages.run_pages(view))
    if cores == 1 or view.pruning or view.evaluation.planned < ATTEMPTS_WORTH_FORKS:
        yield from renderer.files(listed)
        return

    def rendered(some: list[SitePage]) -> list[tuple[str, bytes]]:
        return list(renderer.files(some))

    # Here, so that its templates are compiled once for all forks.
    yield from renderer.files(listed[:1])
    cases = len(view.evaluation.cases)
    # The pages of the whole run take longest, so they start first.
    shares = [listed[cases:], *(listed[start:cases][:_CASES_A_SHARE] for start in range(1, cases, _CASES_A_SHARE))]
    for files in in_forks([partial(rendered, share) for share in shares], cores):
        yield from files


def _template_versions() -> list[str]:
    return [__version__, *(hash_bytes(file.read_bytes()) for file in sorted(SITE_TEMPLATES.rglob("*.*")))]


def build(
    store_path: StorePath = None, out: Path | None = None, *, last: int | None = None, may_fork: bool = False
) -> Built:
    store = _committed_only(store_path)
    out = out or Path(DEFAULT_FOLDER)
    if out.resolve().is_relative_to(store.root) and not out.resolve().is_relative_to(store.root / WORK):
        raise refusal("refused", out, "this is inside the store, which holds records alone. Name another with --out.")
    runs, left_out = _chosen_runs(store, last)
    folder = SiteFolder(out)
    renderer = Renderer(store, store.read)
    code = CodeLog(store)
    site = _site(store, code, runs, left_out=left_out)
    folder.part("assets", None, pages.assets)
    folder.part("shared", None, partial(renderer.files, pages.shared_pages(site)))
    templates, cores = _template_versions(), usable_cores() if may_fork else 1
    keys = {view.folder: _key(store, code, view, templates) for view in site.views}
    for view in site.views:
        folder.part(view.folder, keys[view.folder], partial(_run_files, renderer, view, cores))
        for read in filter(None, (view, view.reference)):
            read.evaluation.forget()
    for reading in site.matrices:
        key = digest([keys[f"runs/{run.run.id}"] for run in reading.runs])
        folder.part(matrix.address(reading), key, partial(renderer.files, [pages.matrix_page(reading)]))
        for run in reading.runs:
            run.forget()
    for older, newer in pairs.all_prebuilt(site):
        key = digest([keys[older.folder], keys[newer.folder], code.at_hand(older.evaluation, newer.evaluation)])
        folder.part(pairs.address(older, newer), key, partial(_pair_files, renderer, code, older, newer))
        older.evaluation.forget()
        newer.evaluation.forget()
    # The pages link to the records behind every figure. These are the ones that came with no page.
    for home in [None, *dict.fromkeys(name for run in runs for name in (run.id, *run.carried))]:
        paths = _record_paths(store, home)
        folder.part(
            f"records of {home}", digest([paths, list(store.erasures.tombstones)]), partial(_copies, store, paths)
        )
    # GitHub Pages would otherwise run Jekyll, and the default folder should not dirty a work tree.
    markers = {".nojekyll": b"", **({".gitignore": b"*\n"} if out.name == DEFAULT_FOLDER else {})}
    folder.part("markers", None, markers.items)
    folder.close()
    return Built(out / "index.html", len(runs), folder.written, len(left_out))


def build_live_page(store_path: StorePath, out: Path, path: str, *, last: int | None = None) -> None:
    """Brings one page of `giteval serve` up to date, or removes it if the site has no such page."""
    store = _committed_only(store_path)
    runs, left_out = _chosen_runs(store, last)
    unshared = unshared_baselines(store)
    renderer = Renderer(store, live=True, unshared=unshared)
    code = CodeLog(store)
    site = _site(store, code, runs, left_out=left_out)
    views = [view for view in site.views if view.folder == path.rpartition("/")[0]]
    for view in (view for view in views if view.rivals):
        # Where two judges disagree, the form says so.
        with suppress(GitevalError):
            view.disputes = merge(store, view.evaluation.run.id).disagreements
    listed = (
        pages.run_pages(views[0], live=True)
        if views
        else chain(pages.shared_pages(site), map(pages.matrix_page, site.matrices))
    )
    make = partial(renderer.files, islice((page for page in listed if page.path == path), 1))
    sources: list[object] = [[steps for _, steps in unshared]]
    if pair := pairs.at_address(site, path):
        older, newer = pair
        views, make = [older, newer], partial(_pair_files, renderer, code, older, newer)
        sources.append(code.at_hand(older.evaluation, newer.evaluation))
    sources += [_key(store, code, view, view.baselines_in_force) for view in views]
    _update_live(out, path, digest(sources) if views else None, make)


def _update_live(out: Path, part: str, key: str | None, make: Callable[[], Iterable[tuple[str, bytes]]]) -> None:
    folder = SiteFolder(out)
    folder.part("assets", None, pages.assets)
    folder.part(part, key, make)
    folder.keep_other_parts()
    folder.close()


def build_live_record(store_path: StorePath, out: Path, path: str) -> None:
    """As `build_live_page`, for the page that shows the record at `path` with its long texts."""
    store = _committed_only(store_path)
    place = place_of(path) if catalog.linked_record(store, path) else None
    files = Renderer(store, store.read).record_files(place.kind, Path(path).stem, place.run) if place else []
    _update_live(out, f"records/{path}", None, files.copy)


def stored_record(store_path: StorePath, path: str) -> bytes | None:
    return catalog.linked_record(_committed_only(store_path), path)


def _runs_shown_with(store: Store, evaluation: Evaluation) -> tuple[list[Run], list[Run]]:
    """All that one run's page can be compared with; then the rest, which would be fetched for nothing."""
    own = evaluation.run
    every = list(catalog.newest_first(store, own.scope, with_variants=True))
    plain = [run for run in every if not run.matrix]
    named = [ref for v in evaluation.verdicts for ref in (v.baseline, v.decision.base and v.decision.base.result)]
    wanted = {own.id, *(run.id for run in plain[:1]), *(ref.run for ref in named if ref)}
    wanted |= {baseline.run for baseline in catalog.baselines(store, own.scope).values()}
    wanted |= {run.id for run in islice((run for run in plain if run.started_at < own.started_at), HISTORY)}
    return [run for run in every if run.id in wanted], [run for run in every if run.id not in wanted]


def export(name: str, store_path: StorePath, *, scope: str | None, html: Path | None, csv: Path | None) -> Evaluation:
    store = _committed_only(store_path)
    evaluation = catalog.resolve(store, name, scope)
    if csv:
        csv.write_bytes(sheets.as_csv(as_json.attempts(evaluation, evaluation.cases)))
    if html:
        runs, left_out = _runs_shown_with(store, evaluation)
        site = _site(store, CodeLog(store), runs, evaluation.revision_hash, left_out)
        view = next(view for view in site.views if view.evaluation.name == evaluation.name)
        html.write_bytes(Renderer(store).single_file(view))
    return evaluation


def export_comparison(gate: Gate, store_path: StorePath, html: Path) -> None:
    assert gate.comparison is not None
    store = _committed_only(store_path)
    older, newer = (
        next(
            view
            for view in _views(store, CodeLog(store), side.run, {side.revision_hash or ""})
            if view.evaluation.name == side.name
        )
        for side in (gate.comparison.before, gate.after)
    )
    write_report(html, Renderer(store).single_comparison(RunPair(older, newer, gate)))


def export_matrix(reading: MatrixReading, html: Path) -> None:
    write_report(html, Renderer(reading.runs[0].records).single_matrix(reading))
