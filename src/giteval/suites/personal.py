"""What a suite says of people's details: whether they are masked, and which values are the project's own."""

import os
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from giteval.errors import GitevalError
from giteval.records.base import Frozen, Json
from giteval.records.encoding.codec import leaves
from giteval.runtime.masking.personal.detail import Detail
from giteval.runtime.masking.personal.masking import DetailMasker
from giteval.suites.documents.collection import texts_in
from giteval.suites.files.places import Fields
from giteval.suites.schema import NamesChoice
from giteval.suites.validation import validate

# A git hook sets these for its own repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_LITERAL_PATHSPECS")
# What a store's .gitattributes holds, as `store/scaffold.py` has it.
_STORE_MARK = "baselines/*.txt"


class _MaskingKeys(Frozen):
    keep_personal: bool = False
    mask_names: NamesChoice = False


def _keys(document: Fields) -> _MaskingKeys:
    """Of a suite that may have faults elsewhere, or be of another release."""
    keys = {key: document[key] for key in _MaskingKeys.model_fields if key in document}
    return validate(_MaskingKeys, document.like(keys), []) or _MaskingKeys()


def keeps_personal(document: Fields) -> bool:
    return _keys(document).keep_personal


def detail_masker(document: Fields, base: Path, cases: Callable[[], Json], *, with_names: bool) -> DetailMasker:
    """`cases` gives the suite's cases, wherever they were read from."""

    def read_own(lines: str) -> str:
        written = leaves([document, cases()], with_keys=True)
        return "\0".join([*written, collection_text(document, base), _tracked(base, lines)])

    return DetailMasker(read_own, name_finder(document, base) if with_names else None)


def masks_names(document: Fields) -> bool:
    return bool(_keys(document).mask_names)


def name_finder(document: Fields, base: Path) -> Callable[[str], list[Detail]]:
    """The model is loaded by the first call, since most commands that read a suite mask no answer."""
    from giteval.runtime.masking.personal.names import DEFAULT_MODEL, load_name_finder

    model = names if isinstance(names := _keys(document).mask_names, str) else DEFAULT_MODEL
    folder = base / os.path.expanduser(model)
    source = str(folder) if os.path.isdir(folder) else model
    return lambda text: load_name_finder(source).find(text)


def collection_text(document: Fields, base: Path) -> str:
    """What cannot be read holds nothing, so its values are masked."""
    with suppress(GitevalError):
        return "\0".join(texts_in(base / named)) if isinstance(named := document.get("collection"), str) else ""
    return ""


def _tracked(base: Path, lines: str) -> str:
    """The matching lines of the files in git's index. An edit that is not staged may be an agent's own log."""
    top, _, index = _git(base, "rev-parse", "--show-toplevel", "--git-path", "index").strip().partition("\n")
    try:
        written = (base / index).stat()
    except OSError:
        return ""
    return _matching(Path(top), lines, (written.st_mtime_ns, written.st_ino)) if top else ""


# A report builds a masker for each pair of runs.
@lru_cache(maxsize=3)
def _matching(top: Path, lines: str, index_version: object) -> str:
    marked = _git(top, "grep", "--cached", "-lzF", "-e", _STORE_MARK, "--", ":(glob)**/.gitattributes")
    # A store beside the code may hold details from before they were masked.
    stores = [re.sub(r"/?[^/]*$", "", name) or "." for name in marked.split("\0") if name]
    excluded = [f":(exclude,literal){folder}" for folder in stores]
    plainly = ("--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules")
    return _git(top, "grep", "--cached", "-IhE", *plainly, "-e", lines, "--", ".", *excluded)


def _git(folder: Path, *arguments: str) -> str:
    """Empty where git cannot say."""
    environment = {name: value for name, value in os.environ.items() if name not in _INHERITED} | {"LC_ALL": "C"}
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError:
        return ""
    return os.fsdecode(done.stdout) if done.returncode == 0 else ""
