"""What an erasure cannot reach, each with the step to take."""

import os
from collections.abc import Iterator

from giteval.records.calibrations import Calibration
from giteval.records.encoding.attachments import Attachment
from giteval.store.erasure.matching import Matcher
from giteval.store.git.objects import missing
from giteval.store.git.remote import transfer
from giteval.store.git.repository import GitError, Repository
from giteval.store.store import Store
from giteval.wording import listed

_LARGEST_FILE = 2**24
_FILES_NAMED = 10
_HOST = (
    "The git host keeps the old objects for a time, and may show them by their ids. On GitHub, ask Support to remove "
    "cached views and run garbage collection. On GitLab, run housekeeping and then prune unreachable objects, and see "
    "'Remove blobs' in its manual. On your own server, run `git gc --prune=now`. Forks and backups need the same."
)
BESIDE_CODE = (
    "The store lies beside the code, whose history giteval never rewrites, so earlier commits, other branches and "
    "tags still hold what was erased. Rewrite that history with git-filter-repo, and have everyone clone again."
)
UNPUSHED = (
    "The store's remote may still have what was erased. In the store, run `git push --force --all` and "
    "`git push --force --tags`, and have everyone else delete their store and clone it again."
)


def has_unseen_remote(store: Store) -> bool:
    """For a store that its user pushes. The commits that an erasure replaced are no longer in this clone."""
    repository = store.repository
    try:
        listings = [transfer(repository, "ls-remote", "--heads", "--tags", "--", name) for name in repository.remotes()]
        return bool(missing(repository, (line.split()[0] for listing in listings for line in listing.splitlines())))
    except GitError:
        return True


def _code_files(store: Store, matches: Matcher) -> list[str]:
    code = Repository(store.team.root if store.team else store.root.parent)
    files = (code.folder / name for name in code.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    own = (file for file in files if file.is_file() and not file.is_relative_to(store.root))
    small = (file for file in own if file.stat().st_size <= _LARGEST_FILE)
    return [os.path.relpath(file) for file in small if matches(file.read_text(encoding="utf-8", errors="replace"))]


def beyond_reach(store: Store, matches: Matcher | None) -> Iterator[str]:
    if found := matches and _code_files(store, matches):
        more = [f"{len(found) - _FILES_NAMED:,} more"] if len(found) > _FILES_NAMED else []
        yield f"These files of yours hold the text: {listed(found[:_FILES_NAMED] + more)}. Take it out of them."
    yield (
        "The suite's files and `suite.baseline` are in the code's history. Edit the suite, or its next run may store "
        "the text again. `giteval baseline set baseline` writes the baseline file anew. For earlier commits, use "
        "`git filter-repo --replace-text`."
    )
    yield (
        "Published sites, exported files, pull request comments and jobs' logs are copies. Build the site again with "
        "`giteval report`, publish it, and delete the rest."
    )
    if not matches and store.paths(Calibration):
        yield "A calibration keeps its own copy of each example. `--matching` reaches those."
    if store.paths(Attachment):
        yield "What an attachment shows or says is not searched. `--case` erases one, with the last case that has it."
    if store.team:
        yield (
            "Every other clone and worktree keeps its copies until its next `giteval sync`. Have everyone upgrade "
            "giteval and sync. Runs and withheld traces that only they have were not searched: run this there too."
        )
    if store.team or store.repository.remotes():
        yield _HOST
