"""Whether two cases, rules, answers or questions to a judge are the same. Nothing else decides that.

Sameness is of meaning: never of a record's bytes or format, the order of keys, or a default that is written out.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from enum import Enum, auto
from typing import TypeVar

from pydantic import BaseModel

from giteval.records.base import Json
from giteval.records.calibrations import JudgeVersion
from giteval.records.definitions import Case, Criterion, Definitions, Judge, JudgeModel, LocalJudge
from giteval.records.encoding.attachments import is_inline, with_labels_as
from giteval.records.encoding.codec import digest
from giteval.records.encoding.gaps import same_modules
from giteval.records.metrics import LOCAL_METRIC, METRICS
from giteval.records.runs import Context, StepTotal, ToolCall, Usage
from giteval.records.settings import Policy

# What a judgment is about: a criterion, or the name of a metric.
Topic = Criterion | str
D = TypeVar("D", Case, Criterion)


class Bearing(Enum):
    """What a change of a field does to the results that were made before it."""

    # Their attempts no longer apply. A field that nobody has decided on is taken to be of this kind.
    ATTEMPTS = auto()
    # Their attempts can be reused, but only by a new run.
    RUN = auto()
    # Their attempts can be judged again.
    VERDICTS = auto()
    # It is no part of the scene.
    NOTHING = auto()


BEARINGS: dict[type[BaseModel], dict[str, Bearing]] = {
    Case: {
        **dict.fromkeys(("input", "attempts"), Bearing.ATTEMPTS),
        **dict.fromkeys(("turns", "simulated_user", "fixture", "setup", "context"), Bearing.ATTEMPTS),
        # Two stand-ins read alike, and only this tells whether they were.
        "erased": Bearing.ATTEMPTS,
        "passes": Bearing.RUN,
        "expected_tools": Bearing.VERDICTS,
        **dict.fromkeys(("expected", "sources", "entities", "aliases", "multi_hop", "metadata"), Bearing.VERDICTS),
        # A case keeps its place under another id, and `criteria` holds hashes: what they name is compared one by one.
        **dict.fromkeys(("kind", "id", "tags", "criteria", "masked"), Bearing.NOTHING),
        # Their bytes count through the labels in `input`, and their files' names do not.
        "attachments": Bearing.NOTHING,
    },
    Criterion: {
        **dict.fromkeys(("id", "check", "judge", "metric", "value", "code", "modules", "uses"), Bearing.VERDICTS),
        **dict.fromkeys(("min", "scale", "ignore_case", "tolerance", "exact", "red_line"), Bearing.VERDICTS),
        **dict.fromkeys(("match", "of", "sees", "turn", "erased"), Bearing.VERDICTS),
        **dict.fromkeys(("partial", "unordered", "all", "day_first"), Bearing.VERDICTS),
        **dict.fromkeys(("kind", "masked"), Bearing.NOTHING),
    },
    Policy: {
        **dict.fromkeys(("timeout", "max_steps"), Bearing.ATTEMPTS),
        **dict.fromkeys(("concurrency", "replacements", "max_cost", "max_tokens", "keep_traces"), Bearing.NOTHING),
    },
}
# Stored digests hold these fields even where they are null. Any later field counts only when it is set.
_ALWAYS_HASHED: dict[type[BaseModel], tuple[str, ...]] = {
    Context: ("text", "source", "block"),
    Usage: ("input_tokens", "output_tokens", "total_tokens"),
    StepTotal: ("count", "seconds"),
}
# It is in no digest, so that a ruling or a judge's reply from before it was recorded holds for the same calls.
_NEVER_HASHED = {(ToolCall, "at_once_with")}
# A URL's user and password, and the parameters that carry a key.
_URL_CREDENTIAL = re.compile(
    r"(?i)(?<=://)[^/?#]*@|(?<=[?&])(?:[\w-]*[_-])?(?:key|apikey|token|secret|password|sig|signature|credential|auth)=[^&]*"
)
# What stands in a record for a literal of `redact`. It says nothing of the literal, not even its length.
MARK = re.compile(r"\[redacted(?: \d{1,6})?\]")
# Earlier releases stored a mask of the literal's length, after any public prefix.
_EARLIER_MASK = r"(?:\w{2,8}[-_]){0,3}[xXfF0\W_]{1,256}?"
_CHOSEN = "environment:"
_METRIC_SETTINGS = {"A": ("merge", "top_k"), "D": ("limits", "timings", "counters")}


def plain(value: Json) -> Json:
    """A part of a record as plain data, the same in every release."""
    if isinstance(value, BaseModel):
        always = _ALWAYS_HASHED.get(type(value), ())
        fields = type(value).model_fields
        kept = ((name, item) for name, item in value if name in always or item != fields[name].default)
        return {name: plain(item) for name, item in kept if (type(value), name) not in _NEVER_HASHED}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return {name: plain(item) for name, item in value.items()} if isinstance(value, dict) else value


def _meaning(value: Json) -> Json:
    """1.0 is 1, but true is not."""
    if isinstance(value, BaseModel):
        return _meaning(plain(value))
    if isinstance(value, dict):
        return {name: _meaning(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_meaning(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value


def key(value: Json) -> str:
    """Equal exactly for values that mean the same. It is for use in memory, and is never stored."""
    return digest(_meaning(value))


def same(first: Json, second: Json) -> bool:
    return first is second or (first == second and (isinstance(first, str | bool) or key(first) == key(second)))


def scene_of(record: Case | Criterion | Policy, bearings: Collection[Bearing] = ()) -> dict[str, Json]:
    """The fields that belong to the scene, or only those of them with one of `bearings`."""
    decided = BEARINGS[type(record)]
    wanted = bearings or (Bearing.ATTEMPTS, Bearing.RUN, Bearing.VERDICTS)
    return {name: value for name, value in record if decided.get(name, Bearing.ATTEMPTS) in wanted}


def _in_marks_of(marked: Json, earlier: Json) -> Json:
    """`earlier`, with each text of `marked` in the place of one that only has masks where that has marks."""
    if isinstance(marked, str) and isinstance(earlier, str) and len(parts := MARK.split(marked)) > 1:
        is_same = not MARK.search(earlier) and re.fullmatch(_EARLIER_MASK.join(map(re.escape, parts)), earlier)
        return marked if is_same else earlier
    if isinstance(marked, list) and isinstance(earlier, list) and len(marked) == len(earlier):
        return list(map(_in_marks_of, marked, earlier))
    if isinstance(marked, dict) and isinstance(earlier, dict) and len(marked) == len(earlier):
        keys = {key: next((k for k in marked if _in_marks_of(k, key) == k), key) for key in earlier.keys() - marked}
        return {keys.get(key, key): _in_marks_of(marked.get(keys.get(key, key)), item) for key, item in earlier.items()}
    return earlier


def _alike_in_marks(first: D, second: D) -> tuple[D, D]:
    """Where one has a literal's mark and the other the mask that an earlier release gave it, both get the mark."""
    if not (first.masked and second.masked):
        return first, second

    def like(record: D, other: D) -> D:
        fields = {name: (plain(getattr(record, name)), plain(getattr(other, name))) for name in record.masked or ()}
        alike = [name for name, (own, theirs) in fields.items() if own != theirs == _in_marks_of(theirs, own)]
        return record.model_copy(update={name: getattr(other, name) for name in alike}) if alike else record

    first = like(first, second)
    return first, like(second, first)


