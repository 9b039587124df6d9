"""What git's history says of the records, and whether it can be read at all."""

import subprocess
from collections.abc import Iterator

from giteval.records.runs import Run
from giteval.store.git.repository import GitError, Repository, as_input, commit_range
from giteval.store.layout import is_record, pattern_of


def is_unborn(repository: Repository) -> bool:
    has_commit = repository.ask("rev-parse", "--verify", "--quiet", "HEAD") is not None
    return not has_commit and repository.ask("symbolic-ref", "--quiet", "HEAD") is not None


def read_every_object(repository: Repository, start: str | None) -> None:
    """Raises GitError for one that is missing or corrupt. What a partial clone never fetched is neither."""
    # The commit graph would answer for a commit that is gone.
    walk = ("-c", "core.commitGraph=false", "rev-list", "--objects", "--no-object-names", "--full-history", "--sparse")
    is_partial = repository.settings(r"^(remote\..*\.promisor|extensions\.partialclone)$")
    objects = repository.run(
        *walk, *(["--missing=allow-promisor"] if is_partial else []), commit_range(start), "--", "."
    )
    with as_input([objects] if objects else []) as names:
        reader = repository.start("cat-file", "--batch", "--buffer", istream=names, with_stdout=False)
        process: subprocess.Popen[bytes] = reader.proc
        errors = process.communicate()[1]
    if process.returncode or b"error:" in errors:
        raise GitError(errors.decode(errors="replace").strip())


def damage(repository: Repository, start: str | None) -> Iterator[tuple[str, str]]:
    """Each record that a commit edited or deleted, with what to say of it."""
    log = repository.run(
        *("log", "--format=commit\t%h\t%an\t%p", "--name-status", "--relative", "--no-renames"),
        *("--diff-filter=MDT", "--full-history", "--diff-merges=separate", commit_range(start), "--", "."),
    )
    commit = author = parents = ""
    for line in log.split("\n"):
        status, _, rest = line.partition("\t")
        if status == "commit":
            commit, author, parents = rest.split("\t", 2)
        elif is_record(rest):
            # A merge also shows what the other branch did before `start`.
            earlier = ("log", "-1", "--format=%h", "--diff-filter=MDT", start or "", "--", rest)
            if not (start and " " in parents and repository.ask(*earlier)):
                verb = "deleted" if status == "D" else "edited"
                fix = f"`giteval verify --repair` restores it, and `--since {commit}` looks only at what came later"
                yield rest, f"was {verb} in commit {commit} by {author}. {fix}."


def whereabouts(repository: Repository, name: str) -> str | None:
    """For a run, named by its id or its short name, that is not on this branch: where git has it."""
    if not name.replace("-", "").isalnum():
        return None
    patterns = [f":(glob){pattern_of(Run, run)}" for run in (name, f"*-{name}")]
    commit = repository.ask("log", "--all", "-1", "--format=%h", "--diff-filter=A", "--", *patterns)
    if not commit:
        return None
    if repository.is_ancestor(commit, "HEAD"):
        return f"commit {commit} added it, and it was removed since. `giteval verify --repair` restores it."
    branches = repository.ask("branch", "--all", "--format=%(refname:short)", "--contains", commit) or ""
    place = ", ".join(branches.split("\n")[:3]) or "no branch"
    return f"it is not on this branch, but in commit {commit} ({place}). Switch to that, or merge it."
