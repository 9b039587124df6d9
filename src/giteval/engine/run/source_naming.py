"""Tells the run's records which documents of the collection the agent's paths lead to."""

from collections.abc import Callable
from pathlib import Path

from giteval.suites.documents.source_names import SourceNames
from giteval.suites.loader import LoadedSuite


def document_namer(suite: LoadedSuite) -> Callable[[str], str]:
    """Only documents that are files have paths."""
    named, path = suite.document.get("collection"), suite.collection_path
    if path is None or suite.collection is None or not (path.is_dir() or path.name in suite.collection.documents):
        return str
    folder = suite.base / str(named) if path.is_dir() else path.parent
    top = next((one for one in (suite.base, *suite.base.parents) if (one / ".git").exists()), suite.base)
    return SourceNames(folder, [suite.base, Path.cwd(), top], suite.collection.documents).own_name
