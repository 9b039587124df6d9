import pytest

from giteval.runtime.usercode.fingerprints import code_version

CHECK = """
import re
import policy.limits as limits
from words import BANNED

EXTRA = ["a"]

def more():
    EXTRA.append("b")

def ok(answer):
    from policy import late
    return BANNED, EXTRA, limits.MOST, late.VALUE

def neighbour(answer):
    return re.match("x", answer)
"""
FILES = {
    "checks.py": CHECK,
    "words.py": "from pathlib import Path\nBANNED = Path('banned.txt').read_text()\nPROMPT = 'Be kind.'\n",
    "banned.txt": "rude",
    "policy/__init__.py": "",
    "policy/limits.py": "from .base import BASE\nMOST = BASE\nOTHER = 1\n",
    "policy/base.py": "BASE = 1\n",
    "policy/late.py": "VALUE = 1\n",
}


@pytest.mark.parametrize(
    ("file", "addition", "changes"),
    [
        ("words.py", "BANNED = ''", True),
        ("banned.txt", "ruder", False),
        ("policy/base.py", "BASE += 1", True),
        ("policy/late.py", "VALUE = 2", True),
        ("checks.py", "EXTRA.clear()", True),
        ("checks.py", "EXTRA[:] = []", True),
        ("checks.py", "del EXTRA[0]", True),
        ("checks.py", "last = EXTRA.pop()", True),
        ("checks.py", "more()", True),
        ("checks.py", "limits.MOST = 9", True),
        ("checks.py", "if True:\n    def ok(answer): return True", True),
        ("checks.py", "from words import *", True),
        ("checks.py", "def another(answer): return EXTRA", False),
        ("checks.py", "PATTERN = re.compile(EXTRA[0])", False),
        ("checks.py", "if __name__ == '__main__':\n    print(EXTRA)", False),
        ("words.py", "PROMPT = 'Be brief.'", False),
        ("policy/limits.py", "OTHER = 2", False),
    ],
)
def test_a_version_covers_what_the_function_uses_and_no_more(bare, file, addition, changes):
    for name, text in FILES.items():
        bare.write(name, text)
    before = code_version(bare.folder, "checks.py:ok")
    bare.write(file, f"{FILES[file]}\n{addition}\n")
    assert (code_version(bare.folder, "checks.py:ok") != before) == changes
