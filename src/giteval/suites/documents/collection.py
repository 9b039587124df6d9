"""Snapshots the documents that the agent may read, as blocks that cases and citations can name."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from giteval.errors import GitevalError, Problem, invalid_plan
from giteval.records.definitions import Collection, Document
from giteval.records.encoding.codec import digest, hash_bytes
from giteval.records.encoding.file_names import recorded_name
from giteval.records.runs import Context
from giteval.runtime.masking.secrets import Masker
from giteval.runtime.usercode.file_hashes import hash_file
from giteval.suites.documents.blocks import split_document
from giteval.suites.files.json_reader import read_json_lines
from giteval.suites.files.places import where
from giteval.suites.files.text import explaining_read_errors, read_text, shown


@dataclass(frozen=True)
class Snapshot:
    record: Collection
    blocks: list[Context] = field(default_factory=list)


def content_hash(path: Path) -> str:
    with explaining_read_errors(path):
        return hash_file(path)


def files_in(folder: Path) -> list[Path]:
    """Hidden files and bytecode are no part of a collection or an agent."""

    def refuse(error: OSError) -> None:
        raise invalid_plan(shown(Path(error.filename)), f"cannot read this folder: {error.strerror}.")

    files = []
    seen: set[str] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__pycache__")
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        files += [path for path in paths if not (path.is_fifo() or path.is_socket())]
    return sorted(files, key=Path.as_posix)


def snapshot(path: Path, masker: Masker, cited: Iterable[str] = ()) -> Snapshot:
    if not path.exists():
        raise invalid_plan(shown(path), "there is no such folder or file. Paths are relative to the suite file.")
    taken = _from_folder(path, masker, cited) if path.is_dir() else _from_lines(path, masker)
    if not taken.record.documents:
        raise invalid_plan(shown(path), "this collection holds no documents.")
    return taken


def _document(content: str, title: str | None, blocks: dict[str, str]) -> Document:
    return Document(hash=content, title=title, blocks={n: hash_bytes(t.encode()) for n, t in blocks.items()})


def _from_folder(folder: Path, masker: Masker, cited: Iterable[str]) -> Snapshot:
    cited_in: dict[str, set[str]] = {}
    for reference in cited:
        name, _, block = reference.rpartition("#")
        cited_in.setdefault(name, set()).add(block)
    documents = {}
    contexts = []
    for file in files_in(folder):
        name = recorded_name(file.relative_to(folder).as_posix())
        content = None
        try:
            content = content_hash(file)
            title, blocks = split_document(read_text(file), file.suffix.lower(), cited_in.get(name, ()))
        except GitevalError as error:
            reason = "it is not UTF-8 text" if content else error.problems[0].message
            documents[name] = Document(hash=content, error=reason)
            continue
        documents[name] = _document(content, masker.json(title), blocks)
        contexts += [Context(text=text, source=name, block=block) for block, text in blocks.items()]
    return Snapshot(Collection(documents=documents), contexts)


def _from_lines(file: Path, masker: Masker) -> Snapshot:
    texts: dict[str, dict[str, str]] = {}
    titles: dict[str, str] = {}
    problems = []
    for row in read_json_lines(file):
        source = next((row[key] for key in ("source", "document", "doc_id") if row.get(key)), None)
        name = source or row.get("id")
        text = row.get("text")
        if not isinstance(name, str) or not isinstance(text, str):
            problems.append(Problem(where(row), "a block needs `text`, and `source` or `id` for its document."))
            continue
        blocks = texts.setdefault(str(name), {})
        block = str(row.get("block") or (source and row.get("id")) or len(blocks) + 1).removeprefix(f"{name}#")
        if block in blocks:
            problems.append(Problem(where(row), f"{name}#{block} appears twice. Give each block its own name."))
        blocks[block] = str(text)
        if isinstance(row.get("title"), str):
            titles.setdefault(name, masker.text(str(row["title"])))
    if problems:
        raise GitevalError("invalid_plan", problems[:20])
    documents = {name: _document(digest(blocks), titles.get(name), blocks) for name, blocks in texts.items()}
    contexts = [Context(text=t, source=n, block=b) for n, blocks in texts.items() for b, t in blocks.items()]
    return Snapshot(Collection(documents=documents), contexts)
