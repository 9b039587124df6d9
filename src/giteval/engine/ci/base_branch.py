"""The branch that a change is meant for, and the rules that a suite has there."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from giteval.analysis.gate.drift import stricter
from giteval.engine.ci.event import CiEvent, current_event
from giteval.errors import GitevalError, refusal
from giteval.records.findings import GateFinding, IgnoreWidened, NoBase, RulesLoosened
from giteval.records.settings import GateSettings
from giteval.store.git.remote import default_branch, transfer, usual_remote
from giteval.store.git.repository import GitError, Repository
from giteval.suites.files.places import Fields
from giteval.suites.files.yaml_reader import read_yaml
from giteval.suites.loader import LoadedSuite, masked_gate
from giteval.suites.personal import keeps_personal
from giteval.suites.schema import AgentSpec
from giteval.suites.validation import validate


@dataclass(frozen=True)
class BaseBranch:
    name: str
    commit: str
    repository: Repository
    # Whether the job is for this branch itself, and not for a change to it.
    is_current: bool = False


def find_base(repository: Repository, asked: str | None) -> BaseBranch | None:
    """The base is fetched if the clone lacks it. Without a remote, there is none unless one is named."""
    remote, event = usual_remote(repository), current_event()
    if not (asked or remote or (event.target and repository.exists)):
        return None
    name = asked or event.queue_base or (None if remote else event.target)
    try:
        if name:
            theirs = name.removeprefix("refs/remotes/").removeprefix(f"{remote}/")
            commit = repository.resolve(name) or repository.resolve(f"refs/remotes/{remote}/{theirs}")
            commit = commit or _fetch_commit(repository, remote, theirs)
        else:
            name = (event.target or _default_branch(repository, str(remote))).removeprefix("refs/heads/")
            # A clone that is used again may know an older, looser base.
            known = repository.resolve(f"refs/remotes/{remote}/{name}")
            commit = (known and fetch_branch(repository, name)) or _fetch_commit(
                repository, remote, f"refs/heads/{name}"
            )
    except GitError as error:
        said = " ".join(str(error).split("\n")[:2]).rstrip(".")
        message = f"it cannot be fetched, so its `gate:` is unknown ({said}). Fetch it, or name another with --base."
        raise refusal("no_base", f"the base {name or 'branch'}", message) from None
    return _mark_if_current(BaseBranch(name, commit, repository), event)


def known_base(repository: Repository) -> BaseBranch | None:
    """The default branch as this clone last saw it. Nothing is fetched."""
    remote = usual_remote(repository)
    for name in ("HEAD", "main", "master") if remote else ():
        if commit := repository.resolve(f"refs/remotes/{remote}/{name}"):
            return BaseBranch(name, commit, repository)
    return None


def _mark_if_current(base: BaseBranch, event: CiEvent) -> BaseBranch:
    """A job for the base itself may start after the branch has moved on. Its base is then its own commit."""
    git = base.repository
    head = git.resolve("HEAD")
    if head == base.commit:
        return replace(base, is_current=True)
    if event.target or not head:
        return base
    branch = event.branch or git.ask("branch", "--show-current")
    if not (branch and f"/{base.name}".endswith(f"/{branch}")):
        return base
    return replace(base, commit=head if git.is_ancestor(head, base.commit) else base.commit, is_current=True)


def _default_branch(repository: Repository, remote: str) -> str:
    tracking = f"refs/remotes/{remote}/"
    if name := repository.ask("symbolic-ref", "--quiet", f"{tracking}HEAD") or default_branch(repository, remote):
        return name.removeprefix(tracking)
    raise GitError(f"{remote} has no default branch")


def _fetch(repository: Repository, source: str, *options: str) -> None:
    remote = str(usual_remote(repository))
    transfer(repository, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *options, "--", remote, source)


def fetch_branch(repository: Repository, name: str, *options: str) -> str | None:
    """Returns the remote's commit of the branch. Offline, that is the one that this clone last saw."""
    tracking = f"refs/remotes/{usual_remote(repository)}/{name}"
    with suppress(GitError):
        _fetch(repository, f"+refs/heads/{name}:{tracking}", *options)
    return repository.resolve(tracking)


def deepen(base: BaseBranch, commits: int) -> None:
    """Fetches more of the base's history into a shallow clone, if the remote can be reached."""
    if base.repository.remotes():
        with suppress(GitError):
            _fetch(base.repository, base.commit, f"--deepen={commits}")


