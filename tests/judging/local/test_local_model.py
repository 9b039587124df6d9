"""The local judge's real model: `make test-models`."""

from importlib import import_module

import pytest

from benchmarks.common import read_lines
from benchmarks.local_judge import MODEL_LABELLED, assessed, passes
from giteval.judging.local.correctness import assess
from giteval.judging.local.nli import DEFAULT_MODEL, DEFAULT_REVISION, Nli

pytestmark = pytest.mark.models
PAIR = "The novel is by Mary Shelley.", "Shelley wrote a famous book."


@pytest.fixture(scope="module")
def nli():
    return Nli.load(DEFAULT_MODEL, DEFAULT_REVISION)


@pytest.mark.parametrize("kind", ["paraphrase", "negation", "changed number", "hedge", "no answer"])
def test_nine_in_ten_model_labelled_answers_are_judged_as_labelled(nli, kind):
    rows = assessed(nli, [row for row in read_lines(MODEL_LABELLED) if row["kind"] == kind])
    assert all(row["found"].score is not None for row in rows)
    assert sum(passes(row) == (kind == "paraphrase") for row in rows) >= 0.9 * len(rows) > 0


@pytest.mark.parametrize("sentences", [150, 5000])
def test_an_answer_beyond_the_window_is_pending(nli, sentences):
    found = assess(nli, "Which river?", "The Seine. " + "It is long. " * sentences, ["Seine"])
    assert found.score is None
    assert "window is 512 tokens" in found.reason


def test_the_result_is_that_of_plain_transformers_on_any_number_of_threads(nli):
    torch, transformers = import_module("torch"), import_module("transformers")
    classify = transformers.pipeline(
        "text-classification", DEFAULT_MODEL, revision=DEFAULT_REVISION, dtype=torch.float32, device="cpu"
    )
    chances = {row["label"]: row["score"] for row in classify({"text": PAIR[0], "text_pair": PAIR[1]}, top_k=None)}
    found = nli.infer(*PAIR)
    assert found.entailment == pytest.approx(chances["entailment"], abs=0.001)
    assert found.contradiction == pytest.approx(chances["contradiction"], abs=0.001)
    torch.set_num_threads(3)
    assert nli.infer(*PAIR) == found
    assert torch.get_num_threads() == 3
