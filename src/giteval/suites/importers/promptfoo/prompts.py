"""promptfoo's prompts. The first that can be used shapes each case's input."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from jinja2 import TemplateError

from giteval.errors import GitevalError
from giteval.records.base import Json
from giteval.runtime.json_paths import items_of
from giteval.runtime.messages.chat import is_chat
from giteval.runtime.templating import template, variables_of
from giteval.suites.files.json_reader import parse_json
from giteval.suites.files.tables import DOCUMENTS, read_document
from giteval.suites.files.text import read_text
from giteval.suites.importers.base import Imported, UntranslatableError, excerpt, place_of
from giteval.suites.importers.promptfoo.references import References

_ENDINGS = (".txt", ".md", ".j2", *DOCUMENTS)
_LINK = re.compile(
    r"(file://|exec:|langfuse://|portkey://|helicone://).*|[^\s{]+\.(txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s)(:\w+)?"
)


@dataclass(frozen=True)
class ImportedPrompt:
    # Text, or chat messages.
    body: str | list[dict[str, Json]]
    variables: frozenset[str]

    @property
    def for_agent(self) -> str | None:
        """An agent's prompt with no variables would be a system prompt, and it cannot be several messages."""
        return self.body if isinstance(self.body, str) and self.variables else None

    def input_for(self, variables: dict[str, Json]) -> Json:
        if isinstance(self.body, str):
            return variables if self.variables else self.body
        try:
            return [{**turn, "content": template(turn["content"]).render(variables)} for turn in self.body]
        except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise UntranslatableError(f"the prompt cannot be filled: {error}") from None


def _bodies(entry: Any, references: References) -> list[Any]:
    if not isinstance(entry, str) or not _LINK.fullmatch(entry):
        return [entry]
    bodies: list[Any] = []
    for path in references.paths(entry, _ENDINGS):
        if path.suffix.lower() in DOCUMENTS:
            try:
                document = read_document(path, references.encoding)
            except GitevalError:
                raise UntranslatableError("it is not JSON or YAML until it is filled") from None
            is_list = isinstance(document, list) and not is_chat(document)
            bodies += document if is_list else [document]
        else:
            text = read_text(path, references.encoding)
            parts = re.split(r"(?m)^---[ \t]*$", text) if path.suffix.lower() == ".txt" else [text]
            bodies += [part.strip() for part in parts if part.strip()]
    return bodies


def _prompt(body: Any) -> ImportedPrompt:
    if isinstance(body, str) and body.lstrip().startswith("["):
        with suppress(GitevalError):
            body = messages if is_chat(messages := parse_json(body, "", 1)) else body
    texts = [turn.get("content") for turn in body] if is_chat(body) else [body]
    if not all(isinstance(text, str) and not _LINK.fullmatch(text) for text in texts):
        raise UntranslatableError("it is neither text nor chat messages of text")
    try:
        variables = frozenset(name for text in texts for name in variables_of(str(text)))
    except (TemplateError, RecursionError) as error:
        raise UntranslatableError(f"Jinja cannot read it: {error}") from None
    if variables & {"env", "_conversation"}:
        raise UntranslatableError("it needs more than the test's variables")
    return ImportedPrompt(str(body) if isinstance(body, str) else body, variables)


def prompt_for(prompts: Any, place: str, references: References, imported: Imported) -> ImportedPrompt | None:
    chosen = None
    is_labelled = isinstance(prompts, dict) and not prompts.keys() & {"raw", "id"}
    for entry in (
        [{"id": link, "label": label} for link, label in prompts.items()] if is_labelled else items_of(prompts)
    ):
        here = place_of(entry, place)
        source = entry
        if isinstance(entry, dict):
            source = entry.get("raw") or entry.get("id")
            imported.leave_out_keys(entry, {"raw"} if entry.get("raw") else {"id"}, here, "the prompt's")
        try:
            bodies = _bodies(source, references)
        except UntranslatableError as error:
            imported.leave_out(here, f"the prompt {excerpt(source)}: {error}")
            continue
        for body in bodies:
            try:
                if chosen:
                    raise UntranslatableError("a suite has one prompt")
                chosen = _prompt(body)
            except UntranslatableError as error:
                origin = "" if body is source else f" in {source}"
                imported.leave_out(here, f"the prompt {excerpt(body)}{origin}: {error}")
    return chosen
