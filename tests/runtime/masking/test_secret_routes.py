"""The ways in which a secret travels, and what a `redact` pattern must leave alone."""

from base64 import b64decode, b64encode, urlsafe_b64encode

import pytest
import yaml

from giteval.execution.masking import masked_fields, masked_trace
from giteval.records.definitions import Agent, Case
from giteval.records.runs import Trace
from giteval.runtime.masking import redaction, secrets
from giteval.runtime.masking.redaction import with_literals
from giteval.runtime.masking.secret_shapes import disguise
from giteval.runtime.masking.secrets import Masker, add_remote_secrets
from giteval.suites.cases.attachments import AttachmentReader
from giteval.suites.cases.labels import read_gold
from giteval.suites.files.tables import ReadOptions
from giteval.suites.loader import load_suite

BODY = "Zq81" + "mT5vLw0RbN3kYp7Hc2Jd"
EVERYTHING = [r"\w+"]


def load(folder, **keys):
    suite = {"suite": "s", "agent": {"command": ["true"]}, "criteria": [{"check": "contains", "value": "a"}]}
    (folder / "suite.yaml").write_text(yaml.safe_dump(suite | {"cases": [{"id": "a", "input": "a"}]} | keys))
    return load_suite(folder / "suite.yaml")


@pytest.mark.parametrize(
    "settings",
    [
        {"command": ["ask", "--token", BODY]},
        {"command": ["ask", f"--api-key={BODY}"]},
        {"command": ["ask", "--db-password", BODY]},
        {"command": ["curl", "-u", f"me:{BODY}"]},
        {"command": ["curl", "-H", f"X-Service-Token: {BODY}"]},
        {"command": ["sh", "-c", f"ask --github-token {BODY}"]},
        {"command": ["env", f"ACME_TOKEN={BODY}", "ask"]},
        {"http": {"url": "http://127.0.0.1", "headers": {"X-App-Key": BODY}}},
        {"http": {"url": "http://127.0.0.1", "request": {"serviceToken": BODY}}},
        {"api_base": f"http://me:{BODY}@127.0.0.1"},
    ],
)
def test_a_credential_in_settings_is_masked_there_and_wherever_it_is_repeated(settings):
    masker = Masker()
    stored = masker.record(Agent(type="command", settings=settings)).settings
    assert BODY not in str(stored)
    assert len(str(stored)) == len(str(settings))
    masker.learn(settings)
    assert BODY not in masker.text(f"no such user: {BODY}")


@pytest.mark.parametrize(
    "settings",
    [
        {"command": ["ask", "--max-tokens", "100", "--token-file", "a1/b2/token", "--key", "name", "--password", "-v"]},
        {"command": ["ask", "--token", "${ACME}", "--no-password", "agent.py", "-u", "agent.py"]},
        {"http": {"headers": {"Idempotency-Key": "abc123456", "X-Key": "${ACME}"}, "request": {"api_key": "EMPTY"}}},
        {"eos_token": "<|end|>", "next_page_token": "abc1234567", "password": {"type": "string"}},
    ],
)
def test_ordinary_settings_are_stored_as_they_are(settings):
    assert Masker().record(Agent(type="command", settings=settings)).settings == settings


@pytest.mark.parametrize("encode", [b64encode, urlsafe_b64encode])
@pytest.mark.parametrize("before", ["", "a", "ab", "abc"])
@pytest.mark.parametrize("after", ["", "z", "zz"])
def test_a_variable_is_found_at_any_place_in_base64(monkeypatch, encode, before, after):
    monkeypatch.setenv("ACME_TOKEN", BODY + "???>>>")
    masked = Masker().text(encode(f"{before}{BODY}???>>>{after}".encode()).decode())
    assert BODY[8:14].encode() not in b64decode(masked, altchars=b"-_")


def test_basic_credentials_are_told_from_prose():
    assert Masker().text("sent Basic " + b64encode(b"me:hunter2").decode()) == "sent Basic xXX0xXXxxXXxXx=="
    assert Masker().text("a basic understanding") == "a basic understanding"


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ({"password": "dog"}, {"password": "xxx"}),
        ({"newPassword": "k9"}, {"newPassword": "x0"}),
        ({"password": 1234, "pin": 4321}, {"password": "0000", "pin": "0000"}),
        ({"passphrase": ["so it is"]}, {"passphrase": ["xx xx xx"]}),
        ('{"password": "so it"}', '{"password": "xx xx"}'),
        ({"token": "the", "pwd": "/srv", "password": True, "passes": 3}, None),
    ],
)
def test_a_tools_argument_is_masked_by_its_name(written, stored):
    assert Masker().json(written) == (stored or written)


