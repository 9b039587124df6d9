"""Where a run's suite file is, in the checkout that a command is called in. Several may share one store."""

from pathlib import Path

from giteval.analysis.evaluation import Evaluation
from giteval.errors import refusal
from giteval.records.encoding.file_names import local_name
from giteval.store.git.repository import Repository
from giteval.store.store import Store
from giteval.suites.env_file import document_of


def recorded_suite(store: Store, evaluation: Evaluation) -> Path:
    return (store.root / local_name(evaluation.run.suite_file)).resolve()


def suite_here(store: Store, evaluation: Evaluation) -> Path | None:
    """None where nothing ties this folder to it. It never looks outside the checkout."""
    recorded = recorded_suite(store, evaluation)
    here = Path.cwd()
    if recorded.parent == here or (here.is_relative_to(store.root) and recorded.is_relative_to(store.root.parent)):
        return recorded
    checkout = Repository(here)
    top = checkout.top if checkout.exists else recorded.parent if here.is_relative_to(recorded.parent) else here
    # A copy of the project has its own file, and is not gated by the original's.
    for folder in (folder for folder in (here, *here.parents) if folder.is_relative_to(top)):
        if document_of(folder / recorded.name).get("suite") == evaluation.run.scope and not recorded.is_relative_to(
            here
        ):
            return folder / recorded.name
    if _is_part_of(recorded, top):
        return recorded
    endings = (top.joinpath(*recorded.parts[start:]) for start in range(1, len(recorded.parts)))
    if found := next(filter(Path.is_file, endings), None):
        return found
    code = evaluation.run.code
    return top / recorded.name if checkout.exists and code and code.commit and checkout.resolve(code.commit) else None


def _is_part_of(file: Path, top: Path) -> bool:
    """Not so in another checkout that merely lies inside this one, as a linked worktree may."""
    if not file.is_relative_to(top):
        return False
    own = Repository(next(folder for folder in file.parents if folder.is_dir()))
    if not own.exists or own.top == top or not Repository(top).exists:
        return True
    return bool(own.ask("rev-parse", "--show-superproject-working-tree"))


def suite_path(store: Store, evaluation: Evaluation) -> Path:
    """Called from outside any checkout of the project, it is the file that the run was made from."""
    return suite_here(store, evaluation) or recorded_suite(store, evaluation)


def required_suite(store: Store, evaluation: Evaluation, named: Path | None) -> Path:
    """`named` is the command's `--suite`."""
    if not (path := named or suite_path(store, evaluation)).is_file():
        on_page = f"The run's suite file, {path.name}, is not here. Start `giteval serve` in its checkout."
        raise refusal("invalid_plan", path, "the run's suite file is not here. Name it with --suite.", on_page)
    return path
