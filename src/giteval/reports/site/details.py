"""Small views of a run, a case or an attempt that templates should not have to work out."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote

import orjson

from giteval.analysis.evaluation import Evaluation, JudgedAttempt, State
from giteval.analysis.lineage import deed
from giteval.records.base import Json
from giteval.records.definitions import Criterion
from giteval.records.encoding.attachments import labels_in, words_of
from giteval.records.encoding.codec import as_text
from giteval.records.judgments import CaseResult, Judgment, Tally
from giteval.records.runs import Trace, TraceStep
from giteval.reports.site.model import RunView
from giteval.reports.words.code import files_in_brief, summary, unpinned
from giteval.reports.words.phrases import rule
from giteval.wording import counted

MAX_STEPS = 200


def origin_of_verdict(view: RunView) -> str:
    """Follows the words that say what the run is compared with."""
    if (verdict := view.verdict) is None:
        return ""
    is_earlier = verdict.revision != view.evaluation.revision_hash
    return ", in its CI job" * verdict.decision.in_job + ", before it was last judged or reviewed" * is_earlier


def four_questions(view: RunView) -> list[tuple[str, str, bool | None, str]]:
    """Each question, its short answer, whether that is reassuring, and the detail."""
    cases = view.evaluation.cases.values()
    gate = view.held.gate
    comparison = gate.comparison if gate else None
    gaps = {
        "missing attempt": sum(case.missing for case in cases),
        "pending judgment": sum(tally.pending for tally in view.evaluation.criteria.values()),
        "red line violation": sum(case.violations for case in cases),
    }
    found = [counted(count, name) for name, count in gaps.items() if count]
    hidden = (
        "Is anything missing, undecided or over a red line?",
        *(("Yes", False) if found else ("No", True)),
        f"{', '.join(found)}. None counts as a pass." if found else "Every needed attempt was made and decided.",
    )
    questions = (
        "Were the cases the same?",
        "Were the documents and policy the same?",
        "Did the agent change, or the judge?",
    )
    if comparison is None:
        first, second, last = (
            (question, "Nothing earlier", None, "There is no run to compare with.") for question in questions
        )
        return [first, second, hidden, last]
    scene = comparison.scene
    agent = comparison.agent_changes
    judge = comparison.judge_changes
    code = gate.code if gate else None
    if code and code.changed and agent == comparison.model_changes:
        agent = [*agent, f"{unpinned(code).capitalize()}: {files_in_brief(code, 3) or summary(code)}"]
    untold = f" {code.gap}" if code and code.changed is None else ""
    who = "Both" if agent and judge else "The agent" if agent else "The judge" if judge else "Neither"
    who = "Cannot tell" if untold and not (agent or judge) else who
    same_cases = f"The same {counted(len(scene.cases.shared), 'case')}, with the same criteria."
    return [
        (
            questions[0],
            "No" if scene.cases else "Yes",
            not scene.cases,
            f"The suite differs: {scene.cases}." if scene.cases else same_cases,
        ),
        (
            questions[1],
            "No" if scene.others else "Yes",
            not scene.others,
            "; ".join(scene.others.values()) or "Neither changed.",
        ),
        hidden,
        (questions[2], who, not judge, ", ".join(agent + judge) or f"giteval sees no difference in either.{untold}"),
    ]


def answer_groups(attempts: list[JudgedAttempt]) -> list[tuple[str, list[JudgedAttempt]]]:
    """Equal answers together, those that did not pass first."""
    groups: dict[str, list[JudgedAttempt]] = {}
    for judged in attempts:
        if judged.attempt.answer is not None:
            groups.setdefault(judged.attempt.answer, []).append(judged)
    return sorted(groups.items(), key=lambda item: (all(a.state == "pass" for a in item[1]), -len(item[1])))


class _Passed(JudgedAttempt):
    state: State = "pass"


def cells(evaluation: Evaluation, result: CaseResult) -> list[JudgedAttempt]:
    """For the grid, which shows states alone. Where every attempt passed, only the case's page reads the judgments."""
    if result.passes < len(result.attempts):
        return evaluation.attempts_at(result.id)
    return [_Passed(digest, evaluation.attempt(digest), []) for digest in result.attempts]


