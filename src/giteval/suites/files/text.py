"""Turns a user's file into text, within the limits that every reader shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from giteval.errors import invalid_plan

MAX_BYTES = 256 * 2**20
MAX_YAML_BYTES = 32 * 2**20
MAX_DEPTH = 48
MAX_VALUES = 5_000_000
# How a file starts whose content Git LFS has not fetched.
LFS_POINTER = b"version https://git-lfs."
TOO_DEEP = f"this is nested deeper than the limit of {MAX_DEPTH} levels."


def shown(path: Path) -> str:
    """The path as the user would type it from here."""
    absolute = path.resolve()
    return str(absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else path)


@contextmanager
def explaining_read_errors(path: Path) -> Iterator[None]:
    """Turns what keeps a file from being read into a refusal."""
    try:
        if path.is_fifo() or path.is_char_device():
            raise invalid_plan(shown(path), "this is a pipe or a device, which may never end. Save it as a file.")
        yield
    except OSError as error:
        raise invalid_plan(shown(path), f"cannot read this: {error.strerror}.") from None
    except ValueError:
        raise invalid_plan(repr(path.name), "a path cannot hold a NUL character. Remove it.") from None


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    with explaining_read_errors(path):
        if path.stat().st_size > limit:
            raise invalid_plan(shown(path), f"this is over the limit of {limit // 2**20} MiB. Split it.")
        return path.read_bytes()


def read_text(path: Path, encoding: str | None = None, limit: int = MAX_BYTES) -> str:
    """Line ends become `\\n`, so that a case is the same case in every checkout."""
    data = read_bytes(path, limit)
    try:
        text = data.decode(encoding or "utf-8")
    except LookupError:
        raise invalid_plan(shown(path), f"{encoding!r} is no known encoding.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = (
            f"this is not {encoding or 'UTF-8'} (byte 0x{data[error.start]:02x}). Save it as UTF-8, "
            "or name the encoding of case files in the suite, as in `encoding: gbk`."
        )
        raise invalid_plan(f"{shown(path)}:{line}", message) from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
