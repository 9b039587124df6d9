"""Masks neither end a replay nor let a value into its recording."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from giteval.execution.replay.markers import Concealer, matched, restored
from giteval.runtime.masking.personal.masking import DetailMasker
from giteval.runtime.masking.secrets import Masker
from support.replaying import parted
from support.server import chat

ANN, BOB = "ann.roth@posteo.de", "bob.lang@webmix.de"


def asking(shop, text, **keys):
    """The text comes from the environment, so that it is neither in the suite nor the project's own."""
    shop.edit("def answer(question):\n", "def answer(question):\n    question = open('../asked').read()\n")
    shop.project.write("../asked", text)
    shop.suite(["a"], attempts=1, **keys)


def is_stored(project, *texts):
    return any(text.encode() in data for data in project.files().values() for text in texts)


@pytest.mark.parametrize(
    ("value", "keys"),
    [
        (ANN, {}),
        ("+41796543210", {}),
        ("DE89370400440532013000", {}),
        ("sk-proj-Zk3Vb8Qw1Lm9Xc4Rt7Yp2Hs6", {}),
        ("Nightingale", {"redact": ["Nightingale"]}),
        ("EMP-48213", {"redact": [r"EMP-\d+"]}),
    ],
)
def test_the_real_value_goes_back_into_the_reply_from_the_attempts_own_request(shop, value, keys):
    asking(shop, f"Call me on {value}", **keys)
    shop.accept()
    ran = shop.replay()
    assert (ran["sent"], parted(ran), shop.project.calls()) == (0, [], [value, value])
    assert not is_stored(shop.project, value[-8:])


def test_another_value_behind_the_same_mask_is_the_one_that_goes_back(shop):
    asking(shop, f"I am {ANN}")
    shop.accept()
    shop.project.write("../asked", f"I am {BOB}")
    assert (shop.replay()["sent"], shop.project.calls()) == (0, [ANN, BOB])


def test_a_reply_that_names_one_of_two_lookalikes_is_asked_for_again(shop):
    asking(shop, f"Not {ANN} but {BOB}")
    shop.accept()
    ran = shop.replay()
    assert (ran["sent"], parted(ran), shop.project.calls()) == (2, [(1, "masked")], [BOB, BOB])
    assert not is_stored(shop.project, "posteo", "webmix")


def test_a_value_that_the_model_made_up_is_not_taken_for_its_lookalike_in_the_request(shop):
    asking(shop, f"I am {ANN}", criteria=[{"check": "python", "value": "agent.py:names_bob"}])
    shop.edit("def finish", "def names_bob(answer):\n    return answer.split()[-1].startswith('bob')\n\ndef finish")
    shop.model.says = lambda order: f"Write to {BOB}"
    shop.accept()
    assert parted(shop.replay()) == [(1, "masked")]


@pytest.mark.parametrize(("then", "now"), [((ANN, ANN), (ANN, BOB)), ((ANN, BOB), (ANN, ANN))])
def test_values_that_were_equal_must_still_be_and_so_must_those_that_differed(shop, then, now):
    asking(shop, "Is {} the same as {} today".format(*then))
    shop.accept()
    shop.project.write("../asked", "Is {} the same as {} today".format(*now))
    assert shop.replay()["sent"] == 2


def test_a_reply_that_spells_a_masked_value_again_in_tokens_is_not_kept(shop):
    asking(shop, f"I am {ANN}")
    reply = chat(f"Done, {ANN}")
    reply["choices"][0]["logprobs"] = {"content": [{"token": token} for token in ("ann", ".roth", "@", "posteo")]}
    shop.server.script = lambda request: reply
    shop.accept()
    assert not is_stored(shop.project, "posteo")


def test_no_credential_in_a_request_is_stored(shop):
    server = {"url": "https://mcp.example", "authorization_token": "plainword", "headers": {"X-Team": "hush-hush"}}
    shop.edit('"model": "scripted"', f'"model": "scripted", "mcp_servers": [{server}]')
    shop.edit("/chat/completions", "/chat/completions?tenant=acme-private")
    shop.edit('f"RESULT: {order} has left"', 'json.dumps({"login": json.dumps({"pin": 4821, "password": "tulip"})})')
    shop.accept()
    recorded = json.dumps(shop.project.records("traffic"))
    assert [word for word in ("plainword", "hush", "acme", "4821", "tulip", "127.0.0.1") if word in recorded] == []
    assert shop.replay()["sent"] == 0


WORDS = st.sampled_from(
    [ANN, BOB, "josé.ruiz@posteo.de", "+41 79 654 32 10", "x", "f0", " ", "\n", '"', "\\", "😀", "ref"]
)
TEXTS = st.lists(WORDS, max_size=6).map(" ".join)
VALUES = st.recursive(
    TEXTS | st.integers(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "phone", "password"]), inner)
        | inner.map(json.dumps)
    ),
    max_leaves=6,
)


@given(VALUES, st.booleans())
def test_any_request_fits_its_own_recording_and_comes_back_whole(value, ensure_ascii):
    masker = Masker(details=DetailMasker())
    text = json.dumps({"body": value}, ensure_ascii=ensure_ascii)
    stored = Concealer(masker).request(text)
    assert not any(word in stored for word in ("posteo", "webmix", "654 32"))
    assert restored(stored, matched([stored], [text], {}, masker.redaction)) == text
    assert matched([stored], [text + " "], {}, masker.redaction) is None
