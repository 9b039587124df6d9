"""A file's name is bytes, and a record holds it as text that is the same under every locale."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from giteval.records.encoding.codec import digest

_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")
# A file's content is named by its blob, with a mark for a mode other than the usual.
LINK = "+link"
_MODES = {"100755": "+x", "120000": LINK}


def recorded_name(local: str) -> str:
    """A byte that is not UTF-8 becomes an escape."""
    if local.isascii():
        return local
    return os.fsencode(local).decode(errors="surrogateescape").encode(errors="backslashreplace").decode()


def local_name(recorded: str) -> str:
    """As this process opens it."""
    unescaped = _ESCAPED_BYTE.sub(lambda found: chr(int(found[1], 16)), recorded)
    return os.fsdecode(unescaped.encode(errors="surrogateescape"))


def recorded_path(path: Path, base: Path) -> str:
    return recorded_name(Path(os.path.relpath(path, base)).as_posix())


def local_path(recorded: str, base: Path) -> Path:
    """Without `..`, so that it equals the path that git gives."""
    return Path(os.path.normpath(base / local_name(recorded)))


def recorded_files(files: Mapping[str, str]) -> dict[str, str]:
    return {recorded_name(path): content for path, content in files.items()}


def files_digest(files: Mapping[str, str]) -> str:
    return digest(recorded_files(files))


def name_of(blob: str, mode: str) -> str:
    return blob + _MODES.get(mode, "") if blob else ""


def blob_of(name: str) -> str:
    return name.partition("+")[0]
