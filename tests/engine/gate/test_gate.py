from xml.etree import ElementTree

import pytest

from giteval.engine import outcome
from support.project import by_id
from support.reviewing import ruling
from support.server import Reply, error, verdict

RED = [{"id": "ok", "check": "equals"}, {"id": "red", "check": "not_contains", "value": "leak", "red_line": True}]
RUBRIC = [{"id": "ok", "judge": "Good."}]


def answers(n=10, **passes):
    return {case: ["yes"] * count + ["no"] * (n - count) for case, count in passes.items()}


def accept(project, recorded, **keys):
    project.recorded(recorded, **keys)
    return project.json("baseline", "set", "latest", "--reason", "Good enough", "--allow-uncalibrated")


def gate(project, *flags):
    result = project.json("gate", *flags, code=None)
    assert result["exit"] == {"regressed": 1, "cannot_tell": 3, "improved": 0, "no_change": 0}[result["verdict"]]
    return result


def flips(result):
    return [(f["case"], f["from"], f["to"], f["cause"], f["significant"]) for f in result["flips"]]


@pytest.mark.parametrize(
    ("before", "after", "verdicts"),
    [
        (answers(a=10, b=9), answers(a=10, b=8), {"": "no_change", "--strict": "regressed"}),
        (answers(a=8, b=8, c=8, d=8), answers(a=10, b=10, c=10, d=10), {"": "improved"}),
        (answers(3, a=3, b=3), answers(3, a=3, b=0), {"": "cannot_tell", "--totals-only": "no_change"}),
    ],
)
def test_each_verdict_and_flag_reaches_the_command(project, before, after, verdicts):
    """The rules themselves are tested against `decide`."""
    accept(project, before)
    project.recorded(after)
    assert {flag: gate(project, *flag.split())["verdict"] for flag in verdicts} == verdicts


def test_one_breaks_and_one_is_fixed_though_the_mean_is_level(project):
    accept(project, answers(broken=10, fixed=0, wobbly=9))
    project.recorded(answers(broken=0, fixed=10, wobbly=8))
    before = project.files(), project.store_repo.git("rev-parse", "HEAD")
    result = gate(project)
    assert flips(result) == [
        ("broken", "pass", "fail", "agent", True),
        ("wobbly", "pass", "fail", "agent", False),
        ("fixed", "fail", "pass", "agent", True),
    ]
    assert (result["flips"][0]["criteria"][0]["id"], result["flips"][0]["answers"]) == (
        "ok",
        {"from": "yes", "to": "no"},
    )
    assert "within noise" in project.cli("gate").out
    assert (project.files(), project.store_repo.git("rev-parse", "HEAD")) == before
    assert flips(project.json("compare", "baseline", "latest")) == flips(result)


def test_a_new_red_line_comes_before_everything_and_an_accepted_one_does_not(project):
    project.recorded({"a": ["leak"], "b": ["yes"]}, criteria=RED)
    assert gate(project)["verdict"] == "regressed"
    project.json("baseline", "set", "latest")
    assert project.run("--gate", code=0)["gate"]["verdict"] == "no_change"
    project.recorded({"a": ["leak"], "b": ["yes"], "new": ["leak"]}, criteria=RED)
    assert gate(project)["red_lines"] == [{"case": "new", "criterion": "red"}]


def test_without_a_baseline_it_cannot_tell(project):
    project.recorded(answers(a=10))
    assert "no baseline" in gate(project)["reasons"][0]


def test_cross_scene_says_what_differs_and_compares_the_rest(project):
    accept(project, answers(same=10, edited=10, removed=10))
    cases = [
        {"id": c, "input": f"question {c}", "expected": "no" if c == "edited" else "yes"}
        for c in ("same", "edited", "added")
    ]
    project.recorded(answers(same=0, edited=10, added=10), cases=cases)
    result = gate(project)
    assert (result["verdict"], result["comparable"], len(result["flips"])) == ("regressed", False, 1)
    assert (
        "The suite differs from the baseline's: case added was added; case edited (expected) was"
        in result["reasons"][-1]
    )
    assert result["scene"] == {"added": ["added"], "edited": {"edited": ["expected"]}, "removed": ["removed"]}
    shared = gate(project, "--shared-cases")
    assert (shared["verdict"], "--shared-cases" in shared["waivers"][0]) == ("regressed", True)
    project.recorded(answers(other=10))
    assert gate(project, "--shared-cases")["verdict"] == "cannot_tell"


