"""One case of a run, with its attempts and their steps."""

from collections.abc import Iterator, Sequence

from giteval.analysis import explanation
from giteval.analysis.calls.faults import named_calls
from giteval.analysis.calls.tool_calls import show_recorded_call, show_unconfirmed
from giteval.analysis.evaluation import Evaluation, JudgedAttempt
from giteval.records.definitions import Case
from giteval.records.encoding.codec import as_text
from giteval.records.runs import Trace, TraceStep
from giteval.reports.terminal.layout import badge, bold, dim, line, paragraphs, table
from giteval.reports.words import conversations, phrases, replays
from giteval.wording import abridged, preview

_LONG = 2000


def _step(number: int, step: TraceStep, limit: int) -> Iterator[str]:
    output = step.output
    if step.kind == "model" and isinstance(output, dict) and output.keys() & {"content", "tool_calls"}:
        calls = (
            f"{call.get('name')}({as_text(call.get('args'))})"
            for call in output.get("tool_calls") or ()
            if isinstance(call, dict)
        )
        output = " ".join(filter(None, [as_text(output.get("content") or ""), *calls]))
    how = dim("(replayed)") if (step.details or {}).get("replayed") else ""
    yield line(f"{number}.", step.kind, bold(step.name), how, indent=2)
    # A node's input and output repeat those of the steps inside it.
    parts = {"error": step.error} if step.kind == "node" else {"in": step.input, "out": output, "error": step.error}
    for name, value in parts.items():
        if value is not None:
            yield line(dim(f"{name}:"), abridged(as_text(value), limit), indent=5)


def step_lines(trace: Trace, limit: int) -> list[str]:
    """Numbered as `diagnose` cites them."""
    return [text for number, step in enumerate(trace.steps, 1) for text in _step(number, step, limit)]


def _conduct(case: Case, judged: JudgedAttempt, limit: int) -> Iterator[str]:
    attempt = judged.attempt
    faults = {one.number: f" ← {one.fault}, by {one.criterion.id}" for one in named_calls(case, judged)}

    def calls(numbered: Sequence[conversations.NumberedCall]) -> list[str]:
        return [f"call {n or '?'}: {show_recorded_call(call)}{faults.get(n or 0, '')}" for n, call in numbered]

    speeches = conversations.of_attempt(case, attempt)
    for speech in (speech for speech in speeches if speech.is_reached):
        yield from (f"  {text}" for text in calls(speech.calls))
        stopped = " (stopped for approval)" * bool(speech.exchange and speech.exchange.interrupts)
        if speech.text or not speech.calls or stopped:
            yield f"{speech.speaker.lower()}: {preview(speech.text or '', limit)}{stopped}"
    outside = calls(conversations.calls_outside(attempt, speeches))
    yield from outside if limit == _LONG else phrases.first_few(outside, 20)
    yield from phrases.first_few(show_unconfirmed(attempt.unconfirmed_calls), 20)
    if attempt.world:
        yield f"world: {preview(as_text(attempt.world.state), max(limit, 400))}"


def _attempt(evaluation: Evaluation, judged: JudgedAttempt, limit: int) -> Iterator[str]:
    case = evaluation.definitions.cases[judged.attempt.case]
    reused = f"(reused from {judged.attempt.run})" if judged.hash in evaluation.homes else ""
    yield line(f"{judged.attempt.slot}.", badge(judged.state), phrases.said(judged, _LONG), reused)
    yield from (line(dim(text), indent=4) for text in _conduct(case, judged, limit))
    yield from (line(dim(text), indent=4) for text in [replays.of_attempt(judged.attempt)] if text)
    for criterion, judgment in judged.judgments:
        if judgment and (judgment.verdict != "pass" or judgment.by != "checker"):
            by = judgment.review.author if judgment.review else judgment.model
            reason = abridged(judgment.reason, max(limit, 400))
            yield line(dim(f"{criterion.id}: {judgment.verdict}{f' by {by}' if by else ''}: {reason}"), indent=4)


def _trace(evaluation: Evaluation, judged: JudgedAttempt) -> list[str]:
    attempt = judged.attempt
    if trace := evaluation.records.trace(attempt):
        partial = " Some are missing, since the trace is partial." * (attempt.trace_status != "complete")
        return [line(bold(f"The steps of attempt {attempt.slot}."), partial), *step_lines(trace, _LONG)]
    if attempt.trace:
        return ["Its trace was withheld, under `keep_traces: failures`, and is not on this machine."]
    return ["It has no trace, since giteval saw none of the agent's steps. `session.step` records them."]


def one_case(evaluation: Evaluation, case_id: str, only: JudgedAttempt | None = None, *, trace: bool = False) -> str:
    case = evaluation.definitions.cases[case_id]
    outcome = evaluation.cases[case_id]
    said = [f"{speech.speaker.lower()}: {speech.text}" for speech in conversations.of_input(case.input)]
    facts = [("" if at else "Input", preview(text, _LONG)) for at, text in enumerate(said or [as_text(case.input)])]
    facts += [("Expected", preview(gold, _LONG) or "(empty)") for gold in dict.fromkeys(case.expected or ())]
    shown = [only] if only else evaluation.attempts_at(case_id)
    return paragraphs(
        [line(badge(explanation.label(outcome)), bold(case_id), explanation.standing(outcome))],
        table((dim(name), text) for name, text in facts),
        [text for judged in shown for text in _attempt(evaluation, judged, _LONG if only else 300)],
        _trace(evaluation, only) if only and trace else [],
    )
