"""Freezes the `judge:` block, with the text of its prompts."""

from pathlib import Path

from giteval.errors import invalid_plan, nearest
from giteval.records.definitions import Judge, JudgeModel
from giteval.runtime.assets import TEMPLATES
from giteval.suites.schema import JudgeModelSpec, JudgeSpec
from giteval.suites.text import read_text

_BUILT_IN = TEMPLATES / "judge"
_FIRST_VERSION = "v1"
_SETTINGS = {
    *("rounds", "iqr_threshold", "context_chars", "concurrency"),
    *("timeout", "queue_timeout", "retries", "backoff", "jitter"),
}


def freeze_model(spec: JudgeModelSpec) -> JudgeModel:
    return JudgeModel(name=spec.model, params=spec.params, api_base=spec.api_base, api_key_env=spec.api_key_env)


def _prompts(spec: JudgeSpec, base: Path, place: str) -> dict[str, str]:
    """Every prompt is frozen, used or not, so that a metric can be added to the run later."""
    versions = sorted(folder.name for folder in _BUILT_IN.iterdir())
    folder = _BUILT_IN / (spec.prompt if spec.prompt in versions else _FIRST_VERSION)
    system = read_text(folder / "metrics/_system.j2")
    prompts = {file.stem: system + read_text(file) for file in sorted(folder.glob("metrics/[a-z]*.j2"))}
    prompts["criterion"] = read_text(folder / "criterion.j2")
    for name, file in (spec.prompts | ({} if spec.prompt in versions else {"criterion": spec.prompt})).items():
        if name not in prompts:
            raise invalid_plan(place, f"there is no prompt named {name!r}. {nearest(name, prompts)}")
        if not (base / file).is_file():
            raise invalid_plan(place, f"{file!r} is neither a built-in prompt ({', '.join(versions)}) nor a file.")
        prompts[name] = read_text(base / file)
    return prompts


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
