"""Finds the file behind `file.py:name` or `package.module:name`, without running any."""

import os
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path


@dataclass(frozen=True)
class FoundModule:
    file: Path
    # The folder that it is imported from. None where an editable install's own finder knows.
    root: Path | None


def is_module_name(text: str) -> bool:
    return not text.endswith(".py") and all(part.isidentifier() for part in text.split("."))


def find_module(base: Path, dotted: str, ignored: Collection[str]) -> FoundModule | None:
    """Beside the suite, else installed, else further up its project. `ignored` are entries of `sys.path`."""
    parts = dotted.split(".")
    for stem, root in _candidates(base.resolve(), parts, ignored):
        for file in (stem / "__init__.py", Path(f"{stem}.py")):
            if os.path.isfile(file):
                return FoundModule(file.resolve(), root)
    return None


def _candidates(base: Path, parts: list[str], ignored: Collection[str]) -> Iterator[tuple[Path, Path | None]]:
    for root in (base, *(Path(entry).resolve() for entry in sys.path if entry not in ignored)):
        yield root.joinpath(*parts), root
    for finder in sys.meta_path:
        if finder is not PathFinder and (spec := finder.find_spec(parts[0], None)):
            places = spec.submodule_search_locations or ([spec.origin.removesuffix(".py")] if spec.origin else [])
            yield from ((Path(place).joinpath(*parts[1:]), None) for place in places)
    folders = [base, *base.parents]
    top = next((index for index, folder in enumerate(folders) if os.path.exists(folder / ".git")), 0)
    for folder in folders[: top + 1]:
        yield from ((root.joinpath(*parts), root) for root in (folder, folder / "src"))
