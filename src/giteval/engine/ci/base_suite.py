"""Reads a suite's cases as a commit has them. None of that commit's code is run."""

import os
import posixpath
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from giteval.engine.code.code_paths import CodePaths, Files
from giteval.errors import GitevalError
from giteval.records.definitions import Definitions
from giteval.records.encoding.file_names import LINK, blob_of
from giteval.suites.env_file import document_of, load_env_file
from giteval.suites.files.text import LFS_POINTER
from giteval.suites.loader import LoadedSuite, load_suite

_LONGEST_PATH = 1000


def suite_at(paths: CodePaths, files: Files, path: str, today: LoadedSuite) -> tuple[Definitions | None, str | None]:
    """Returns the definitions, and the first problem if they could not be read whole."""
    with tempfile.TemporaryDirectory(prefix="giteval-base-") as name:
        folder = Path(name).resolve()
        # A check is known by its code, wherever that is imported from.
        _write(paths, files, [path, *(file for file in files if file.endswith(".py"))], folder)
        beside = posixpath.dirname(path)
        named = {posixpath.normpath(posixpath.join(beside, text)) for text in _texts(document_of(folder / path))}
        _write(paths, files, [file for file in named if not file.startswith(("/", "../"))], folder)
        try:
            suite = load_suite(folder / path, answers_only=True, makes_calls=False)
            # Only the cases say which files they attach.
            if attached := _inside(folder, suite.attached_files.values()):
                _write(paths, files, attached, folder)
                suite = load_suite(folder / path, answers_only=True, makes_calls=False)
            definitions, problems = suite.definitions, suite.problems
        except GitevalError as error:
            definitions, problems = None, list(error.problems)
        finally:
            load_env_file(today.document, today.base)
    return definitions, today.masker.text(problems[0].message.rstrip(".")) if problems else None


def _inside(folder: Path, files: Iterable[Path]) -> list[str]:
    plain = (Path(os.path.normpath(file)) for file in files)
    return [file.relative_to(folder).as_posix() for file in plain if file.is_relative_to(folder)]


def _texts(value: object) -> Iterator[str]:
    """The strings that may name a file. Inline cases name only their checks, which are Python files."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from () if key == "agent" or (key == "cases" and isinstance(item, list)) else _texts(item)
    elif isinstance(value, str) and len(value) < _LONGEST_PATH and value.isprintable():
        yield value


def _write(paths: CodePaths, files: Files, wanted: list[str], folder: Path) -> None:
    """What the commit does not hold as a plain file, such as one that is generated, is taken from the checkout."""
    for path in wanted:
        source, seen = path, set()
        while files.get(source, "").endswith(LINK) and source not in seen:
            seen.add(source)
            link = os.fsdecode(paths.git.blob(blob_of(files[source])) or b"")
            source = posixpath.normpath(posixpath.join(posixpath.dirname(source), link))
        data = paths.git.blob(blob_of(files[source])) if source in files else None
        target = folder / path
        if os.path.lexists(target) or (data is None and not os.path.isfile(paths.top / source)):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if data is None or data.startswith(LFS_POINTER):
            target.symlink_to(paths.top / source)
        else:
            target.write_bytes(data)
