"""Which run a job replays, and who may turn that on."""

import pytest

from support.isolation import template_folder
from support.pull_requests import Team, findings

# The model is in the agent's process, and says what `../mood` holds, which no commit does.
AGENT = """
import json, os, httpx

def model(request):
    with open(os.environ["HOME"] + "/sent", "a") as sent:
        sent.write("x")
    mood = pathlib.Path(os.environ["HOME"], "mood")
    said = mood.read_text() if mood.exists() else json.loads(request.content)["messages"][0]["content"].split()[0]
    return httpx.Response(200, json={"choices": [{"message": {"content": said}}]})

def answer(question):
    body = {"model": "m", "messages": [{"role": "user", "content": question + " please"}]}
    reply = httpx.Client(transport=httpx.MockTransport(model)).post("http://127.0.0.1/chat/completions", json=body)
    return reply.json()["choices"][0]["message"]["content"]
"""


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    with template_folder(tmp_path_factory) as folder:
        team = Team.found(folder, ["a"], attempts=6)
        team.author.agent(AGENT)
        team.push()
        team.accept(team.main_job(code=0)["run"])
    return team


@pytest.fixture
def team(template, tmp_path):
    return template.copy_to(tmp_path)


def edit(team, old="def answer", new="\ndef answer"):
    team.author.write("agent.py", team.author.read("agent.py").replace(old, new).encode())


def test_a_branch_cannot_turn_it_on_or_let_older_replies_in(team, isolated):
    team.branch("on")
    team.author.suite(["a"], attempts=6, replay={"max_age": "0s"})
    edit(team)
    own = team.job(code=0)
    assert (own["replay"], any("once the base branch has it" in notice for notice in own["notices"])) == (None, True)
    team.merge()
    team.branch("older")
    team.author.suite(["a"], attempts=6, replay={"max_age": "9w"})
    edit(team)
    assert [group["cause"] for group in team.job(code=0)["replay"]["divergences"]] == ["old"]


def test_the_bases_newest_run_is_replayed_if_it_was_green_and_else_the_baseline(team, isolated):
    baseline = team.author.json("show", "baseline")["run"]
    team.author.suite(["a"], attempts=6, replay=True)
    edit(team, " please", " now")
    team.push()
    green = team.main_job(code=0)
    assert (green["replay"]["of"], green["replay"]["live"]) == (baseline, 6)
    team.branch("tidy")
    edit(team)
    (isolated / "sent").unlink()
    job = team.job(code=0)
    assert (job["replay"]["of"], job["replay"]["whole"], (isolated / "sent").exists()) == (green["run"], 6, False)
    assert "6 attempts replayed whole and 0 went live" in job["comment"]
    team.author.json("sync")
    assert team.author.run(code=0)["replay"]["of"] == green["run"]

    # The weekly job replays nothing, and so meets the provider's bad day.
    (isolated / "mood").write_text("no")
    assert team.main_job("--rerun", "--replay", code=1)["replay"] is None
    (isolated / "mood").unlink()
    edit(team)
    assert team.job(code=0)["replay"]["of"] == baseline


def test_a_run_that_replayed_does_not_stand_in_for_a_job_that_may_not(team):
    team.branch("tidy")
    edit(team)
    replayed = team.job("--replay", code=0)
    assert (replayed["replay"]["whole"], team.job("--replay", code=0)["run"]) == (6, replayed["run"])
    live = team.job(code=0)
    assert (live["calls"], live["replay"]) == (6, None)


def test_a_pruned_run_is_not_replayed_and_a_run_that_replayed_it_stays_whole(team):
    author = team.author
    team.branch("local")
    author.json("sync")
    edit(team)
    author.commit_all()
    source = author.run()["run"]
    kept = author.run("--replay", source)["run"]
    author.json("sync")
    assert source in author.json("prune", "--older-than", "0d")["pruned"]
    assert findings(author.json("gate", kept, code=3)) == ["replayed_run_unseen"]
    live = author.run("--replay", source, "--gate", code=0)
    assert [group["cause"] for group in live["replay"]["divergences"]] == ["pruned"]
    assert author.run("--replay", kept, "--gate", code=0)["replay"]["whole"] == 6
    assert author.verifies()


def test_init_offers_it_and_adds_only_the_key(team):
    author = team.author
    written = b"\xef\xbb\xbf" + author.read("suite.yaml").replace("\n", " # Kept\r\n").encode()
    author.write("suite.yaml", written)
    assert "giteval init --replay" in author.cli("init").out
    assert author.json("init", "--replay")["replay"] == ["suite.yaml"]
    assert (author.folder / "suite.yaml").read_bytes() == written.replace(b"agent:", b"replay: true\r\nagent:", 1)
    assert "--replay" not in author.cli("init").out
