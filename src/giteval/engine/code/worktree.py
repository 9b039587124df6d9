"""What the code's working tree holds now."""

import hashlib
import os
import re
from collections.abc import Callable, Container
from pathlib import Path

from giteval.engine.code.code_paths import CodePaths, Files
from giteval.engine.code.touched_files import TouchedFiles
from giteval.errors import refusal
from giteval.records.encoding.codec import digest
from giteval.records.encoding.file_names import blob_of, files_digest, name_of, recorded_files
from giteval.records.pins import CodeTree
from giteval.records.runs import Code
from giteval.store.git.repository import GitError, Repository, as_input
from giteval.store.store import Store
from giteval.suites.loader import LoadedSuite

_EDIT = re.compile(r":\d+ (\d+) (\w+) \w+ \w+\0([^\0]+)\0")
_OVERLOOKED = re.compile(r"\0([hsS]) (\d+) (\w+) 0\t([^\0]+)")
_SUBMODULE = "160000"
# In place of a digest, which would let a short secret be guessed.
_EDITED_SECRETS = "?"


class Worktree:
    """The git repository around a suite. With none, the project is the suite's folder."""

    def __init__(self, suite: LoadedSuite, store: Store) -> None:
        self.suite = suite
        self._store = store
        self.paths = CodePaths.around(suite.path, store)
        self.top = self.paths.top
        self.touched = TouchedFiles(self.paths, suite.base, suite.env_file, suite.collection_path)

    def snapshot(self, outputs: Container[Path] = (), *, like: CodeTree | None = None) -> CodeTree | None:
        """Of the files that git does not track, `outputs` are left out, and so are those that `like` lacks.

        None for a folder that has no git and is too large to list.
        """
        earlier = like.edits if like else {}
        try:
            return self._snapshot(lambda path: self.top / path not in outputs and (not like or path in earlier))
        except GitError as error:
            raise refusal("git_failed", self.top, f"git cannot say what the code is. It said: {error}") from None

    def _snapshot(self, is_wanted: Callable[[str], bool]) -> CodeTree | None:
        paths = self.paths
        if (present := paths.untracked()) is None:
            return None
        commit = paths.git.resolve("HEAD") if paths.has_git else None
        edits = self._edits(paths, commit)
        secret = self.suite.env_file and paths.from_top(self.suite.env_file)
        loose = {path: self._mode(path) for path in present if path != secret and is_wanted(path)}
        uncommitted = edits | self._names(paths, loose)
        committed = paths.files_at(commit)
        files = _present(committed | uncommitted)
        return CodeTree(
            commit=commit,
            uncommitted=recorded_files(uncommitted),
            digest=files_digest(files),
            agent_digest=files_digest(self._outside_scene(files)),
            committed_digest=files_digest(self._outside_scene(committed)),
            tracked_digest=files_digest(_present(committed | edits)),
            outer_digest=self._outer_digest(paths),
        )

    def _outside_scene(self, files: Files) -> Files:
        gold = {self.paths.from_top(file.resolve()) for file in self.suite.gold_files}
        collection = self.suite.collection_path and f"{self.paths.from_top(self.suite.collection_path)}/"
        return {
            p: name for p, name in files.items() if not (p in gold or (collection and f"{p}/".startswith(collection)))
        }

    def _mode(self, path: str) -> str:
        file = self.top / path
        if file.is_symlink():
            return "120000"
        counts = not self.paths.has_git or self.paths.git.setting("core.filemode") != "false"
        return "100755" if file.stat().st_mode & 0o100 and counts else "100644"

    def _edits(self, paths: CodePaths, commit: str | None) -> Files:
        """Of the files that git tracks."""
        if not paths.has_git:
            return {}
        start = commit or paths.git.run("hash-object", "-t", "tree", os.devnull)
        options = ("--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative", "--ignore-submodules=untracked")
        raw = paths.git.run("--no-optional-locks", "diff", *options, start, *paths.outside_store)
        modes = {
            path: mode
            for mode, was, path in _EDIT.findall(raw)
            if not paths.is_record_or_baseline(path, None if (paths.top / path).exists() else was)
        }
        names = self._names(paths, modes) | self._overlooked_edits(paths)
        secret = self.suite.env_file and paths.from_top(self.suite.env_file)
        return names | {secret: _EDITED_SECRETS} if secret and names.get(secret) else names

    def _overlooked_edits(self, paths: CodePaths) -> Files:
        """`git diff` does not look at a file that is marked `assume-unchanged` or `skip-worktree`."""
        entries = _OVERLOOKED.findall("\0" + paths.git.run("ls-files", "-zv", "--stage", *paths.outside_store))
        marked = {
            path: (mode, blob)
            for tag, mode, blob, path in entries
            # A sparse checkout leaves files out on purpose.
            if (tag == "h" or os.path.lexists(paths.top / path)) and not paths.is_record_or_baseline(path)
        }
        names = self._names(paths, {path: mode for path, (mode, _) in marked.items()})
        return {path: name for path, name in names.items() if blob_of(name) != marked[path][1]}

    def _names(self, paths: CodePaths, modes: dict[str, str]) -> Files:
        """Of files as they are on disk."""
        blobs = dict.fromkeys(modes, "")
        plain = []
        for path, mode in modes.items():
            file = paths.top / path
            if mode == _SUBMODULE:
                blobs[path] = self._state_of_submodule(file)
            elif file.is_symlink():
                target = os.fsencode(os.readlink(file))
                blobs[path] = hashlib.sha1(b"blob %d\0%b" % (len(target), target)).hexdigest()
            elif file.is_file() and os.access(file, os.R_OK):
                plain.append(path)
        if plain:
            # In C's quotes, as git takes a name that holds a line break.
            quoted = ('"{}"'.format(re.sub(r'["\\\n\r]', lambda found: f"\\{ord(found[0]):03o}", p)) for p in plain)
            with as_input(quoted) as listing:
                hashes = paths.git.run("hash-object", "--stdin-paths", istream=listing).split()
            blobs |= dict(zip(plain, hashes, strict=True))
        return {path: name_of(blob, modes[path]) for path, blob in blobs.items()}

    def _state_of_submodule(self, folder: Path) -> str:
        paths = CodePaths(folder, self._store.root, self.suite.path)
        commit = paths.git.resolve("HEAD")
        edits = self._edits(paths, commit)
        return digest([commit, recorded_files(edits)]) if edits else commit or ""

    def _outer_digest(self, inner: CodePaths) -> str | None:
        if not (inner.has_git and inner.top.parent != inner.top and Repository(inner.top.parent).exists):
            return None
        outer = CodePaths(inner.top.parent, self._store.root, self.suite.path)
        link = outer.from_top(inner.top)
        if not outer.git.run("ls-files", "--stage", "--", f":(literal){link}").startswith(_SUBMODULE):
            return None
        commit = outer.git.resolve("HEAD")
        files = _present(outer.files_at(commit) | self._edits(outer, commit) | {link: ""})
        return digest([recorded_files(files), self._outer_digest(outer)])

    def code(self, tree: CodeTree | None) -> Code | None:
        """Dirty means that a tracked file differs from the commit, or that one which the suite names is not in it."""
        if not (tree and self.paths.has_git):
            return None
        named = [
            file.resolve() for file in (*self.suite.case_files, *(self.suite.agent.files if self.suite.agent else ()))
        ]
        is_loose = any((self.top / path).is_relative_to(file) for path in tree.edits for file in named)
        return Code(
            commit=tree.commit, dirty=is_loose or tree.content != files_digest(self.paths.files_at(tree.commit))
        )


def _present(files: Files) -> Files:
    return {path: name for path, name in files.items() if name}
