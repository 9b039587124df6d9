"""The suite file, as users write it."""

import codecs
import json
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator
from pydantic.json_schema import GenerateJsonSchema

from giteval.records.base import SCOPE_PATTERN, Frozen, Input, Json
from giteval.records.definitions import ToolMatch
from giteval.records.settings import UNIT, GateSettings, Merge, Policy, Price
from giteval.runtime.messages.chat import is_chat
from giteval.runtime.messages.parts import text_part
from giteval.suites.files.places import as_json
from giteval.suites.replaying import Host, ReplayField, on_with_defaults
from giteval.suites.validation import is_unset

MAX_ATTEMPTS = 10_000
MAX_TURNS = 1_000


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _golds(value: Any) -> Any:
    """A mapping is one answer, as JSON."""
    golds = [value] if isinstance(value, str | dict) else value
    if not isinstance(golds, list):
        return golds
    return [
        json.dumps(as_json(g, exact=False), ensure_ascii=False, sort_keys=True) if isinstance(g, dict) else g
        for g in golds
    ]


def _input(value: Any) -> Any:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, dict):
        return as_json(value, exact=True)
    if is_chat(value):
        return [{k: str(v) if isinstance(v, str) else as_json(v, exact=True) for k, v in m.items()} for m in value]
    raise ValueError("must be text, a mapping, or a list of chat messages with `role` and `content`")


def _said(value: Any) -> Any:
    if isinstance(value, str):
        return str(value)
    parts = value if isinstance(value, list) else [value]
    if not parts or not all(isinstance(part, str | dict) for part in parts):
        raise ValueError("must be text, or a list of texts and attachments such as `{file: photo.png}`")
    return [text_part(str(part)) if isinstance(part, str) else as_json(part, exact=True) for part in parts]


def _grades(value: Any) -> Any:
    names = _listed(value)
    return dict.fromkeys(names, 1) if isinstance(names, list) and all(isinstance(n, str) for n in names) else value


def _name(value: str) -> str:
    if not re.fullmatch(SCOPE_PATTERN, value) or len(value) > 80 or value.endswith(".lock"):
        raise ValueError("names folders and tags, so use up to 80 letters, digits, `-`, `_` and single dots")
    return value


def _identifier(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be empty")
    return value


def _encoding(value: str) -> str:
    try:
        "".encode(codecs.lookup(value).name)
    except LookupError:
        raise ValueError(f"{value!r} is no known encoding; examples are gbk, cp1252 and utf-16") from None
    return value


def _pattern(value: str) -> str:
    try:
        re.compile(value)
    except re.error as error:
        raise ValueError(f"is not a valid regular expression: {error}") from None
    return value


def _turn_count(turns: list[Any]) -> list[Any]:
    if not 1 <= len(turns) <= MAX_TURNS:
        raise ValueError(f"must hold one turn or more, and at most {MAX_TURNS:,}")
    return turns


def _ends(value: Any) -> tuple[float, float] | None:
    ends = as_json(value, exact=False) if isinstance(value, list) else []
    if len(ends) != 2 or not all(type(end) in (int, float) for end in ends) or not -1e6 <= ends[0] < ends[1] <= 1e6:
        raise ValueError("must be the lowest score and then the highest, as in [1, 5]")
    return None if tuple(ends) == UNIT else (ends[0], ends[1])


def without_key(value: dict[str, Json]) -> dict[str, Json]:
    if "api_key" in value:
        raise ValueError("must not hold `api_key`; name its environment variable with `api_key_env`")
    return value


Texts = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=str | list[str])]
Golds = Annotated[
    list[str], BeforeValidator(_golds, json_schema_input_type=str | dict[str, Json] | list[str | dict[str, Json]])
]
Typed = Annotated[dict[str, Json], BeforeValidator(lambda value: as_json(value, exact=False))]
TypedValue = Annotated[Json, BeforeValidator(lambda value: as_json(value, exact=False))]
Params = Annotated[Typed, AfterValidator(without_key)]
CaseInput = Annotated[Input, PlainValidator(_input, json_schema_input_type=Input)]
Said = Annotated[
    str | list[dict[str, Json]],
    PlainValidator(_said, json_schema_input_type=str | dict[str, Json] | list[str | dict[str, Json]]),
]
Identifier = Annotated[str, Field(max_length=500), AfterValidator(_identifier)]
Count = Annotated[int, Field(ge=1, le=MAX_ATTEMPTS)]
ScaleField = Annotated[tuple[float, float] | None, BeforeValidator(_ends)]
Encoding = Annotated[str, AfterValidator(_encoding)]
Grades = Annotated[
    dict[str, Annotated[float, Field(ge=0)]],
    BeforeValidator(_grades, json_schema_input_type=str | list[str] | dict[str, float]),
]


