"""Makes a change to a suite's files, reads them back, and takes the change back unless it says just what was meant."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from giteval.errors import GitevalError, refusal
from giteval.records.base import Json
from giteval.records.encoding.codec import leaves
from giteval.suites.editing.row_files import FileEdit, RowFile
from giteval.suites.files.text import shown
from giteval.suites.loader import LoadedSuite, load_suite


def load_for_editing(path: Path) -> LoadedSuite:
    """It needs no agent, key or document, and may have cases that nothing decides."""
    suite = load_suite(path, answers_only=True, makes_calls=False)
    file = RowFile.of_cases(suite)
    has_rows = bool(file.inline) if file.inline is not None else not (file.path.exists() and file.is_empty)
    if has_rows and not suite.written:
        raise GitevalError("invalid_plan", suite.problems)
    return suite


class SuiteChange:
    """The edits that one action made."""

    def __init__(self, suite: LoadedSuite) -> None:
        self.before = suite
        self.edits: list[FileEdit] = []

    def make(self, edit: FileEdit) -> None:
        edit.apply()
        self.edits.append(edit)

    def undo(self) -> None:
        if any(edit.undone().is_stale for edit in {edit.path: edit for edit in self.edits}.values()):
            raise refusal("refused", shown(self.before.path), "its files have changed since, so nothing was undone.")
        for edit in reversed(self.edits):
            edit.undone().apply()

    @contextmanager
    def checked(self, written: Mapping[str, Mapping[str, Json]], dropped: Collection[str] = ()) -> Iterator[None]:
        """`written` has, by id, the fields that are to be set."""
        try:
            yield
            after = load_suite(self.before.path, answers_only=True, makes_calls=False)
            if why := self._fault(after, written, dropped):
                place = shown(RowFile.of_cases(self.before).path)
                raise refusal("refused", place, f"it is left as it was, since with the change {why}")
        except BaseException:
            self.undo()
            raise

    def _fault(
        self, after: LoadedSuite, written: Mapping[str, Mapping[str, Json]], dropped: Collection[str]
    ) -> str | None:
        kept = {name: case for name, case in self.before.written.items() if name not in dropped}
        known = {problem.message for problem in self.before.problems}
        new = (p for p in after.problems if p.message not in known and "nothing decides" not in p.message)
        if (kept or written) and (problem := next(new, None)):
            return f"it could not be read: {problem}"
        fix = "Edit it by hand, or keep the cases in YAML."
        if after.written.keys() != kept.keys() | written.keys():
            return f"it would hold other cases than it should. {fix}"
        for name in (name for name in kept if name not in written and after.written[name] != kept[name]):
            return f"the case {name!r} would change too. {fix}"
        for name, fields in written.items():
            for key in (
                key for key, value in fields.items() if _words(after.case_rows[name].get(key)) != _words(value)
            ):
                return f"the `{key}` of the case {name!r} would not be read as it was written. {fix}"
        return None


def _words(value: Json) -> list[str]:
    """What stays the same in every format."""
    return [word for word in " ".join(leaves(value)).casefold().split() if word != "null"]
