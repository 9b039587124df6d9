import pytest

from giteval.engine.maskers import masker_for
from giteval.store import catalog
from giteval.store.location import find_store

VALUE = "plain words that nobody would take for a key"
USER = {"model": "openai/user", "api_key_env": "FOR_THE_USER", "goal": "Ask."}


@pytest.mark.parametrize(
    ("variable", "agent", "case"),
    [
        ("FOR_THE_USER", {}, {"simulated_user": USER}),
        ("FOR_THE_TOOL", {"params": {"search_token": "${FOR_THE_TOOL}"}}, {}),
    ],
)
def test_a_stored_run_masks_the_variables_that_its_suite_did(project, monkeypatch, variable, agent, case):
    monkeypatch.setenv(variable, VALUE)
    project.lines(
        "answers.jsonl", [{"case": "a", "turns": [{"answer": VALUE}]} if case else {"case": "a", "answer": VALUE}]
    )
    project.suite([{"id": "a", "input": "a", "expected": "a", **case}], agent={"recorded": "answers.jsonl", **agent})
    run = project.run()["run"]
    assert VALUE not in str(project.attempts())
    assert VALUE not in masker_for(catalog.open_run(find_store(project.store), run)).text(f"It said {VALUE}.")