Seen = Literal["tool_calls", "world"]


def _short_form(key: str, model: type[Frozen]) -> BeforeValidator:
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value, json_schema_input_type=str | model
    )


class CriterionSpec(Frozen):
    id: Identifier | None = Field(None, description="Defaults to the name of the check or metric.")
    check: str | None = Field(None, description="A deterministic check, such as mentions, number or json_match.")
    judge: Annotated[str, AfterValidator(_identifier)] | None = Field(
        None, description="A rubric for the LLM judge: what must hold."
    )
    metric: str | None = Field(None, description="A metric that must reach `min`.")
    value: Json = Field(None, description="What the check looks for. Defaults to the case's `expected`.")
    min: float | None = Field(None, description="The lowest score that passes; 0.55 of the way up its scale if unset.")
    scale: ScaleField = Field(None, description="judge: the lowest and highest score, as in [1, 5], if not 0 and 1.")
    ignore_case: bool = Field(False, description="For equals, contains, regex and their negations.")
    tolerance: float | None = Field(
        None, ge=0, description="number, json_match and tool checks: how far a number may be from the value's."
    )
    exact: bool = Field(False, description="json_match: keys that the value lacks are forbidden.")
    partial: bool = Field(False, description="Tool checks: keys that an argument lacks are free, at every depth.")
    unordered: bool = Field(False, description="Arrays in the JSON, or in a call's arguments, may be in any order.")
    all: bool = Field(False, description="choice: the answer must choose all of the letters, and no other.")
    day_first: bool | None = Field(None, description="date: whether 04/03/2031 is 4 March, or else 3 April.")
    match: ToolMatch | None = Field(None, description="tool_calls: how the calls must match; `includes` if unset.")
    of: Literal["world"] | None = Field(None, description="Check the fixture's final state in place of the answer.")
    sees: Annotated[list[Seen], BeforeValidator(_listed, json_schema_input_type=Seen | list[Seen])] = Field(
        [], description="judge: what it is shown besides the answer."
    )
    red_line: bool = Field(False, description="One violation, on any attempt, fails the case.")


class TurnSpec(Frozen):
    user: Said | None = Field(None, description="What the user says: text, or a list of texts and attachments.")
    resume: TypedValue = Field(None, description="In place of `user`: the value that answers an interrupt.")
    criteria: list[CriterionSpec] = Field([], description="What must hold of this turn.")


class ExpectedToolSpec(Frozen):
    name: Identifier = Field(description="The tool.")
    args: Typed | None = Field(None, description="The arguments that must be equal; others are free.")


class SimulatedUserSpec(Frozen):
    model: str | None = Field(None, description="The litellm model that plays the user.")
    goal: str | None = Field(None, description="What the user wants and knows. Defaults to the case's `input`.")
    max_turns: int = Field(10, ge=1, le=MAX_TURNS, description="The most messages that it sends.")
    api_base: str | None = Field(None, description="An OpenAI-compatible server.")
    api_key_env: str | None = Field(None, description="The environment variable that holds the key.")
    params: Params = Field({}, description="Sent with each call, such as temperature.")


Turns = Annotated[list[Annotated[TurnSpec, _short_form("user", TurnSpec)]], AfterValidator(_turn_count)]
# A call, or a list of calls that may come in any order.
CallGroup = Annotated[
    list[Annotated[ExpectedToolSpec, _short_form("name", ExpectedToolSpec)]],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
    Field(min_length=1),
]
ExpectedTools = Annotated[
    list[CallGroup],
    BeforeValidator(_listed, json_schema_input_type=str | list[str | ExpectedToolSpec | list[str | ExpectedToolSpec]]),
]


