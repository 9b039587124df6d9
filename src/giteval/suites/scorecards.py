"""Freezes what a suite says of metrics, and what `--metrics` and `--merge` change in that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from giteval.errors import GitevalError, Problem, nearest
from giteval.records.definitions import Criterion, CustomMetric, Definitions, Scorecard
from giteval.records.metrics import DIMENSIONS, METRICS, OVERALL, in_catalogue_order, metrics_named
from giteval.records.settings import Merge
from giteval.runtime.masking.secrets import Masker
from giteval.runtime.usercode.fingerprints import code_version
from giteval.runtime.usercode.loading import CodeError
from giteval.suites.files.places import Fields, where
from giteval.suites.judges import freeze_model
from giteval.suites.schema import SuiteSpec


@dataclass(frozen=True)
class MetricChoice:
    metrics: Sequence[str] = ()
    merge: Merge | None = None


def _resolve(words: Iterable[str], custom: dict[str, CustomMetric], place: str, problems: list[Problem]) -> list[str]:
    names = []
    for word in (part.strip() for listed in words for part in listed.split(",") if part.strip()):
        if not (found := metrics_named(word, custom)):
            problems.append(Problem(place, f"unknown metric {word!r}. {nearest(word, [*METRICS, *custom])}"))
        names += found
    return names


def _custom(spec: SuiteSpec, document: Fields, base: Path, problems: list[Problem]) -> dict[str, CustomMetric]:
    frozen = {}
    for name, metric in spec.custom_metrics.items():
        try:
            if metrics_named(name) or not name.isidentifier():
                raise CodeError("give it a name of letters, digits and `_` that no built-in metric has.")
            if (metric.python is None) == (metric.rubric is None):
                raise CodeError("it needs exactly one of `python` and `rubric`.")
            version = code_version(base, metric.python) if metric.python else None
            code, modules = (version.code, version.modules) if version else (None, None)
            frozen[name] = CustomMetric(**metric.model_dump(), code=code, modules=modules)
        except CodeError as error:
            problems.append(Problem(where(document, "custom_metrics", name), f"metric {name!r}: {error}"))
    return frozen


def freeze_scorecard(
    spec: SuiteSpec,
    document: Fields,
    base: Path,
    criteria: Iterable[Criterion],
    masker: Masker,
    problems: list[Problem],
) -> Scorecard:
    custom = _custom(spec, document, base, problems)
    defaults = Scorecard()
    names = [*_resolve(spec.metrics, custom, where(document, "metrics"), problems), *custom]
    names += [c.metric for c in criteria if c.metric and (c.metric in METRICS or c.metric in custom)]
    for name in spec.gate.max_metric_drop:
        if not names or name not in (*names, *DIMENSIONS, OVERALL):
            message = f"`gate.max_metric_drop` names {name!r}, which this suite does not measure. Add it to `metrics`."
            problems.append(Problem(where(document, "gate", "max_metric_drop", name), message))
    if not any((defaults.weights | spec.weights).values()):
        problems.append(Problem(where(document, "weights"), "every weight is 0. Give one dimension a weight."))
    return Scorecard(
        metrics=in_catalogue_order(names),
        weights=defaults.weights | spec.weights,
        limits=defaults.limits | spec.limits,
        embedding=masker.record(freeze_model(spec.embedding)) if spec.embedding else None,
        custom={name: masker.record(metric) for name, metric in custom.items()},
        **spec.model_dump(include={"merge", "top_k", "metric_attempts", "timings", "counters"}),
    )


def with_choice(definitions: Definitions, choice: MetricChoice, *, keep_others: bool) -> Definitions:
    """`--metrics` takes the place of a suite file's list, and adds to a stored run's."""
    card = definitions.suite.scorecard
    problems: list[Problem] = []
    names = _resolve(choice.metrics, card.custom, "--metrics", problems)
    if problems:
        raise GitevalError("invalid_plan", problems)
    needed = [criterion.metric for criterion in definitions.criteria.values() if criterion.metric in card.metrics]
    names += card.metrics if keep_others or not names else list(filter(None, needed))
    chosen = card.model_copy(update={"metrics": in_catalogue_order(names), "merge": choice.merge or card.merge})
    return definitions.with_rules(scorecard=chosen)