def with_file_names(case: Case) -> Case:
    """As earlier releases stored it. They kept a file's name, and its bytes counted as the agent's."""
    names = {label: spelling for label, spelling in (case.attachments or {}).items() if not is_inline(spelling)}
    return case.model_copy(update={"input": with_labels_as(case.input, names)}) if names else case


def with_files_of(case: Case, earlier: Case) -> Case:
    """`earlier`, with the input of `case` if it only has the names of files where that has their labels."""
    is_alike = case.attachments and same(with_file_names(case).input, earlier.input)
    return earlier.model_copy(update={"input": case.input}) if is_alike else earlier


def changed_fields(before: Case, after: Case, *bearings: Bearing) -> list[str]:
    before, after = _alike_in_marks(with_files_of(after, before), after)
    later = scene_of(after, bearings)
    return [name for name, value in scene_of(before, bearings).items() if not same(value, later[name])]


def topic_key(topic: Topic) -> str:
    return (
        topic
        if isinstance(topic, str)
        else key(scene_of(topic) | {"min": topic.threshold, "sees": seen_by(topic), "match": topic.match or "includes"})
    )


def same_topic(first: Topic, second: Topic) -> bool:
    if isinstance(first, str) or isinstance(second, str):
        return first == second
    first, second = _alike_in_marks(first, second)
    alike = second.model_copy(update={"modules": first.modules, "uses": first.uses}) if second.code else second
    return same_modules(first, second) and topic_key(first) == topic_key(alike)


# The parts of a case that `run --attempts` sets, which nobody has edited then.
SIZE_OF_A_CASE = ("attempts", "passes")


