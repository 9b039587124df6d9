import pytest

from giteval.records.runs import Attempt, LiveAttempt
from giteval.store import layout

RUN = "20260102T030405Z-1a2b3c"
DIGEST = "ab" * 32


@pytest.mark.parametrize("run", [None, RUN])
def test_a_path_leads_back_to_its_kind_and_run_and_is_in_a_folder_that_is_committed(run):
    for kind in layout.kinds_in(run):
        path = layout.path_of(kind, DIGEST, run)
        assert layout.place_of(path) == (kind, run)
        assert layout.is_named(path, DIGEST)
        assert layout.group_of(path).partition("/")[0] in layout.ALL_FOLDERS


def test_a_kind_that_only_exists_in_memory_is_stored_as_its_base():
    assert layout.path_of(LiveAttempt, DIGEST, RUN) == layout.path_of(Attempt, DIGEST, RUN)


@pytest.mark.parametrize(
    "folder", ["", ".work/withheld/runs/r/traces", "runs/r", "runs/r/../../.git", "runs/r/defs/cases", "attempts"]
)
def test_a_file_outside_the_records_folders_is_no_record(folder):
    assert layout.place_of(f"{folder}/{DIGEST[:16]}.json") is None
