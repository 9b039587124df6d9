"""What a configuration points at: `$ref` within it, and `file://` beside it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from giteval.errors import invalid_plan
from giteval.suites.files.places import Fields
from giteval.suites.files.tables import DOCUMENTS, read_document
from giteval.suites.files.text import MAX_BYTES, MAX_DEPTH, MAX_VALUES, shown
from giteval.suites.importers.base import UntranslatableError


@dataclass
class References:
    file: Path
    encoding: str | None
    root: Any
    # The top-level keys that a `$ref` led into.
    followed: set[str] = field(default_factory=set)
    _values: int = 0
    _characters: int = 0

    def resolved(self, node: Any, depth: int = 0) -> Any:
        """`node` with each `$ref` written out. One that leads nowhere stays, for its reader to list."""
        self._values += 1
        self._characters += len(node) if isinstance(node, str) else 0
        if depth > MAX_DEPTH or self._values > MAX_VALUES or self._characters > MAX_BYTES:
            message = "with each `$ref` written out, this is too large or has no end. Remove any that names itself."
            raise invalid_plan(shown(self.file), message)
        if isinstance(node, list):
            return [self.resolved(item, depth + 1) for item in node]
        if not isinstance(node, dict):
            return node
        fields = node if isinstance(node, Fields) else Fields(shown(self.file)).like(node)
        if (target := self._target(node.get("$ref"))) is None:
            return fields.like({key: self.resolved(value, depth + 1) for key, value in node.items()})
        beside = {key: value for key, value in node.items() if key != "$ref"}
        return self.resolved(fields.like(target | beside) if isinstance(target, dict) else target, depth + 1)

    def _target(self, pointer: Any) -> Any:
        if not isinstance(pointer, str) or not pointer.startswith("#/"):
            return None
        steps = [unquote(step).replace("~1", "/").replace("~0", "~") for step in pointer[2:].split("/")]
        node = self.root
        for step in steps:
            if isinstance(node, list):
                node = {str(index): item for index, item in enumerate(node)}
            node = node.get(step) if isinstance(node, dict) else None
        if node is not None:
            self.followed.add(steps[0])
        return node

    def paths(self, link: str, endings: tuple[str, ...]) -> list[Path]:
        """A file from elsewhere must not get the user's private files copied into a suite, hence the bounds."""
        name = link.removeprefix("file://")
        folder = self.file.parent
        if not name.lower().endswith(endings) or "://" in name or "\0" in name:
            raise UntranslatableError(f"only files that end in {', '.join(endings)} are read")
        try:
            is_pattern = "*" in name and not Path(name).is_absolute()
            found = [path for path in (sorted(folder.glob(name)) if is_pattern else [folder / name]) if path.is_file()]
        except (OSError, ValueError):
            found = []
        if not found:
            raise UntranslatableError("there is no such file")
        for path in map(Path.resolve, found):
            inside = [path.relative_to(top) for top in (folder.resolve(), Path.cwd()) if path.is_relative_to(top)]
            if not inside or any(part.startswith(".") for part in inside[0].parts):
                raise UntranslatableError("it is hidden, or outside this folder")
        return found

    def loaded(self, node: Any) -> Any:
        """What a link to one YAML or JSON file holds. Anything else is given back."""
        if not isinstance(node, str) or not node.lower().endswith(DOCUMENTS):
            return node
        try:
            [path] = self.paths(node, DOCUMENTS)
        except (UntranslatableError, ValueError):
            return node
        return self.resolved(read_document(path, self.encoding))
