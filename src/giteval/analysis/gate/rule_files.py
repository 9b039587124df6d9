"""Which of the files that users' checks and metrics read have changed between two results."""

import posixpath
from collections.abc import Callable, Container, Mapping

from giteval.analysis.evaluation import Evaluation
from giteval.records import identity
from giteval.records.definitions import Criterion, CustomMetric, Definitions
from giteval.records.encoding.gaps import files_among_modules
from giteval.records.judgments import Reads

# By `identity.function_of`, paths from the suite's folder.
RuleFiles = Mapping[str, list[str]]
# By path from the suite's folder, "added", "changed" or "removed". None where git cannot say.
ChangedPaths = Callable[[], Mapping[str, str] | None]


def functions_of(definitions: Definitions) -> dict[str, Criterion | CustomMetric]:
    """The checks and metrics that a user wrote for this suite."""
    checks = {identity.function_of(c): c for c in definitions.criteria.values() if c.code}
    return checks | {name: metric for name, metric in definitions.suite.scorecard.custom.items() if metric.code}


def reads_of(evaluation: Evaluation, today: Definitions) -> dict[str, Reads]:
    if evaluation.revision and evaluation.revision.reads is not None:
        return evaluation.revision.reads
    return files_among_modules(functions_of(evaluation.definitions), functions_of(today))


def changed_rule_files(
    before: Evaluation | None, old_cases: Container[str], after: Evaluation, changed_paths: ChangedPaths
) -> RuleFiles:
    """A file that only one side was seen to read is looked up in the code's history."""
    old = reads_of(before, after.definitions) if before else {}
    new = reads_of(after, before.definitions if before else after.definitions)
    was_watched = bool(before and before.revision and before.revision.reads is not None)

    def differs(path: str, was: Reads, now: Reads) -> bool:
        if path in was.files and path in now.files:
            return was.files[path] != now.files[path]
        if (paths := changed_paths()) is None:
            # A baseline whose functions were never watched still gates.
            return was_watched
        # A new case may bring a file of its own.
        is_a_new_cases = paths.get(path) == "added" and path in now.readers and now.readers[path] not in old_cases
        return path in paths and not (is_a_new_cases and (posixpath.dirname(path) or ".") not in now.folders)

    found = {}
    for name, now in new.items():
        was = old.get(name, Reads())
        if paths := [path for path in sorted({*was.files, *now.files}) if differs(path, was, now)]:
            found[name] = paths
    return found
