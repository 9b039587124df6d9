"""Records on their way to becoming files. Making a file costs more than making its record, so another core does it."""

import marshal
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from giteval.store.write import writer_process
from giteval.store.write.fast_import import PIPE_BYTES

# Fewer records than this are written sooner than a process starts.
_WORTH_A_PROCESS = 300
_BATCH = 200
_BATCH_BYTES = 2**18
_BATCHES_AHEAD = 8


class BackgroundWriter:
    """`write` makes one file in this process. `on_batch` hears of records just before they become files."""

    def __init__(
        self,
        root: str,
        temporary: str,
        write: Callable[[str, bytes], None],
        on_batch: Callable[[dict[str, bytes]], None],
    ) -> None:
        self._command = [sys.executable, "-I", "-S", writer_process.__file__, root, temporary]
        self._write = write
        self._on_batch = on_batch
        self._offered = 0
        self._has_failed = False
        self._process: Any = None
        self._batch: dict[str, bytes] = {}
        self._batch_bytes = 0
        self._unanswered: deque[dict[str, bytes]] = deque()
        # All that is not yet known to be a file.
        self.held: dict[str, bytes] = {}

    def take(self, path: str, data: bytes) -> bool:
        """False when the caller is to write it."""
        self._offered += 1
        if self._offered <= _WORTH_A_PROCESS or self._has_failed:
            return False
        self.held[path] = self._batch[path] = data
        self._batch_bytes += len(data)
        if len(self._batch) >= _BATCH or self._batch_bytes >= _BATCH_BYTES:
            self.hand_over()
        return True

    def hand_over(self, *, ahead: int = _BATCHES_AHEAD) -> None:
        """Waits only while more than `ahead` batches are unwritten."""
        if batch := self._batch:
            self._batch, self._batch_bytes = {}, 0
            self._unanswered.append(batch)
            self._on_batch(batch)
        if not self._has_failed:
            # An interrupted exchange counts as a failure too: half a batch may be in the pipe.
            self._has_failed = True
            with suppress(OSError):
                self._send(batch)
                while len(self._unanswered) > ahead and self._process.stdout.read(1) == b".":
                    for path in self._unanswered.popleft():
                        self.held.pop(path, None)
                self._has_failed = len(self._unanswered) > ahead
        if self._has_failed:
            self._take_back()

    def _send(self, batch: dict[str, bytes]) -> None:
        if not batch:
            return
        # In a session of its own, Ctrl-C leaves it to finish.
        self._process = self._process or subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            pipesize=PIPE_BYTES,
        )
        message = marshal.dumps(batch)
        self._process.stdin.write(len(message).to_bytes(writer_process.LENGTH_BYTES) + message)
        self._process.stdin.flush()

    def _take_back(self) -> None:
        """What stopped the other process, such as a full disk, is raised here if it still holds."""
        self.close()
        self._unanswered.clear()
        for path, data in list(self.held.items()):
            self._write(path, data)
            del self.held[path]

    def flush(self) -> None:
        """Afterwards, all that it took is a file."""
        if self.held:
            self.hand_over(ahead=0)

    def close(self) -> None:
        if process := self._process:
            self._process = None
            # It would not see the end of its input while a process that an agent forked holds the pipe.
            process.kill()
            with suppress(OSError), process:
                pass
