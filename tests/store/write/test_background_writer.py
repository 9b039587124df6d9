import errno
import os
import shutil

import pytest

from giteval.store import store as store_module
from giteval.store.store import Store

FILES = {f"runs/r/attempts/{number}.json": b'{"n": %d}' % number for number in range(750)}
LAST = list(FILES)[-1]


@pytest.fixture
def store(project):
    return Store(project.store)


def add(store, files):
    for path, data in files.items():
        store.add(path, data)


def on_disk(store):
    return {f"runs/r/attempts/{file.name}": file.read_bytes() for file in (store.root / "runs/r/attempts").iterdir()}


def test_records_on_their_way_are_read_and_become_files_with_backups_before_a_durable_one(store):
    with store.in_bulk():
        add(store, FILES)
        assert (LAST in on_disk(store), store.read_file(LAST)) == (False, FILES[LAST])
        store.add("runs/r/seal/s.json", b"{}", durable=True)
        assert on_disk(store) == FILES
    backups = Store(store.root).backups
    assert {path: backups.read(path) for path in FILES} == FILES
    assert os.listdir(store.root / ".work/tmp") == []


def test_an_interruption_leaves_every_record_as_a_file(store):
    def interrupted():
        with store.in_bulk():
            add(store, FILES)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert on_disk(store) == FILES


@pytest.mark.parametrize("python", [None, "no-such-python"])
def test_what_the_other_process_cannot_write_fails_here_and_is_written_later(store, monkeypatch, python):
    def no_room(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    if python:
        monkeypatch.setattr("sys.executable", python)
    with store.in_bulk():
        add(store, dict(list(FILES.items())[:400]))
        shutil.rmtree(store.root / ".work/tmp")
        with monkeypatch.context() as patch:
            patch.setattr(store_module, "write_whole", no_room)
            with pytest.raises(OSError, match="No space"):
                store.flush()
        add(store, FILES)
    assert on_disk(store) == FILES
