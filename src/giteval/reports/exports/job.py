"""A CI job's comment, JUnit and JSON. Each covers all of the job's suites."""

from pathlib import Path
from xml.etree import ElementTree

from giteval.analysis.gate.job import JobVerdict, SuiteVerdict
from giteval.records.base import Json
from giteval.reports.escaping import markdown, one_line
from giteval.reports.exports import as_json, junit
from giteval.reports.exports.ci_files import write_report
from giteval.reports.exports.markdown import COMMENT_LIMIT, COMMENT_MARK, comment
from giteval.wording import counted, preview

_PROBLEMS_SHOWN = 10
_COUNTS = ("tests", "failures", "errors")


def reasons(suite: SuiteVerdict) -> list[str]:
    """Why a suite was not evaluated."""
    problems = suite.refusal.problems if suite.refusal else []
    more = len(problems) - _PROBLEMS_SHOWN
    return [*map(str, problems[:_PROBLEMS_SHOWN]), *([f"{more:,} more; --json lists them."] if more > 0 else [])]


def job_comment(job: JobVerdict) -> str:
    """Each suite gets an equal share of the room that those before it left. The last line is the marker."""
    marker = f"{COMMENT_MARK} {','.join(dict.fromkeys(suite.scope for suite in job.suites))} -->"
    parts = [f"> **{markdown(preview(job.unsynced, 1000))}**"] if job.unsynced else []
    parts += [markdown(preview(notice, 1000)) for notice in job.notices]
    for index, suite in enumerate(job.suites):
        room = COMMENT_LIMIT - sum(len(part.encode()) + 2 for part in [*parts, marker])
        parts.append(_section(suite, room // (len(job.suites) - index) - 2))
    return "\n\n".join([*parts, marker]) + "\n"


def calls_made(suite: SuiteVerdict) -> str:
    again = " If something outside the code was at fault, `--rerun` calls the agent again."
    return f"This job made {counted(suite.calls, 'attempt')}." + again * (suite.exit_code == 1 and not suite.calls)


def _section(suite: SuiteVerdict, room: int) -> str:
    if suite.gate:
        calls = calls_made(suite)
        whole = comment(suite.gate.after, suite.gate, limit=room - len(calls) - 2)
        text = whole.rpartition(COMMENT_MARK)[0] + calls
    else:
        bullets = [f"- {markdown(preview(reason, 600))}" for reason in reasons(suite)]
        text = "\n".join([f"## {markdown(suite.scope)}: nothing was evaluated", "", *bullets])
    data = text.encode()
    return text if len(data) <= room else data[: max(room, 0)].rpartition(b"\n")[0].decode()


def job_junit(job: JobVerdict) -> bytes:
    suites = [junit.test_suite(s.gate.after, s.gate) if s.gate else _unevaluated(s) for s in job.suites]
    totals = {key: str(sum(int(suite.attrib[key]) for suite in suites)) for key in _COUNTS}
    return junit.document({"name": ",".join(suite.scope for suite in job.suites), **totals}, suites)


def _unevaluated(suite: SuiteVerdict) -> ElementTree.Element:
    element = ElementTree.Element("testsuite", name=suite.scope, tests="1", failures="0", errors="1")
    ElementTree.SubElement(ElementTree.SubElement(element, "properties"), "property", name="run", value="")
    test = ElementTree.SubElement(element, "testcase", classname=suite.scope, name=one_line(suite.file))
    error = ElementTree.SubElement(test, "error", type="not evaluated", message="Nothing was evaluated.")
    error.text = "\n".join(map(one_line, reasons(suite)))
    return element


def job_json(job: JobVerdict) -> dict[str, Json]:
    refused = [suite for suite in job.suites if suite.exit_code == job.exit_code == 2]
    return {
        "suites": [_suite_json(suite) for suite in job.suites],
        "pushed": job.pushed,
        "notices": [*filter(None, [job.unsynced]), *job.notices],
        **(_refusal_json(refused) if refused else _stranded_json(job) if job.exit_code == 2 else {}),
    }


def _stranded_json(job: JobVerdict) -> dict[str, Json]:
    return {"error": "not_pushed", "problems": [{"where": "", "message": job.unsynced}]}


def _suite_json(suite: SuiteVerdict) -> dict[str, Json]:
    own: dict[str, Json] = {
        "scope": suite.scope,
        "file": suite.file,
        "run": suite.gate.after.run.id if suite.gate else None,
        "calls": suite.calls,
        "notices": suite.notices,
    }
    if suite.gate:
        return own | as_json.gate(suite.gate)
    untold: dict[str, Json] = {"verdict": "cannot_tell", "comparable": False, "reasons": reasons(suite)}
    empty: dict[str, Json] = {key: [] for key in ("waivers", "remarks", "findings", "flips", "red_lines")}
    return own | untold | empty | dict.fromkeys(("before", "after", "accepted", "base")) | _refusal_json([suite])


def _refusal_json(suites: list[SuiteVerdict]) -> dict[str, Json]:
    errors = [suite.refusal for suite in suites if suite.refusal]
    problems = dict.fromkeys(problem for error in errors for problem in error.problems)
    return {"error": errors[0].code, "problems": as_json.problems(problems)}


def write_job_files(job: JobVerdict, *, comment: Path | None, junit: Path | None, summary: Path | None) -> None:
    """The summary is added to, since other commands of the step write there too."""
    for file, mode in ((summary, "ab"), (comment, "wb")):
        if file:
            write_report(file, job_comment(job).encode(), mode)
    if junit:
        write_report(junit, job_junit(job))
