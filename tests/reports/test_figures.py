"""Every figure on a page is the figure of `--json`, and what is undecided is no rate and no fall."""

import html
import re
from functools import partial

import pytest

from support.isolation import copy_project, template_project

AGENT = """
def answer(question, session):
    mood = session.models["m"]
    if mood == "raises":
        raise KeyError(question)
    if mood == "down" or (mood, question) == ("mixed", "d"):
        raise ConnectionError("refused")
    if mood == "murky" or (mood, question) == ("mixed", "c"):
        return "hmm"
    return "no" if mood in ("bad", "mixed") and question == "a" else question

def polish(answer):
    return 0.5 if answer == "no" else 1.0

def good(answer):
    return None if answer == "hmm" else answer != "no"
"""
MOODS = ("fine", "bad", "raises", "down", "mixed", "murky")
REASON = "Model-labelled: " + "a long reason, " * 60 + "and its end."
TITLES = {"worse": "Got worse", "undecided": "Undecided", "better": "Got better"}


@pytest.fixture(scope="module")
def varied_template(tmp_path_factory):
    with template_project(tmp_path_factory) as project:
        project.agent(AGENT)
        suite = partial(
            project.suite,
            [{"id": c, "input": c, "expected": c, "tags": ["early" if c < "c" else "late"]} for c in "abcd"],
            attempts=2,
            criteria=[
                {"id": "good", "check": "python", "value": "agent.py:good"},
                {"id": "no-secret", "check": "not_contains", "value": "SECRET", "red_line": True},
            ],
            custom_metrics={"polish": {"python": "agent.py:polish"}},
            metrics=["polish"],
            policy={"replacements": 0},
        )
        runs = {}
        for mood in MOODS:
            suite(agent={"python": "agent.py:answer", "models": {"m": mood}})
            runs[mood] = project.run()["run"]
            if mood == "fine":
                project.json("baseline", "set", "latest")
        project.json("report", "--out", "site")
        yield project, runs


@pytest.fixture
def varied(bare, varied_template):
    return copy_project(varied_template[0], bare), varied_template[1]


def words(markup):
    visible = re.sub(r'<span aria-hidden="true">.*?</span>', "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", visible)).split())


def rows(page, label):
    table = re.search(rf'(?s)aria-label="{label}".*?<tbody>(.*?)</tbody>', page)[1]
    found = [re.findall(r"(?s)<t[hd]\b.*?</t[hd]>", row) for row in table.split("</tr>")[:-1]]
    return {words(cells[0]).split()[0]: list(map(words, cells[1:])) for cells in found}


def rate(result):
    counts = {
        "pending": sum(case["pending"] for case in result["cases"]),
        "missing": sum(case["n"] - case["spared"] - case["valid"] for case in result["cases"]),
    }
    gaps = "".join(f", {count} {name}" for name, count in counts.items() if count)
    if result["pass_rate"] is None:
        return f"nothing decided{gaps}"
    return f"{'at least ' * bool(gaps)}{result['pass_rate']:.1%}{gaps}"


def fraction(case):
    return f"{case['passes'] if case['valid'] > case['pending'] else '?'}/{case['n'] - case['spared']}"


def without_gaps(cell, tag):
    figure, *gaps = cell.split(", ")
    assert sum(int(gap.split()[0]) for gap in gaps) == tag["undecided"]
    return figure


def share(tag):
    return f"{'at least ' * bool(tag['undecided'])}{tag['pass_rate']:.1%}"


def tag_passes(tag):
    if tag["pass_rate"] is None:
        return f"none of {tag['attempts']} decided"
    return f"{tag['passes']} of {tag['attempts']} passed ({share(tag)})"


def check_run(page, shown):
    heading = words(re.search(r"<h1>.*?</h1>", page)[0])
    for verdict, count in shown["summary"].items():
        assert not count or f"{count} {verdict}" in heading or f"all {count} cases passed" in heading
    passed = "none of {attempts} decided" if shown["pass_rate"] is None else "{passes} of {attempts} passed"
    assert f"Attempts: {passed.format(**shown)}" in words(page)
    grid = dict(re.findall(r'(?s)<div class="what"><a [^>]*>(\w+)</a>.*?<div class="how">(.*?)</div>', page))
    for case in shown["cases"]:
        assert words(grid[case["id"]]).startswith(f"{case['verdict']} {fraction(case)}, needs {case['k']}")
    for name, tally in shown["criteria"].items():
        decided = tally["passes"] + tally["fails"]
        figure = f"{tally['passes']}/{decided + tally['pending']}"
        figure = figure if decided else "pending" if tally["pending"] else "not judged"
        assert rows(page, "Criteria")[name][:2] == [figure, str(tally["pending"] or "")]
    by_tag = {name: cells[1] for name, cells in rows(page, "Passes by tag").items()}
    assert by_tag.keys() == {tag["tag"] for tag in shown["tags"]}
    for tag in shown["tags"]:
        assert without_gaps(by_tag[tag["tag"]], tag) == tag_passes(tag)
    if (score := shown["metrics"]["polish"]) is not None:
        assert f"polish {score:.3f} {shown['metric_counts']['polish']['scored']} scored" in words(page)


