import asyncio
import subprocess
import sys

import pytest

import giteval
from support import warm


@pytest.mark.parametrize("prefix", ["", "async "])
def test_the_api_works_inside_a_running_event_loop(project, prefix):
    import pandas

    project.agent(f"{prefix}def answer(q): return q.replace('b', '?')")
    project.suite(["a", "b"], attempts=2, metrics=["D5"])

    async def notebook():
        return giteval.run("suite.yaml", cases="a"), await giteval.arun("suite.yaml")

    first, second = asyncio.run(notebook())
    assert (first.passed, second.passed, giteval.load().run) == (True, False, second.run)
    assert pandas.DataFrame(second.attempts()).groupby("case")["verdict"].first().to_dict() == {
        "a": "pass",
        "b": "fail",
    }
    assert pandas.DataFrame(second.cases())["passes"].tolist() == [2, 0]
    assert giteval.compare(first, second, shared_cases=True).verdict == "no_change"
    assert giteval.judge(second).to_dict()["parent"] == second.revision
    assert (giteval.gate().passed, "FAIL b 0/2" in repr(second)) == (False, True)


def test_a_refusal_is_an_exception_with_its_problems(project):
    with pytest.raises(giteval.GitevalError) as raised:
        giteval.run("missing.yaml")
    assert (raised.value.code, raised.value.problems[0].where) == ("invalid_plan", "missing.yaml")
    assert all(getattr(giteval, name) for name in giteval.__all__)


def test_other_packages_add_checks_and_agents(project, monkeypatch):
    project.write(
        "../site/extra.py", "def shout(q): return q.upper()\ndef longer(answer, value): return len(answer) > int(value)"
    )
    project.write("../site/extra-1.2.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1.2\n")
    project.write(
        "../site/extra-1.2.dist-info/entry_points.txt",
        "[giteval.agents]\nshout = extra:shout\n[giteval.checks]\nlonger = extra:longer\n",
    )
    monkeypatch.setenv("PYTHONPATH", str(project.folder.parent / "site"))
    project.suite(["abc"], agent={"plugin": "shout"}, criteria=[{"check": "longer", "value": 2}])
    assert project.process("run", "suite.yaml").code == 0
    assert (project.attempts()[0]["answer"], project.records("judgment")[0]["version"]) == ("ABC", "longer/1.2")


def run_pytest(project, *arguments, plugins=("giteval",)):
    """With no `plugins`, pytest starts cold, finds them itself, and imports every other package's too."""
    chosen = ["--disable-plugin-autoload", *(f"-p{name}" for name in plugins)] if plugins else []
    command = [warm.python() if plugins else sys.executable, "-m", "pytest", "-q", *chosen, *arguments]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    return done.returncode, done.stdout


def test_a_suite_is_one_test_for_each_case_and_one_run(project):
    project.agent()
    unsure = {"id": "unsure", "input": "u", "expected": "u", "criteria": [{"check": "max_cost", "value": 1}]}
    project.suite(["good", {"id": "bad", "input": "x", "expected": "y", "tags": ["slow"]}, unsure])
    code, out = run_pytest(project, "suite.yaml")
    assert (code, "2 failed, 1 passed" in out, 'differs from "y"' in out, "PENDING unsure" in out) == (
        1,
        True,
        True,
        True,
    )
    assert "Traceback" not in out
    assert project.store_repo.git("log", "--format=%s").count("Run s") == 1
    assert run_pytest(project, "suite.yaml", "-k", "not slow and not unsure")[0] == 0
    assert project.calls()[3:] == ["good"]
    _, out = run_pytest(project, "suite.yaml", "-n", "1", "--basetemp", "../nested", plugins=("giteval", "xdist"))
    assert "--dist loadfile" in out


def test_with_the_gate_an_accepted_failure_is_no_longer_red(project):
    project.recorded({"a": ["no"], "b": ["yes"]}, gate={"strict": True})
    project.json("baseline", "set", "latest")
    project.write("pytest.ini", "[pytest]\ngiteval_suites = suite.yaml")
    assert "2 passed, 1 xfailed" in run_pytest(project, "--giteval-gate")[1]
    project.recorded({"a": ["no"], "b": ["no"]}, gate={"strict": True})
    code, out = run_pytest(project, "--giteval-gate")
    assert (code, "REGRESSED" in out) == (1, True)


def test_unrelated_tests_pay_nothing(bare):
    bare.suite()
    bare.write(
        "test_other.py",
        """
        import sys
        def test_it(request):
            assert request.config.pluginmanager.hasplugin("giteval")
            ours = {name for name in sys.modules if name.startswith("giteval.")}
            assert ours == {"giteval.errors", "giteval.version", "giteval.pytest_plugin"}
        """,
    )
    assert "1 passed" in run_pytest(bare, plugins=())[1]
    assert not bare.store.exists()
