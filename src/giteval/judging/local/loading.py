"""Pins the local judge's model to one revision, and loads exactly that."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from pathlib import Path

from giteval.errors import GitevalError, invalid_plan
from giteval.judging.local.correctness import RECIPE_VERSION
from giteval.judging.local.nli import DEFAULT_MODEL, DEFAULT_REVISION, Nli
from giteval.records.definitions import LocalJudge
from giteval.records.encoding.codec import digest

# The weights, the configuration and the tokenizer.
_MODEL_FILES = (".safetensors", ".json", ".model", ".txt")
_READ_SUITE = "Judge it again with `giteval judge RUN --suite SUITE`."


def hub_judge(model: str | None, revision: str | None, place: str, known: LocalJudge | None = None) -> LocalJudge:
    """A branch or a tag can move, so it is pinned to its commit: today's, or else the one that `known` found."""
    model = model or DEFAULT_MODEL
    revision = revision or (DEFAULT_REVISION if model == DEFAULT_MODEL else "main")
    if re.fullmatch(r"[0-9a-f]{40}", revision):
        return LocalJudge(model=model, revision=revision, recipe=RECIPE_VERSION)
    if known and (known.model, known.ref) == (model, revision):
        return known.model_copy(update={"recipe": RECIPE_VERSION})
    with _explained(model, place):
        config = import_module("huggingface_hub").hf_hub_download(model, "config.json", revision=revision)
    return LocalJudge(model=model, revision=Path(config).parent.name, ref=revision, recipe=RECIPE_VERSION)


def folder_judge(folder: Path, written: str, place: str) -> LocalJudge:
    """Only a path from the suite file is stored, since any other says where things are on this machine."""
    if not (folder / "config.json").is_file():
        fix = "Name a folder that `save_pretrained` wrote. Paths are relative to the suite file."
        raise invalid_plan(place, f"the local judge finds no config.json in {written}. {fix}")
    is_relative = not Path(written).expanduser().is_absolute()
    with _explained(written, place):
        return LocalJudge(revision=_digest(folder), recipe=RECIPE_VERSION, folder=written if is_relative else None)


def is_measured(judge: LocalJudge) -> bool:
    return (judge.model, judge.revision) == (DEFAULT_MODEL, DEFAULT_REVISION)


@lru_cache(maxsize=1)
def load_model(judge: LocalJudge, folder: Path | None) -> Nli:
    if judge.recipe != RECIPE_VERSION:
        message = f"this run's local judge has recipe {judge.recipe}, and this giteval has {RECIPE_VERSION}."
        raise invalid_plan("judge", f"{message} {_READ_SUITE}")
    with _explained(judge.model or str(folder), "judge"):
        if judge.model:
            return Nli.load(judge.model, judge.revision)
        if folder is None or not folder.is_dir() or _digest(folder) != judge.revision:
            raise invalid_plan("judge", f"the folder of this run's local judge is unknown or changed. {_READ_SUITE}")
        return Nli.load(folder, None)


def _digest(folder: Path) -> str:
    hashes = {}
    for path in folder.iterdir():
        if path.suffix in _MODEL_FILES and path.is_file():
            with path.open("rb") as file:
                hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(hashes)


@contextmanager
def _explained(model: str, place: str) -> Iterator[None]:
    try:
        yield
    except GitevalError:
        raise
    except ImportError as error:
        fix = "Install it with `pip install '.[local]'` in a clone of giteval."
        raise invalid_plan(place, f"the local judge needs an extra ({_first_line(error)}). {fix}") from None
    except Exception as error:
        # transformers, the hub's client and safetensors each have errors of their own.
        fix = "Check its name, its revision and the connection to the hub, or name a copy in `judge.local.folder`."
        raise invalid_plan(place, f"the local judge cannot load {model}: {_first_line(error)}. {fix}") from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300].rstrip(".") or type(error).__name__
