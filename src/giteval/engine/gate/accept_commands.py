"""Where a run's baseline file goes, and the commands that accept the run in each kind of store."""

import os
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.acceptance import Acceptance, objections_to, uncalibrated
from giteval.analysis.lineage import newest_revisions
from giteval.engine.suite_files import suite_here
from giteval.errors import GitevalError, refusal
from giteval.records.judgments import Revision
from giteval.records.settings import GateSettings
from giteval.store import catalog
from giteval.store.git.repository import Repository
from giteval.store.store import Store
from giteval.store.team import baseline_file
from giteval.store.team.config import DEFAULT_NAME
from giteval.suites.loader import load_suite


def baseline_path(store: Store, evaluation: Evaluation) -> Path:
    """Suites that share a name share one baseline file. A run whose suite is not in this checkout is refused."""
    run = evaluation.run
    files = [file for file in catalog.baseline_files(store) if file.has_suite and file.scopes == {run.scope}]
    suite = suite_here(store, evaluation)
    name = Path(run.suite_file).name
    again = "Switch to the branch that it was made on, or run the suite again and accept that run."
    if suite is None or not suite.is_file():
        if not files:
            raise refusal("refused", f"run {run.id}", f"its suite file, {name}, is not in this checkout. {again}")
        return files[0].path
    if (scope := _scope_of(suite)) not in (None, run.scope):
        raise refusal("refused", f"run {run.id}", f"it is of {run.scope}, but {name} here is named {scope}. {again}")
    path = baseline_file.beside(suite)
    for twin in suite.parent.iterdir():
        is_twin = twin != suite and twin.suffix in baseline_file.SUITE_SUFFIXES and baseline_file.beside(twin) == path
        if is_twin and _scope_of(twin) not in (None, run.scope):
            message = f"{suite.name} and {twin.name} would both keep their baseline in {path.name}. Rename one."
            raise refusal("refused", f"run {run.id}", message)
    return path if not files or path.exists() else files[0].path


def _scope_of(suite: Path) -> str | None:
    with suppress(GitevalError):
        return load_suite(suite, makes_calls=False).definitions.suite.name
    return None


def typed(path: Path) -> str:
    relative = Path(os.path.relpath(path)).as_posix()
    return shlex.quote(f"./{relative}" if relative.startswith("-") else relative)


def acceptance_of(store: Store, evaluation: Evaluation, settings: GateSettings) -> Acceptance:
    """The commands work in any clone, when they are typed in the folder where giteval was called."""
    folder = Repository(Path.cwd()).ask("rev-parse", "--show-prefix")
    return replace(_commands(store, evaluation, settings), folder=folder or None)


def _commands(store: Store, evaluation: Evaluation, settings: GateSettings) -> Acceptance:
    is_waived = bool(settings.allow_uncalibrated)
    if objections := list(objections_to(evaluation, allow_uncalibrated=is_waived, once_filled=not evaluation.sealed)):
        return Acceptance(objections=list(map(str, objections)))
    run = evaluation.run
    newest = newest_revisions(store.all(Revision, run.id))
    name = run.id if newest == [evaluation.revision_hash] or evaluation.is_short else evaluation.name
    accept = f'giteval baseline set {name} --reason "…"'
    if uncalibrated(evaluation) and not evaluation.definitions.suite.gate.allow_uncalibrated:
        accept += " --allow-uncalibrated"
    repository = Repository(store.team.root) if store.team else store.repository
    is_shared = repository.exists and bool(repository.remotes())
    steps = [*[f"giteval resume {name}"] * evaluation.is_short, accept + " --push" * is_shared]
    if store.team:
        try:
            baseline_path(store, evaluation)
        except GitevalError as error:
            return Acceptance(objections=[problem.message for problem in error.problems])
        # `baseline set --push` syncs by itself.
        return Acceptance([*["giteval sync"] * (len(steps) > 1 or not is_shared), *steps])
    if store.root.name != DEFAULT_NAME or not Path.cwd().is_relative_to(store.root.parent):
        steps = [f"{step} --store {typed(store.root)}" for step in steps]
    if not repository.exists:
        return Acceptance(steps)
    if repository.prefix:
        return Acceptance([*["git pull"] * is_shared, *steps])
    git = f"git -C {typed(store.root)}"
    branch = repository.ask("symbolic-ref", "--quiet", "--short", "HEAD")
    if not is_shared:
        return Acceptance(steps, branch=branch)
    switch = [f"{git} fetch", f"{git} switch {shlex.quote(branch)}"] if branch else []
    return Acceptance([*switch, f"{git} pull", *steps], branch=branch)
