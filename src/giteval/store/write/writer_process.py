"""Writes files whole. Run as a program, it does so for batches on its input, and answers each with a byte.

It imports nothing of giteval, so that it starts at once.
"""

import marshal
import os
import sys

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
LENGTH_BYTES = 8


def write_whole(temporary: str, target: str, data: bytes, *, durable: bool = False) -> None:
    # Not `open`, whose checks and buffers cost as much again as the write of a small record.
    file = os.open(temporary, _CREATE, 0o666)
    try:
        try:
            written = 0
            while written < len(data):
                written += os.write(file, data[written:])
            if durable:
                os.fsync(file)
        finally:
            os.close(file)
        os.replace(temporary, target)
    except BaseException:
        if os.path.exists(temporary):
            os.unlink(temporary)
        raise


def _serve(root: str, temporary: str) -> None:
    """Any failure ends it, and giteval then writes by itself what was not answered."""
    batches = sys.stdin.buffer
    while length := int.from_bytes(batches.read(LENGTH_BYTES)):
        for path, data in marshal.loads(batches.read(length)).items():
            write_whole(temporary, f"{root}/{path}", data)
        os.write(sys.stdout.fileno(), b".")


if __name__ == "__main__":
    _serve(*sys.argv[1:])