def _fetch_commit(repository: Repository, remote: str | None, source: str) -> str:
    # With a colon or a star it would be a refspec, which writes to the clone's branches.
    if remote is None or repository.ask("check-ref-format", f"refs/heads/{source}") is None:
        raise GitError("git knows no such commit")
    # As deep as the workflows check out: less would cut off the commits since the baseline.
    _fetch(repository, source, *(["--depth=100"] if repository.is_shallow() else []))
    return repository.run("rev-parse", "--verify", "FETCH_HEAD^{commit}")


def rules_for(
    suite: LoadedSuite, base: BaseBranch | None, there: dict[str, Fields]
) -> tuple[GateSettings, list[str], list[GateFinding]]:
    """Returns the stricter of the suite's `gate:` and the base's, the globs that both ignore, and remarks on both."""
    if base is None:
        return suite.definitions.suite.gate, suite.ignore, [NoBase()]
    rules, ignore = suite.definitions.suite.gate, suite.ignore if there else []
    overruled: list[str] = []
    for path, document in there.items():
        block, agent = document.get("gate"), document.get("agent")
        theirs = (validate(GateSettings, block, []) if isinstance(block, Fields) else None) or GateSettings()
        rules, keys = stricter(rules, masked_gate(theirs, suite.masker))
        overruled += keys
        spec = validate(AgentSpec, agent, []) if isinstance(agent, Fields) else None
        # In another folder, the same glob names other files.
        is_beside = (base.repository.top / path).parent == suite.base
        ignore = [glob for glob in ignore if spec and is_beside and glob in spec.ignore]
    remarks: list[GateFinding] = (
        [RulesLoosened(changes=list(dict.fromkeys(overruled)), against="base")] if overruled else []
    )
    if added := [glob for glob in suite.ignore if glob not in ignore]:
        remarks.append(IgnoreWidened(patterns=added))
    return rules, ignore, remarks


def mask_as_the_base_does(suite: LoadedSuite, there: dict[str, Fields]) -> None:
    """A job pushes its records before anyone has read the change, so a change cannot turn masking off for itself."""
    if suite.definitions.suite.keep_personal and not (there and all(map(keeps_personal, there.values()))):
        suite.masker.mask_details(suite.details)
        suite.notices.append("`keep_personal` applies once the base branch has it, so this job still masks details.")


def suites_on(base: BaseBranch, suite: LoadedSuite) -> dict[str, Fields]:
    """The base's files that this suite may have come from, by path, by name or by a rename. A new suite has none."""
    git = Repository(base.repository.top)
    scope = suite.definitions.suite.name
    path = suite.path.relative_to(git.top).as_posix()
    try:
        here = _document(git, base, path) if git.run("ls-tree", base.commit, "--", f":(literal){path}") else None
        documents = {path: here}
        if here is None or here.get("suite") != scope:
            renames = git.run("diff", "-z", "--name-status", "--find-renames", "--diff-filter=R", base.commit, "--")
            fields = renames.split("\0")
            pairs = zip(fields[1::3], fields[2::3], strict=True)
            documents |= {old: _document(git, base, old) for old, new in pairs if new == path}
            documents = _namesakes(git, base, scope, suite.path.suffix) | documents
    except (GitError, GitevalError) as error:
        said = error.problems[0].message if isinstance(error, GitevalError) else str(error).partition("\n")[0]
        fix = "Mend it there, or name another base with --base."
        message = f"it cannot be read, so its `gate:` is unknown ({said.rstrip('.')}). {fix}"
        raise refusal("no_base", f"{path} on {base.name}", message) from None
    return {name: document for name, document in documents.items() if document is not None}


def _namesakes(git: Repository, base: BaseBranch, scope: str, suffix: str) -> dict[str, Fields | None]:
    kinds = {"*.yaml", "*.yml", f"*{suffix}"}
    found = git.paths("grep", "-zlIF", "--all-match", "-e", scope, "-e", "suite", base.commit, "--", *kinds)
    documents = {}
    for path in (name.partition(":")[2] for name in found):
        # Another tool's YAML file may be one that giteval cannot read.
        with suppress(GitevalError):
            documents[path] = _document(git, base, path)
    return {path: document for path, document in documents.items() if document and document.get("suite") == scope}


def _document(git: Repository, base: BaseBranch, path: str) -> Fields | None:
    if (data := git.blob(f"{base.commit}:{path}")) is None:
        raise GitError(f"git cannot give {path}")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "suite.yaml")
        file.write_bytes(data)
        document = read_yaml(file)
    return document if isinstance(document, Fields) else None
