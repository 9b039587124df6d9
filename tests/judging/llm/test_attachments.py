"""A judge gets a case's attachments as parts, or leaves it pending."""

import base64
import json

import pytest

from giteval.analysis.sample import Sample
from giteval.judging.metrics.local import LocalGrader
from giteval.judging.outcomes import Pending
from giteval.records.definitions import LocalJudge
from giteval.runtime.background import on_loop
from giteval.runtime.llm.client import Endpoint, complete
from giteval.runtime.messages.attached import Attached
from support.media import PDF, asking, b64, image_part, parts_sent, png, text_sent, url, wav
from support.project import by_id
from support.providers import serve_models
from support.server import chat, error, verdict, winner

PNG, WAV = png(side=200), wav()
RUBRIC = [{"id": "good", "judge": "It is right."}]
FORMS = {
    "value": (url(PNG), PNG),
    "mapping": ({"question": "What is it?", "photo": url(PNG)}, PNG),
    "bare": ({"question": "What is it?", "photo": b64(PNG)}, PNG),
    "lines": ({"photo": "data:image/png;base64," + base64.encodebytes(PNG).decode()}, PNG),
    "markdown": (f"What is ![this]({url(PNG)})?", PNG),
    "image_url": (asking(image_part(PNG)), PNG),
    "input_audio": (asking({"type": "input_audio", "input_audio": {"data": b64(WAV), "format": "wav"}}), WAV),
    "file": (asking({"type": "file", "file": {"filename": "a.pdf", "file_data": url(PDF, "application/pdf")}}), PDF),
    "input_image": (asking({"type": "input_image", "image_url": url(PNG)}), PNG),
    "input_file": (asking({"type": "input_file", "filename": "a.pdf", "file_data": b64(PDF)}), PDF),
    "anthropic": (asking({"type": "image", "source": {"type": "base64", "data": b64(PNG)}}), PNG),
    "gemini": ([{"role": "user", "parts": [{"inline_data": {"data": base64.urlsafe_b64encode(PNG).decode()}}]}], PNG),
    "ollama": ([{"role": "user", "content": "What is it?", "images": [b64(PNG)]}], PNG),
    "langchain": (asking({"type": "audio", "base64": b64(WAV), "mime_type": "audio/wav"}), WAV),
    "vercel": (asking({"type": "file", "mediaType": "image/png", "url": url(PNG)}), PNG),
    "inspect": (asking({"type": "image", "image": url(PNG)}), PNG),
    "inspect_path": (asking({"type": "image", "image": "a.png"}), PNG),
    "whole": ({"file": "a.png"}, PNG),
    "beside": ({"file": "a.png", "question": "What is it?"}, PNG),
    "nested": ({"question": "What is it?", "photos": [{"file": "a.png"}]}, PNG),
    "part": (asking({"file": "a.png"}), PNG),
}


def judged(project, server, inputs, judge=None, **keys):
    project.write("a.png", PNG)
    project.agent("def answer(question):\n    return 'A cat.'")
    cases = [{"id": name, "input": value} for name, value in inputs.items()]
    project.lines("cases.jsonl", cases)
    project.suite("cases.jsonl", **{"judge": server.judge(**judge or {}), "criteria": RUBRIC, **keys})
    return project.run()


def reasons(project):
    return " ".join(judgment["reason"] for judgment in project.records("judgment"))


def test_a_model_and_a_judge_get_each_form_as_a_part_and_the_store_has_it_once(project, server):
    server.script = lambda request: verdict(1) if "Rubric" in text_sent(request) else chat("A cat.")
    agent = {"model": "openai/scripted", "api_base": f"{server.url}/v1"}
    keys = {"agent": agent, "attempts": 2, "policy": {"concurrency": 1}, "redact": [r"[a-f]\d"]}
    result = judged(project, server, {name: value for name, (value, _) in FORMS.items()}, **keys)

    assert {case["passes"] for case in result["cases"]} == {2}
    of_judge = [request for request in server.requests if "Rubric" in text_sent(request)]
    of_agent = [request for request in server.requests if request not in of_judge]
    assert sorted(map(parts_sent, of_agent)) == sorted([content] for _, content in [*FORMS.values()] * 2)
    # Forms that come to the same question share a call.
    assert {tuple(parts_sent(request)) for request in of_judge} == {(PNG,), (WAV,), (PDF,)}
    assert max(len(text_sent(request)) for request in server.requests) < 2000
    holders = [path for path, data in project.files().items() if b64(PNG)[5000:5100].encode() in data]
    assert [path.parent.name for path in holders] == ["attachments"]
    assert len(project.records("attachment")) == 3
    project.json("verify")
    assert len(project.cli("show", "--case", "anthropic", "--json").out) < 10_000


