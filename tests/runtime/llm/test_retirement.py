import re
from datetime import date

from giteval import model_names
from giteval.runtime.llm.retirement import retirement_notices
from support.project import ROOT

SUGGESTED = {model_names.SMALL_MODEL, model_names.LARGE_MODEL, model_names.JUDGE_MODEL}


def test_a_model_is_named_from_ninety_days_before_it_retires():
    def said(day):
        return " ".join(retirement_notices(["openai/gpt-4o-mini", "openai/unknown"], date.fromisoformat(day)))

    assert said("2025-01-01") == ""
    assert "gpt-4o-mini will be retired on" in said("2026-12-26")
    assert "gpt-4o-mini was retired on" in said("2030-01-01")


def test_check_warns_of_a_retired_model(project):
    project.agent()
    project.suite(agent={"python": "agent.py:answer", "models": {"reason": "deepseek/deepseek-chat"}})
    assert "deepseek/deepseek-chat was retired" in " ".join(project.json("check", "suite.yaml")["notices"])


def test_the_manual_and_the_examples_name_only_the_suggested_models():
    files = [ROOT / "README.md", *(p for top in ("docs", "examples", "templates") for p in (ROOT / top).rglob("*"))]
    text = " ".join(path.read_text() for path in files if path.suffix in (".md", ".yaml", ".yml", ".py"))
    assert set(re.findall(r"(?:openai/gpt|deepseek/deepseek)[\w.-]*\w", text)) == SUGGESTED
    assert not list(retirement_notices(SUGGESTED, date(2026, 12, 26)))
