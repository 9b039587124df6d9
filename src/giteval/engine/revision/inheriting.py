"""What a new revision may keep of earlier results, now that users' functions may read other files."""

import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.rule_files import functions_of, reads_of
from giteval.engine.code.code_paths import CodePaths
from giteval.engine.code.rule_reads import RuleReads, joined
from giteval.engine.code.touched_files import TouchedFiles
from giteval.engine.revision.draft import Draft
from giteval.judging.functions import UserFunction
from giteval.records.judgments import Reads
from giteval.records.pins import Pins
from giteval.store import catalog
from giteval.suites.env_file import document_of, env_file_of


class Sources:
    """The results that a draft may inherit from, and which of users' functions have read other files since."""

    def __init__(
        self, draft: Draft, previous: Evaluation, path: Path, *, is_suite_read: bool, same_rules: bool
    ) -> None:
        self._draft = draft
        self._path = path
        self._is_suite_read = is_suite_read
        self.previous = previous
        self.baseline = catalog.sole_baseline(draft.store, draft.parent.run.scope)
        self.keeps_results = same_rules and previous.revision is not None
        self._began = time.time()
        # Those whose results can be kept.
        self._functions = set(functions_of(draft.definitions))

    @cached_property
    def _reads(self) -> RuleReads:
        path = self._path
        env_file = env_file_of(document_of(path), path.parent)
        files = TouchedFiles(CodePaths.around(path, self._draft.store), path.parent, env_file)
        return RuleReads(files, self._draft.definitions, self._began)

    def other_rules(self, evaluation: Evaluation) -> set[str]:
        """A run's own rules stay its own where the suite is not read again."""
        is_read = self._is_suite_read and reads_of(evaluation, self._draft.definitions)
        return set(self._reads.changed_files(evaluation)) if is_read else set()

    @cached_property
    def outdated_results(self) -> set[str]:
        """Where the suite was read again, a result is kept only if all that it rests on was seen, and is the same."""
        functions, revision = self._functions, self.previous.revision
        if not (functions and revision and self._is_suite_read):
            return set()
        seen = {name for name, reads in (revision.reads or {}).items() if not reads.blind_spots}
        return (functions - seen).union(self.other_rules(self.previous), self._reads.changed_folders(self.previous))

    def reads_after(self, functions: Mapping[str, UserFunction]) -> dict[str, Reads] | None:
        definitions, previous = self._draft.definitions, self.previous
        keeping = self._functions - self.outdated_results if self.keeps_results else set()
        before = previous.revision.reads if previous.revision else None
        if keeping and before is None:
            # The functions were not watched when those results were made.
            return None
        kept = {name: reads for name, reads in (before or {}).items() if name in keeping}
        accepted = reads_of(self.baseline, definitions) if self.baseline else {}
        pins = Pins.merged(self._draft.store.all(Pins, self._draft.parent.run.id).values()) if functions else Pins()
        for name, function in functions.items():
            # Results that are all kept rest on the files of their day, whatever those hold now.
            if name not in kept or function.by_case:
                seen = self._reads.seen(function, filter(None, [accepted.get(name)]), pins)
                kept[name] = joined(kept[name], seen) if name in kept else seen
        return kept or None
