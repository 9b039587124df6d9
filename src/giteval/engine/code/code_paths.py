"""Which paths are code, and which of those could bear on an agent. Nothing else decides that."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, cached_property, lru_cache
from itertools import islice
from pathlib import Path

import orjson

from giteval.records.encoding.codec import digest
from giteval.records.encoding.file_names import LINK, blob_of, name_of, recorded_files, recorded_name
from giteval.records.pins import Pins
from giteval.reports.exports.ci_files import is_ci_file
from giteval.store.git.repository import Repository
from giteval.store.layout import ALL_FOLDERS
from giteval.store.location import is_store
from giteval.store.store import Store
from giteval.store.team import baseline_file
from giteval.suites.globs import matcher
from giteval.suites.loader import LoadedSuite

# By path from the top of the repository: git's name for the content, with a mark for a mode other than the usual.
Files = dict[str, str]
_PYTHON = (".py", ".pyi")
_PROSE = re.compile(r"(?i)\.(?:md|markdown|rst|adoc)$|(?:^|/)(?:readme|licen[cs]e|copying|notice|authors|changelog)$")
_IN_A_STORE = re.compile(f"/(?:{'|'.join(ALL_FOLDERS)})/")
_HEAD_BYTES = 2000
_MOST_SOURCE_BYTES = 2**20
# Without git there is no .gitignore to say what is not the project's.
_MOST_LOOSE_FILES = 5000
_NEVER_CODE = {"__pycache__", "node_modules", "giteval-report"}


def differences(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    return sorted({path for path, _ in before.items() ^ after.items()})


def text_of(files: Iterable[Path]) -> str:
    """Of those that are small enough to be code or configuration, in which to look for the names of others."""
    texts = []
    for file in files:
        with suppress(OSError):
            texts += [file.read_text("utf-8", "ignore")] if file.stat().st_size <= _MOST_SOURCE_BYTES else []
    return "\n".join(texts)


@lru_cache(maxsize=4)
def _listing(top: Path, commit: str, left_out: tuple[str, ...]) -> Files:
    entries = (entry.split(maxsplit=2) for entry in Repository(top).run("ls-tree", "-rz", commit).split("\0") if entry)
    named = ((mode, *rest.split("\t", 1)) for mode, _, rest in entries)
    return {path: name_of(blob, mode) for mode, blob, path in named if not path.startswith(left_out)}


class CodePaths:
    """Of the repository round `folder`, or else of the folder itself. All is code but records and baseline files."""

    def __init__(self, folder: Path, store_root: Path, suite: Path) -> None:
        around = Repository(folder)
        self.has_git = around.exists
        self.top = around.top if around.exists else folder
        self.git = Repository(self.top)
        self._suite = suite
        inside = [store_root.relative_to(self.top).as_posix()] if store_root.is_relative_to(self.top) else []
        self._store_folders = tuple(f"{name}/" for name in (ALL_FOLDERS if store_root == self.top else inside))
        self._store_root = store_root
        self._is_store = cache(lambda folder: is_store(self.top / folder))

    @classmethod
    def around(cls, suite: Path, store: Store) -> "CodePaths":
        return cls(next(folder for folder in suite.parents if folder.is_dir()), store.root, suite)

    def from_top(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.top)).as_posix()

    @cached_property
    def _suite_folder(self) -> str:
        return self.from_top(self._suite.parent)

    def from_suite(self, path: str) -> str:
        """Of a path from the top, as pins name it."""
        return recorded_name(
            path if self._suite_folder == "." else posixpath.relpath(f"/{path}", f"/{self._suite_folder}")
        )

    def is_in_store(self, path: Path) -> bool:
        if self._store_root == self.top:
            return self.from_top(path).startswith(self._store_folders)
        return path.is_relative_to(self._store_root)

    def is_record_or_baseline(self, path: str, blob: str | None = None) -> bool:
        """Of any suite or store. With `blob`, it is the file of a commit, and not the one on disk."""
        if (found := _IN_A_STORE.search(path)) and self._is_store(path[: found.start()]):
            return True
        return self._is_baseline_file(path, blob)

    def _is_baseline_file(self, path: str, blob: str | None = None) -> bool:
        """This suite's, or one that giteval wrote for another. An agent may read any other file of that suffix."""
        if not path.endswith(baseline_file.BASELINE_SUFFIX):
            return False
        if self.top / path == baseline_file.beside(self._suite):
            return True
        if blob:
            return baseline_file.is_written_by_giteval((self.git.blob(blob_of(blob)) or b"")[:_HEAD_BYTES])
        with suppress(OSError), (self.top / path).open("rb") as file:
            return baseline_file.is_written_by_giteval(file.read(_HEAD_BYTES))
        return False

    @property
    def outside_store(self) -> list[str]:
        """Pathspecs, for a command that runs at the top."""
        return ["--", ".", *(f":(exclude,literal){folder[:-1]}" for folder in self._store_folders)]

    @cached_property
    def pathspecs(self) -> list[str]:
        """Of the code, for a walk through history."""
        tracked = self.git.paths("ls-files", "-z", "--", f"*{baseline_file.BASELINE_SUFFIX}")
        own = [self.from_top(baseline_file.beside(self._suite))] if self._suite.is_relative_to(self.top) else []
        return [
            *self.outside_store,
            *(f":(exclude,literal){p}" for p in {*own, *filter(self._is_baseline_file, tracked)}),
        ]

    def files_at(self, commit: str | None) -> Files:
        """`commit` is a whole id."""
        listed = _listing(self.top, commit, self._store_folders) if commit else {}
        return {path: name for path, name in listed.items() if not self.is_record_or_baseline(path, name)}

    def files(self, commit: str | None, uncommitted: Files) -> Files | None:
        """None where the commit is not in this clone."""
        if commit and not (self.has_git and self.git.has_commit(commit)):
            return None
        return {path: name for path, name in (self.files_at(commit) | uncommitted).items() if name}

    def changes(self, before: Files, after: Files) -> dict[str, str]:
        """By path from the suite's folder."""
        return {
            self.from_suite(path): "removed" if path not in after else "changed" if path in before else "added"
            for path in differences(before, after)
        }

    def untracked(self) -> list[str] | None:
        """Without what giteval itself writes. None where a folder without git holds too many to look at."""
        if self.has_git:
            listed = self.git.run("ls-files", "-z", "--others", "--exclude-standard", *self.outside_store)
            paths = [path for path in listed.split("\0") if path and "__pycache__" not in path.split("/")]
        elif len(paths := list(islice(self._walk(), _MOST_LOOSE_FILES + 1))) > _MOST_LOOSE_FILES:
            return None
        printed = _open_outputs()
        return [path for path in paths if not self._is_giteval_output(path, printed)]

    def _walk(self) -> Iterator[str]:
        for parent, folders, names in os.walk(self.top):
            folders[:] = [
                name
                for name in folders
                if not (name.startswith(".") or name in _NEVER_CODE or self.is_in_store(Path(parent, name, "_")))
                and not os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))
            ]
            yield from (self.from_top(Path(parent, name)) for name in names if not name.startswith("."))

    def _is_giteval_output(self, path: str, printed: list[os.stat_result]) -> bool:
        file = self.top / path
        if not file.is_file():
            return not file.is_symlink()
        status = file.stat()
        is_printed_to = any(os.path.samestat(output, status) for output in printed)
        return is_printed_to or self.is_record_or_baseline(path) or is_ci_file(file)


