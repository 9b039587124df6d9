"""A revision is stored as what changed from its parent, so that a review of a large run stays small."""

from collections.abc import Mapping

from giteval.records.base import Json
from giteval.records.judgments import CaseResult, Revision

# The fields that grow with the run. The others are stored whole.
_TABLES = ("bindings", "metric_bindings", "deciders")
_SETS = ("reviews", "calls", "unsteady", "withheld_traces")


class RevisionDelta(Revision):
    """Its tables, sets and `cases` hold only what is new or changed. A case with no `attempts` keeps its parent's."""

    # By field, the entries of the parent that are gone.
    dropped: dict[str, list[str]]


def to_store(revision: Revision, parent: Revision | None) -> Revision:
    """Whole if it has no parent, or other cases than its parent."""
    if parent is None or [case.id for case in revision.cases] != [case.id for case in parent.cases]:
        return revision
    changes: dict[str, Json] = {}
    for name in _TABLES:
        earlier = getattr(parent, name)
        changes[name] = {key: value for key, value in getattr(revision, name).items() if earlier.get(key) != value}
    for name in _SETS:
        changes[name] = sorted(set(getattr(revision, name)) - set(getattr(parent, name)))
    changes["cases"] = [
        new.model_copy(update={"attempts": []}) if new.attempts == old.attempts else new
        for old, new in zip(parent.cases, revision.cases, strict=True)
        if new != old
    ]
    gone = {name: sorted(set(getattr(parent, name)) - set(getattr(revision, name))) for name in _TABLES + _SETS}
    return RevisionDelta(**dict(revision) | changes, dropped={name: keys for name, keys in gone.items() if keys})


def _completed(delta: RevisionDelta, parent: Revision) -> Revision:
    fields = dict(delta)
    del fields["dropped"]
    for name in _TABLES + _SETS:
        earlier = getattr(parent, name)
        gone = set(delta.dropped.get(name, ()))
        if not fields[name] and not gone:
            fields[name] = earlier
        elif name in _SETS:
            fields[name] = sorted({*earlier, *fields[name]} - gone)
        else:
            fields[name] = earlier | fields[name]
            for key in gone:
                fields[name].pop(key, None)
    changed = {case.id: case for case in delta.cases}
    fields["cases"] = [_with_attempts(changed[old.id], old) if old.id in changed else old for old in parent.cases]
    # Its parts are valid already, and what did not change is shared with the parent.
    return Revision.model_construct(**fields)


def _with_attempts(new: CaseResult, old: CaseResult) -> CaseResult:
    return new if new.attempts else new.model_copy(update={"attempts": old.attempts})


def completed(stored: Mapping[str, Revision]) -> dict[str, Revision]:
    """The parent of each delta must be among them."""
    whole = {name: revision for name, revision in stored.items() if not isinstance(revision, RevisionDelta)}
    for name in stored:
        chain = []
        while name not in whole:
            chain.append(name)
            name = stored[name].parent or ""
        for child in reversed(chain):
            delta = stored[child]
            assert isinstance(delta, RevisionDelta)
            whole[child] = _completed(delta, whole[delta.parent or ""])
    return {name: whole[name] for name in stored}
