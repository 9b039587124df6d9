"""Moves a reasoning model's thinking from the answer to its metadata."""

from giteval.analysis.answers.thinking import without_thinking
from giteval.execution.fields import AttemptFields

_ONLY_THINKING = (
    "An answer holds only the model's thinking, so it is scored as empty. If it was cut off, allow more tokens."
)


def with_thinking_apart(fields: AttemptFields) -> AttemptFields:
    answer, thinking = without_thinking(fields["answer"] or "")
    if thinking is None:
        return fields
    metadata = fields.get("metadata", {})
    kept = {"thinking_in_answer" if "thinking" in metadata else "thinking": thinking}
    fields = {**fields, "answer": answer, "metadata": metadata | kept}
    return fields if answer else {**fields, "notes": [*fields.get("notes", ()), _ONLY_THINKING]}
