"""Real processes that skip their imports: each is forked from an interpreter that has imported giteval already.

`python()` names a program to start in place of `sys.executable`. A test of start-up, of what is imported or of another
copy of giteval must start the real one.
"""

import atexit
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

ASCII_ONLY = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

_HERE = Path(__file__).parent
# From before any test changed them.
_PYTHON, _ENVIRONMENT = sys.executable, dict(os.environ)
# The variables that each kind starts with. None imports anything until its first process is asked for.
_INTERPRETERS = {"plain": {}, "litellm": {}, "ascii": ASCII_ONLY}
_GITEVAL = ["-P", "-m", "giteval"]
_COMMANDS = {"python": [], "giteval": _GITEVAL, "git-eval": _GITEVAL, "pytest": ["-P", "-m", "pytest"]}
_home = None


def home():
    """The folder of the interpreters, which end with the process that first asked for it."""
    global _home
    if _home is None:
        stack = ExitStack()
        atexit.register(stack.close)
        _home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="warm-")))
        for kind, variables in _INTERPRETERS.items():
            stack.enter_context(_start(kind, variables))
        # One serves many tests, so it must not stay in the folder of the first.
        _write_relay(_home / "judges-python", "litellm", [], f"os.chdir({str(_home)!r})")
    return _home


def share(folder):
    """Uses the interpreters of another process, so that xdist's workers do not each import the same."""
    global _home
    _home = Path(folder)


def _start(kind, variables):
    (_home / kind).mkdir()
    for name, arguments in _COMMANDS.items():
        _write_relay(_home / kind / name, kind, arguments)
    with socket.create_server(str(_home / kind / "socket"), family=socket.AF_UNIX) as listener:
        command = [_PYTHON, "-P", _HERE / "forker.py", str(listener.fileno()), kind, judges_python()]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "pass_fds": [listener.fileno()]}
        return subprocess.Popen(command, cwd=_home, env=_ENVIRONMENT | variables, **pipes)


def _write_relay(file, kind, arguments, first=""):
    relay = (_HERE / "relay.py").read_text(encoding="utf-8")
    file.write_text(f"#!{_PYTHON} -IS\n{relay}\n{first}\nrelay({str(_home / kind / 'socket')!r}, {arguments!r})\n")
    file.chmod(0o755)


def commands():
    """A folder to put on PATH."""
    return home() / "plain"


def python(kind="plain"):
    """It takes `-m` or `-c`, with or without `-P` before it.

    "litellm" has imported that too, and "ascii" is for a process whose variables include `ASCII_ONLY`.
    """
    return str(home() / kind / "python")


def judges_python():
    """What giteval is to start the judge's own process with."""
    return str(home() / "judges-python")