def test_a_short_password_in_a_case_is_test_data():
    case = Case(id="a", input={"password": "1234"}, attempts=1, passes=1, criteria=[])
    assert Masker().record(case) == case


def test_a_variable_in_a_credentials_place_is_masked_whatever_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAIN", BODY)
    monkeypatch.setenv("WHERE", "some-long-folder")
    masker = load(tmp_path, agent={"http": {"url": "http://127.0.0.1/${WHERE}?key=${PLAIN}"}}).masker
    assert masker.text(f"some-long-folder {BODY}") == "some-long-folder " + disguise(BODY)


def test_a_workers_secret_is_masked_on_the_driver(monkeypatch):
    monkeypatch.setattr(secrets, "_remote_secrets", {})
    driver = Masker()
    with monkeypatch.context() as worker:
        worker.setenv("WORKER_KEY", BODY)
        add_remote_secrets(Masker().secrets_in({"answer": BODY}))
    driver.refresh()
    assert driver.text(BODY) == disguise(BODY)


def test_a_pattern_leaves_the_structure_of_attempts_and_traces():
    masker = Masker(EVERYTHING)
    fields = {"outcome": "answered", "answer": "hi", "contexts": [{"text": "hi"}], "trace_summary": {"tool": 1}}
    assert masked_fields(masker, fields) == fields | {"answer": "xx", "contexts": [{"text": "xx"}]}
    trace = {"steps": [{"kind": "tool", "name": "hi", "input": "hi"}], "stop_reason": "finished", "cut": False}
    stored = Trace(**masked_trace(masker, trace))
    assert (stored.stop_reason, stored.steps[0].kind, stored.steps[0].input) == ("finished", "tool", "xx")


def test_a_pattern_leaves_the_judge_the_link_and_itself(tmp_path):
    keys = {"judge": {"model": "openai/j", "api_key_env": "K"}, "trace_url": "https://host/{trace_id}"}
    suite = load(tmp_path, redact=EVERYTHING, **keys)
    assert suite.problems == []
    assert suite.definitions.judge == load(tmp_path, **keys).definitions.judge
    assert suite.definitions.suite.trace_url == "https://xxxx/{trace_id}"
    assert suite.definitions.suite.redact == EVERYTHING


def test_a_pattern_leaves_the_columns_of_a_gold_set(tmp_path):
    (tmp_path / "gold.jsonl").write_text('{"input": "hi", "answer": "no", "label": "pass", "contexts": ["so"]}\n')
    [row] = read_gold(
        tmp_path / "gold.jsonl", ReadOptions(None, None, {}), Masker(EVERYTHING), [], AttachmentReader(tmp_path)
    )
    assert (row.input, row.answer, row.label, row.contexts[0].text) == ("xx", "xx", "pass", "xx")


@pytest.mark.parametrize(
    "pattern",
    [
        r"say\s+[Hh]unter2",
        "hunter2.",
        "(say|tell) hunter2",
        "hunter2",
        r"hunter2\.x",
        "(?i)HUNTER2",
        r"\bhunter2\b",
        r"hunter2|A-\d+",
        "(?:hunter2|other)",
    ],
)
def test_a_literal_pattern_is_not_spelt_out_and_goes_on_working(pattern):
    stored = Masker([pattern]).stored_patterns([pattern])
    text = "say hunter2.x, hunter22, Hunter2, other or A-17"
    assert "hunter" not in str(stored).lower()
    assert Masker(with_literals(stored, [pattern])).text(text) == Masker([pattern]).text(text) != text
    assert Masker(stored).text(text) == disguise(text, keep_prefix=False)


@pytest.mark.parametrize("pattern", [r"ACME-\S+", r"&token=(?P<secret>\w+)", r"[a|b]+", r"secret.*", r"(ab|cd)-\d"])
def test_any_other_pattern_is_stored_as_it_is(pattern):
    assert Masker([pattern]).stored_patterns([pattern]) == [pattern]


def test_a_stored_pattern_that_its_own_mask_broke_still_loads():
    assert Masker([r"xxxxx=\x+", r"A-\d"]).text("A-7") == "F-0"


def test_a_pattern_that_runs_out_of_time_masks_the_whole_text(tmp_path, monkeypatch):
    monkeypatch.setattr(redaction, "_SECONDS", 0.01)
    endless = "(x|xx)+$"
    masked = masked_fields(Masker([endless]), {"answer": "x" * 80 + "! hush"})
    assert masked["answer"] == "x" * 80 + "! xxxx"
    assert "took too long" in masked["notes"][0]
    [problem] = load(tmp_path, redact=[endless], description="x" * 80 + "!").problems
    assert "takes too long" in problem.message