def case_edits(before: Definitions, after: Definitions, name: str, old_name: str | None = None) -> list[str]:
    """The fields and criteria in which the case differs."""
    old_name = name if old_name is None else old_name
    if before.case_hashes[old_name] == after.case_hashes[name]:
        return []
    was, now = ({c.id: c for c in criteria} for criteria in (before.criteria_of(old_name), after.criteria_of(name)))
    edited = [id_ for id_ in {**was, **now} if id_ not in was or id_ not in now or not same_topic(was[id_], now[id_])]
    criteria = [f"criterion {id_}" for id_ in edited]
    return changed_fields(before.cases[old_name], after.cases[name]) + criteria


def question_of(case: Case) -> str | None:
    """Equal where an attempt at one case is an attempt at the other. None where a mask may hide a difference."""
    return None if case.masked else key(scene_of(case, [Bearing.ATTEMPTS]))


def has_made_id(case: Case) -> bool:
    """Whether giteval made its id, or a part of it. Earlier releases made another."""
    return bool(re.fullmatch(r"case-[0-9a-f]{12}(?:-\d+)?", case.id) or MARK.search(case.id))


def by_question(cases: Iterable[Case]) -> dict[str | None, list[str]]:
    """Their ids, by `question_of`. Those for which that is None are left out."""
    groups: dict[str | None, list[str]] = {}
    for case in cases:
        groups.setdefault(question_of(case), []).append(case.id)
    groups.pop(None, None)
    return groups


def function_of(topic: Topic) -> str:
    """The name under which a revision keeps what the user's function behind it read."""
    if isinstance(topic, Criterion) and topic.check == "python":
        return str(topic.value)
    return built_in_rule(topic)


def metric_of(topic: Topic) -> str | None:
    return topic if isinstance(topic, str) else topic.metric


def built_in_rule(topic: Topic) -> str:
    """The name under which a revision keeps the version of the check or metric that decides it."""
    return topic if isinstance(topic, str) else topic.check or topic.metric or ""


def fingerprint(topic: Topic, versions: Mapping[str, int]) -> str:
    """A criterion or metric as one release decides it. A rule that `versions` lacks has its first version."""
    return f"{topic_key(topic)}/{versions.get(built_in_rule(topic), 1)}"


def seen_by(criterion: Criterion) -> list[str] | None:
    """What its judge is shown besides the answer, in whatever order that was written."""
    return sorted({*(criterion.sees or ())}) or None


def rubric_key(criterion: Criterion) -> str:
    """What a person's label is about. It holds whatever `min` is."""
    return key([criterion.id, criterion.judge, criterion.metric, seen_by(criterion)])


def label_key(definitions: Definitions, case: str, criterion: Criterion) -> str:
    """What a blind label of an answer is about. It holds whoever the judge is."""
    gold = sorted({*(definitions.cases[case].expected or ())})
    return key([rubric_key(criterion), criterion.turn, definitions.metric_rubric(criterion), gold])


def sample_digest(case: Case, fields: Iterable[Json]) -> str:
    """Stored as a judgment's `input`: the question, and the plain fields that the judgment could depend on."""
    return digest([case.input, *fields])


def pair_digest(case_input: Json, *answers: str) -> str:
    """Stored in a calibration's example: a question and two answers, in either order."""
    return digest([case_input, *sorted(answers)])


def address(model: JudgeModel) -> str:
    """Which server answers, whatever credential it is given. Empty for the provider's own."""
    path, _, query = _URL_CREDENTIAL.sub("", model.api_base or "").partition("?")
    parameters = "&".join(sorted(filter(None, query.split("&"))))
    return path.rstrip("/") + (f"?{parameters}" if parameters else "")


def server(model: JudgeModel) -> str:
    """Its address, or else the server that the environment chose. Empty where that was not recorded."""
    return address(model) or model.server or ""


def chosen_server(url: str) -> str:
    """For `JudgeModel.server`. The address is no part of the suite, and may be private, so it is not spelt out."""
    where = address(JudgeModel(name="", api_base=url))
    return _CHOSEN + (digest(where)[:12] if where else "default")


def same_server(first: str, second: str) -> bool:
    """What an earlier release stored without a server holds for any that the environment chooses."""
    return first == second or (not (first and second) and (first or second).startswith(_CHOSEN))


def named_models(judge: Judge) -> list[tuple[str, JudgeModel]]:
    """The first model and the fallback, under names that tell them apart when only their addresses do."""
    first = judge.model
    return [
        (f"{m.name} (fallback)" if m.name == first.name and address(m) != address(first) else m.name, m)
        for m in judge.models()
    ]