def _open_outputs() -> list[os.stat_result]:
    """As in `giteval ci --json > result.json`. The command holds standard output under a new, low number."""
    found = []
    for descriptor in range(1, 10):
        with suppress(OSError):
            found.append(os.fstat(descriptor))
    return found


class JobOutputs:
    """The untracked files that are no code: a job's reports, and what earlier jobs left in this checkout."""

    def __init__(self, store: Store, reports: Iterable[Path]) -> None:
        self._list = store.home / "job-outputs.json"
        self._reports = {path.resolve() for path in reports}
        self._left: set[str] = set()
        with suppress(OSError, ValueError):
            self._left = set(orjson.loads(self._list.read_bytes()))

    def __contains__(self, path: object) -> bool:
        return path in self._reports or os.fsencode(str(path)).hex() in self._left

    @contextmanager
    def noting(self, paths: CodePaths) -> Iterator[None]:
        """What appears while a suite runs is its output, even where the agent is a program that cannot be watched."""
        before = set(paths.untracked() or ())
        try:
            yield
        finally:
            self._left.update(os.fsencode(paths.top / p).hex() for p in paths.untracked() or () if p not in before)
            self._list.parent.mkdir(parents=True, exist_ok=True)
            self._list.write_bytes(orjson.dumps(sorted(self._left)))


