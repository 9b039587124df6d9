"""promptfoo's providers, as a `model` agent."""

import re
from typing import Any

from giteval.records.base import Json
from giteval.runtime.json_paths import items_of
from giteval.runtime.masking.secrets import Masker
from giteval.suites.files.places import as_json
from giteval.suites.importers.base import Imported, excerpt, place_of

# promptfoo's prefix, then litellm's.
_PREFIXES = {
    **{name: name for name in ("openai", "anthropic", "azure", "bedrock", "cerebras", "deepseek", "groq")},
    **{name: name for name in ("mistral", "ollama", "openrouter", "perplexity", "xai")},
    "azureopenai": "azure",
    "cohere": "cohere_chat",
    "fireworks": "fireworks_ai",
    "google": "gemini",
    "togetherai": "together_ai",
    "vertex": "vertex_ai",
}
_ID = re.compile(r"(\w+):(?:(chat|messages|completion|responses|converse):)?([^{\s]+)")
_NOT_CHAT = re.compile(
    r"(embeddings?|assistant|image|video|realtime|moderation|transcription|agents?|kb|live|chatkit):"
)
_PARAMS = {
    **{name: name for name in ("temperature", "top_p", "top_k", "seed", "stop", "max_tokens", "max_completion_tokens")},
    **{name: name for name in ("frequency_penalty", "presence_penalty", "reasoning_effort", "response_format")},
    "num_predict": "max_tokens",
    "maxOutputTokens": "max_tokens",
    "topP": "top_p",
    "topK": "top_k",
}
_SETTINGS = {"apiBaseUrl": "api_base", "apiKeyEnvar": "api_key_env"}


def _model(name: str) -> str | None:
    match = _ID.fullmatch(name)
    if not match or match[1] not in _PREFIXES or _NOT_CHAT.match(match[3]):
        return None
    prefix = "ollama_chat" if (match[1], match[2]) == ("ollama", "chat") else _PREFIXES[match[1]]
    return f"{prefix}/{match[3]}"


def _options(provider: Any) -> dict[str, Any]:
    """A provider is its id, its options, or a mapping from the one to the other."""
    if not isinstance(provider, dict):
        return {"id": provider}
    if len(provider) == 1 and "id" not in provider:
        [(name, options)] = provider.items()
        return {**(options if isinstance(options, dict) else {}), "id": name}
    return provider


def _is_literal(value: Json) -> bool:
    return not re.search(r"\{\{|file://", str(value)) and Masker().json(value) == value


def agent_for(providers: Any, place: str, imported: Imported) -> dict[str, Json] | None:
    """The first that litellm can call. A suite has one agent."""
    agent: dict[str, Json] | None = None
    for provider in items_of(providers):
        here = place_of(provider, place)
        options = _options(provider)
        name = str(options.get("id"))
        model = _model(name)
        if agent or not model:
            why = f"a suite has one agent, so try it with `--model {model}`" if model else "connect it as the `agent`"
            imported.leave_out(here, f"the provider {excerpt(name)}: {why}")
            continue
        written = as_json(options.get("config") or {}, exact=False)
        config = written if isinstance(written, dict) else {}
        usable = {key: value for key, value in config.items() if key in _PARAMS | _SETTINGS and _is_literal(value)}
        agent = {"model": model, **{_SETTINGS[key]: value for key, value in usable.items() if key in _SETTINGS}}
        if params := {_PARAMS[key]: value for key, value in usable.items() if key in _PARAMS}:
            agent["params"] = params
        imported.leave_out_keys(options, {"id", "config"} if config is written else {"id"}, here, "the provider's")
        imported.leave_out_keys(config, usable, here, "the provider's setting")
    return agent
