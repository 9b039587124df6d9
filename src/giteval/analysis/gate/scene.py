"""What differs between two results: in the scene, which must match, and in the agent and the judge."""

from collections.abc import Collection as Names
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.rule_files import RuleFiles
from giteval.records import identity
from giteval.records.base import Json
from giteval.records.definitions import Agent, Collection, Definitions, JudgeModel
from giteval.records.encoding.codec import as_text
from giteval.records.encoding.gaps import same_modules
from giteval.records.pins import Pins
from giteval.records.settings import Policy
from giteval.wording import counted, listed, preview


@dataclass(frozen=True)
class CaseChanges:
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    edited: dict[str, list[str]] = field(default_factory=dict)
    shared: list[str] = field(default_factory=list)
    # From the old id to the new, under which the other fields list it.
    renamed: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.edited)

    def without_edits_of(self, parts: Names[str], order: Iterable[str]) -> "CaseChanges":
        edited = {name: own for name, all_ in self.edited.items() if (own := [p for p in all_ if p not in parts])}
        shared = {*self.shared, *self.edited} - edited.keys()
        return replace(self, edited=edited, shared=[name for name in order if name in shared])

    def __str__(self) -> str:
        edited = [f"{name} ({', '.join(parts)})" for name, parts in self.edited.items()]
        groups = (("added", self.added), ("edited", edited), ("removed", self.removed))
        return "; ".join(
            f"cases {listed(names)} were {verb}" if names[1:] else f"case {names[0]} was {verb}"
            for verb, names in groups
            if names
        )


def case_changes(
    before: Definitions, old: Iterable[str], after: Definitions, new: Iterable[str], files: RuleFiles | None = None
) -> CaseChanges:
    """`files` are those of users' checks that have changed."""
    was = dict.fromkeys(old)
    now = dict.fromkeys(new)
    edits = {name: identity.case_edits(before, after, name) for name in now if name in was}
    renamed = _renamed(before, [n for n in was if edits.get(n, True)], after, [n for n in now if edits.get(n, True)])
    moved = set(renamed.values())
    kept = moved | (edits.keys() - renamed)
    edits = {name: [] if name in moved else edits[name] for name in now if name in kept}
    for name in edits if files else ():
        changed = ((c.id, (files or {}).get(identity.function_of(c))) for c in after.criteria_of(name))
        edits[name] += [f"{listed(names)}, which {criterion} reads" for criterion, names in changed if names]
    return CaseChanges(
        added=[name for name in now if name not in edits],
        removed=[name for name in was if name not in now and name not in renamed],
        edited={name: parts for name, parts in edits.items() if parts},
        shared=[name for name, parts in edits.items() if not parts],
        renamed=renamed,
    )


def _renamed(before: Definitions, old: list[str], after: Definitions, new: list[str]) -> dict[str, str]:
    """Among the cases that differ under their own id, those that are the same under another."""
    waiting = identity.by_question(before.cases[name] for name in old) if new else {}
    masked = [name for name in old if before.cases[name].masked]
    renamed = {}
    for name in new if waiting or masked else ():
        case = after.cases[name]
        alike = waiting.get(identity.question_of(case)) or waiting.get(
            identity.question_of(identity.with_file_names(case)), []
        )
        if case.masked:
            # A mask may hide a difference, so it takes an id that changed by itself.
            alike = masked if identity.has_made_id(case) else []
        if (twin := next((n for n in alike if not identity.case_edits(before, after, name, n)), None)) is not None:
            alike.remove(twin)
            renamed[twin] = name
    # An id is free only if the case that had it has moved too.
    while taken := [was for was, now in renamed.items() if now in before.cases and now not in renamed]:
        for name in taken:
            del renamed[name]
    return renamed


def collection_change(before: Collection | None, after: Collection | None) -> str | None:
    if identity.same(before, after):
        return None
    if before and after and not (before.outside or after.outside):
        names = before.changes_to(after)
        return f"{counted(len(names), 'document')} of the collection changed: {listed(names)}" if names else None
    was, now = ("none" if side is None else side.outside or "files" for side in (before, after))
    return f"the collection was {was} and is now {now}"


def policy_change(before: Policy, after: Policy) -> str | None:
    return "; ".join(differences(identity.scene_of(before), identity.scene_of(after), "policy")) or None


@dataclass(frozen=True)
class Scene:
    cases: CaseChanges
    # By the name that `--accept-scene` takes.
    others: dict[str, str]

    @property
    def matches(self) -> bool:
        return not self.cases and not self.others


def scene_between(before: Evaluation, after: Evaluation, files: RuleFiles | None = None) -> Scene:
    versions = [side.revision.aggregation for side in (before, after) if side.revision]
    others = {
        "collection": collection_change(before.collection, after.collection),
        "policy": policy_change(before.run.policy, after.run.policy),
        "aggregation": "another version of giteval added up the verdicts" if len(set(versions)) > 1 else None,
    }
    # A run of some cases says nothing of the others, so they are not taken for removed.
    unrun = set(after.unrun_cases)
    earlier = [name for name in before.cases if name not in unrun]
    cases = case_changes(before.definitions, earlier, after.definitions, after.cases, files)
    if before.run.attempts_each or after.run.attempts_each:
        cases = cases.without_edits_of(identity.SIZE_OF_A_CASE, after.cases)
    return Scene(cases, {name: text for name, text in others.items() if text})


