"""The architecture page is true of the source."""

import ast
import re
from collections import Counter

from support.project import ROOT

SOURCE = ROOT / "src/giteval"
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
MODULES = [path for path in SOURCE.rglob("*.py") if path.name != "__init__.py"]


def test_the_diagram_shows_every_folder_and_every_path_exists():
    diagram = set(re.findall(r"\w+", PAGE.split("```")[1]))
    assert {path.parent.name for path in MODULES} - diagram == {"giteval"}
    named = re.findall(r"`([\w/]+(?:\.py|/))`", PAGE.replace("`__init__.py`", ""))
    assert len(named) > 40
    assert [name for name in named if not ((SOURCE / name).exists() or (ROOT / name).exists())] == []


def test_no_folder_is_crowded():
    sizes = Counter(path.parent for path in MODULES)
    assert {folder.name for folder, size in sizes.items() if size > 16} <= {"cli", "workflows"}


def test_no_two_classes_share_a_name():
    nodes = (node for path in MODULES for node in ast.walk(ast.parse(path.read_bytes())))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
