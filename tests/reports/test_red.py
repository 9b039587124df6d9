"""A red names its cases, and says what to do, in plain words."""

import json
import re

from markupsafe import Markup


def accept(project, answers, **keys):
    project.recorded(answers, **keys)
    project.json("baseline", "set", "latest")


def outputs(project, run, code):
    ended = project.cli("gate", run, "--markdown", "../comment.md")
    assert ended.code == code
    project.json("report")
    page = Markup(project.read(f"giteval-report/runs/{run}/compare.html")).striptags()
    return ended.out, project.read("../comment.md"), page


def test_a_fall_that_flips_no_case_still_names_those_that_lost_most(project):
    cases = [f"c{number:02}" for number in range(21)]
    accept(project, {case: ["yes"] * 10 for case in cases}, passes=5)
    lost = dict.fromkeys(cases, 1) | {"c17": 4, "c05": 3}
    run = project.recorded({case: ["yes"] * (10 - n) + [f"no {case}"] * n for case, n in lost.items()}, passes=5)["run"]
    for text in outputs(project, run, 1):
        worse = text.partition("Got worse")[2]
        assert list(dict.fromkeys(re.findall(r"c\d\d", worse)))[:3] == ["c17", "c05", "c00"]
        assert all(part in worse for part in ("ok 10 of 10 → 6 of 10: ", "no c17", "yes", "part of the fall"))
        assert re.search(r"ok\W*210 of 210\W*184 of 210\W*21 cases: c17, c05", text)
        assert "within noise" not in text
    gate = project.json("gate", run, code=1)
    assert (gate["flips"], gate["worse"][0]["case"], gate["criteria"][0]["worse"][:2]) == ([], "c17", ["c17", "c05"])
    assert f"Next: `giteval show {run[-6:]} --case c17`" in project.cli("gate").out.partition("\n\n")[0]


def test_on_a_green_run_flips_that_are_noise_are_one_line(project):
    accept(project, {"a": ["yes"] * 10, "b": ["yes"] * 8 + ["no"] * 2})
    run = project.recorded({"a": ["yes"] * 8 + ["no"] * 2, "b": ["yes"] * 9 + ["no"]})["run"]
    for text in outputs(project, run, 0):
        assert ("2 cases flipped within noise: 1 to fail and 1 to pass." in text, "Got worse" in text) == (True, False)
    assert "PASS → FAIL a 10/10 → 8/10" in project.cli("gate", "--all").out


def test_a_broken_limit_and_a_floor_name_cases_too(project):
    def costing(**costs):
        return {case: [{"answer": "yes", "cost": cost}] * 6 for case, cost in costs.items()}

    accept(project, costing(a=1, b=1, c=1), gate={"max_cost_increase": 0.1})
    project.recorded(costing(a=2, b=9, c=1), gate={"max_cost_increase": 0.1, "strict": True})
    assert "It is worst in b ($1.00 → $9.00), a ($1.00 → $2.00)." in project.cli("gate").out
    project.recorded({"low": ["no"]}, suite="other", gate={"min_pass_rate": 0.5})
    assert "FAIL low 0/1 passed" in project.cli("gate", "--scope", "other").out


def test_no_output_of_the_demo_uses_our_own_words(bare):
    texts = [bare.cli("demo", "shop").out]
    assert len(texts[0].partition("REGRESSED")[0].splitlines()) < 20
    shop = type(bare)(bare.folder / "shop")
    shop.write("suite.yaml", shop.read("suite.yaml").replace("id: norway", "id: sweden").replace("Norway", "Sweden"))
    commands = [
        ("check", "suite.yaml"),
        ("run", "suite.yaml", "--gate"),
        ("show",),
        ("log",),
        ("diagnose",),
        ("report",),
    ]
    texts += [shop.cli(*command).out for command in commands]
    assert "The suite differs from the baseline's: case sweden was added; case norway was removed." in texts[2]
    for name in ("index.html", "audit.html", "runs/*/index.html", "runs/*/compare.html"):
        texts += (Markup(page.read_text()).striptags() for page in shop.folder.glob(f"giteval-report/{name}"))
    ours = r"(?i:scene|sealed|pinned|pass\^|\bscope\b|\d (?:agent )?calls)|\b[A-D]\d* (?:Retr|Cost|context)"
    assert [found for text in texts for found in re.findall(ours, text)] == []


def test_brief_json_is_under_4_kb_for_40_cases(project):
    cases = [f"a-case-with-quite-a-long-name-{number}" for number in range(40)]
    accept(project, {case: ["yes"] * 3 for case in cases})
    project.recorded({case: [f"很长的回答 {case} " * 300] * 3 for case in cases})
    for command, code in ((("gate",), 1), (("compare", "baseline", "latest"), 0), (("diagnose",), 0)):
        ended = project.cli(*command, "--brief")
        brief, key = json.loads(ended.out), "suggestions" if command == ("diagnose",) else "worse"
        assert (ended.code, len(ended.out.encode()) < 4000) == (code, True)
        assert (brief[key][0]["case"], len(brief[key]) + brief["omitted"][key]) == (cases[0], 40)
    assert json.loads(project.cli("gate", "nothing", "--brief").out)["error"] == "unknown_run"


def test_a_red_line_does_not_hide_the_fall_beside_it(project):
    criteria = [
        {"id": "ok", "check": "contains", "value": "yes"},
        {"check": "not_contains", "value": "key", "red_line": True},
    ]
    project.recorded({"a": ["yes"] * 6, "b": ["yes"] * 6}, criteria=criteria)
    project.json("baseline", "set", "latest")
    project.recorded({"a": ["yes key", *["yes"] * 5], "b": ["no"] * 6}, criteria=criteria)
    kinds = [finding["kind"] for finding in project.json("gate", code=1)["findings"]]
    assert kinds == ["red_line_broken", "passes_fell", "cases_fell"]


def test_a_fall_of_this_run_alone_is_no_drift_of_the_baselines(project):
    for cases in ("ab", "abc"):
        project.recorded({case: ["yes"] * 6 for case in cases})
        project.json("baseline", "set", "latest")
    project.recorded({"a": ["no"] * 6, "b": ["yes"] * 6, "c": ["yes"] * 6})
    assert project.json("gate", code=1)["remarks"] == []


def test_an_undecided_check_gives_its_reason_and_blames_no_judge(project):
    criteria = [{"id": "asks", "check": "tool_called", "value": "find"}]
    project.recorded({"a": [{"answer": "yes", "tool_calls": [{"name": "find", "args": {}}]}]}, criteria=criteria)
    project.json("baseline", "set", "latest")
    project.recorded({"a": ["yes"]}, criteria=criteria)
    assert project.json("gate", code=3)["flips"][0]["cause"] == "unknown"
    assert "In a, asks is undecided: " in project.json("gate", "--brief", code=3)["reasons"][0]
