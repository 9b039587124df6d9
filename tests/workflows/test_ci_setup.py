import os
import pty
import re

import pytest
import yaml

from support.project import ROOT, Project

GITHUB = ".github/workflows/giteval.yml"


@pytest.fixture
def code(bare):
    bare.git("init", "-q", "-b", "main")
    bare.suite()
    bare.commit_all()
    return bare


def test_the_job_names_every_suite_from_the_folder_of_the_team_file(code):
    inner = Project(code.folder / "my agent")
    inner.suite(file="evals/two words.yaml")
    inner.suite(file="one.yml")
    inner.write("compose.yaml", "agent: another tool's")
    made = inner.json("init", "--branch", "eval-data", "--workflow", "github")
    job = yaml.safe_load(code.read(GITHUB))["jobs"]["gate"]
    assert (made["workflow"], job["defaults"]["run"]["working-directory"]) == (f"../{GITHUB}", "my agent")
    assert "giteval ci 'evals/two words.yaml' one.yml --markdown" in code.read(GITHUB)


def test_the_offer_stands_until_it_is_taken_and_nothing_is_overwritten(code):
    code.write(".gitlab-ci.yml", "mine: {}")
    assert "giteval init --workflow gitlab" in code.cli("init", "--branch", "eval-data").out
    assert not (code.folder / ".gitlab").exists()
    assert "- local: .gitlab/giteval.yml" in code.json("init", "--workflow", "gitlab")["notices"][0]
    assert "--workflow" not in code.cli("init").out
    code.write(".gitlab/giteval.yml", "edited")
    assert "left as it is" in code.json("init", "--workflow", "gitlab")["notices"][0]
    assert (code.read(".gitlab-ci.yml"), code.read(".gitlab/giteval.yml")) == ("mine: {}", "edited")


def test_a_terminal_is_asked(code):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\n")
    ended = code.process("init", "--branch", "eval-data", stdin=terminal, stderr=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert f"Wrote {GITHUB}" in ended.out


def test_a_workflow_needs_a_store_and_plain_names(code):
    assert "--branch eval-data" in code.refused("init", "--workflow", "github")
    assert not code.store.exists()
    code.suite(file="${{ github.sha }}.yaml")
    assert "Rename it" in code.refused("init", "--branch", "eval-data", "--workflow", "github")
    assert not (code.folder / GITHUB).exists()


def test_a_dedicated_store_needs_a_remote_and_its_token_is_not_committed(code):
    code.json("init")
    assert "--remote URL" in code.refused("init", "--workflow", "github")
    store = Project(code.store)
    store.git("init", "-q", "--bare", "../../store.git")
    store.git("remote", "add", "origin", "http://job:hush@127.0.0.1/store.git")
    code.git("config", f"url.{code.folder.parent}/.insteadOf", "http://127.0.0.1/")
    code.json("init", "--workflow", "github")
    assert 'remote = "http://127.0.0.1/store.git"' in code.read("giteval.toml")
    assert "secrets.STORE_TOKEN" in yaml.safe_load(code.read(GITHUB))["jobs"]["gate"]["steps"][0]["with"]["token"]


def test_the_job_names_a_store_beside_the_code_that_it_would_not_find(code):
    code.json("init", "--in-repo", "--store", "evals/records")
    code.json("init", "--workflow", "github", "--store", "evals/records")
    assert "giteval ci suite.yaml --store evals/records --markdown" in code.read(GITHUB)
    assert not (code.folder / "giteval.toml").exists()


def pushed_branches(code):
    return yaml.safe_load(code.read(GITHUB))[True]["push"]["branches"]  # YAML 1.1 reads `on` as true.


@pytest.mark.parametrize("default", ["release/trunk", "1.10"])
def test_a_push_to_the_default_branch_of_the_remote_starts_the_job(default, code, tmp_path):
    code.git("init", "-q", "--bare", "-b", default, tmp_path / "code.git")
    code.git("remote", "add", "origin", tmp_path / "code.git")
    code.git("push", "-q", "origin", "main", f"main:{default}")
    made = code.json("init", "--branch", "eval-data", "--workflow", "github")
    assert pushed_branches(code) == [default]
    assert "default branch" not in " ".join(made["notices"])


def test_without_a_remote_the_current_branch_is_taken_if_its_name_is_plain(code):
    code.git("branch", "-m", "c++")
    assert "the branch c++" in code.refused("init", "--branch", "eval-data", "--workflow", "github")
    assert not (code.folder / GITHUB).exists()
    code.git("branch", "-m", "trunk")
    assert "runs on a push to trunk" in code.cli("init", "--workflow", "github").out
    assert pushed_branches(code) == ["trunk"]


def test_an_older_workflow_is_left_and_its_owner_is_told(code):
    code.json("init", "--branch", "eval-data", "--workflow", "github")
    assert "weekly" not in code.cli("init", "--workflow", "github").out
    code.write(GITHUB, "run: giteval ci suite.yaml")
    assert "no weekly job" in code.cli("init", "--workflow", "github").out
    assert code.read(GITHUB) == "run: giteval ci suite.yaml"


def test_a_whole_gitlab_file_needs_only_its_schedule(code):
    printed = code.cli("init", "--branch", "eval-data", "--workflow", "gitlab").out
    assert list(yaml.safe_load(code.read(".gitlab-ci.yml"))) == ["workflow", "giteval"]
    assert "Pipeline schedules" in printed
    assert "`workflow:`" not in printed


@pytest.mark.parametrize(
    ("theirs", "has_rules"),
    [
        ("test:\n  rules: !reference [.shared, rules]\n", False),
        ("workflow:\n  name: Ours\n  # rules: []\ntest:\n  rules: []\n", False),
        ("workflow:\r\n  name: Ours\r\n\r\n# Branches only.\r\n  rules: [{if: $CI_COMMIT_BRANCH}]", True),
        ("\ufeffworkflow: {rules: [{when: always}]}", True),
    ],
)
def test_a_gitlab_project_is_told_the_rules_that_make_one_pipeline(theirs, has_rules, code):
    own = code.write(".gitlab-ci.yml", theirs)
    before = own.read_bytes()
    advice = code.json("init", "--branch", "eval-data", "--workflow", "gitlab")["notices"][1]
    template = yaml.safe_load((ROOT / "templates/ci/gitlab.yml").read_bytes())
    rules = template.pop("workflow")["rules"]
    to_add = yaml.safe_load(re.search(r"`((- |rules: )[^`]+)`", advice)[1])
    assert (to_add, "must allow merge request pipelines" in advice) == (
        (rules[:1], True) if has_rules else ({"rules": rules}, False)
    )
    assert (yaml.safe_load(code.read(".gitlab/giteval.yml")), own.read_bytes()) == (template, before)
