"""Preflight for criteria and the judge: can each be used on each case that has it?"""

import os
from collections.abc import Iterator

from giteval.errors import nearest
from giteval.judging.checks.base import CheckError, options_set, require_world
from giteval.judging.llm.questions import PROMPT_VARIABLES, JudgeInput, render
from giteval.judging.metrics.local import BEYOND_LOCAL_JUDGE, gold_problem
from giteval.judging.registry import Graders
from giteval.model_names import JUDGE_MODEL
from giteval.records.definitions import Case, Criterion, Definitions
from giteval.records.metrics import LOCAL_METRIC, METRICS, metrics_named
from giteval.runtime.templating import variables_of
from giteval.wording import listed

_NEEDS = {
    "criterion": ({"answer", "rubric"}, "the prompt must use both `answer` and `rubric`."),
    "scaled": ({"answer", "rubric", "scale"}, "with a `scale`, the prompt must use `answer`, `rubric` and `scale`."),
    "preference": (
        {"answer", "other_answer", "rubric"},
        "the preference prompt must use `answer`, `other_answer` and `rubric`.",
    ),
}


def criterion_problems(
    definitions: Definitions, graders: Graders, *, judge_declared: bool
) -> Iterator[tuple[str, str]]:
    """Each problem once, as the criterion's hash and a message that names the cases."""
    found: dict[tuple[str, str], list[str]] = {}
    uses = dict.fromkeys(definitions.criteria, 0)
    # A suite whose cases cannot be read still has its own criteria checked.
    stand_in = Case(id="", input="", expected=["x"], sources={"x": 1}, attempts=1, passes=1, criteria=[])
    pairs = [(digest, case) for case in definitions.cases.values() for digest in case.criteria]
    used = {digest for digest, _ in pairs}
    for digest, case in [*pairs, *((digest, stand_in) for digest in definitions.criteria if digest not in used)]:
        uses[digest] += 1
        try:
            _validate(definitions, definitions.criteria[digest], case, graders, judge_declared)
        except CheckError as error:
            found.setdefault((digest, str(error)), []).append(case.id)
    for (digest, message), cases in found.items():
        everywhere = len(cases) == uses[digest] > 1 or cases == [""]
        scope = "" if everywhere else f" in case {listed(map(repr, cases))}"
        yield digest, f"criterion {definitions.criteria[digest].id!r}{scope}: {message}"


def _validate(definitions: Definitions, criterion: Criterion, case: Case, graders: Graders, has_judge: bool) -> None:
    custom = definitions.suite.scorecard.custom
    metric = criterion.metric
    if criterion.check:
        graders.check(criterion, case)
        return
    if criterion.value is not None or criterion.ignore_case:
        raise CheckError("`value` and `ignore_case` belong to a `check`. Remove them.")
    for option in (name for name in options_set(criterion) if name not in ("min", "ignore_case", "sees")):
        raise CheckError(f"`{option}` belongs to a `check`. Remove it.")
    if criterion.sees and metric:
        raise CheckError("`sees` belongs to a `judge`. Remove it.")
    if "world" in (criterion.sees or ()):
        require_world(criterion, case)
    if metric and metric not in METRICS and metric not in custom:
        limit = "A criterion takes one metric; `gate.max_metric_drop` can hold a dimension or `overall`."
        raise CheckError(
            limit if metrics_named(metric) else f"unknown metric {metric!r}. {nearest(metric, [*METRICS, *custom])}"
        )
    if definitions.local_judge_of(metric):
        if problem := gold_problem(case):
            raise CheckError(problem)
        return
    by_rule = metric and (METRICS[metric].has_rule if metric in METRICS else custom[metric].python)
    if not by_rule and definitions.suite.scorecard.local_judge and not definitions.judge:
        raise CheckError(BEYOND_LOCAL_JUDGE)
    if not by_rule and not has_judge:
        free = " `judge: local` decides it with no key." if metric == LOCAL_METRIC else ""
        raise CheckError(f"it needs an LLM judge. Add one to the suite, as in `judge: {{model: {JUDGE_MODEL}}}`.{free}")


def custom_metric_problems(definitions: Definitions, graders: Graders) -> Iterator[tuple[str, str]]:
    for name, metric in definitions.suite.scorecard.custom.items():
        try:
            if metric.python:
                graders.function(name, metric)
        except CheckError as error:
            yield name, f"metric {name!r}: {error}"


def judge_problems(definitions: Definitions) -> Iterator[str]:
    if (judge := definitions.judge) is None:
        if definitions.suite.gate.prefer:
            yield f"`gate.prefer` needs an LLM judge. Add one to the suite, as in `judge: {{model: {JUDGE_MODEL}}}`."
        return
    used = {"criterion", "preference", *map(definitions.metric_prompt, definitions.suite.scorecard.metrics)}
    used.update(map(definitions.prompt_of, definitions.criteria.values()))
    for model in judge.models():
        if model.api_key_env and not os.environ.get(model.api_key_env):
            yield f"the environment variable {model.api_key_env} is not set. Export it."
    chunk = {"text": "x", "source": None, "block": None}
    samples = JudgeInput("x", "x", rubric="x"), JudgeInput("x", "x", [chunk], "x", ["x"], ["x"], 1, ["x"], "x")
    for name, source in ((name, text) for name, text in judge.prompts.items() if name in used):
        try:
            for unknown in sorted(variables_of(source) - PROMPT_VARIABLES):
                advice = nearest(unknown, PROMPT_VARIABLES)
                yield f"the {name} prompt uses {unknown!r}, which a judge may not see. {advice}"
                return
            if name in _NEEDS and not _NEEDS[name][0] <= variables_of(source):
                yield _NEEDS[name][1]
            for sample in samples if name in _NEEDS else samples[1:]:
                render(source, sample)
        except Exception as error:
            yield f"the {name} prompt does not render: {error}."
