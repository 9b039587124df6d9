"""What the search on a run's page reads."""

from collections.abc import Iterator

from giteval.analysis.calls.tool_calls import calls_of
from giteval.analysis.evaluation import Evaluation
from giteval.records.base import Json
from giteval.records.encoding.codec import leaves
from giteval.reports.site import lazy_values


def _texts(evaluation: Evaluation, case_id: str) -> Iterator[tuple[str, Json]]:
    case = evaluation.definitions.cases[case_id]
    attempts = list(map(evaluation.attempt, evaluation.cases[case_id].attempts))
    yield "Input", [message.get("content") for message in case.input] if isinstance(case.input, list) else case.input
    for attempt in attempts:
        yield "Answer", attempt.answer
        for turn in attempt.turns or ():
            yield "Input", [turn.user, turn.resume]
            yield "Answer", [turn.answer, turn.interrupts]
    yield "Expected", case.expected
    for attempt in attempts:
        for context in attempt.contexts or ():
            yield "Context", context.text
            yield "Source", context.reference
        yield "Context", attempt.fused_context
        for call in calls_of(attempt) or ():
            yield "Tool call", [call.name, call.args, call.result, call.error]
        yield "Error", attempt.error and str(attempt.error)


def index(evaluation: Evaluation) -> str:
    """The key of the lazy value for each distinct text of the run, and, by case, the places that hold one."""
    numbers: dict[str, int] = {}
    cases = []
    for case_id in evaluation.cases:
        places: dict[int, str] = {}
        for place, value in _texts(evaluation, case_id):
            for text in leaves(value):
                places.setdefault(numbers.setdefault(text, len(numbers)), place)
        cases.append([case_id, list(places.items())])
    texts = [{"key": lazy_values.put_text(text)} if len(text) > lazy_values.LONG_TEXT else text for text in numbers]
    return lazy_values.put({"texts": texts, "cases": cases})