class CaseSpec(Frozen):
    id: Identifier | None = Field(None, description="Defaults to a name made from the input.")
    input: CaseInput | None = Field(None, description="All that the agent gets: text, a mapping, or chat messages.")
    turns: Turns | None = Field(None, description="In place of `input`: a conversation.")
    simulated_user: SimulatedUserSpec | None = Field(
        None, description="A model that plays the user, after any `turns`."
    )
    fixture: str | None = Field(None, description="If not the suite's.")
    setup: TypedValue = Field(None, description="What the fixture is given.")
    context: Typed | None = Field(None, description="langgraph: `runtime.context`, over the agent's.")
    expected_tools: ExpectedTools | None = Field(None, description="The calls that `tool_calls` expects; [] for none.")
    expected: Golds | None = Field(
        None, description="The gold answer, or a list of acceptable ones. A mapping is JSON."
    )
    sources: Grades = Field({}, description="Documents or document#block; a map gives each a grade.")
    entities: Texts = Field([], description="What a good retrieval must contain.")
    aliases: dict[str, Texts] = Field({}, description="Other names for each entity.")
    multi_hop: bool = Field(False, description="Whether the answer needs several steps of reasoning.")
    tags: Texts = Field([], description="Each gets its own pass rate, and `--tags` picks by them.")
    metadata: Typed = Field({}, description="Further gold for a python check. The agent never sees it.")
    attempts: Count | None = Field(None, description="N for this case.")
    passes: Count | None = Field(None, description="K for this case.")
    criteria: list[CriterionSpec] = Field([], description="Added to the suite's criteria.")


class FileSpec(Frozen):
    file: str = Field(description="CSV, TSV, xlsx, JSON, JSON Lines or YAML.")
    columns: dict[str, str | list[str]] = Field({}, description="Each field, then the column that holds it.")
    encoding: Encoding | None = Field(None, description="If not the suite's.")
    sheet: str | None = Field(None, description="The sheet of an xlsx file.")


class HttpSpec(Frozen):
    url: str = Field(description="`${NAME}` is filled from the environment.")
    method: Literal["POST", "PUT", "GET"] = Field("POST", description="GET sends the body as a query.")
    headers: dict[str, str] = Field({}, description="`${NAME}` is filled from the environment.")
    request: Typed | None = Field(None, description="The JSON body, with {{ input }} and {{ session_id }}.")
    reply: dict[str, str] = Field({}, description="Where each reply key is, as in `choices.0.text`.")
    carry: dict[str, str] | None = Field(
        None, description="What later turns send back: by name, a path in the reply, or `header:NAME`."
    )


class StateKeys(Frozen):
    input: str | None = Field(None, description="The state key that takes the input.")
    answer: str | None = Field(None, description="The state key that holds the answer.")
    contexts: str | None = Field(None, description="If unset, what the graph's retrievers returned.")
    fused_context: str | None = Field(None, description="The state key that holds the context as the model got it.")
    citations: str | None = Field(None, description="If unset, the state's `citations`.")
    entities: str | None = Field(None, description="The state key that holds the entities of the chunks.")
    metadata: str | None = Field(None, description="The state key that holds a mapping for python checks.")


Capture = Literal["on", "off", "proxy"]


def _on_or_off(value: Any) -> Any:
    return {"true": "on", "yes": "on", "false": "off", "no": "off"}.get(word := str(value).lower(), value and word)


class AgentSpec(Frozen):
    python: str | None = Field(None, description="file.py:function, plain or async.")
    langgraph: str | None = Field(None, description="file.py:name of a graph, or of a function that builds one.")
    http: Annotated[HttpSpec, _short_form("url", HttpSpec)] | None = Field(None, description="A URL to POST to.")
    command: list[str] | None = Field(None, min_length=1, description="A program and its arguments.")
    model: str | None = Field(None, description="A litellm model, called once.")
    recorded: Annotated[FileSpec, _short_form("file", FileSpec)] | None = Field(
        None, description="A file of answers that were made elsewhere."
    )
    plugin: str | None = Field(None, description="An agent that an installed package offers.")
    models: dict[str, str] = Field({}, description="Models by role; `--model ROLE=NAME` swaps one.")
    params: Params = Field({}, description="Pinned parameters, such as temperature; `--param NAME=VALUE` sets one.")
    pins: Texts = Field([], description="Files and folders whose hashes identify this agent.")
    ignore: Texts = Field([], description="Globs, as in .gitignore, of files that are no part of this agent.")
    drop_thinking: bool = Field(True, description="Whether a reasoning block moves from the answer to `metadata`.")
    isolate: bool = Field(False, description="python and langgraph: a process for each attempt.")
    capture: Annotated[Capture | None, BeforeValidator(_on_or_off, json_schema_input_type=Capture | bool | None)] = (
        Field(
            None,
            description="`off` stops giteval from hearing requests to models. A command needs `proxy` to be heard.",
        )
    )
    record: Annotated[list[Host], BeforeValidator(_listed, json_schema_input_type=str | list[str])] = Field(
        [], description="Hosts of services, whose traffic is recorded and replayed as a model's is."
    )
    otlp_port: int | None = Field(None, ge=1, le=65_535, description="http: the port on loopback that takes its spans.")
    state: StateKeys | None = Field(None, description="langgraph: state keys other than `messages`.")
    context: Typed | None = Field(None, description="langgraph: the graph's `runtime.context`.")
    env_file: str | None = Field(None, description="A .env file to load. The real environment wins.")
    fixture: str | None = Field(None, description="The same as the suite's `fixture`.")
    reply: Literal["text", "json"] | None = Field(None, description="command: how to read its output.")
    prompt: str | None = Field(None, description="model: a system prompt, or a template with {{ input }}.")
    api_base: str | None = Field(None, description="model: an OpenAI-compatible server.")
    api_key_env: str | None = Field(None, description="model: the variable that holds the key.")


