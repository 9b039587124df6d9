"""The last release knew no attachments. Its suites that name a file, or hold an image, go on as they were."""

import json

from support.media import PDF, asking, image_part, parts_sent, png
from support.project import Project

AGENT = "import json\n\ndef answer(given):\n    log(json.dumps(given))\n    return 'A cat.'"
INPUTS = [{"file": "agent.py"}, {"file": "report.pdf", "question": "Who?"}, asking(image_part(png(side=40)))]


def test_the_agent_gets_the_same_the_baseline_gates_and_the_judge_is_asked_anew(tmp_path, in_last_release, server):
    project = Project(tmp_path / "old")
    project.folder.mkdir()
    project.git("init", "--quiet", "-b", "main")
    project.agent(AGENT)
    project.write(".gitignore", "calls.log\n__pycache__/\n")
    project.write("report.pdf", PDF)
    cases = [{"input": given} for given in INPUTS] + [{"id": "ruled", "input": INPUTS[1] | {"question": "Why?"}}]
    project.suite(cases, judge=server.judge(), criteria=[{"id": "good", "judge": "Right."}], policy={"concurrency": 1})
    project.commit_all()
    review = [
        "review",
        "latest",
        "--case",
        "ruled",
        "--criterion",
        "good",
        "--attempt",
        "1",
        "--verdict",
        "fail",
        "--reason",
        "No.",
    ]
    for command in (["init"], ["run", "suite.yaml"], review, ["baseline", "set", "latest", "--allow-uncalibrated"]):
        assert (done := in_last_release(project, *command))["exit"] != 2, done
    server.requests.clear()

    assert [case["passes"] for case in project.run()["cases"]] == [1, 1, 1, 0]
    assert list(map(json.loads, project.calls())) == [case["input"] for case in cases] * 2
    assert sorted(map(parts_sent, server.requests)) == [[PDF], [png(side=40)]]
    assert project.json("gate", "latest", "--allow-uncalibrated")["verdict"] == "no_change"

    server.requests.clear()
    project.json("judge", "baseline", code=None)
    assert list(map(parts_sent, server.requests)) == [[png(side=40)]]
    project.json("verify")