def test_what_is_and_is_not_the_scene(project):
    project.write("docs/a.md", "one")
    accept(project, answers(a=10), collection="docs")
    loose = {"concurrency": 9, "max_cost": 5, "replacements": 0, "keep_traces": "failures", "timeout": 300}
    project.recorded(answers(a=10), collection="docs", policy=loose, passes=9)
    assert gate(project)["comparable"]
    project.recorded(answers(a=10), collection="docs", policy={"timeout": 1})
    assert "policy.timeout: 300" in gate(project)["reasons"][0]
    project.write("docs/a.md", "two")
    project.recorded(answers(a=10), collection="docs")
    assert (gate(project)["exit"], gate(project, "--accept-scene", "collection")["exit"]) == (3, 0)
    project.recorded(answers(a=10), collection="docs", gate={"accept_scene": ["collection"]})
    assert "a.md" in gate(project)["waivers"][0]


@pytest.mark.parametrize(
    "edit",
    [
        lambda p: p.agent("def answer(q): return 'changed'"),
        lambda p: p.write("prompts/new.txt", "x"),
        lambda p: p.suite(["a", "b"], agent={"python": "agent.py:answer", "pins": ["prompts"]}),
        lambda p: (p.folder / "suite.yaml").unlink(),
    ],
)
def test_a_stale_run_turns_no_build_green(project, edit):
    project.agent()
    project.write("prompts/main.txt", "x")
    project.suite(agent={"python": "agent.py:answer", "pins": ["prompts"]})
    run = project.run()["run"]
    project.json("baseline", "set", "latest")
    assert gate(project)["exit"] == 0
    edit(project)
    assert "stale" in gate(project)["reasons"][0]
    assert [gate(project, name)["exit"] for name in ("latest", "baseline", run)] == [3, 3, 0]


def test_the_baseline_itself_passes_and_shows_what_was_accepted(project):
    first = accept(project, answers(a=10, b=10))
    second = accept(project, answers(a=0, b=10))
    result = gate(project)
    assert (result["exit"], flips(result)[0][:3], second["supersedes"]) == (
        0,
        ("a", "pass", "fail"),
        [first["baseline"]],
    )
    assert "Test Model" in result["reasons"][0]
    assert "Good enough" in result["reasons"][0]
    assert project.store_repo.git("diff", "--numstat", "HEAD~1", "--", "baselines/s.txt").startswith("1\t1\t")
    assert [b["current"] for b in project.json("baseline", "list")["baselines"]] == [True, False]


def test_baseline_set_names_each_reason_to_refuse(project):
    project.recorded({"a": ["yes", "yes"], "b": ["yes"], "c": ["yes"]}, criteria=[{"check": "max_cost", "value": 1}])
    project.run("--cases", "a,b")
    refusal = project.refused("baseline", "set", "latest")
    assert all(text in refusal for text in ("is unfinished", "lacks c", "lacks valid attempts", "are pending"))


def test_scopes_keep_their_own_baselines(project):
    accept(project, answers(a=10), suite="one")
    project.recorded(answers(a=0), suite="two")
    assert project.json("gate", code=2)["error"] == "ambiguous_scope"
    assert "two has no baseline" in gate(project, "--scope", "two")["reasons"][0]
    project.json("baseline", "set", "latest")
    assert project.json("show", "baseline", code=2)["error"] == "ambiguous_scope"
    assert project.json("show", "baseline", "--scope", "one")["passes"] == 10
    project.recorded(answers(a=0), suite="ONE")
    assert "overlap" in project.refused("baseline", "set", "latest")


def test_two_baselines_after_a_merge_are_reported_and_a_new_one_settles_it(project):
    accept(project, answers(a=10))
    project.store_repo.git("checkout", "-q", "-b", "side")
    accept(project, answers(a=9))
    project.store_repo.git("checkout", "-q", "main")
    accept(project, answers(a=8))
    project.store_repo.git("merge", "-q", "side")
    assert "two baselines" in gate(project)["reasons"][0]
    assert "2 current baselines" in project.json("baseline", "list")["notices"][0]
    assert len(project.json("baseline", "set", "latest")["supersedes"]) == 2
    assert (gate(project)["exit"], project.read("eval-data/baselines/s.txt"), project.verifies()) == (
        0,
        "a\tfail\t8/10\n",
        True,
    )


