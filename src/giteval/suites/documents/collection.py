"""Snapshots the documents that the agent may read, as blocks that cases and citations can name."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from giteval.errors import GitevalError, Problem, invalid_plan
from giteval.records.definitions import Collection, Document, is_lock_file
from giteval.records.encoding.codec import digest, hash_bytes
from giteval.records.encoding.file_names import recorded_name
from giteval.records.runs import Context
from giteval.runtime.masking.secrets import Masker
from giteval.runtime.usercode.file_hashes import hash_file
from giteval.suites.documents.blocks import split_contents, split_document
from giteval.suites.documents.contents import DocumentContents
from giteval.suites.documents.extraction import extract, needs_parsing
from giteval.suites.files.json_reader import read_json_lines
from giteval.suites.files.places import where
from giteval.suites.files.text import explaining_read_errors, read_text, shown
from giteval.wording import counted, listed

_OTHER_WORD_FILES = (".doc", ".docm", ".dot", ".dotx", ".odt", ".pages")
_NAMED_REASONS = 10
_NAMED_DOCUMENTS = 20


@dataclass(frozen=True)
class Snapshot:
    record: Collection
    blocks: list[Context] = field(default_factory=list)

    @property
    def notices(self) -> list[str]:
        """One for each reason that all or part of a document was not read."""
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.record.failed().items():
            by_reason.setdefault(reason.rstrip("."), []).append(name)
        groups = list(by_reason.items())
        if rest := [name for _, names in groups[_NAMED_REASONS:] for name in names]:
            groups[_NAMED_REASONS:] = [("the collection's record in the store has the reasons", rest)]
        return [
            f"{counted(len(names), 'document')} of the collection could not be read in full, "
            f"{listed(names, _NAMED_DOCUMENTS)}: {reason}."
            for reason, names in groups
        ]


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
    if path.is_dir():
        taken = _from_files(path, _documents_in(path), masker, cited)
    else:
        taken = _from_files(path.parent, [path], masker, cited) if needs_parsing(path) else _from_lines(path, masker)
    if not taken.record.documents:
        raise invalid_plan(shown(path), "this collection holds no documents.")
    return taken


def texts_in(path: Path) -> Iterator[str]:
    """All that can be read of a collection, however it is split."""
    files = _documents_in(path) if os.path.isdir(path) else [path]
    for contents in _parsed(files)[1].values():
        yield from (contents.text, contents.margins)
    for file in files:
        if not needs_parsing(file):
            with suppress(GitevalError):
                yield read_text(file)


def _documents_in(folder: Path) -> list[Path]:
    return [file for file in files_in(folder) if not is_lock_file(file.name)]


def _parsed(files: list[Path]) -> tuple[dict[Path, str], dict[Path, DocumentContents]]:
    """The hashes and the contents of the PDF and Word files that can be opened."""
    hashes = {}
    for file in filter(needs_parsing, files):
        with suppress(GitevalError):
            hashes[file] = content_hash(file)
    return hashes, extract(hashes)


def _document(content: str, title: str | None, blocks: dict[str, str], error: str | None = None) -> Document:
    hashes = {name: hash_bytes(text.encode()) for name, text in blocks.items()}
    return Document(hash=content, title=title, blocks=hashes, error=error)


def _from_files(folder: Path, files: list[Path], masker: Masker, cited: Iterable[str]) -> Snapshot:
    cited_in: dict[str, set[str]] = {}
    for reference in cited:
        name, _, block = reference.rpartition("#")
        cited_in.setdefault(name, set()).add(block)
    documents = {}
    contexts = []
    hashes, parsed = _parsed(files)
    for file in files:
        name = recorded_name(file.relative_to(folder).as_posix())
        content = problem = None
        try:
            content = hashes.get(file) or content_hash(file)
            if file in parsed:
                title, blocks = split_contents(parsed[file], cited_in.get(name, ()))
                problem = parsed[file].problem
            else:
                title, blocks = split_document(read_text(file), file.suffix.lower(), cited_in.get(name, ()))
        except GitevalError as error:
            documents[name] = Document(hash=content, error=_not_text(file) if content else error.problems[0].message)
            continue
        documents[name] = _document(content, masker.json(title), blocks, problem)
        contexts += [Context(text=text, source=name, block=block) for block, text in blocks.items()]
    return Snapshot(Collection(documents=documents), contexts)


def _not_text(file: Path) -> str:
    if (suffix := file.suffix.lower()) in _OTHER_WORD_FILES:
        return f"giteval does not read {suffix} files. Save it as .docx or PDF"
    return "it is not UTF-8 text"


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