def addresses_tried(definitions: Definitions, model: str) -> list[str]:
    """Where a call goes under these rules, up to the model that answers it."""
    embedding = definitions.suite.scorecard.embedding
    if embedding and embedding.name == model:
        return [server(embedding)]
    tried = []
    for name, known in named_models(definitions.judge) if definitions.judge else ():
        tried.append(server(known))
        if name == model:
            break
    return tried


def request_digest(model: JudgeModel, content: Json) -> str:
    """Stored as a call's `request`."""
    return digest([model.name, model.params, content])


def judge_label(judge: Judge, prompt: str) -> str:
    """Stored in a judgment's `version`: the judge that the suite asked for."""
    asked = request_digest(judge.model, judge.prompts[prompt])
    where = address(judge.model)
    return f"judge/{(digest([asked, where]) if where else asked)[:12]}"


def local_model(judge: LocalJudge) -> JudgeModel:
    """All of the local judge that could move a verdict. Where its folder lies does not."""
    return JudgeModel(name=judge.name, params={"revision": judge.revision, "recipe": judge.recipe})


def local_label(judge: LocalJudge) -> str:
    """Stored in a judgment's `version`."""
    return f"{judge.name}@{judge.revision[:12]}/{judge.recipe}"


def judge_traits(judge: Judge | None, prompts: Collection[str | None]) -> dict[str, Json]:
    """All of a judge that could move a verdict under these prompts. Rounds only steady it."""
    if judge is None or not any(prompts):
        return {}
    return {
        "model": judge.model.name,
        "api_base": address(judge.model) or None,
        "params": judge.model.params,
        "prompts": {name: text for name, text in judge.prompts.items() if name in prompts},
        "context_chars": judge.context_chars,
    }


def metric_traits(definitions: Definitions, metrics: Collection[str]) -> dict[str, Json]:
    """The settings that these metrics depend on."""
    card = definitions.suite.scorecard
    dimensions = {METRICS[name].dimension for name in metrics if name in METRICS}
    settings = {name for dimension in dimensions for name in _METRIC_SETTINGS.get(dimension, ())}
    custom = {
        name: metric.model_dump(exclude={"modules", "uses"}) for name, metric in card.custom.items() if name in metrics
    }
    embedding = {"embedding": card.embedding and card.embedding.name} if "context_recall" in metrics else {}
    if embedding and card.embedding and (where := address(card.embedding)):
        embedding["embedding"] = f"{card.embedding.name} at {where}"
    local = {"judge.local": local_label(card.local_judge)} if card.local_judge and LOCAL_METRIC in metrics else {}
    return card.model_dump(include=settings) | custom | embedding | local


def question_key(definitions: Definitions, topic: Topic) -> str:
    """Equal where equal samples put the same question to the same judge."""
    metric = metric_of(topic)
    if metric is None:
        assert isinstance(topic, Criterion)
        traits = judge_traits(definitions.judge, [definitions.prompt_of(topic)])
        return key([topic.judge, topic.scale, seen_by(topic), traits])
    settings = metric_traits(definitions, [metric]) | {"merge": None}
    return key([metric, settings, judge_traits(definitions.judge, [definitions.metric_prompt(metric)])])


def is_shared(definitions: Definitions, criterion: Criterion) -> bool:
    """Whether the suite gives it to every case."""
    return topic_key(criterion) in (topic_key(definitions.criteria[name]) for name in definitions.suite.criteria)


def judge_version(definitions: Definitions, criterion: Criterion, model: str) -> JudgeVersion:
    """Stored in a calibration: all that it vouches for."""
    if local := definitions.local_judge_of(criterion.metric):
        params = local_model(local).params
        return JudgeVersion(model=local.name, api_base="", params=params, prompt=digest(""), metric=criterion.metric)
    judge = definitions.judge
    custom = definitions.suite.scorecard.custom.get(criterion.metric or "")
    assert judge is not None
    return prompt_version(
        judge,
        model,
        definitions.prompt_of(criterion) or "criterion",
        rubric=custom.rubric if custom else criterion.judge if is_shared(definitions, criterion) else None,
        metric=criterion.metric,
        sees=seen_by(criterion),
        scale=criterion.scale,
    )


def prompt_version(judge: Judge, model: str, prompt: str, **asked: Json) -> JudgeVersion:
    known = next((known for name, known in named_models(judge) if name == model), JudgeModel(name=model))
    text = digest(judge.prompts[prompt])
    return JudgeVersion(model=known.name, api_base=server(known), params=known.params, prompt=text, **asked)
