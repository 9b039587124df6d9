"""Freezes the `judge:` block, with the text of its prompts."""

from pathlib import Path

from giteval.errors import invalid_plan
from giteval.records.definitions import Judge, JudgeModel
from giteval.runtime.assets import TEMPLATES
from giteval.suites.schema import JudgeModelSpec, JudgeSpec
from giteval.suites.text import read_text

_BUILT_IN = TEMPLATES / "judge"
_SETTINGS = {
    *("rounds", "iqr_threshold", "context_chars", "concurrency"),
    *("timeout", "queue_timeout", "retries", "backoff", "jitter"),
}


def _model(spec: JudgeModelSpec) -> JudgeModel:
    return JudgeModel(name=spec.model, params=spec.params, api_base=spec.api_base, api_key_env=spec.api_key_env)


def freeze_judge(spec: JudgeSpec, base: Path, place: str, *, short_fallback: bool) -> Judge:
    versions = sorted(folder.name for folder in _BUILT_IN.iterdir())
    path = _BUILT_IN / spec.prompt / "criterion.j2" if spec.prompt in versions else base / spec.prompt
    if not path.is_file():
        raise invalid_plan(place, f"{spec.prompt!r} is neither a built-in prompt ({', '.join(versions)}) nor a file.")
    fallback = spec.fallback
    if fallback and short_fallback:
        # A bare name of the same provider goes where the first model goes. Another's key never travels.
        same_provider = fallback.model.partition("/")[0] == spec.model.partition("/")[0]
        shared = {"api_base": spec.api_base, "api_key_env": spec.api_key_env} if same_provider else {}
        fallback = fallback.model_copy(update={"params": spec.params, **shared})
    return Judge(
        model=_model(spec),
        fallback=_model(fallback) if fallback else None,
        prompts={"criterion": read_text(path)},
        **spec.model_dump(include=_SETTINGS),
    )