def _unless_null(value: Any) -> Any:
    return None if is_unset("", value) else value


class JudgeModelSpec(Frozen):
    model: str = Field(description="Any litellm model.")
    api_base: str | None = Field(None, description="An OpenAI-compatible server.")
    api_key_env: str | None = Field(None, description="The environment variable that holds the key.")
    params: Params = Field({}, description="Sent with each call, such as temperature.")


LOCAL = "local"


class LocalJudgeSpec(Frozen):
    model: str | None = Field(None, min_length=1, description="Another NLI model on the Hugging Face hub.")
    revision: str | None = Field(None, min_length=1, description="Its commit, tag or branch.")
    folder: str | None = Field(None, min_length=1, description="A folder that holds the model, in place of the hub.")


def _local_judge(value: Any) -> Any:
    return {"model": value} if isinstance(value := on_with_defaults(value), str) else value


LocalJudgeField = Annotated[
    LocalJudgeSpec | None, BeforeValidator(_local_judge, json_schema_input_type=bool | str | LocalJudgeSpec)
]


class LocalOnlySpec(Frozen):
    local: LocalJudgeField = Field(None, description="The local judge, with no LLM judge beside it.")


def _judge(value: Any) -> Any:
    if isinstance(value, list):
        raise ValueError("names one LLM judge. For the local judge beside it, write `{model: NAME, local: true}`")
    if isinstance(value, dict) and LOCAL in value:
        return {"model": LOCAL, **value}
    return {"model": value} if isinstance(value, str) else value


class JudgeSpec(JudgeModelSpec):
    local: LocalJudgeField = Field(None, description="`true`, or a model: the local judge decides answer_correctness.")
    fallback: Annotated[JudgeModelSpec, _short_form("model", JudgeModelSpec)] | None = Field(
        None, description="Answers when the first model cannot."
    )
    prompt: str = Field("v1", description="A built-in version, or the path of a template of your own.")
    prompts: dict[str, str] = Field({}, description="Templates of your own for metrics, by the prompt's name.")
    rounds: int | None = Field(None, ge=1, le=25, description="Unset: 1 for criteria, 3 for metrics.")
    iqr_threshold: float = Field(0.3, ge=0, le=1, description="Rounds further apart than this warn.")
    context_chars: int = Field(6000, ge=100, description="Characters of context that the judge sees.")
    concurrency: int = Field(3, ge=1, le=1024, description="Calls at once.")
    timeout: float = Field(60, gt=0, le=86_400, description="Seconds for one call.")
    queue_timeout: float = Field(180, gt=0, le=86_400, description="Seconds that a due call may be held back.")
    retries: int = Field(2, ge=0, le=20, description="Further requests after a failure.")
    backoff: float = Field(2, ge=0, description="Seconds before the first retry; it doubles.")
    jitter: float = Field(3, ge=0, description="Up to this many seconds are added to each wait.")
    max_cost: float | None = Field(None, gt=0, description="No call starts once a command's judging cost this much.")
    max_tokens: int | None = Field(None, gt=0, description="No call starts once a command's judging used this many.")


Dimension = Literal["A", "B", "C", "D"]
Limit = Literal["stage2", "stage3", "stage4", "latency", "neo4j_queries", "pg_queries"]


class CustomMetricSpec(Frozen):
    python: str | None = Field(None, description="file.py:function, returning a score, or None if it does not apply.")
    rubric: str | None = Field(None, description="What the LLM judge should score.")
    scale: ScaleField = Field(None, description="The lowest and highest score, as in [1, 5], if not 0 and 1.")
    dimension: Dimension | None = Field(None, description="The dimension that it counts in, if any.")


class OutsideIndex(Frozen):
    id: str = Field(description="Change it whenever the index changes.")


NamesChoice = Annotated[bool | str, Field(union_mode="left_to_right")]


