"""`model: NAME`: one litellm call, with an optional prompt."""

import os

from jinja2 import TemplateError

from giteval.execution.agents.base import Adapter, AgentDescription, AgentError, Observable
from giteval.execution.attachments import AttachedFiles
from giteval.execution.replay.completions import completion
from giteval.execution.replies.reading import BadReplyError
from giteval.execution.results import FailedCallError
from giteval.execution.session import RunConfig, Session, recording_of
from giteval.execution.task import Task
from giteval.records.base import Input, Json
from giteval.records.definitions import Agent
from giteval.records.encoding.attachments import labels_in
from giteval.records.runs import Failure
from giteval.runtime.llm.client import Endpoint, warm_litellm
from giteval.runtime.llm.media import DroppedPartError
from giteval.runtime.messages.chat import as_messages
from giteval.runtime.templating import template, variables_of


class ModelAgent(Adapter):
    observable = Observable.PROCESS
    is_async = True
    tracks_roles = True

    def __init__(self, agent: Agent, config: RunConfig) -> None:
        super().__init__(agent, config)
        self._prompt: str | None = agent.settings.get("prompt")
        if (name := agent.settings.get("api_key_env")) and not os.environ.get(name):
            raise AgentError(f"the environment variable {name} is not set. Export it.")

    def _messages(self, case_input: Input) -> list[dict[str, Json]]:
        if self._prompt is None:
            return as_messages(case_input)
        if not variables_of(self._prompt):
            return [{"role": "system", "content": self._prompt}, *as_messages(case_input)]
        fields = case_input if isinstance(case_input, dict) else {}
        return as_messages(template(self._prompt).render({"input": case_input, **fields}))

    def given(self, case_input: Input, files: AttachedFiles) -> Json:
        """The labels stay until the request is sent, so that neither the trace nor the recording holds the bytes."""
        return case_input

    def check_task(self, case: str, task: Task) -> None:
        super().check_task(case, task)
        attachments = task.attachments
        for label in (label for label, record in attachments.records.items() if record.medium == "data"):
            if label in labels_in(attachments.for_a_model(self._messages(task.input), task.input)):
                raise AgentError("its inline data is no image, sound or PDF. Convert it, or give its text.")

    def check_input(self, case_input: Input) -> None:
        try:
            self._messages(case_input)
        except (TemplateError, TypeError) as error:
            raise AgentError(f"the `prompt` template fails: {error}. It may use input, and a mapping's keys.") from None

    def can_use(self, role: str) -> bool:
        return role == "model"

    def describe(self) -> AgentDescription:
        return AgentDescription(prompts={"prompt": self._prompt} if self._prompt else {})

    def prepare(self) -> None:
        warm_litellm()

    async def call(self, case_input: Input, session: Session) -> object:
        settings = self.agent.settings
        recording = recording_of(session)
        messages = self._messages(case_input)
        sent = recording.task.attachments.for_a_model(messages, case_input)
        endpoint = Endpoint(
            session.models["model"], settings.get("api_base"), settings.get("api_key_env"), self.config.prices
        )
        with session.step("model", endpoint.model, input=messages) as step:
            try:
                reply, is_replayed = await completion(recording, "model", endpoint, messages, session.params, sent)
            except DroppedPartError as error:
                failure = Failure(type="DroppedPart", message=f"{error}. Choose a model that takes it.", setup=True)
                raise FailedCallError(failure, infrastructure=True) from None
            step.output = reply.text
            step.usage = reply.usage
            step.cost = reply.cost
            step.details = {"model": reply.model, "finish_reason": reply.finish_reason}
            step.details |= {"replayed": True} if is_replayed else {}
            if reply.refusal:
                step.details["refusal"] = reply.refusal
        if reply.text is None and not reply.tool_calls and not reply.refusal:
            raise BadReplyError(f"the model sent no content (finish reason: {reply.finish_reason})")
        metadata = {"thinking": reply.thinking.strip()} if reply.thinking else None
        # In a list of their own, since one message asked for them all.
        return {"answer": reply.text or "", "tools": [reply.tool_calls], "metadata": metadata}
