"""What gets a new baseline to the team: the steps that are left, and `baseline set --push`, which takes them."""

from functools import partial
from pathlib import Path

from giteval.engine.gate.accept_commands import typed
from giteval.errors import refusal
from giteval.records.judgments import Baseline
from giteval.store import catalog
from giteval.store.git.remote import said, transfer, usual_remote
from giteval.store.git.repository import GitError, Repository
from giteval.store.store import Store
from giteval.store.team import syncing
from giteval.store.team.exchange import TRACKING


def _branch(repository: Repository) -> str | None:
    return repository.ask("symbolic-ref", "--quiet", "--short", "HEAD")


def _message(baseline: Baseline) -> str:
    return f"Accept {baseline.run[-6:]} as the baseline of {baseline.scope}"


def _new_team_file(store: Store) -> list[Path]:
    """Until `giteval.toml` is committed, no other clone finds the store."""
    if store.team and store.team.file.is_file():
        is_known = Repository(store.team.root).ask("ls-tree", "--name-only", "HEAD", "--", store.team.file.name)
        return [] if is_known else [store.team.file]
    return []


def steps_left(store: Store, digest: str, file: Path) -> list[str]:
    """For a baseline of a team's store and the file that names it, as far as this clone has seen its remotes."""
    code, path = Repository(file.parent), f":(literal){file.name}"
    is_synced = store.repository.blob(f"{TRACKING}:{store.path_of(Baseline, digest)}")
    steps = [] if is_synced else ["giteval sync"]
    if code.ask("status", "--porcelain", "--ignored", "--", path):
        force = " --force" * (code.ask("check-ignore", "--quiet", "--", file.name) is not None)
        files = " ".join(map(typed, [file, *_new_team_file(store)]))
        steps += [f"git add{force} {files}", f'git commit -m "{_message(store.get(Baseline, digest))}"']
    elif not (code.remotes() and code.ask("rev-list", "-1", "HEAD", "--not", "--remotes", "--", path)):
        return steps
    return [*steps, *["git push"] * bool(code.remotes())]


def unshared_baselines(store: Store) -> list[tuple[Baseline, list[str]]]:
    """Those that this checkout's files name, and that have steps left."""
    files = (file for file in catalog.baseline_files(store) if len(file.records) == 1)
    named = ((file, *found) for file in files for found in catalog.named_records(store, file).items())
    return [(baseline, steps) for file, digest, baseline in named if (steps := steps_left(store, digest, file.path))]


def repository_to_push(store: Store) -> Repository:
    """The code's, where a baseline is a file there. It refuses before anything has changed."""
    repository = Repository(store.team.root) if store.team else store.repository
    fix = "Leave out --push to set the baseline in this clone alone."
    if not (repository.exists and repository.remotes()):
        raise refusal("refused", "--push", f"the repository at {typed(repository.folder)} has no remote. {fix}")
    if obstacle := repository.obstacle():
        raise refusal("refused", "--push", f"there is no branch to push, since {obstacle}. {fix}")
    return repository


def share(store: Store, repository: Repository, baseline: Baseline, tag: str | None, files: list[Path]) -> str | None:
    """Syncs, commits these files, and pushes the branch and no tag but this. Gives what went wrong, if anything did."""
    if problem := syncing.sync(store).problem:
        return str(problem)
    branch = _branch(repository)
    remote = repository.setting(f"branch.{branch}.remote") or "."
    is_tracked = remote != "." and repository.setting(f"branch.{branch}.merge") == f"refs/heads/{branch}"
    # A branch that was made from `origin/main` tracks that, and must not be pushed there.
    target = repository.setting(f"branch.{branch}.pushremote") or repository.setting("remote.pushdefault")
    target = target or (usual_remote(repository) if remote == "." else remote)
    push = partial(transfer, repository, "push", "--quiet", "--no-follow-tags")
    try:
        paths = [f":(literal){file}" for file in (*files, *_new_team_file(store))]
        if changed := [path for path in paths if repository.run("status", "--porcelain", "--ignored", "--", path)]:
            repository.run("add", "--force", "--", *changed)
            repository.run("commit", "--quiet", f"--message={_message(baseline)}", "--only", "--", *changed)
        push(*["--set-upstream"] * (not is_tracked), "--", str(target), f"refs/heads/{branch}:refs/heads/{branch}")
        # A team's tags go with its store.
        if tag and not store.team:
            push("--", str(target), f"refs/tags/{tag}")
    except GitError as error:
        return said(error)
    return None
