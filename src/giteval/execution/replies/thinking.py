"""A reasoning model's thinking, where a server leaves it at the start of the answer."""

import re

from giteval.execution.fields import AttemptFields

# Some chat templates open the block themselves, so only its end reaches the answer.
_THINKING = re.compile(r"(?si)\s*<(think|thinking|reasoning)>(.*?)(?:</\1>|\Z)\s*|((?:(?!<think>).)*?)</think>\s*")
_SCORED = (
    "An answer begins with the model's thinking (<think>), and the thinking was scored with it. "
    "If your users do not see it, add `drop_thinking: true` to `agent`."
)


def with_thinking_handled(fields: AttemptFields, *, drop: bool) -> AttemptFields:
    answer = fields["answer"] or ""
    found = _THINKING.match(answer)
    if found is None:
        return fields
    if not drop:
        return {**fields, "notes": [*fields.get("notes", ()), _SCORED]}
    metadata = {"thinking": (found[2] or found[3] or "").strip(), **fields.get("metadata", {})}
    return {**fields, "answer": answer[found.end() :], "metadata": metadata}
