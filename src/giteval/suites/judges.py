"""Freezes the `judge:` block, with the text of its prompts."""

import os
import re
from pathlib import Path

from giteval.errors import invalid_plan, nearest
from giteval.records import identity
from giteval.records.definitions import Definitions, Judge, JudgeModel
from giteval.runtime.assets import TEMPLATES
from giteval.runtime.jsonable import jsonable_text
from giteval.runtime.llm.client import address_in_environment
from giteval.runtime.masking.secrets import Masker
from giteval.suites.files.text import read_text
from giteval.suites.schema import LOCAL, JudgeModelSpec, JudgeSpec, LocalJudgeSpec

_BUILT_IN = TEMPLATES / "judge"
_FIRST_VERSION = "v1"
_TEMPLATE_TAG = re.compile(r"(\{\{[^{}]{0,256}\}\}|\{%[^{}]{0,256}%\})")
_SETTINGS = {
    *("rounds", "iqr_threshold", "context_chars", "concurrency"),
    *("timeout", "queue_timeout", "retries", "backoff", "jitter"),
    *("max_cost", "max_tokens"),
}


def freeze_model(spec: JudgeModelSpec) -> JudgeModel:
    model = JudgeModel(name=spec.model, params=spec.params, api_base=spec.api_base, api_key_env=spec.api_key_env)
    return _served_here(model)


def _served_here(model: JudgeModel) -> JudgeModel:
    if model.api_base:
        return model
    provider = model.params.get("custom_llm_provider") or model.name.rpartition("/")[0].partition("/")[0]
    return model.model_copy(update={"server": identity.chosen_server(address_in_environment(str(provider)))})


def with_servers_here(definitions: Definitions) -> Definitions:
    """Stored rules, with the servers that their models would be asked at now."""

    def moved(model: JudgeModel | None) -> JudgeModel | None:
        return _served_here(model) if model and model.server else model

    judge, card = definitions.judge, definitions.suite.scorecard
    here = judge and judge.model_copy(update={"model": moved(judge.model), "fallback": moved(judge.fallback)})
    card = card.model_copy(update={"embedding": moved(card.embedding)})
    return definitions.with_rules(scorecard=card, judge=None if here == judge else here)


def _built_in_prompts(version: str) -> dict[str, str]:
    folder = _BUILT_IN / version
    system = read_text(folder / "metrics/_system.j2")
    prompts = {file.stem: system + read_text(file) for file in sorted(folder.glob("metrics/[a-z]*.j2"))}
    return prompts | {file.stem: read_text(file) for file in sorted(folder.glob("*.j2"))}


def with_needed_prompts(definitions: Definitions, *others: str) -> Definitions:
    """A judge that an earlier release froze lacks the prompts that came later."""
    judge = definitions.judge
    needed = {*others, *filter(None, map(definitions.metric_prompt, definitions.suite.scorecard.metrics))}
    if judge is None or needed <= judge.prompts.keys():
        return definitions
    prompts = _built_in_prompts(_FIRST_VERSION) | judge.prompts
    return definitions.with_rules(judge=judge.model_copy(update={"prompts": prompts}))


def _prompts(spec: JudgeSpec, base: Path, place: str) -> dict[str, str]:
    """Every prompt is frozen, used or not, so that a metric can be added to the run later."""
    versions = sorted(folder.name for folder in _BUILT_IN.iterdir())
    prompts = _built_in_prompts(spec.prompt if spec.prompt in versions else _FIRST_VERSION)
    own = spec.prompts | ({} if spec.prompt in versions else {"criterion": spec.prompt})
    if "criterion" in own:
        # A rubric must not go to the built-in prompt just because it has a scale.
        own.setdefault("scaled", own["criterion"])
    for name, file in own.items():
        if name not in prompts:
            raise invalid_plan(place, f"there is no prompt named {name!r}. {nearest(name, prompts)}")
        if not (base / file).is_file():
            raise invalid_plan(place, f"{file!r} is neither a built-in prompt ({', '.join(versions)}) nor a file.")
        prompts[name] = read_text(base / file)
    return prompts


def names_llm(spec: JudgeSpec) -> bool:
    """`local` is also a name that a server of the user's can give its model."""
    return spec.model != LOCAL or bool(spec.api_base or "custom_llm_provider" in spec.params)


def declare_local_judge(spec: JudgeSpec, base: Path, place: str) -> LocalJudgeSpec | None:
    """A `model` that is a path comes back as the `folder`."""
    local = spec.local
    if not names_llm(spec):
        if settings := sorted(spec.model_fields_set - {"model", LOCAL}):
            fix = "Remove it, or name one beside the local judge, as in `{model: NAME, local: true}`."
            raise invalid_plan(place, f"`judge.{settings[0]}` is a setting of an LLM judge. {fix}")
        if LOCAL not in spec.model_fields_set:
            local = LocalJudgeSpec()
        if local is None:
            raise invalid_plan(place, "`judge` names no judge. Give it a `model`, or remove it.")
    if local and local.model and not local.folder and _is_path(local.model, base):
        local = local.model_copy(update={"model": None, "folder": local.model})
    if local and local.folder and (local.model or local.revision):
        raise invalid_plan(place, "a local judge's folder takes no `model` or `revision`: its files are both.")
    return local


def _is_path(model: str, base: Path) -> bool:
    return model.startswith((".", "/", "~")) or os.path.isdir(base / model)


def freeze_judge(spec: JudgeSpec, base: Path, place: str, *, short_fallback: bool) -> Judge:
    fallback = spec.fallback
    if fallback and short_fallback:
        # A bare name of the same provider goes where the first model goes. Another's key never travels.
        same_provider = fallback.model.partition("/")[0] == spec.model.partition("/")[0]
        shared = {"api_base": spec.api_base, "api_key_env": spec.api_key_env} if same_provider else {}
        fallback = fallback.model_copy(update={"params": spec.params, **shared})
    return Judge(
        model=freeze_model(spec),
        fallback=freeze_model(fallback) if fallback else None,
        prompts=_prompts(spec, base, place),
        **spec.model_dump(include=_SETTINGS),
    )


def masked_judge(judge: Judge, masker: Masker) -> Judge:
    """Built-in prompts are left as they are, and `redact` patterns are not applied inside a template's tags."""
    built_in = {text for folder in _BUILT_IN.iterdir() for text in _built_in_prompts(folder.name).values()}
    prompts = {name: text if text in built_in else _masked_prompt(text, masker) for name, text in judge.prompts.items()}
    return masker.record(judge.model_copy(update={"prompts": {}})).model_copy(update={"prompts": prompts})


def _masked_prompt(template: str, masker: Masker) -> str:
    in_prose = masker.for_test_data()
    in_tags = in_prose.without_patterns()
    parts = _TEMPLATE_TAG.split(template)
    return "".join((in_tags if index % 2 else in_prose).text(part) for index, part in enumerate(parts))


def unsent_credentials(written: Judge, stored: Judge) -> list[str]:
    """A judge is called as it is stored, so what was masked in its settings does not reach its server."""
    return [
        f"The judge's `{name}` holds a secret, which is stored and sent masked. "
        "Put it in an environment variable, and name that with `api_key_env`."
        for name in ("api_base", "params")
        if [getattr(model, name) for model in written.models()] != [getattr(model, name) for model in stored.models()]
    ]


def stored_rubric(rubric: str, masker: Masker) -> str:
    """Of a preference. Records of the same rubric are found by it."""
    return masker.for_test_data().text(jsonable_text(rubric).strip())