def anchors(attempts: list[JudgedAttempt]) -> dict[str, str]:
    """A slot's last try is `a3`, and the lost ones before it `a3-1` and so on."""
    tries = Counter(judged.attempt.slot for judged in attempts)
    seen = Counter[int]()
    names = {}
    for judged in attempts:
        seen[slot := judged.attempt.slot] += 1
        names[judged.hash] = f"a{slot}" if seen[slot] == tries[slot] else f"a{slot}-{seen[slot]}"
    return names


def superseded(view: RunView, attempt: str, name: str, judgment: Judgment) -> list[tuple[str, str, Judgment]]:
    """Judgments that this one overruled or that other revisions bound: the hash, the run that holds it, and itself."""
    evaluation = view.evaluation
    if len(view.revisions) == 1 and not judgment.review:
        return []
    found = {judgment.review.overrules: judgment.review.run} if judgment.review else {}
    for revision in sorted(view.revisions.values(), key=lambda r: r.created_at, reverse=True):
        if evaluation.revision and revision.created_at < evaluation.revision.created_at:
            bindings = revision.bindings if judgment.criterion else revision.metric_bindings
            found.setdefault(bindings.get(attempt, {}).get(name), evaluation.run.id)
    loaded = ((digest, run, evaluation.records.get(Judgment, digest, run)) for digest, run in found.items() if digest)
    return [item for item in loaded if item[2] != judgment]


def fate(earlier: Judgment, in_force: Judgment) -> str:
    if not in_force.review:
        return "Taken back" if earlier.review else "Earlier"
    return deed(earlier, in_force).capitalize()


@dataclass(frozen=True)
class TimedStep:
    number: int
    step: TraceStep
    depth: int
    # In hundredths of the trace's length.
    left: float
    width: float


def timeline(trace: Trace) -> Iterator[TimedStep]:
    steps = trace.steps
    depths: list[int] = []
    end = max(((step.start or 0) + (step.duration or 0) for step in steps), default=0) or 1
    for index, step in enumerate(steps):
        depths.append(depths[step.parent] + 1 if step.parent is not None and 0 <= step.parent < index else 0)
        left = min(99, 100 * (step.start or 0) / end)
        width = max(1, 100 * (step.duration or 0) / end)
        yield TimedStep(index + 1, step, min(depths[-1], 4), round(left, 1), round(width, 1))


def _content(content: Json) -> str:
    is_words = isinstance(content, list) and labels_in(content) and all(map(words_of, content))
    return words_of(content) if is_words else readable(content)


def readable(value: Json) -> str:
    """Chat messages and chunks as text, anything else as indented JSON."""
    items = value if isinstance(value, list) else [value]
    if items and all(isinstance(item, dict) and item.keys() == {"role", "content"} for item in items):
        return "\n\n".join(f"{item['role']}: {_content(item['content'])}" for item in items)
    if items and all(
        isinstance(item, dict) and "text" in item and item.keys() <= {"text", "source", "block"} for item in items
    ):
        places = ("#".join(str(item[key]) for key in ("source", "block") if item.get(key)) for item in items)
        return "\n\n".join(
            f"{rank}. {place}\n{item['text']}" for rank, (place, item) in enumerate(zip(places, items, strict=True), 1)
        )
    return value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()


def whole_rule(criterion: Criterion) -> str:
    if criterion.metric or criterion.value is None:
        return rule(criterion)
    return f"{criterion.check}{f' of the {criterion.of}' if criterion.of else ''} {as_text(criterion.value)}"


def trace_link(evaluation: Evaluation, trace_id: str) -> str | None:
    url = evaluation.definitions.suite.trace_url or ""
    # Checked again here, because a record may come from someone else's branch.
    return url.replace("{trace_id}", quote(trace_id, safe="")) if url.startswith(("http://", "https://")) else None


def unmet(case: CaseResult) -> list[str]:
    return [name for name, tally in case.criteria.items() if tally.fails]


def pending(criteria: Mapping[str, Tally]) -> list[str]:
    return [name for name, tally in criteria.items() if tally.pending]


def evidence(found: Json) -> str:
    items = [f"{key} ({value})" for key, value in found.items()] if isinstance(found, dict) else found
    return ", ".join(map(str, items)) if isinstance(items, list) else str(items)
