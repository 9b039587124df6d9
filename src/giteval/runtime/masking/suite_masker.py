"""Builds the masker of a suite, whether that is being read from its file or is stored with a run."""

from collections.abc import Iterable
from typing import Protocol

from giteval.records.definitions import Agent
from giteval.runtime.masking.secret_names import agent_variables, credential_variables
from giteval.runtime.masking.secrets import Masker


class KeyedModel(Protocol):
    @property
    def api_key_env(self) -> str | None: ...


def suite_masker(redact: Iterable[str], agent: Agent | None, models: Iterable[KeyedModel | None]) -> Masker:
    """It knows each variable that the agent or a model is told to take a credential from."""
    variables = [model.api_key_env for model in models if model and model.api_key_env]
    if agent:
        variables += [*agent_variables(agent.settings), *credential_variables([agent.models, agent.params])]
    return Masker(redact, variables)
