"""The process that parses PDF and Word files. It takes a list of paths, and gives a line of JSON for each.

A file can make a parser crash, hang or fill the memory, and PDFium must not share a process with an agent's threads.
"""

import faulthandler
import json
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from giteval.errors import GitevalError
from giteval.suites.documents.contents import DocumentContents
from giteval.suites.files.text import LFS_POINTER, read_bytes

MAX_SECONDS = 60
MAX_MEMORY = 2 * 2**30
# By a file's ending: the module that reads it, and the library which that needs.
READERS = {".pdf": ("pdf_text", "pypdfium2"), ".docx": ("docx_text", "python-docx")}


def parse(file: Path) -> DocumentContents:
    data = read_bytes(file)
    if not data:
        return DocumentContents(problem="it is empty")
    if data.startswith(LFS_POINTER):
        return DocumentContents(problem="it is a pointer of Git LFS. Run `git lfs pull`")
    contents: DocumentContents = import_module(f"{__package__}.{READERS[file.suffix.lower()][0]}").read(data)
    return contents


def _main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # It fails where the limit is lower already.
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    request = json.load(sys.stdin)
    reply: dict[str, object]
    for name in request["files"]:
        faulthandler.dump_traceback_later(request["seconds"], exit=True)
        try:
            reply = {"contents": vars(parse(Path(name)))}
        except GitevalError as error:
            reply = {"failure": error.problems[0].message}
        except ImportError as error:
            reply = {"failure": f"{error.name or 'its parser'} cannot be imported. Install giteval again"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    _main()
