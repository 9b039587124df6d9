"""`command: [argv]`: the input on standard input, the answer on standard output."""

import os
import re
import shutil
from contextlib import ExitStack

import orjson

from giteval.execution.agents.base import Adapter, AgentError, Observable
from giteval.execution.agents.process import run_process
from giteval.execution.attachments import AttachedFiles
from giteval.execution.replies.reading import MAX_REPLY_BYTES, BadReplyError, too_large
from giteval.execution.results import FailedCallError
from giteval.execution.session import RunConfig, Session, recording_of
from giteval.execution.world import world_as_json
from giteval.records.base import Input, Json
from giteval.records.definitions import Agent
from giteval.records.encoding.codec import as_text
from giteval.records.runs import Failure

# EX_TEMPFAIL of sysexits.h: the one way for a program to say that it is not to blame.
INFRASTRUCTURE_EXIT = 75
# Systems limit the size of a variable.
_MAX_WORLD_BYTES = 30_000
_NOTHING_HEARD = (
    "No request to a model came through `capture: proxy`, so the tool calls are unknown. "
    "Have the program's client take its address from OPENAI_BASE_URL or ANTHROPIC_BASE_URL."
)


class CommandAgent(Adapter):
    observable = Observable.CHECKOUT

    def __init__(self, agent: Agent, config: RunConfig) -> None:
        super().__init__(agent, config)
        program, *arguments = agent.settings["command"]
        found = shutil.which(config.base / program if os.path.dirname(program) else program)
        if found is None:
            fix = "Write the command as a list of words, and a script beside the suite as ./name."
            raise AgentError(f"cannot run {program!r}: it is not on PATH, or not executable. {fix}")
        self._argv = [os.path.abspath(found), *arguments]
        self._proxy = None
        if agent.settings.get("capture") == "proxy":
            from giteval.execution.wire.proxy import ModelProxy

            try:
                self._proxy = ModelProxy(os.environ)
            except ValueError as error:
                raise AgentError(str(error)) from None

    def prepare(self) -> None:
        if self._proxy:
            self._proxy.open()

    def close(self) -> None:
        if self._proxy:
            self._proxy.close()

    def _environment(self, session: Session) -> dict[str, str]:
        config = self.config
        roles = {"GITEVAL_MODEL_" + re.sub(r"\W", "_", role).upper(): name for role, name in config.models.items()}
        collection = {"GITEVAL_COLLECTION": str(config.collection)} if config.collection else {}
        own = {"GITEVAL_SESSION_ID": session.id, "GITEVAL_PARAMS": as_text(config.params)}
        if session.world is not None and (world := world_as_json(session.world)) and len(world) <= _MAX_WORLD_BYTES:
            own["GITEVAL_WORLD"] = as_text(orjson.loads(world))
        return {"PYTHONUTF8": "1", **os.environ, **roles, **collection, **own}

    def given(self, case_input: Input, files: AttachedFiles) -> Json:
        return files.with_paths(case_input, self.config.base)

    def call(self, case_input: Input, session: Session) -> object:
        data = as_text(case_input).encode()
        recording = recording_of(session)
        with ExitStack() as stack:
            addresses = stack.enter_context(self._proxy.serving(recording)) if self._proxy else {}
            ended = run_process(self._argv, data, self._environment(session) | addresses, MAX_REPLY_BYTES, session)
        if self._proxy and not (recording.heard or ended.code):
            recording.note_gap(_NOTHING_HEARD)
        if ended.is_too_large:
            raise too_large()
        if ended.code:
            failure = Failure(type="CommandFailed", message=f"the command {ended}")
            raise FailedCallError(failure, infrastructure=ended.code == INFRASTRUCTURE_EXIT)
        text = ended.output.decode(errors="replace").removesuffix("\n").removesuffix("\r")
        form = self.agent.settings.get("reply")
        try:
            reply = None if form == "text" else orjson.loads(text)
        except orjson.JSONDecodeError as error:
            if form == "json":
                raise BadReplyError(f"the output is not JSON ({error}): {text}") from None
            return text
        return reply if form == "json" or (isinstance(reply, dict) and "answer" in reply) else text
