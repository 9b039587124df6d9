"""One attempt in a process other than the driver's."""

import os
import pickle
import sys

from giteval.execution.agents.registry import load_in_process
from giteval.execution.results import Result, failed
from giteval.execution.session import Session, Setting
from giteval.records.base import Input
from giteval.records.definitions import Agent


def attempt_here(agent: Agent, setting: Setting, case_input: Input, session_id: str) -> Result:
    session = Session(session_id, setting)
    try:
        adapter = load_in_process(agent, setting)
        adapter.prepare()
    except Exception as error:
        return failed(session, error, None)
    return adapter.perform(case_input, session)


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
