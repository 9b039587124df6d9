from support.server import verdict

SECRET = "Zq81" + "mT5vLw0RbN3kYp7Hc2Jd"


def test_a_model_that_held_a_secret_is_given_again_to_resume(project):
    project.agent("def answer(q, session):\n    log(session.models['main'])\n    raise ConnectionError")
    project.suite(agent={"python": "agent.py:answer", "models": {"main": "x"}}, policy={"replacements": 0})
    model = f"main=https://user:{SECRET}@models.invalid/v1"
    project.run("--model", model, code=3)
    assert "--model main=" in project.refused("resume", "latest")
    project.json("resume", "latest", "--model", model, code=3)
    assert [SECRET in call for call in project.calls()] == [True, True]
    assert not any(SECRET.encode() in data for data in project.files().values())


def test_a_pattern_for_digits_masks_a_judges_reason_and_not_its_score(project, server):
    server.in_turn(verdict(0.75, "It names order 4711."))
    project.recorded(
        {"a": ["yes"]}, judge=server.judge(), criteria=[{"judge": "Good."}], redact=[r"(?<=\.)75|\b4711\b"]
    )
    assert [(j["score"], j["reason"]) for j in project.records("judgment")] == [(0.75, "It names order 0000.")]


def test_gold_that_changed_behind_its_mask_makes_a_run_stale(project):
    def suite(order):
        project.suite([{"id": "a", "input": "ACME-11111111", "expected": order}], redact=[r"ACME-\d{8}"])

    project.agent("def answer(q): return q")
    suite("ACME-11111111")
    project.run(code=0)
    project.json("baseline", "set", "latest")
    suite("ACME-22222222")
    assert "masked" in project.json("gate", code=3)["reasons"][0]
