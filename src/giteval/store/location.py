"""Finds the store, or makes one."""

import os
import re
from pathlib import Path

from giteval.errors import refusal
from giteval.store.commits import Commit, commit
from giteval.store.repository import GitError, Repository
from giteval.store.store import NO_IDENTITY, WORK, Store

DEFAULT_NAME = "eval-data"

_SCAFFOLD = {
    ".gitattributes": """\
# A record is named by the hash of its bytes, so git must never convert them.
* -text -filter -ident -working-tree-encoding
*.json linguist-generated
baselines/*.txt merge=union
""",
    ".gitignore": f"/{WORK}/\n",
}


def _is_store(folder: Path) -> bool:
    attributes = folder / ".gitattributes"
    return attributes.is_file() and b"baselines/*.txt" in attributes.read_bytes()


def _named(path: str | os.PathLike[str] | None) -> Path | None:
    name = path or os.environ.get("GITEVAL_STORE")
    return Path(name) if name else None


def find_store(path: str | os.PathLike[str] | None = None) -> Store:
    named = _named(path)
    for folder in [named] if named else [f / DEFAULT_NAME for f in (Path.cwd(), *Path.cwd().parents)]:
        if _is_store(folder):
            return Store(folder)
    if named:
        raise refusal("no_store", named, f"this is not a store. `giteval init --store {named}` makes one.")
    message = "there is no store here or above. Run `giteval init`, or name one with --store."
    raise refusal("no_store", f"{DEFAULT_NAME}/", message)


def create_store(path: str | os.PathLike[str] | None, *, in_repo: bool) -> tuple[Store, Commit | None]:
    """The commit is None when the store was there already."""
    root = (_named(path) or Path(DEFAULT_NAME)).resolve()
    enclosing = Repository(next(folder for folder in root.parents if folder.is_dir()))
    existed = _is_store(root)
    if not existed:
        if root.exists() and (not root.is_dir() or set(os.listdir(root)) - {".git", "README.md", "LICENSE"}):
            raise refusal("refused", root, "this is in use. Name an empty or new folder with --store.")
        if in_repo and not enclosing.exists:
            message = "--in-repo needs a git repository around the store. Run `git init`, or leave it out."
            raise refusal("refused", root, message)
        if enclosing.author is None:
            raise refusal("no_identity", "git", NO_IDENTITY)
    root.mkdir(parents=True, exist_ok=True)
    if not Repository(root).exists or not (existed or in_repo or (root / ".git").exists()):
        make_repository(root, enclosing)
    store = Store(root)
    if enclosing.exists and store.repository.top == root:
        _exclude(enclosing, root)
    if existed:
        return store, None
    for name, text in _SCAFFOLD.items():
        store.write(name, text.encode())
    return store, commit(store, "Start the evaluation store", [])


def make_repository(folder: Path, enclosing: Repository) -> None:
    try:
        branch = enclosing.ask("config", "init.defaultBranch") or "main"
        Repository(folder).run("init", "--quiet", f"--initial-branch={branch}")
        # An identity that is set in the enclosing repository alone does not reach a nested one.
        repository = Repository(folder)
        for key in ("user.name", "user.email"):
            if (value := enclosing.ask("config", key)) and value != repository.ask("config", key):
                repository.run("config", "--", key, value)
    except GitError as error:
        raise refusal("git_failed", folder, str(error)) from None


def _exclude(enclosing: Repository, root: Path) -> None:
    """Uses `info/exclude`, because an edit of `.gitignore` would touch the user's work."""
    if enclosing.ask("check-ignore", "--quiet", f"{root}/") is not None:
        return
    file = enclosing.folder / enclosing.run("rev-parse", "--git-path", "info/exclude")
    pattern = re.sub(r"([*?\[\\])", r"\\\1", root.relative_to(enclosing.top).as_posix())
    file.parent.mkdir(exist_ok=True)
    with file.open("a", encoding="utf-8") as lines:
        lines.write(f"\n/{pattern}/\n")
