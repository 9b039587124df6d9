"""Runs a program for one attempt, with its output bounded and nothing of it left running."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, cast

from giteval.execution.session import TEARDOWN_SECONDS, Session, recording_of
from giteval.runtime.background import in_thread

_ERROR_TAIL = 4000
_DRAIN_SECONDS = 2


@dataclass(frozen=True)
class ProcessResult:
    code: int
    output: bytes
    errors: str
    is_too_large: bool

    def __str__(self) -> str:
        how = f"was killed by signal {-self.code}" if self.code < 0 else f"exited with {self.code}"
        return f"{how}: {self.errors}" if self.errors else how


def _kill(process: subprocess.Popen[bytes]) -> None:
    import psutil

    if process.poll() is None:
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
    if hasattr(os, "killpg"):
        # Reaches the children that have outlived their parent.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(TEARDOWN_SECONDS - 1)
    _kill(process)


def _feed(pipe: IO[bytes], data: bytes) -> None:
    with suppress(OSError), pipe:
        pipe.write(data)


def _tail(pipe: IO[bytes]) -> str:
    kept = b""
    cut = False
    with pipe:
        while chunk := pipe.read(2**16):
            cut = cut or len(kept + chunk) > _ERROR_TAIL
            kept = (kept + chunk)[-_ERROR_TAIL:]
    text = kept.decode(errors="replace")
    # Half of a secret would not be recognised, so a cut goes on to the end of the word.
    return (" ".join(text.split(maxsplit=1)[1:]) if cut else text).strip()


def run_process(
    argv: Sequence[str],
    data: bytes,
    environment: dict[str, str],
    limit: int,
    session: Session,
    *,
    holds_world: bool = False,
) -> ProcessResult:
    recording = recording_of(session)
    pipe = subprocess.PIPE
    # In a session of its own it does not get our Ctrl-C, for which it would then take the blame.
    process = subprocess.Popen(
        argv, stdin=pipe, stdout=pipe, stderr=pipe, cwd=recording.config.base, env=environment, start_new_session=True
    )
    if holds_world:
        recording.when_abandoned(lambda: recording.teardowns.append(in_thread(lambda: _stop(process))))
    else:
        recording.when_abandoned(lambda: _kill(process))
    stdin, stdout, stderr = (cast(IO[bytes], pipe) for pipe in (process.stdin, process.stdout, process.stderr))

    def read_output() -> bytes:
        with stdout:
            if len(output := stdout.read(limit + 1)) > limit:
                _kill(process)
            return output

    in_thread(lambda: _feed(stdin, data))
    reading = in_thread(read_output)
    errors = in_thread(lambda: _tail(stderr))
    code = process.wait()
    _kill(process)
    output = reading.result(_DRAIN_SECONDS)
    return ProcessResult(code, output, errors.result(_DRAIN_SECONDS), is_too_large=len(output) > limit)
