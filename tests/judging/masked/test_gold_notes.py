"""Where the digests of masked gold are kept."""

import sys

import pytest

from giteval.judging.masked.written import _note_file, _read_note


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have their own folder")
def test_on_linux_they_are_in_the_xdg_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert _note_file("r") == tmp_path / ".cache/giteval/gold/r.json"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert _note_file("r") == tmp_path / "xdg/giteval/gold/r.json"


def test_a_note_that_an_earlier_release_left_on_another_system_is_read(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name, **_: tmp_path / "Library/Caches" / name)
    (folder := tmp_path / ".cache/giteval/gold").mkdir(parents=True)
    (folder / "r.json").write_text('{"c1": {"expected": "abc"}}')
    assert _read_note("r") == {"c1": {"expected": "abc"}}
    assert _read_note("other") == {}