@pytest.mark.parametrize(
    ("judge", "part", "said"),
    [
        ({"model": "openai/gpt-3.5-turbo"}, image_part(png()), "takes no image input"),
        ({"model": "openai/gpt-4o"}, {"type": "audio", "base64": b64(WAV)}, "takes no audio input"),
        ({}, {"type": "image_url", "image_url": {"url": "https://example.com/a"}}, "refers to https://example.com/a"),
        ({}, {"type": "input_file", "file_id": "file-abc123456789"}, "only refers to file-abc123456789"),
        ({}, {"type": "image_url", "image_url": {"url": url(b"<svg/>", "image/svg+xml")}}, "is no image, sound or"),
    ],
)
def test_a_judge_is_not_asked_about_what_it_could_not_see(project, server, judge, part, said):
    result = by_id(judged(project, server, {"a": asking(part), "text": "What is a cat?"}, judge))

    assert (result["a"]["verdict"], result["text"]["verdict"], len(server.requests)) == ("pending", "pass", 1)
    assert said in reasons(project)
    assert "giteval review" in reasons(project)


def test_the_local_judge_leaves_it_pending():
    grader = LocalGrader(LocalJudge(revision="0", recipe=1))
    sample = Sample.outside_a_run(Attached().labelled(asking(image_part(PNG))), ["A cat."], "A cat.", None)

    assert not grader.requests(sample)
    assert isinstance(grade := grader.grade(sample, []), Pending)
    assert "reads only text" in grade.reason


def test_a_fallback_that_sees_decides_and_the_list_can_be_corrected(project, server):
    blind = {"model": "openai/gpt-3.5-turbo"}
    fallback = {"model": "openai/scripted", "api_base": f"{server.url}/v1"}
    corrected = {"params": {"model_info": {"supports_vision": True}}}
    for judge in (blind | {"fallback": fallback}, blind | corrected):
        assert judged(project, server, {"a": {"file": "a.png"}}, judge)["cases"][0]["passes"] == 1

    assert [request.body["model"] for request in server.requests] == ["scripted", "gpt-3.5-turbo"]
    assert "model_info" not in server.requests[1].body


def test_a_part_that_litellm_drops_or_a_provider_refuses_leaves_it_pending(project, server, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "unused")
    dropping = {"model": "deepseek/scripted", "concurrency": 1, "params": {"drop_params": True}}
    result = judged(project, server, {"a": asking({"file": "a.png"}), "b": {"file": "a.png"}}, dropping)
    assert [case["verdict"] for case in result["cases"]] == ["pending"] * 2
    assert (list(map(parts_sent, server.requests)), "litellm left" in reasons(project)) == ([[]], True)

    server.script = lambda request: error(400, message=f"cannot read {url(PNG)}")
    assert judged(project, server, {"a": {"file": "a.png"}})["cases"][0]["verdict"] == "pending"
    assert "Name a judge that takes them" in reasons(project)
    assert b64(PNG)[:100] not in reasons(project)


@pytest.mark.parametrize("model", ["anthropic/scripted", "gemini/scripted", "openai/responses/scripted"])
def test_a_part_that_litellm_translates_counts_as_sent(server, monkeypatch, model):
    serve_models(server, monkeypatch)
    messages = asking({"type": "text", "text": "Q-a:"}, image_part(png()))
    assert on_loop(complete(Endpoint(model, server.url), messages, {}, 60)).result().text
    assert b64(png()) in json.dumps(server.requests[0].body)


def test_new_bytes_are_judged_anew_and_a_new_name_is_not(project, server):
    judged(project, server, {"a": {"file": "a.png"}})
    project.json("baseline", "set", "latest", "--allow-uncalibrated")
    gate = ["gate", "latest", "--allow-uncalibrated"]
    project.write("moved/b.png", PNG)
    judged(project, server, {"a": {"file": "moved/b.png"}})
    assert (len(server.requests), project.json(*gate)["verdict"]) == (1, "no_change")

    project.write("moved/b.png", png(1))
    assert "case a (input) was edited" in " ".join(project.cli(*gate).out.split())
    project.run()
    assert parts_sent(server.requests[1]) == [png(1)]
    assert project.json(*gate, code=3)["comparable"] is False


def test_an_image_in_an_answer_goes_as_a_part_and_one_in_a_context_is_left_out(project, server):
    reply = {"answer": f"Here: {url(png(1))}", "contexts": [f'<img src="{url(PNG)}">']}
    project.recorded({"a": [reply]}, judge=server.judge(), criteria=RUBRIC)

    [request] = server.requests
    assert (parts_sent(request), "base64" in text_sent(request)) == ([png(1)], False)


def test_calibration_shows_the_judge_the_files_beside_its_gold(project, server):
    project.agent()
    project.suite(judge=server.judge(), criteria=RUBRIC)
    project.write("gold/a.png", png())
    row = {"input": {"file": "a.png"}, "answer": "x", "answer_a": "x", "answer_b": "y"}
    project.lines("gold/verdicts.jsonl", [row | {"label": "pass"}])
    project.lines("gold/choices.jsonl", [row | {"label": "A", "input": url(png())}])
    project.json("calibrate", "suite.yaml", "--criterion", "good", "--gold", "gold/verdicts.jsonl", code=None)
    server.script = lambda request: winner("A")
    project.json("calibrate", "suite.yaml", "--prefer", "Better.", "--gold", "gold/choices.jsonl", code=None)

    assert list(map(parts_sent, server.requests)) == [[png()]] * 3
    assert b64(png()) not in json.dumps(project.records("calibration") + project.records("call"))
    assert project.store_repo.git("status", "--porcelain") == ""
