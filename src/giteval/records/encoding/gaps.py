"""What an older format did not record, where no upgrade of one record can supply it.

Each function gives what stands in for the missing fact, so that its caller need not know about formats.
"""

from collections.abc import Mapping, Sequence

from giteval.records.definitions import Case, Criterion, CustomMetric, Definitions, Judge
from giteval.records.encoding.codec import digest
from giteval.records.encoding.file_names import blob_of, files_digest
from giteval.records.encoding.formats import is_of_format_1
from giteval.records.judgments import JudgeCall, Reads, Revision
from giteval.records.pins import CodeTree, Pins
from giteval.records.runs import Run
from giteval.records.source import Records, Stored

UserFunction = Criterion | CustomMetric


def pins_or_commit(pins: Pins | None, run: Run) -> Pins:
    """Format 1 has no pins, and all that there is to go by is a clean commit."""
    if pins:
        return pins
    if run.code and run.code.commit and not run.code.dirty:
        return Pins(tree=CodeTree(commit=run.code.commit, digest=digest(0), agent_digest=digest(0)))
    return Pins()


def is_tree_of(tree: CodeTree, files: Mapping[str, str]) -> bool:
    """Format 2 took no note of modes."""
    return tree.content in (files_digest(files), files_digest({path: blob_of(name) for path, name in files.items()}))


def rules_of_calls(records: Records, run: str, calls: Sequence[Stored[JudgeCall]]) -> dict[str, Definitions]:
    """Format 1 did not say where a call went. The rules of the first revision that binds it do."""
    if all(call.record.addresses for call in calls):
        return {}
    newest_first = sorted(records.all(Revision, run).values(), key=lambda r: r.created_at, reverse=True)
    return {call: records.definitions(revision.suite) for revision in newest_first for call in revision.calls}


def judges_calibrated_without_address(records: Records) -> list[Judge]:
    """A calibration of format 1 names no address. It was made with one of the judges of that format."""
    return [judge for name, judge in records.all(Judge).items() if is_of_format_1(name, judge)]


def prompt_may_differ(case: Case) -> bool:
    """Format 1 showed the judge a mapping's keys as they were typed, so the same question had another digest."""
    return not isinstance(case.input, str)


def same_modules(first: UserFunction, second: UserFunction) -> bool:
    """Format 1 did not record them. Format 2 has data files among them, which `files_among_modules` compares."""
    for new, old in ((first, second), (second, first)):
        if new.modules is not None and old.uses is not None:
            return new.modules.items() <= old.uses.items()
    was, now = (side.modules or side.uses for side in (first, second))
    return was is None or now is None or was == now


def files_among_modules(then: Mapping[str, UserFunction], today: Mapping[str, UserFunction]) -> dict[str, Reads]:
    """Format 2 did not watch what a function read. It kept the files that the code names among its modules."""
    found = {}
    for name in then.keys() & today.keys():
        uses, modules = then[name].uses, today[name].modules
        if uses and modules and modules.items() <= uses.items():
            found[name] = Reads(files=dict(uses.items() - modules.items()))
    return found