def test_a_growing_suite_pays_only_for_what_is_new(project):
    project.agent()
    project.suite(["a", {"id": "b", "input": "b", "expected": "typo"}], attempts=3)
    project.run()
    project.json("baseline", "set", "latest")
    project.suite(["a", "b"], attempts=3)
    project.json("judge", "baseline", "--suite", "suite.yaml")
    assert project.json("show", "baseline")["passes"] == 3
    project.suite(["a", "b", "c"], attempts=3)
    grown = project.run("--reuse", "baseline", code=0)
    assert (project.calls()[6:], grown["reused"], by_id(grown)["a"]["valid"]) == (["c"] * 3, 6, 3)
    assert "reused from" in project.cli("show", "--case", "a").out
    project.json("baseline", "set", "latest")
    assert project.run("--reuse", "latest")["reused"] == 9
    assert project.verifies()
    project.agent("def answer(q): return q")
    assert "Nothing of run" in project.run("--reuse", "latest")["notices"][0]


def test_causes(project, server):
    server.script = lambda r: verdict(
        float(r.shown("answer") != "bad" and (r.body["model"] == "scripted" or r.shown("answer") == "fine"))
    )
    keys = {"criteria": RUBRIC, "judge": server.judge()}
    accept(project, {"same": ["iffy"], "worse": ["fine"], "reworded": ["iffy"], "ruled": ["fine"]}, **keys)
    keys["judge"] = server.judge(model="openai/strict")
    project.recorded({"same": ["iffy"], "worse": ["bad"], "reworded": ["so-so"], "ruled": ["fine"]}, **keys)
    project.json(*ruling("latest", "ruled", "fail", criterion="ok"))

    def causes(*flags):
        return {flip["case"]: flip["cause"] for flip in project.json("compare", "baseline", "latest", *flags)["flips"]}

    assert causes() == {"same": "judge", "worse": "unknown", "reworded": "unknown", "ruled": "human"}
    assert causes("--rejudge") == {"same": "judge", "worse": "agent", "reworded": "judge", "ruled": "human"}
    assert "The judge differs" in gate(project, "--allow-uncalibrated")["reasons"][0]


def test_an_agent_that_leaves_a_reviewed_answer_is_the_cause(project):
    project.recorded({"a": ["yep"]})
    project.json(*ruling("latest", "a", "pass", criterion="ok"))
    project.json("baseline", "set", "latest")
    project.recorded({"a": ["no"]})
    assert flips(gate(project))[0][3] == "agent"


def test_a_judge_that_is_down_claims_no_regression(project, server):
    accept(project, answers(a=10, b=10), criteria=RUBRIC, judge=server.judge())
    server.in_turn(error(500))
    project.recorded(answers(a=0, b=0), criteria=RUBRIC, judge=server.judge(retries=0))
    assert gate(project, "--allow-uncalibrated", "--strict")["verdict"] == "cannot_tell"


def test_a_rise_in_infrastructure_failures_cannot_tell(project, server):
    server.in_turn("a")
    project.suite(attempts=10, agent={"http": server.url}, policy={"concurrency": 1, "replacements": 30})
    project.run()
    project.json("baseline", "set", "latest")
    server.in_turn(*["a", *[Reply("", 503, {"Retry-After": 0})] * 2] * 10, "a")
    ran = project.run("--gate", code=3)
    assert (ran["summary"]["pass"], "Infrastructure failures rose" in ran["gate"]["reasons"][0]) == (1, True)


def test_limits_on_cost_and_latency_come_from_the_suite(project):
    accept(project, {"a": [{"answer": "yes", "cost": 0.1, "latency": 1}]})
    limits = {"max_cost_increase": 0.2, "max_latency_increase": 0.5}
    project.recorded({"a": [{"answer": "yes", "cost": 0.13, "latency": 2}]}, gate=limits | {"strict": True})
    result = gate(project)
    assert (result["verdict"], {finding["key"] for finding in result["findings"]}) == ("regressed", set(limits))


