"""promptfoo's tests, scenarios and defaults, as cases."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from giteval.errors import invalid_plan
from giteval.model_names import SMALL_MODEL
from giteval.records.base import Json
from giteval.runtime.json_paths import items_of
from giteval.suites.files.places import Fields, as_json, where
from giteval.suites.files.tables import DOCUMENTS, ENDINGS, ReadOptions, read_document, read_rows
from giteval.suites.files.text import shown
from giteval.suites.importers.base import Imported, UntranslatableError, excerpt, place_of
from giteval.suites.importers.promptfoo.assertions import criteria_for
from giteval.suites.importers.promptfoo.conversations import as_turn, is_simulated_user, simulated_user
from giteval.suites.importers.promptfoo.prompts import ImportedPrompt, prompt_for
from giteval.suites.importers.promptfoo.providers import agent_for
from giteval.suites.importers.promptfoo.references import References
from giteval.suites.importers.promptfoo.table import as_test

_CONFIG_KEYS = {"tests", "scenarios", "defaultTest", "prompts", "providers", "targets", "description", "$schema"}
_SHAPES = {"vars": dict, "assert": list, "metadata": dict, "options": dict}
_TEST_KEYS = {*_SHAPES, "description"}
# Scenarios multiply, so a small file can ask for any number.
_MAX_SCENARIO_CASES = 20_000


def recognises(row: dict[str, Any]) -> bool:
    return any(key in ("vars", "assert") or key.lower().startswith("__expected") for key in row)


def is_config(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    return (
        "defaultTest" in document
        or ("prompts" in document and bool(document.keys() & {"providers", "targets", "tests", "scenarios"}))
        or any(not isinstance(test, dict) or recognises(test) for test in items_of(document.get("tests")))
        or any(not isinstance(s, dict) or s.keys() & {"config", "tests"} for s in items_of(document.get("scenarios")))
    )


def read(config: dict[str, Any], file: Path, encoding: str | None) -> Imported:
    """A file of tests alone is read as a configuration with only `tests`."""
    references = References(file, encoding, config)
    return _ConfigReader(references.resolved(config), references).read()


@dataclass
class _ConfigReader:
    config: Fields
    references: References
    imported: Imported = field(default_factory=lambda: Imported("promptfoo"))
    prompt: ImportedPrompt | None = None
    # By `conversationId`.
    conversations: dict[str, list[dict[str, Json]]] = field(default_factory=dict)

    def read(self) -> Imported:
        config, imported = self.config, self.imported
        self.prompt = prompt_for(config.get("prompts"), where(config, "prompts"), self.references, imported)
        providers = [
            provider
            for key in ("providers", "targets")
            for entry in items_of(config.get(key))
            for provider in items_of(self.references.loaded(entry))
        ]
        agent = agent_for(providers, where(config, "providers"), imported)
        imported.agent_is_known = agent is not None
        imported.agent = agent or ({"model": SMALL_MODEL} if self.prompt else None)
        if imported.agent and self.prompt and self.prompt.for_agent:
            imported.agent["prompt"] = self.prompt.for_agent
        imported.description = str(config.get("description") or "")
        defaults = list(self._tests(config, "defaultTest"))
        own = [[test] for test in self._tests(config, "tests")] + list(self._scenarios())
        if not own and self.prompt and not config.keys() & {"tests", "scenarios"}:
            own = [[Fields(config.file)]]
        for layers in own:
            self._add(defaults, layers)
        for name, turns in self.conversations.items():
            imported.add(name, {"turns": turns})
            imported.note("Tests that share a `conversationId` are the turns of one case.")
        imported.leave_out_keys(config, _CONFIG_KEYS | self.references.followed, config.file, "the file's")
        return imported

    def _entries(self, owner: Fields, key: str) -> Iterator[Fields]:
        """The mappings under a key, whether written there or in the files that it names."""
        encoding = self.references.encoding
        for entry in items_of(owner.get(key)):
            found = [entry]
            try:
                if isinstance(entry, str):
                    found = []
                    for path in self.references.paths(entry, ENDINGS):
                        if path.suffix.lower() in DOCUMENTS:
                            held = read_document(path, encoding)
                        else:
                            held = read_rows(path, ReadOptions(encoding), lambda cells: sum(map(bool, cells)))
                        found += items_of(References(path, encoding, held).resolved(held))
                if not all(isinstance(item, Fields) for item in found):
                    raise UntranslatableError("it is not a mapping")
                if any("$ref" in item for item in found):
                    raise UntranslatableError("its `$ref` names nothing in this file")
            except UntranslatableError as error:
                self.imported.leave_out(where(owner, key), f"{excerpt(entry)} in `{key}`: {error}")
            else:
                yield from found

    def _tests(self, owner: Fields, key: str) -> Iterator[Fields]:
        for row in self._entries(owner, key):
            if "path" in row and row.keys() <= {"path", "config"} and str(row["path"]).startswith("file://"):
                self.imported.leave_out(where(row), f"the tests that {excerpt(row['path'])} makes")
                continue
            is_test = key == "defaultTest" or row.keys() & {"vars", "assert", "options"} or row.keys() <= _TEST_KEYS
            test = row if is_test else as_test(row)
            label = "defaultTest's" if key == "defaultTest" else "the test's"
            user = {"provider": test["provider"]} if is_simulated_user(test.get("provider")) else {}
            self.imported.leave_out_keys(test, {*_TEST_KEYS, *user}, where(test), label)
            kept = test.like({"description": test.get("description"), **user})
            for name, shape in _SHAPES.items():
                value = self.references.loaded(test.get(name))
                value = shape() if not value or value in ("null", "~") else value
                if not isinstance(value, shape):
                    wanted = "a list" if shape is list else "a mapping"
                    message = f"`{name}` must be {wanted}. Put what a file:// holds in its place."
                    raise invalid_plan(where(test, name), message)
                kept[name] = value
            read = {"disableDefaultAsserts"} if key != "defaultTest" else set()
            self.imported.leave_out_keys(kept["options"], read, where(test), f"{label} `options`:")
            yield kept

    def _scenarios(self) -> Iterator[list[Fields]]:
        count = 0
        for scenario in self._entries(self.config, "scenarios"):
            self.imported.leave_out_keys(
                scenario, {"config", "tests", "description"}, where(scenario), "the scenario's"
            )
            settings = list(self._tests(scenario, "config")) if scenario.get("config") else [scenario.like({})]
            tests = list(self._tests(scenario, "tests")) if scenario.get("tests") else [scenario.like({})]
            if (count := count + len(settings) * len(tests)) > _MAX_SCENARIO_CASES:
                message = f"the `scenarios` make over {_MAX_SCENARIO_CASES:,} cases. Split them between files."
                raise invalid_plan(where(scenario), message)
            title = scenario.get("description")
            outer = scenario.like({"metadata": {"scenario": str(title)} if title else {}})
            yield from ([outer, setting, test] for setting in settings for test in tests)

    def _add(self, defaults: list[Fields], own: list[Fields]) -> None:
        def merged(key: str) -> dict[str, Json]:
            return {name: value for layer in (*defaults, *own) for name, value in layer.get(key, {}).items()}

        imported = self.imported
        place = place_of(own[-1], shown(self.references.file))
        variables = as_json(merged("vars"), exact=True)
        alone = any(
            as_json(layer.get("options", {}).get("disableDefaultAsserts"), exact=False) is True for layer in own
        )
        assertions = [item for layer in (own if alone else defaults + own) for item in layer.get("assert", ())]
        for name, value in variables.items():
            if isinstance(value, list) or (isinstance(value, str) and (value.startswith("file://") or "{{" in value)):
                imported.leave_out(place, f"the variable {name!r} is passed as it is, not loaded or expanded")
        users = [layer["provider"] for layer in (*defaults, *own) if "provider" in layer]
        try:
            scripted = (
                {"simulated_user": simulated_user(users[-1], variables)} if users else {"input": self._input(variables)}
            )
        except UntranslatableError as error:
            imported.leave_out(place, f"this test: {error}")
            return
        metadata = as_json(merged("metadata"), exact=True)
        if self.prompt and not self.prompt.for_agent and variables:
            metadata = {"vars": variables, **metadata}
        names = [str(layer["description"]) for layer in own if layer.get("description")]
        case = {
            **scripted,
            "metadata": metadata,
            "criteria": criteria_for(assertions, variables, place, imported),
        }
        if users or (conversation := metadata.get("conversationId")) is None:
            imported.add(", ".join(names), case)
            return
        try:
            turn = as_turn(case)
        except UntranslatableError as error:
            imported.leave_out(place, f"its `conversationId`, so it is a case of its own: {error}")
            imported.add(", ".join(names), case)
        else:
            self.conversations.setdefault(str(conversation), []).append(turn)

    def _input(self, variables: dict[str, Json]) -> Json:
        if self.prompt:
            unset = sorted(self.prompt.variables - variables.keys())
            for name in unset:
                self.imported.note(f"Where a test does not set the prompt's variable {name!r}, it is empty.")
            return self.prompt.input_for(variables | dict.fromkeys(unset, ""))
        if not variables:
            raise UntranslatableError("it has no variables and no prompt, so no input")
        values = list(variables.values())
        return values[0] if len(values) == 1 and values[0] and isinstance(values[0], str) else variables