def differences(before: Json, after: Json, root: str = "") -> list[str]:
    """Each change between two mappings, in words."""
    if identity.same(before, after):
        return []
    from deepdiff import DeepDiff

    lines = []
    found = DeepDiff(before, after, view="tree", threshold_to_diff_deeper=0, ignore_numeric_type_changes=True)
    for kind, levels in found.items():
        for level in levels:
            path = [str(key) for key in level.path(output_format="list")]
            lines.append(_sentence(kind, [root, *path] if root else path, level.t1, level.t2))
    # deepdiff takes true for 1.
    return sorted(lines) or [f"{root or 'a setting'} changed"]


def _sentence(kind: str, path: list[str], was: Json, now: Json) -> str:
    verb = "was added" if kind.endswith("added") else "was removed" if kind.endswith("removed") else "changed"
    if path[0] == "graph" and len(path) > 1:
        return f"in the graph, {path[-1]} {verb}"
    name = ".".join(path)
    if verb != "changed":
        return f"{name} {verb}: {preview(as_text(now if kind.endswith('added') else was))}"
    old, new = ("unset" if value is None else as_text(value) for value in (was, now))
    return f"{name}: {old} → {new}" if len(old + new) < 140 and "\n" not in old + new else f"{name} changed"


def agent_changes(before: Agent, after: Agent) -> list[str]:
    def keyed(agent: Agent) -> dict[str, Json]:
        # Keyed by name, since deepdiff pairs the wrong items of lists.
        graph = {part: dict.fromkeys(names, True) for part, names in (agent.graph or {}).items()}
        return agent.model_dump(exclude={"pins"}) | {"graph": graph}

    # Most changes are of files alone, and deepdiff takes a third of a second to import.
    old, new = before.pins, after.pins
    files = [
        f"the file {name} {'was added' if name not in old else 'changed' if name in new else 'was removed'}"
        for name in {name for name, _ in old.items() ^ new.items()}
    ]
    return sorted([*files, *differences(keyed(before), keyed(after))])


def pin_changes(before: Pins | None, after: Pins | None) -> Iterator[str]:
    """Of what both were seen to use. One run may well touch a file that another happens not to."""
    if before is None or after is None:
        return
    for name in sorted(before.files.keys() & after.files.keys()):
        if before.files[name] != after.files[name]:
            yield f"the {'folder' if name.endswith('/') else 'file'} {name} changed"
    for name in sorted(before.packages.keys() & after.packages.keys()):
        if before.packages[name] != after.packages[name]:
            yield f"the package {name}: {before.packages[name]} → {after.packages[name]}"


@dataclass(frozen=True)
class Harness:
    """All but the cases that decides what an attempt does."""

    agent: Agent
    collection: Collection | None
    policy: Policy

    @classmethod
    def of(cls, evaluation: Evaluation) -> "Harness":
        return cls(evaluation.agent, evaluation.collection, evaluation.run.policy)

    def changes_to(self, other: "Harness") -> list[str]:
        """Why attempts that were made in this one are not attempts of the other."""
        scene = collection_change(self.collection, other.collection), policy_change(self.policy, other.policy)
        return [*agent_changes(self.agent, other.agent), *filter(None, scene)]


def judge_changes(before: Definitions, after: Definitions, cases: Iterable[str]) -> list[str]:
    """Changes to the judge, or to how metrics are scored, that could move a verdict on these cases."""
    criteria = [after.criteria[digest] for digest in {d for name in cases for d in after.cases[name].criteria}]
    metrics = {criterion.metric for criterion in criteria if criterion.metric}
    was, now = (identity.judge_traits(side.judge, set(map(side.prompt_of, criteria))) for side in (before, after))
    moved = (
        moved_server("judge", before.judge.model, after.judge.model)
        if was and now and before.judge and after.judge
        else []
    )
    return differences(was, now, "judge") + moved + scorecard_changes(before, after, metrics)


def scorecard_changes(before: Definitions, after: Definitions, metrics: Names[str]) -> list[str]:
    changes = differences(identity.metric_traits(before, metrics), identity.metric_traits(after, metrics))
    was, now = (side.suite.scorecard.custom for side in (before, after))
    edited = [name for name in now if name in was and name in metrics and not same_modules(was[name], now[name])]
    models = before.suite.scorecard.embedding, after.suite.scorecard.embedding
    changes += moved_server("embedding", *models) if "context_recall" in metrics else []
    return changes + [f"the code of {name} changed" for name in edited]


def moved_server(role: str, before: JudgeModel | None, after: JudgeModel | None) -> list[str]:
    is_moved = before and after and before.server and after.server and before.server != after.server
    return [f"the environment, as by OPENAI_API_BASE, sends the {role} to another server"] if is_moved else []
