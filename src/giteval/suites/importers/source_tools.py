"""The tools that a data set may come from. Their files hold gold answers, and leave the scoring to code."""

from collections.abc import Collection
from dataclasses import dataclass

from giteval.records.base import Json


@dataclass(frozen=True)
class SourceTool:
    name: str
    # The columns by which its files are recognised.
    own_columns: tuple[str, ...]
    # What comes nearest to its usual scoring, and how that differs.
    criterion: dict[str, Json]
    difference: str = ""


_JUDGED = {"metric": "answer_correctness"}

DEEPEVAL = SourceTool("DeepEval", ("expected_output", "actual_output", "retrieval_context"), _JUDGED)
_DEEPEVAL_HINTS = (
    *("expected_tools", "tools_called", "expected_outcome", "turns", "expectations", "scenario"),
    *("source_file", "additional_metadata", "custom_column_key_values"),
)
OPENAI_EVALS = SourceTool(
    "OpenAI Evals",
    ("ideal",),
    {"check": "exact_match"},
    "OpenAI's `Match` also passes an answer that only starts with the gold, and `Includes` one that holds it anywhere. "
    "For that prefix match use `{check: regex, value: '^GOLD'}`, and for the other `contains` or `mentions`.",
)
RAGAS = SourceTool(
    "Ragas",
    ("user_input", "reference", "ground_truth", "ground_truths", "expected_answer", "retrieved_contexts", "contexts"),
    _JUDGED,
)
INSPECT = SourceTool(
    "Inspect",
    (),
    {"check": "contains", "ignore_case": True},
    "Like Inspect's `includes`, it finds 5 in 15; `mentions` wants whole words and numbers.",
)
LANGSMITH = SourceTool("LangSmith", (), _JUDGED)

# What these tools run or score by. Other columns only describe a case.
SCORING_COLUMNS = (
    *("sandbox", "files", "setup", "metric_output", "rubric", "rubrics", "criteria", "turns", "expected_outcome"),
    *("reference_contexts", "reference_context_ids", "reference_tool_calls", "reference_topics", "context"),
    *("expectations", "expected_labels", "persona", "user_description", "evaluators", "expected_tool_use"),
)


def tool_with(columns: Collection[str]) -> SourceTool:
    tools = (DEEPEVAL, OPENAI_EVALS, RAGAS)
    found = next((tool for tool in tools if any(name in columns for name in tool.own_columns)), None)
    return found or (DEEPEVAL if "target" not in columns and any(s in columns for s in _DEEPEVAL_HINTS) else INSPECT)
