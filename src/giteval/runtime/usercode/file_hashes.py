"""Hashes a user's file in little memory, whatever its size."""

from hashlib import sha256
from pathlib import Path

_CHUNK_BYTES = 2**20


def hash_file(path: Path) -> str:
    """The same on every platform: git may check text out with either kind of line end."""
    exact, as_text = sha256(), sha256()
    is_text = True
    held = b""
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            exact.update(chunk)
            if is_text := is_text and b"\0" not in chunk:
                # A line end may lie across two chunks.
                text = (held + chunk).replace(b"\r\n", b"\n")
                held = b"\r" if text.endswith(b"\r") else b""
                as_text.update(text.removesuffix(held))
    as_text.update(held)
    return (as_text if is_text else exact).hexdigest()
