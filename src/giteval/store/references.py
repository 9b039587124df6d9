"""What each kind of record points to."""

from collections.abc import Iterator

from giteval.records.base import Record
from giteval.records.calibrations import Calibration
from giteval.records.choosing.preferences import Preference
from giteval.records.definitions import Agent, Case, Collection, Criterion, Judge, Suite
from giteval.records.diagnoses import Conclusion, Suggestion
from giteval.records.encoding.attachments import Attachment, name_in
from giteval.records.judgments import Baseline, JudgeCall, Judgment, Revision
from giteval.records.labels import Draw, Label
from giteval.records.replay.traffic import Traffic
from giteval.records.runs import Attempt, Run, Seal, Trace
from giteval.records.verdicts import GateVerdict

# The kind, the hashes (None where optional), and the run that holds them if not the record's own.
Group = tuple[type[Record], list[str | None] | list[str], str | None]


def _groups(record: Record) -> list[Group]:
    match record:
        case Suite():
            return [(Case, record.cases, None), (Criterion, record.criteria, None), (Judge, [record.judge], None)]
        case Case():
            return [
                (Criterion, record.criteria, None),
                (Attachment, list(map(name_in, record.attachments or ())), None),
            ]
        case Run():
            own: list[Group] = [
                (Suite, [record.suite], None),
                (Agent, [record.agent], None),
                (Collection, [record.collection], None),
            ]
            return [*own, *((Attempt, hashes, run) for run, hashes in record.carried.items())]
        case Attempt():
            return [
                (Attempt, [record.replaces], None),
                (Trace, [None if record.trace_optional else record.trace], None),
                (Traffic, [record.traffic], None),
            ]
        case Seal():
            return [(Run, [record.run], None), (Attempt, record.attempts, None)]
        case Judgment():
            groups: list[Group] = [
                (Criterion, [record.criterion], None),
                (JudgeCall, record.calls(), None),
            ]
            if review := record.review:
                groups += [(Attempt, [review.attempt], review.run), (Judgment, [review.overrules], review.run)]
            return groups
        case Revision():
            bindings = [*record.bindings.values(), *record.metric_bindings.values()]
            return [
                (Run, [record.run], None),
                (Seal, [record.seal], None),
                (Revision, record.parents(), None),
                (Suite, [record.suite], None),
                (Attempt, [digest for case in record.cases for digest in case.attempts], None),
                (Judgment, [digest for bound in bindings for digest in bound.values()], None),
            ]
    return _groups_of_remark(record)


def _groups_of_remark(record: Record) -> list[Group]:
    """For what is said of a run or a judge, and is no part of any revision."""
    match record:
        case Suggestion():
            return [(Attempt, [record.attempt], None), (Revision, [record.revision], None)]
        case Conclusion():
            return [(Suggestion, [record.suggestion], None), (Conclusion, record.supersedes, None)]
        case Draw():
            return [(Attempt, record.attempts, None)]
        case Label():
            return [(Attempt, [record.attempt], None), (Suite, [record.suite], None), (Label, record.supersedes, None)]
        case Preference():
            # Its attempts may lie in runs that this branch lacks.
            return [(JudgeCall, [round_.call for round_ in record.rounds], None), (Preference, record.supersedes, None)]
        case GateVerdict():
            return [(Revision, [record.revision], None)]
        case Calibration():
            return [(Calibration, record.supersedes, None), (JudgeCall, record.calls, None)]
        case Baseline():
            return [(Revision, [record.revision], record.run), (Baseline, record.supersedes, None)]
    return []


def references(record: Record) -> Iterator[tuple[type[Record], str, str | None]]:
    for kind, hashes, run in _groups(record):
        yield from ((kind, digest, run) for digest in dict.fromkeys(hashes) if digest)
