"""What differs between two results: in the scene, which must match, and in the agent and the judge."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.text import counted, listed, preview
from giteval.records.base import Json
from giteval.records.codec import as_text
from giteval.records.definitions import Agent, Collection, Definitions
from giteval.records.metrics import METRICS
from giteval.records.settings import Policy

# Tags only sort cases for the reader, and criteria are compared by value.
_CASE_FIELDS = (
    *("input", "expected", "sources", "entities", "aliases"),
    *("multi_hop", "metadata", "attempts", "passes"),
)
_SETTINGS_OF = {"A": ("merge", "top_k"), "D": ("limits", "timings", "counters")}


@dataclass(frozen=True)
class CaseChanges:
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    edited: dict[str, list[str]] = field(default_factory=dict)
    shared: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.edited)

    def __str__(self) -> str:
        edited = [f"{name} ({', '.join(parts)})" for name, parts in self.edited.items()]
        groups = (("added", self.added), ("edited", edited), ("removed", self.removed))
        return "; ".join(f"{counted(len(names), 'case')} {verb}: {listed(names)}" for verb, names in groups if names)


def case_edits(before: Definitions, after: Definitions, name: str) -> list[str]:
    old, new = before.cases[name], after.cases[name]
    if old == new:
        return []
    edits = [key for key in _CASE_FIELDS if getattr(old, key) != getattr(new, key)]
    was, now = ({c.id: c.by_value() for c in side.criteria_of(name)} for side in (before, after))
    return edits + [f"criterion {key}" for key in {**was, **now} if was.get(key) != now.get(key)]


def case_changes(before: Definitions, old: Iterable[str], after: Definitions, new: Iterable[str]) -> CaseChanges:
    was, now = dict.fromkeys(old), dict.fromkeys(new)
    edits = {name: case_edits(before, after, name) for name in now if name in was}
    return CaseChanges(
        added=[name for name in now if name not in was],
        removed=[name for name in was if name not in now],
        edited={name: parts for name, parts in edits.items() if parts},
        shared=[name for name, parts in edits.items() if not parts],
    )


def collection_change(before: Collection | None, after: Collection | None) -> str | None:
    if before == after:
        return None
    if before and after and not (before.outside or after.outside):
        names = before.changes_to(after)
        return f"{counted(len(names), 'document')} of the collection changed: {listed(names)}"
    was, now = ("none" if side is None else side.outside or "files" for side in (before, after))
    return f"the collection was {was} and is now {now}"


def policy_change(before: Policy, after: Policy) -> str | None:
    return "; ".join(differences(before.scene(), after.scene(), "policy")) or None


@dataclass(frozen=True)
class Scene:
    cases: CaseChanges
    # By the name that `--accept-scene` takes.
    others: dict[str, str]

    @property
    def matches(self) -> bool:
        return not self.cases and not self.others


def scene_between(before: Evaluation, after: Evaluation) -> Scene:
    versions = [side.revision.aggregation for side in (before, after) if side.revision]
    others = {
        "collection": collection_change(before.collection, after.collection),
        "policy": policy_change(before.run.policy, after.run.policy),
        "aggregation": "the rules of aggregation differ in version" if len(set(versions)) > 1 else None,
    }
    cases = case_changes(before.definitions, before.cases, after.definitions, after.cases)
    return Scene(cases, {name: text for name, text in others.items() if text})


def differences(before: Json, after: Json, root: str = "") -> list[str]:
    """Each change between two mappings, in words."""
    if before == after:
        return []
    from deepdiff import DeepDiff

    lines = []
    found = DeepDiff(before, after, view="tree", threshold_to_diff_deeper=0, ignore_numeric_type_changes=True)
    for kind, levels in found.items():
        for level in levels:
            path = [str(key) for key in level.path(output_format="list")]
            lines.append(_sentence(kind, [root, *path] if root else path, level.t1, level.t2))
    return sorted(lines)


def _sentence(kind: str, path: list[str], was: Json, now: Json) -> str:
    verb = "was added" if kind.endswith("added") else "was removed" if kind.endswith("removed") else "changed"
    if path[0] in ("pins", "graph") and len(path) > 1:
        return f"{'the file' if path[0] == 'pins' else 'in the graph,'} {path[-1]} {verb}"
    name = ".".join(path)
    if verb != "changed":
        return f"{name} {verb}: {preview(as_text(now if kind.endswith('added') else was))}"
    old, new = ("unset" if value is None else as_text(value) for value in (was, now))
    return f"{name}: {old} → {new}" if len(old + new) < 140 and "\n" not in old + new else f"{name} changed"


def agent_changes(before: Agent, after: Agent) -> list[str]:
    def keyed(agent: Agent) -> dict[str, Json]:
        # Keyed by name, since deepdiff pairs the wrong items of lists.
        graph = {part: dict.fromkeys(names, True) for part, names in (agent.graph or {}).items()}
        return agent.model_dump() | {"graph": graph}

    return differences(keyed(before), keyed(after))


def judge_changes(before: Definitions, after: Definitions, cases: Iterable[str]) -> list[str]:
    """Changes to the judge, or to how metrics are scored, that could move a verdict on these cases."""
    criteria = [after.criteria[digest] for digest in {d for name in cases for d in after.cases[name].criteria}]
    metrics = {criterion.metric for criterion in criteria if criterion.metric}

    def judge(side: Definitions) -> dict[str, Json]:
        prompts = {side.prompt_of(criterion) for criterion in criteria}
        if side.judge is None or prompts <= {None}:
            return {}
        texts = {name: text for name, text in side.judge.prompts.items() if name in prompts}
        model = side.judge.model
        return {
            "model": model.name,
            "params": model.params,
            "prompts": texts,
            "context_chars": side.judge.context_chars,
        }

    return differences(judge(before), judge(after), "judge") + scorecard_changes(before, after, metrics)


def scorecard_changes(before: Definitions, after: Definitions, metrics: Container[str]) -> list[str]:
    """Changes to the settings that these metrics depend on."""

    def settings(side: Definitions) -> dict[str, Json]:
        card = side.suite.scorecard
        dimensions = {metric.dimension for metric in METRICS.values() if metric.name in metrics}
        keys = [key for dimension in dimensions for key in _SETTINGS_OF.get(dimension, ())]
        custom = {name: metric.model_dump() for name, metric in card.custom.items() if name in metrics}
        embedding = {"embedding": card.embedding and card.embedding.name} if "context_recall" in metrics else {}
        return card.model_dump(include=set(keys)) | custom | embedding

    return differences(settings(before), settings(after))