class AgentFiles:
    """Every file of the code is part of the agent, unless `ignore` lists it or `pins` show that it is not."""

    def __init__(self, paths: CodePaths, suite: LoadedSuite, pins: Pins, ignore: Iterable[str]) -> None:
        self._paths = paths
        self._suite = suite
        self._pins = pins
        self._ignore = sorted(set(ignore))
        self._is_ignored = matcher(self._ignore)
        self._gold = {paths.from_top(file.resolve()) for file in suite.gold_files}
        self._cases = {paths.from_top(file.resolve()) for file in suite.case_files}
        sought = pins.sought or []
        self._used = {*pins.files, *sought, *(suite.agent.record.pins if suite.agent else ())}
        self._listed = tuple(name for name in sought if name.endswith("/"))

    def relevant(self, files: Files) -> Files:
        """With no content for one that matters only by being there."""
        found = ((path, self._what_matters(path, name)) for path, name in files.items())
        return {path: name for path, name in found if name}

    def changed(self, before: Files, after: Files) -> list[str]:
        paths = differences(before, after)
        return differences(*(self.relevant({p: side[p] for p in paths if p in side}) for side in (before, after)))

    def digest(self, files: Files) -> str:
        return digest([self._ignore, recorded_files(self.relevant(files))])

    def digest_with_suite(self, files: Files) -> str:
        return digest([self.digest(files), {recorded_name(path): files.get(path) for path in self._cases}])

    def _what_matters(self, path: str, name: str) -> str | None:
        own_name = self._paths.from_suite(path)
        if own_name in self._used:
            return name
        # The suite and its cases are compared by what they mean.
        if path in self._gold or self._is_ignored(own_name):
            return None
        is_python = path.endswith(_PYTHON)
        if not (self._pins.saw_everything and (is_python or _PROSE.search(path))) or name.endswith(LINK):
            return name
        # A library's native code opens what it is given the name of, and raises no event.
        folder, _, file = path.rpartition("/")
        # A cache of a folder's files may go by their dates, and open none.
        if file in self._sources or f"{posixpath.dirname(own_name)}/" in self._pins.files:
            return name
        module = folder.rpartition("/")[2] if file == "__init__.py" else file.rpartition(".")[0]
        is_listed = any((self._paths.top / path).is_relative_to(self._suite.path_of(f)) for f in self._listed)
        return "present" if is_listed or (is_python and module in self._words) else None

    @cached_property
    def _sources(self) -> str:
        # What it sought in vain, it may have found through another folder's descriptor.
        return "\n".join([*(self._pins.sought or ()), text_of(map(self._suite.path_of, self._pins.files))])

    @cached_property
    def _words(self) -> set[str]:
        """An import that failed, or found a library, would find a new module of that name."""
        return set(re.findall(r"\w+", self._sources))
