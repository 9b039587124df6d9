"""pytest loads this for every test run, so it imports the rest only when it meets a suite."""

import re
from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("giteval")
    group.addoption("--giteval-gate", action="store_true", help="Let the gate, not each failing case, decide a suite.")
    group.addoption(
        "--giteval-store", metavar="DIR", help="The store. The default is GITEVAL_STORE, or the nearest eval-data/."
    )
    parser.addini("giteval_suites", "Patterns of suite files to collect without their being named.", type="args")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """A suite costs money, so it is collected only when it is named or configured."""
    if file_path.suffix not in (".yaml", ".yml"):
        return None
    named = parent.session.isinitpath(file_path) and re.search(rb"\bsuite\W?:", file_path.read_bytes())
    if not named and not any(map(file_path.match, parent.config.getini("giteval_suites"))):
        return None
    from giteval.pytest_items import SuiteFile

    return SuiteFile.from_parent(parent, path=file_path)
