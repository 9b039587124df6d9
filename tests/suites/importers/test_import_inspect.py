import json
import sys

import pytest

from giteval.suites.importers.peers import read_peer_file

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

ASKED = {"role": "user", "content": "Capital of Peru?", "source": "input"}
LOOKED = [
    {"role": "assistant", "content": "", "tool_calls": [{"id": "1", "function": "look", "arguments": {"q": "Peru"}}]},
    {"role": "tool", "content": "", "tool_call_id": "1", "error": {"type": "unknown", "message": "index is down"}},
    {"role": "user", "content": "Please go on."},
]


def sample(epoch, said, steps=(), **others):
    messages = [ASKED, *steps, {"role": "assistant", "content": said, "source": "generate"}]
    fields = {"input": ASKED["content"], "target": "Lima", "messages": messages, "output": {"completion": said}}
    return {"id": 1, "epoch": epoch, **fields, **others}


def log(*samples, scorers=({"name": "match"},)):
    return {"status": "success", "eval": {"task": "capitals", "scorers": scorers}, "samples": samples}


def read(bare, content, name="log.json"):
    bare.write(name, json.dumps(content))
    return read_peer_file(bare.folder / name, None, {})


def run(project, imported):
    [case] = imported.cases
    project.recorded({case["id"]: imported.answers}, cases=[case], criteria=[])
    return [row["verdict"] for row in project.json("show", "--case", case["id"])["rows"]]


def test_epochs_are_attempts_with_their_errors(project):
    failed = sample(3, "", error={"message": "KeyError('x')", "traceback": "..."}, messages=[ASKED], output={})
    imported = read(project, log(sample(2, "Lima is it"), failed, sample(1, "It is **lima**.", LOOKED)))
    assert run(project, imported) == ["pass", "fail", "fail"]
    attempts = project.attempts()
    [call] = [call for attempt in attempts for call in attempt.get("tool_calls") or ()]
    assert (call["name"], call["args"], call["error"]) == ("look", {"q": "Peru"}, "index is down")
    assert sum("KeyError('x')" in json.dumps(attempt) for attempt in attempts) == 1


@pytest.mark.parametrize(
    ("scorer", "others", "passes", "fails"),
    [
        ({"name": "includes", "options": {"ignore_case": False}}, {}, "Lima is it", "lima"),
        ({"name": "match", "options": {"location": "begin"}}, {}, '"Lima" is it', "It is Lima"),
        ({"name": "match", "options": {"numeric": True}}, {"target": "5"}, "It is 5.0", "It is 15"),
        ({"name": "choice"}, {"choices": ["Quito", "Lima"], "target": "B"}, "ANSWER: B", "ANSWER: A"),
    ],
)
def test_scorers_keep_their_meaning(project, scorer, others, passes, fails):
    imported = read(project, log(sample(1, passes, **others), sample(2, fails, **others), scorers=[scorer]))
    assert (imported.untranslated, run(project, imported)) == ([], ["pass", "fail"])


def test_every_form_of_a_log_gives_the_same(bare):
    samples = [sample(1, "Lima"), sample(2, "Quito")]
    whole = read(bare, log(*samples, scorers=[]))
    with zipfile.ZipFile(bare.folder / "log.eval", "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("header.json", json.dumps(log(scorers=[])))
        for item in samples:
            archive.writestr(f"samples/1_epoch_{item['epoch']}.json", json.dumps(item))
    bare.lines("log.jsonl", samples)
    bare.write(
        "log.csv", "id,epoch,input,target,output\n1,1,Capital of Peru?,Lima,Lima\n1,2,Capital of Peru?,Lima,Quito"
    )
    for name in ("log.eval", "log.jsonl", "log.csv"):
        imported = read_peer_file(bare.folder / name, None, {})
        assert imported.cases == whole.cases
        assert [(line["case"], line["answer"]) for line in imported.answers] == [("1", "Lima"), ("1", "Quito")]
    bare.write("cut.eval", (bare.folder / "log.eval").read_bytes()[:-30])
    assert "not a whole log" in bare.refused("import", "cut.eval", "--out", "suite.yaml")


def test_attachments_are_put_back_and_the_rest_is_listed(bare):
    def with_image(name, image, **others):
        return sample(
            1, "A dot", id=name, input=[{"role": "user", "content": [{"type": "image", "image": image}]}], **others
        )

    url = "data:image/png;base64,AAAA"
    kept = with_image("a", "attachment://1", attachments={"1": url}, sandbox={"type": "docker"})
    imported = read(bare, log(kept, with_image("b", "<base64-data-removed>"), scorers=[{"name": "mine"}]))
    assert [case["input"][0]["content"] for case in imported.cases] == [[{"type": "image", "image": url}]]
    for entry, word in zip(imported.untranslated, ("`mine`", "`sandbox`", "without its images"), strict=True):
        assert word in entry
