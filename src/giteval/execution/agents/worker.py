"""One attempt in a process other than the driver's."""

import os
import pickle
import signal
import sys
from dataclasses import replace

from giteval.execution.agents.registry import load_in_process
from giteval.execution.results import CallResult, failed
from giteval.execution.session import RunConfig, Session, recording_of
from giteval.execution.task import Task
from giteval.records.definitions import Agent
from giteval.runtime.usercode.footprint import Footprint, watched


def _give_up(session: Session) -> None:
    """Breaks into the agent's call, but never into the fixture, so that the world is torn down."""
    recording_of(session).abandon()
    if recording_of(session).is_calling:
        raise KeyboardInterrupt


def attempt_here(agent: Agent, config: RunConfig, task: Task, session_id: str) -> CallResult:
    session = Session(session_id, config, task)
    if task.fixture:
        signal.signal(signal.SIGTERM, lambda *_: _give_up(session))
    try:
        adapter = load_in_process(agent, config)
        adapter.prepare()
        adapter.prepare_for(task)
    except Exception as error:
        return failed(session, error, None)
    footprint = Footprint()
    with watched(footprint, this_thread=True):
        result = adapter.perform(session)
    return replace(result, footprint=footprint)


def main() -> None:
    folder, *job = pickle.load(sys.stdin.buffer)
    os.chdir(folder)
    with os.fdopen(os.dup(1), "wb") as results:
        # Whatever the agent prints must not mix with the result.
        os.dup2(2, 1)
        pickle.dump(attempt_here(*job), results)
    # A thread that the agent left running must not keep this process alive.
    os._exit(0)


if __name__ == "__main__":
    main()
