"""The masker that goes with a stored run, and with what a person writes about one.

A record holds no secret, so the suite file and its `env_file` are read for them, where they are at hand.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from giteval.analysis.evaluation import Evaluation
from giteval.engine.suite_files import suite_path
from giteval.errors import GitevalError, refusal
from giteval.records.base import Json
from giteval.records.definitions import Definitions, Suite
from giteval.runtime.environment import real_environment
from giteval.runtime.json_paths import items_of
from giteval.runtime.jsonable import jsonable_text
from giteval.runtime.masking.personal.masking import DetailMasker
from giteval.runtime.masking.redaction import WITHHELD, with_literals
from giteval.runtime.masking.secret_names import declared_variables
from giteval.runtime.masking.secrets import Masker
from giteval.runtime.masking.suite_masker import suite_masker
from giteval.store.git.repository import Repository
from giteval.store.store import Store
from giteval.suites.env_file import document_of, env_file_of, read_variables
from giteval.suites.files.places import Fields
from giteval.suites.files.text import shown
from giteval.suites.personal import detail_masker

_SETTINGS = ("agent", "variants", "judge", "embedding", "simulated_user", "trace_url")


def masker_for(evaluation: Evaluation, rules: Definitions | None = None, *, for_storing: bool = False) -> Masker:
    """`rules` are given where they are not the run's own.

    Without the literals of `redact`, it masks every text whole. `for_storing` refuses that, and an `env_file` that
    cannot be read; it also masks names, if the suite does.
    """
    store = evaluation.records
    assert isinstance(store, Store)
    definitions = rules or evaluation.definitions
    suite = definitions.suite
    path = suite_path(store, evaluation)
    document = _document(path)
    judges = definitions.judge.models() if definitions.judge else []
    users = [case.simulated_user.model for case in definitions.cases.values() if case.simulated_user]
    models = [*judges, *users, suite.scorecard.embedding]
    masker = suite_masker(with_literals(suite.redact, _patterns(document)), evaluation.agent, models)
    if for_storing and not masker.is_complete:
        problem = f"run {evaluation.short} masks literals under `redact`, which are not stored and not in this file."
        raise refusal("refused", shown(path), f"{problem} Run this in a checkout whose suite file lists them.")
    for name in suite.secret_variables or ():
        masker.learn_variable(name)
    with suppress(*() if for_storing else (GitevalError,)):
        _teach(masker, document, path.parent)

    def stored_cases() -> Json:
        return [record.model_dump() for record in (*definitions.cases.values(), *definitions.criteria.values())]

    if not suite.keep_personal:
        with_names = for_storing and bool(suite.mask_names)
        details = detail_masker(document, path.parent, stored_cases, with_names=with_names)
        masker.mask_details(details)
        if details.find_names:
            # A model that is missing is refused now, and not after a judge was paid.
            details.find_names("")
    return masker


def masked_reason(evaluation: Evaluation, reason: str | None) -> str | None:
    """What a person wrote about a run, fit to be stored."""
    return masker_for(evaluation, for_storing=True).text(jsonable_text(reason)) if reason else None


def project_masker(store: Store) -> Masker:
    """For a reason that belongs to no run. It knows every suite file in the checkout, and spares no detail."""
    suites = {path: document for path in _yaml_files() if "suite" in (document := _document(path))}
    stored = {pattern for suite in store.all(Suite).values() for pattern in suite.redact} - {WITHHELD}
    written = [pattern for document in suites.values() for pattern in _patterns(document)]
    masker = Masker(dict.fromkeys([*written, *sorted(stored)]), details=DetailMasker())
    for path, document in suites.items():
        _teach(masker, document, path.parent)
    return masker


def _yaml_files() -> Iterator[Path]:
    checkout = Repository(Path.cwd())
    if not checkout.exists:
        yield from sorted(path for ending in ("yaml", "yml") for path in Path.cwd().glob(f"*.{ending}"))
        return
    search = ("grep", "-zlIF", "--untracked", "-e", "suite", "--", "*.yaml", "*.yml")
    yield from (checkout.top / name for name in (Repository(checkout.top).ask(*search) or "").split("\0") if name)


def _patterns(document: Fields) -> list[str]:
    return [str(pattern) for pattern in items_of(document.get("redact") or [])]


def _teach(masker: Masker, document: Fields, base: Path) -> None:
    """The environment is left as it is, since `serve` masks in several threads."""
    settings = [document.get(key) for key in _SETTINGS]
    for name in declared_variables(settings):
        masker.learn_variable(name)
    masker.learn(settings)
    if (file := env_file_of(document, base)) and os.path.isfile(file):
        masker.learn_env_file(read_variables(file, real_environment()))


def _document(path: Path) -> Fields:
    try:
        return _parsed(path, path.read_bytes() if path.is_file() else b"")
    except OSError:
        return Fields("")


# A report builds a masker for each pair of runs.
@lru_cache(maxsize=16)
def _parsed(path: Path, content: bytes) -> Fields:
    return document_of(path)
