"""The branch that a change is meant for, and the rules that a suite has there."""

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import orjson

from giteval.analysis.gate.drift import stricter
from giteval.errors import GitevalError, refusal
from giteval.records.findings import GateFinding, IgnoreWidened, RulesLoosened
from giteval.records.settings import GateSettings
from giteval.store.git.repository import GitError, Repository
from giteval.suites.files.places import Fields
from giteval.suites.files.yaml_reader import read_yaml
from giteval.suites.loader import LoadedSuite
from giteval.suites.schema import AgentSpec
from giteval.suites.validation import validate

NO_BASE = "no_base"
_TARGET_VARIABLES = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
_BRANCH_VARIABLES = ("GITHUB_REF_NAME", "CI_COMMIT_BRANCH")
_NO_PROMPT = {"GIT_TERMINAL_PROMPT": "0"}


@dataclass(frozen=True)
class BaseBranch:
    name: str
    commit: str
    repository: Repository
    # Whether the job is for this branch itself, and not for a change to it.
    is_current: bool = False


def _github_event() -> dict[str, Any]:
    with suppress(KeyError, OSError, ValueError):
        event = orjson.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return event if isinstance(event, dict) else {}
    return {}


def find_base(repository: Repository, asked: str | None) -> BaseBranch | None:
    """None where there is no remote to have one. It is fetched if the clone lacks it."""
    remote = _remote_of(repository)
    queue = _github_event().get("merge_group") or {}
    target = next(filter(None, map(os.environ.get, _TARGET_VARIABLES)), None) or queue.get("base_ref")
    if not (asked or remote or (target and repository.exists)):
        return None
    name = asked or (None if os.environ.get(_TARGET_VARIABLES[0]) else queue.get("base_sha"))
    name = name or (None if remote else target)
    try:
        if name:
            theirs = name.removeprefix("refs/remotes/").removeprefix(f"{remote}/")
            commit = repository.resolve(name) or _remote_commit(repository, remote, theirs, theirs)
        else:
            name = (target or _default_branch(repository, str(remote))).removeprefix("refs/heads/")
            _refresh(repository, remote, name)
            commit = _remote_commit(repository, remote, name, f"refs/heads/{name}")
    except GitError as error:
        said = " ".join(str(error).split("\n")[:2]).rstrip(".")
        message = f"it cannot be had, so its `gate:` is unknown ({said}). Fetch it, or name another with --base."
        raise refusal(NO_BASE, f"the base {name or 'branch'}", message) from None
    return _placed(BaseBranch(name, commit, repository))


def _placed(base: BaseBranch) -> BaseBranch:
    """A job for the branch itself may start after the branch has moved on, and is then for its own commit."""
    git = base.repository
    head = git.resolve("HEAD")
    if head == base.commit:
        return replace(base, is_current=True)
    branch = next(filter(None, map(os.environ.get, _BRANCH_VARIABLES)), None) or git.ask(
        "symbolic-ref", "-q", "--short", "HEAD"
    )
    is_change = any(map(os.environ.get, _TARGET_VARIABLES))
    if is_change or not (head and branch) or not (base.name == branch or base.name.endswith(f"/{branch}")):
        return base
    return replace(base, commit=head if git.is_ancestor(head, base.commit) else base.commit, is_current=True)


def _default_branch(repository: Repository, remote: str) -> str:
    tracking = f"refs/remotes/{remote}/"
    if known := repository.ask("symbolic-ref", "--quiet", f"{tracking}HEAD"):
        return known.removeprefix(tracking)
    # A bare repository's HEAD may name a branch that was never pushed.
    usual = ("refs/heads/main", "refs/heads/master")
    words = repository.run("ls-remote", "--symref", "--", remote, "HEAD", *usual, env=_NO_PROMPT).split()
    if name := next((word for word in words if word.startswith("refs/heads/")), None):
        return name
    raise GitError(f"{remote} has no default branch")


def _refresh(repository: Repository, remote: str | None, name: str) -> None:
    """A clone that is used again may know an older, looser base. Offline, that one has to do."""
    tracking = f"refs/remotes/{remote}/{name}"
    if remote and repository.ask("show-ref", "--verify", tracking):
        with suppress(GitError):
            refspec = f"+refs/heads/{name}:{tracking}"
            repository.run("fetch", "--quiet", "--no-tags", "--", remote, refspec, env=_NO_PROMPT)


def deepen(base: BaseBranch, commits: int) -> None:
    """Of a shallow clone. Offline, what it has must do."""
    git = base.repository
    if remote := _remote_of(git):
        with suppress(GitError):
            git.run("fetch", "--quiet", "--no-tags", f"--deepen={commits}", "--", remote, base.commit, env=_NO_PROMPT)


def _remote_of(repository: Repository) -> str | None:
    remotes = repository.remotes()
    return "origin" if "origin" in remotes else next(iter(remotes), None)


def _remote_commit(repository: Repository, remote: str | None, name: str, source: str) -> str:
    if commit := repository.resolve(f"refs/remotes/{remote}/{name}"):
        return commit
    # With a colon or a star it would be a refspec, which writes to the clone's branches.
    if remote is None or repository.ask("check-ref-format", f"refs/heads/{name}") is None:
        raise GitError("git knows no such commit")
    # As deep as the workflows check out: less would cut off the commits since the baseline.
    depth = ["--depth=100"] if repository.is_shallow() else []
    repository.run("fetch", "--quiet", "--no-tags", *depth, "--", remote, source, env=_NO_PROMPT)
    return repository.run("rev-parse", "--verify", "FETCH_HEAD^{commit}")


def rules_for(
    suite: LoadedSuite, base: BaseBranch, there: dict[str, Fields]
) -> tuple[GateSettings, list[str], list[GateFinding]]:
    """The stricter of the suite's `gate:` and the base's, the globs that both ignore, and what to say of that."""
    rules, ignore = suite.definitions.suite.gate, suite.ignore if there else []
    overruled: list[str] = []
    for path, document in there.items():
        block, agent = document.get("gate"), document.get("agent")
        rules, keys = stricter(
            rules, (validate(GateSettings, block, []) if isinstance(block, Fields) else None) or GateSettings()
        )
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


def suites_on(base: BaseBranch, suite: LoadedSuite) -> dict[str, Fields]:
    """Each file there that this suite may have come from: by its path, its name, or a rename. A new one has none."""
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
        raise refusal(NO_BASE, f"{path} on {base.name}", message) from None
    return {name: document for name, document in documents.items() if document is not None}


def _namesakes(git: Repository, base: BaseBranch, scope: str, suffix: str) -> dict[str, Fields | None]:
    kinds = {"*.yaml", "*.yml", f"*{suffix}"}
    found = git.paths("grep", "-zlIF", "--all-match", "-e", scope, "-e", "suite", base.commit, "--", *kinds)
    documents = {}
    for path in (name.partition(":")[2] for name in found):
        # Other tools' YAML need not be what giteval reads.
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