def check_comparison(page, gate):
    assert words(re.search(r"(?s)<h1>.*?</h1>", page)[0]).endswith(gate["verdict"].replace("_", " "))
    said = words(re.search(r"<dt>Pass rate</dt><dd>(.*?)</dd>", page)[1])
    if gate["change"] is None:
        assert "nothing is decided" in said
        assert "%" not in said
        assert str(gate["undecided"]["to"]) in said
    elif gate["undecided"]["to"]:
        assert said.endswith(f"a fall of at least {-100 * gate['change']['pass_rate']:.1f} points")
    else:
        assert said.startswith(f"{gate['before']['pass_rate']:.1%} → {gate['after']['pass_rate']:.1%}")
        assert f"{100 * gate['change']['pass_rate']:+.1f} points" in said
    assert len(gate["tags"]) == 2
    for tag in gate["tags"]:
        _, *sides, change = rows(page, "Changes by tag")[tag["tag"]]
        for cell, side in zip(sides, (tag["from"], tag["to"]), strict=True):
            assert without_gaps(cell, side) == ("nothing decided" if side["pass_rate"] is None else share(side))
        assert change.startswith(f"{100 * tag['change']['pass_rate']:+.1f} points" if tag["change"] else "undecided")
    sections = {words(part.partition("<")[0]): words(part) for part in page.split("<h2>")[1:]}
    for direction, title in TITLES.items():
        flips = [f"{f['case']} {f['from']} → {f['to']}" for f in gate["flips"] if f["direction"] == direction]
        assert re.findall(r"\b[a-d] \w+ → [a-z]+", sections.get(title, "")) == flips


def test_every_figure_on_the_pages_is_that_of_json(varied):
    project, runs = varied
    overview = project.read("site/index.html")
    for mood, run in runs.items():
        shown = project.json("show", run)
        check_run(project.read(f"site/runs/{run}/index.html"), shown)
        row = rows(overview, "Runs of s")[run[-6:]]
        assert row[1] == rate(shown)
        assert re.search(rf'aria-label="Run {run[-6:]}(, baseline)?: {rate(shown)}"', overview)
        if mood != "fine":
            gate = project.json("gate", run, code=None)
            assert row[2] == gate["verdict"].replace("_", " ")
            check_comparison(project.read(f"site/runs/{run}/compare.html"), gate)
    assert "Pass rate <strong>nothing decided, 8 pending</strong>" in overview
    assert overview.partition("</figure>")[0].count('class="unsettled"') == 3


def test_what_is_undecided_is_no_fall_in_the_terminal_or_the_comment(varied):
    project, runs = varied

    def said(mood):
        printed = project.cli("gate", runs[mood], "--markdown", "comment.md").out
        return printed, project.read("comment.md").replace("\\", "")

    for text in said("murky"):
        assert "nothing is decided in the newer run (8 pending)" in text
        assert "good 2 of 2 → pending" in text
        assert "Undecided" in text
        assert not re.search(r"Got worse|\b0\.0%|0/2|points", text)
    assert all("no-secret 2 of 2 → not judged" in text for text in said("raises"))
    mixed = project.json("compare", runs["fine"], runs["mixed"])
    assert (mixed["change"]["pass_rate"], mixed["undecided"]) == (-0.25, {"from": 0, "to": 4})
    assert [flip["direction"] for flip in mixed["flips"]] == ["worse", "undecided", "undecided"]
    recovered = project.json("compare", runs["murky"], runs["fine"])
    assert (recovered["change"], {flip["direction"] for flip in recovered["flips"]}) == (None, {"undecided"})
    assert "nothing decided, 8 missing" in project.cli("log").out


def test_a_review_keeps_the_baseline_of_its_run_and_is_logged_whole(varied):
    project, runs = varied
    project.write("suite.yaml", project.read("suite.yaml").replace("murky", "bad"))
    project.run()
    project.json("baseline", "set", "latest")
    ruling = ("review", runs["bad"], "--case", "b", "--attempt", 2, "--reason", REASON, "--criterion")
    project.json(*ruling, "good", "--verdict", "fail")
    project.json(*ruling, "polish", "--score", 0.25)
    project.json("report", "--out", "site")
    assert f"{runs['fine'][-6:]} → {runs['bad'][-6:]}" in project.read(f"site/runs/{runs['bad']}/compare.html")
    log = words(project.read("site/audit.html"))
    assert f"b , attempt 2, good: pass → fail . {REASON}" in log
    assert f"b , attempt 2, polish: 1.000 → 0.250 . {REASON}" in log

    printed = project.cli("report", "--out", "site", "--last", 1).out
    for text in (printed, project.read("site/index.html"), project.read("site/audit.html")):
        assert "2 of 7 runs" in text
        assert "--last" in text
