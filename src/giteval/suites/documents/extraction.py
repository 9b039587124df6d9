"""Gives the contents of PDF and Word files. Each is parsed once, and then kept in the user's cache folder."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import orjson

from giteval.records.base import Json
from giteval.records.encoding.codec import digest
from giteval.runtime.usercode.file_hashes import hash_file
from giteval.suites.documents import reading_process
from giteval.suites.documents.contents import DocumentContents
from giteval.suites.documents.reading_process import MAX_MEMORY, MAX_SECONDS, READERS

_KEPT_SECONDS = 30 * 24 * 3600
_FILES_A_PROCESS = 4
_STOPPED = (
    f"its parser crashed, or went over the limit of {MAX_SECONDS} s or {MAX_MEMORY // 2**30} GiB of memory. "
    "Export it again, or split it"
)
# With each file's hash. A command reads the collection several times, and the cache folder may not be writable.
_known: dict[Path, tuple[str, DocumentContents]] = {}


def needs_parsing(file: Path) -> bool:
    return file.suffix.lower() in READERS


def extract(hashes: Mapping[Path, str]) -> dict[Path, DocumentContents]:
    found = {file: contents for file, content in hashes.items() if (contents := _kept(file, content))}
    if new := [file for file in hashes if file not in found]:
        for file, reply in _parse(new):
            # A failure may be this machine's, so the next command tries again.
            if "failure" in reply:
                found[file] = DocumentContents(problem=reply["failure"])
            else:
                found[file] = _contents(reply["contents"])
                _keep(file, hashes[file], found[file])
        _drop_unused()
    _known.update({file: (hashes[file], contents) for file, contents in found.items()})
    return found


def _contents(fields: dict[str, Json]) -> DocumentContents:
    fields["headings"] = list(map(tuple, fields["headings"]))
    return DocumentContents(**fields)


def _parse(files: list[Path]) -> Iterator[tuple[Path, Json]]:
    from giteval.runtime.forks import usable_cores

    while files:
        count = min(usable_cores(), 1 + len(files) // _FILES_A_PROCESS)
        shares = [files[first::count] for first in range(count)]
        with ThreadPoolExecutor(count) as pool:
            replies = list(pool.map(_in_process, shares))
        files = []
        for share, lines in zip(shares, replies, strict=True):
            # A process that ends early was stopped by the first file that it gave nothing for.
            yield from zip(share, [*map(json.loads, lines), {"failure": _STOPPED}], strict=False)
            files += share[len(lines) + 1 :]


def _in_process(files: list[Path]) -> list[bytes]:
    request = json.dumps({"files": list(map(str, files)), "seconds": MAX_SECONDS})
    command = [sys.executable, "-P", "-m", reading_process.__name__]
    return subprocess.run(command, input=request.encode(), capture_output=True).stdout.split(b"\n")[:-1]


def _folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("giteval", appauthor=False) / "documents"


@cache
def _parser_version(suffix: str) -> str:
    from importlib.metadata import distributions

    module, library = READERS[suffix]
    sources = [hash_file(Path(__file__).with_name(f"{name}.py")) for name in (module, "contents", "reading_process")]
    return digest([*sources, *(found.version for found in distributions(name=library))])


def _entry(file: Path, content: str) -> Path:
    return _folder() / f"{digest([content, _parser_version(file.suffix.lower())])}.json"


def _kept(file: Path, content: str) -> DocumentContents | None:
    if (known := _known.get(file)) and known[0] == content:
        return known[1]
    try:
        entry = _entry(file, content)
        contents = _contents(orjson.loads(entry.read_bytes()))
    except (OSError, ValueError, TypeError, KeyError):
        return None
    with suppress(OSError):
        os.utime(entry)
    return contents


def _keep(file: Path, content: str, contents: DocumentContents) -> None:
    with suppress(OSError):
        # It may have been saved again since it was hashed.
        if hash_file(file) == content:
            _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=_folder(), delete=False) as written:
                written.write(orjson.dumps(contents))
            os.replace(written.name, _entry(file, content))


def _drop_unused() -> None:
    with suppress(OSError):
        for entry in _folder().iterdir():
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                entry.unlink()
