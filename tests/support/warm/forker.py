"""Imports giteval once, then forks a process for each relay that connects. It ends with its standard input."""

import atexit
import gc
import importlib
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from types import SimpleNamespace

# giteval acts on whether an agent has imported these, and they start threads, which a fork would lose.
LEFT_OUT = ("langchain_core", "langgraph", "litellm", "opentelemetry", "ray", "torch")
# giteval imports these only when it needs them, which is in nearly every command.
LATE = ("git", "jinja2.sandbox")


def import_giteval():
    import giteval

    sys.modules.update(dict.fromkeys(LEFT_OUT))
    for module in pkgutil.walk_packages(giteval.__path__, "giteval."):
        if not module.name.endswith("__main__"):
            with suppress(ModuleNotFoundError):
                importlib.import_module(module.name)
    for name in LEFT_OUT:
        del sys.modules[name]
    for name in LATE:
        importlib.import_module(name)


def build_validators():
    """Each model would otherwise build its own when it is first used."""
    from pydantic import BaseModel

    models = BaseModel.__subclasses__()
    for model in models:
        models += model.__subclasses__()
        if model.__module__.startswith("giteval."):
            model.model_rebuild(raise_errors=False)


def warm_up(kind, judges_python):
    gc.disable()
    import_giteval()
    build_validators()

    from giteval.runtime.llm import callers, client

    callers.sys = SimpleNamespace(modules=sys.modules, executable=judges_python)
    if kind == "litellm":
        client.load_litellm()
    assert threading.active_count() == 1
    gc.freeze()
    gc.enable()


def has_caller(listener):
    """Waits for one. False once the standard input has ended."""
    return sys.stdin not in select.select([listener, sys.stdin], [], [])[0]


def accept(listener):
    """Returns only in a new process."""
    while has_caller(listener):
        connection, _ = listener.accept()
        if not os.fork():
            listener.close()
            return connection
        connection.close()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    os._exit(0)


def fork_under_watch(connection):
    """Returns only in a new process, which is killed with its group if the relay is.

    The watcher holds the streams until then, so whoever reads them to their end knows that the process is gone.
    """
    if not (forked := os.fork()):
        connection.close()
        os.setsid()
        return

    def kill_with_the_relay():
        with suppress(OSError):
            connection.recv(1)
        with suppress(ProcessLookupError):
            os.killpg(forked, signal.SIGKILL)

    try:
        threading.Thread(target=kill_with_the_relay).start()
        with suppress(OSError):
            connection.sendall(b"%d\n" % forked)
        connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(forked, 0)[1]))
    finally:
        os._exit(0)


def python_path():
    return [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]


def start_up_settings(environment):
    names = {name for name in environment if name.startswith(("PYTHON", "LC_"))} - {"PYTHONPATH"}
    return {name: environment.get(name) for name in (*names, "LANG")}


def take_over(streams, folder, environment):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    text = {"encoding": sys.stdout.encoding, "closefd": False}
    sys.stdin = sys.__stdin__ = os.fdopen(0, errors=sys.stdin.errors, **text)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", errors=sys.stdout.errors, **text)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace", **text)
    installed = [entry for entry in sys.path if entry not in python_path()]
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = [*python_path(), *installed]


def run(arguments):
    if arguments[0] == "-P":
        del arguments[0]
    else:
        sys.path.insert(0, os.getcwd())
    option, target, *rest = arguments
    sys.argv[:] = [option, *rest]
    if option == "-c":
        exec(target, {"__name__": "__main__"})
    else:
        assert option == "-m", arguments
        if not hasattr(sys.modules.get(target), "__path__"):
            sys.modules.pop(target, None)
        runpy.run_module(target, run_name="__main__", alter_sys=True)


def run_and_exit(arguments):
    """Python still waits for threads and calls `atexit`, but does not free each object, which would copy every page."""
    code = 1

    @atexit.register
    def leave():
        for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(code)

    try:
        run(arguments)
        code = 0
    except SystemExit as asked:
        code = asked.code if isinstance(asked.code, int) else int(asked.code is not None)
        raise
    except KeyboardInterrupt:
        atexit.unregister(leave)
        raise


def main():
    listener = socket.socket(fileno=int(sys.argv[1]))
    if has_caller(listener):
        warm_up(*sys.argv[2:])
    connection = accept(listener)
    streams = socket.recv_fds(connection, 1, 3)[1]
    with connection.makefile("rb") as request:
        arguments, folder, variables = marshal.load(request)
    environment = {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()}
    arguments = list(map(os.fsdecode, arguments))
    fork_under_watch(connection)
    is_same_start = start_up_settings(environment) == start_up_settings(os.environ)
    take_over(streams, folder, environment)
    if not is_same_start:
        os.execv(sys.executable, [sys.executable, *arguments])
    run_and_exit(arguments)


if __name__ == "__main__":
    main()
