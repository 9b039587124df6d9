"""Makes the files in COMMIT/ with the release itself: `python tests/compatibility/freeze.py COMMIT RELEASE/src`.

RELEASE is a checkout of that commit, which needs an entry in `fixture.RELEASES` and in `probes.PROBES`.
Never run this to make a test pass: the files stand for what users have.
"""

import contextlib
import importlib
import json
import os
import sys
import tempfile
from pathlib import Path


def isolate(home, source):
    (home / ".gitconfig").write_text("[user]\nname = Test Model\nemail = test@example.invalid\n")
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(home), GIT_CONFIG_NOSYSTEM="1", PYTHONPATH=str(source))
    # The release's own `support` package knows how to call the release, but its `compatibility` lacks its history.
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    importlib.import_module("compatibility")
    sys.path[:1] = [str(source), str(source.parent / "tests")]


def built_in_checks():
    try:
        from giteval.judging.registry import BUILT_IN
    except ModuleNotFoundError:  # In a820781.
        from giteval.judging.checks import BUILT_IN
    return BUILT_IN


def freeze(commit, source, scratch):
    import giteval
    from compatibility import fixture, probes, surface
    from giteval.execution.replies.reading import REPLY_KEYS
    from giteval.store.layout import KINDS
    from support.project import Project
    from support.server import Server

    def assert_portable(text):
        local = (scratch, source.parent, sys.prefix, sys.base_prefix + "/", Path(__file__).resolve().parents[2])
        assert [str(name) for name in (*local, server.url) if str(name) in text] == []

    def save(name, value):
        text = json.dumps(value, indent=1) + "\n"
        assert_portable(text)
        (release.folder / f"{name}.json").write_text(text, encoding="utf-8")

    release, asked = fixture.RELEASES[commit], probes.PROBES[commit]
    assert Path(giteval.__file__).is_relative_to(source)
    assert set(asked.checks) == set(built_in_checks())
    assert {*asked.reply, *asked.replies_with_calls} == set(REPLY_KEYS)
    release.folder.mkdir(exist_ok=True)
    with Server() as server:
        server.script = fixture.scripted_judge
        os.environ.update(fixture.judge_environment(server))
        origin, project = Project(scratch / "origin.git"), Project(scratch / "project")
        Project(scratch).git("init", "-q", "--bare", "-b", "main", origin.folder)
        Project(scratch).git("init", "-q", "-b", "main", project.folder)
        project.git("remote", "add", "origin", origin.folder)
        runs = release.history.make(project)
        project.git("push", "-q", "--tags", "origin", "main")
        assert all(project.records(kind.model_fields["kind"].default) for kind in KINDS)
        assert_portable(origin.git("log", "--patch", "--text", "--all") + origin.git("tag", "-n99"))
        origin.git("bundle", "create", release.bundle, "HEAD", "--branches", "--tags")
        save("runs", runs)

        reader = release.check_out(scratch / "reader")
        for command, lines in release.history.readings(runs).items():
            save(command, {line: reader.json(*line.split(), code=None) for line in lines})

        parts = {}
        for name, describe in surface.PARTS.items():
            clone = release.check_out(scratch / name)
            with contextlib.chdir(clone.folder):
                parts[name] = describe(clone).as_json()
        save("surface", parts)


if __name__ == "__main__":
    commit, source = sys.argv[1], Path(sys.argv[2]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        isolate(Path(folder), source)
        freeze(commit, source, Path(folder).resolve())
