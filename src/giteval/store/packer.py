"""Feeds new records to `git fast-import` as they are written, so that git packs them on another core.

This is only a head start. `git add` still reads and hashes every file, and stores any that it lacks.
"""

import subprocess
from contextlib import suppress
from typing import Any

from giteval.store.repository import Repository

# Below this many records, loose objects are as quick.
_BATCH = 200


class Packer:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._waiting: list[bytes] = []
        self._process: Any = None

    def add(self, data: bytes) -> None:
        self._waiting.append(b"blob\ndata %d\n%b\n" % (len(data), data))
        if len(self._waiting) >= _BATCH:
            self._flush()

    def _flush(self) -> None:
        batch, self._waiting = b"".join(self._waiting), []
        with suppress(OSError):
            if self._process is None:
                # In a session of its own, Ctrl-C leaves it to finish its pack.
                command = ("-c", "pack.compression=1", "fast-import", "--quiet")
                self._process = self._repository.start(*command, istream=subprocess.PIPE, start_new_session=True)
            self._process.stdin.write(batch)
            self._process.stdin.flush()

    def finish(self) -> None:
        if self._process is not None:
            self._flush()
            with suppress(OSError):
                self._process.proc.communicate()
        self._process, self._waiting = None, []