class SuiteSpec(Frozen):
    suite: Annotated[str, AfterValidator(_name)] = Field(description="Its name, and its baseline's scope.")
    description: str | None = Field(None, description="Shown in the report.")
    collection: str | OutsideIndex | None = Field(
        None, description="A folder, a JSON Lines file of blocks, or {id: NAME} for an outside index."
    )
    agent: AgentSpec = Field(description="What to run.")
    variants: dict[Identifier, Annotated[AgentSpec | None, BeforeValidator(_unless_null)]] = Field(
        {}, description="For `matrix` and `--variant`: by name, keys that are laid over those of `agent`."
    )
    judge: (
        Annotated[JudgeSpec, BeforeValidator(_judge, json_schema_input_type=str | JudgeSpec | LocalOnlySpec)] | None
    ) = Field(None, description="The LLM judge, or just its model; or `local`, which needs no key.")
    fixture: str | None = Field(None, description="file.py:name of a context manager that gives each attempt a world.")
    simulated_user: SimulatedUserSpec | None = Field(None, description="Defaults for each case's simulated user.")
    context: Typed | None = Field(None, description="The same as the agent's `context`.")
    env_file: str | None = Field(None, description="The same as the agent's `env_file`.")
    policy: Policy = Field(Policy(), description="Deadline, concurrency and budgets.")
    prices: dict[str, Price] = Field({}, description="By model, where litellm's list lacks it or you pay otherwise.")
    attempts: Count = Field(10, description="N: how many times each case runs.")
    passes: Count | None = Field(None, description="K: how many must pass. 90% of N if unset.")
    criteria: list[CriterionSpec] = Field([], description="For every case.")
    cases: str | list[CaseSpec] = Field(description="A list, or the path of a file of cases.")
    columns: dict[str, str | list[str]] = Field({}, description="Each field of a case, then the column that holds it.")
    encoding: Encoding | None = Field(None, description="Of case, recorded and gold files, if not UTF-8.")
    sheet: str | None = Field(None, description="The sheet of an xlsx file of cases.")
    expected_lines: Literal["text", "list"] | None = Field(
        None, description="Whether an `expected` cell of several lines is one answer or a list."
    )
    input_cells: Literal["json", "text"] | None = Field(
        None, description="Whether an `input` cell that holds a mapping or chat messages is read as that, or as text."
    )
    metrics: Texts = Field([], description="`all`, dimensions (A to D), codes or names.")
    merge: Merge = Field("max", description="How the rule and LLM tracks of A1 to A9 are merged.")
    top_k: int = Field(15, ge=1, description="How many chunks the metrics at K look at.")
    weights: dict[Dimension, Annotated[float, Field(ge=0)]] = Field({}, description="Of dimensions in `overall`.")
    limits: dict[Limit, Annotated[float, Field(gt=0)]] = Field({}, description="Where a cost metric reaches 0.")
    timings: dict[Literal["stage2", "stage3", "stage4"], str] = Field({}, description="The node or tool to time.")
    counters: dict[Literal["neo4j_queries", "pg_queries"], str] = Field({}, description="The node or tool to count.")
    metric_attempts: Count | None = Field(None, description="Observed LLM metrics cover only this many attempts.")
    embedding: Annotated[JudgeModelSpec, _short_form("model", JudgeModelSpec)] | None = Field(
        None, description="A litellm embedding model, the last resort in matching entities."
    )
    custom_metrics: dict[str, CustomMetricSpec] = Field({}, description="Metrics of your own, by name.")
    trace_url: Annotated[str, Field(pattern=r"^https?://.*\{trace_id\}")] | None = Field(
        None, description="Where your own tracing shows a trace, with {trace_id} in it."
    )
    gate: GateSettings = Field(GateSettings(), description="What the gate allows.")
    replay: ReplayField = Field(None, description="Answer requests from a stored run while they are the same.")
    redact: Annotated[
        list[Annotated[str, AfterValidator(_pattern)]], BeforeValidator(_listed, json_schema_input_type=str | list[str])
    ] = Field([], description="Regular expressions for further secrets to mask.")
    keep_personal: bool = Field(False, description="Store contact and account details as they are, with no mask.")
    mask_names: NamesChoice = Field(
        False, description="Mask names and addresses too: `true`, or a model's name or folder. Needs the `names` extra."
    )


class _ForEditors(GenerateJsonSchema):
    """An editor reads `007` and `no` as YAML 1.2 does, where giteval keeps them as text."""

    def str_schema(self, schema: Any) -> dict[str, Any]:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Json]:
    schema = SuiteSpec.model_json_schema(schema_generator=_ForEditors)
    return {"$schema": _ForEditors.schema_dialect, **schema, "title": "giteval suite"}