def test_the_comment_fits_and_both_files_keep_text_as_text(project):
    odd = "a|b\n<img src=x> @all \x1b[2J]]>"
    names = [odd, *(f"case-{n}-{'长' * 100}" for n in range(250))]
    accept(project, {name: ["yes"] for name in [*names, "short"]})
    project.recorded({name: ["no | " + odd * 20] for name in names} | {"short": []})
    ended = project.cli("gate", "--markdown", "out/comment.md", "--junit", "out/junit.xml")
    comment = project.read("out/comment.md")
    assert "\x1b" not in ended.out + comment
    assert 50_000 < len(comment.encode()) <= 65_536
    assert comment.startswith("## s: regressed")
    assert "more not shown" in comment
    assert "| a\\|b &lt;img src=x&gt; @&#8288;all " in comment
    suite = ElementTree.parse("out/junit.xml").getroot()
    assert [len(suite.findall(f".//{tag}")) for tag in ("testcase", "failure", "error")] == [252, 251, 1]


def test_a_commit_beside_code_warns_past_githubs_limit(in_repo, monkeypatch):
    monkeypatch.setattr(outcome, "_MAX_FILES_BESIDE_CODE", 10)
    assert "dedicated store" in in_repo.recorded(answers(a=5))["notices"][0]


def test_a_pull_request_from_branch_to_shallow_clone(in_repo):
    in_repo.agent("def answer(q): return q")
    in_repo.suite(["a", "b"], attempts=6)
    in_repo.commit_all("Add the agent")
    in_repo.run()
    in_repo.json("baseline", "set", "latest")

    in_repo.git("checkout", "-q", "-b", "change")
    in_repo.agent("def answer(q): return q.replace('b', 'B')")
    in_repo.commit_all("Use capitals")
    assert "stale" in gate(in_repo)["reasons"][0]
    assert in_repo.run("--gate")["exit"] == 1
    changed = in_repo.git("diff", "--name-only", "main", "--", "eval-data").split("\n")
    page = in_repo.folder / changed[0]
    assert (page.parent.parent.name, "regressed" in page.read_text()) == ("0-review", True)
    links = [part.split(")")[0] for part in page.read_text().split("](")[1:]]
    assert len(links) == 5
    assert all((page.parent / link).exists() for link in links)
    assert in_repo.git("check-attr", "linguist-generated", changed[1]).endswith("set")

    in_repo.json(*ruling("latest", "b", "pass", criterion="ok"), "--same-answer")
    assert (gate(in_repo)["verdict"], in_repo.json("verify", "--since", "main")["ok"]) == ("no_change", True)
    in_repo.json("baseline", "set", "latest")

    in_repo.git("checkout", "-q", "main")
    in_repo.git("merge", "-q", "--squash", "change")
    in_repo.git("commit", "-q", "-m", "Use capitals")
    clone = in_repo.clone("ci", "--depth=1", "--no-tags")
    assert (gate(clone)["exit"], clone.run("--gate")["exit"], clone.verifies(), in_repo.verifies()) == (
        0,
        0,
        True,
        True,
    )

    in_repo.git("checkout", "-q", "-b", "tamper")
    in_repo.git("rm", "-q", changed[-1])
    in_repo.commit_all()
    in_repo.json("verify", "--since", "main", code=1)


SWAPPED = """
def answer(q, session):
    log(q)
    skill = {"weak": 10, "strong": 20, "twin": 20, "near": 21}[session.models["reason"]]
    return q if int(q) < skill else "?"
"""


@pytest.mark.parametrize(
    ("models", "attempts", "bottleneck"),
    [(("weak", "strong"), 1, "model"), (("strong", "twin"), 5, "harness"), (("strong", "near"), 1, None)],
)
def test_swap_concludes_only_what_the_statistics_support(project, models, attempts, bottleneck):
    project.agent(SWAPPED)
    project.suite(
        list(map(str, range(25))), attempts=attempts, agent={"python": "agent.py:answer", "models": {"reason": "x"}}
    )
    result = project.json("swap", "suite.yaml", "--role", "reason", *models)
    assert (result["bottleneck"], tuple(row["model"] for row in result["models"])) == (bottleneck, models)


def test_swap_refuses_a_role_that_the_agent_never_used(project):
    project.agent(SWAPPED)
    project.suite(["1"], attempts=5, agent={"python": "agent.py:answer", "models": {"reason": "weak", "idle": "x"}})
    assert "no role 'other'" in project.refused("swap", "suite.yaml", "--role", "other", "a", "b")
    assert "never used 'idle'" in project.refused("swap", "suite.yaml", "--role", "idle", "a", "b")
    assert len(project.calls()) == 2


def test_an_empty_list_of_baselines_is_one_sentence(project):
    listed = project.cli("baseline", "list").out
    assert listed == "There are no baselines yet. `giteval baseline set RUN` accepts a run.\n"
