"""Inspect's `.eval` logs, which are zip files with a member for each attempt."""

import io
import sys
from pathlib import Path
from typing import Any

from giteval.errors import GitevalError, invalid_plan
from giteval.suites.files.json_reader import parse_json
from giteval.suites.files.text import MAX_BYTES, read_bytes, shown

# A run that has not ended has only the second.
_HEADERS = ("header.json", "_journal/start.json")


def read_archive(path: Path) -> dict[str, Any]:
    """The log, as its JSON form would be."""
    if sys.version_info >= (3, 14):
        import zipfile
    else:
        from backports.zstd import zipfile

    file = shown(path)
    data = read_bytes(path)
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        # A sample that was run again is there twice, and the later one counts.
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        names = [next(name for name in _HEADERS if name in sizes)]
        names += [name for name in sizes if name.startswith("samples/") and name.endswith(".json")]
        if sum(sizes[name] for name in names) > MAX_BYTES:
            raise invalid_plan(file, f"unpacked, this is over the limit of {MAX_BYTES // 2**20} MiB.")
        header, *samples = (parse_json(archive.read(name).decode(), f"{file}, {name}", 1) for name in names)
        return {**header, "samples": samples}
    except GitevalError:
        raise
    except Exception:
        raise invalid_plan(
            file, "this is not a whole log of Inspect's. Copy it again once its run has ended."
        ) from None
