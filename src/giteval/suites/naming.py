"""The name of a suite whose file may not load."""

import re
from contextlib import suppress
from pathlib import Path

_START = 2**20
_NAME = re.compile(r"""^(?:suite|\W*"suite"): *["']?(\w[\w.-]*)""", re.MULTILINE)


def apparent_name(path: Path) -> str:
    """A CI job finds its earlier comment by this name, so it must not change while the file is broken."""
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        if found := _NAME.search(file.read(_START)):
            return found[1]
    return re.sub(r"[^\w.-]", "_", path.stem) or "suite"
