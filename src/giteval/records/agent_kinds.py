"""What each kind of agent can do. Other modules ask here, and never test a kind's name."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class AgentKind:
    # Keys of `agent:` that only some kinds take.
    own_keys: tuple[str, ...] = ()
    # Its answers were made elsewhere, so giteval can neither call it nor play a scene with it.
    is_recorded: bool = False
    # It is a server that giteval does not start.
    is_server: bool = False
    # An attempt is one call to the model in the role `model`, so its tokens can be priced again.
    is_one_model_call: bool = False
    # It is Python code, which giteval imports.
    is_imported: bool = False
    # The suite names that code as `file.py:name` or `package.module:name`.
    has_target: bool = False
    # It can stop for a person, and go on in a turn that resumes.
    can_interrupt: bool = False

    @property
    def takes_context(self) -> bool:
        return "context" in self.own_keys


# By the key that a suite writes under `agent:`, which records store as the agent's `type`.
AGENT_KINDS = {
    "python": AgentKind(("isolate", "capture", "record"), is_imported=True, has_target=True),
    "langgraph": AgentKind(
        ("isolate", "capture", "record", "state", "context"), is_imported=True, has_target=True, can_interrupt=True
    ),
    "http": AgentKind(("otlp_port",), is_server=True),
    "command": AgentKind(("reply", "capture")),
    "model": AgentKind(("prompt", "api_base", "api_key_env"), is_one_model_call=True),
    "recorded": AgentKind(is_recorded=True),
    "plugin": AgentKind(("isolate", "capture", "record"), is_imported=True),
}


def kinds_that(test: Callable[[AgentKind], bool]) -> list[str]:
    return [name for name, kind in AGENT_KINDS.items() if test(kind)]


def kinds_taking(key: str) -> list[str]:
    """Empty for a key that every kind takes."""
    return kinds_that(lambda kind: key in kind.own_keys)
