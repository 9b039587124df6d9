"""The files that a CI job picks up."""

from pathlib import Path

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.decision import Gate
from giteval.reports.exports import junit as junit_report
from giteval.reports.exports.markdown import COMMENT_MARK, comment

_MAX_BYTES = 2**26


def write_ci_files(evaluation: Evaluation, decision: Gate | None, *, markdown: Path | None, junit: Path | None) -> None:
    if markdown:
        write_report(markdown, comment(evaluation, decision).encode())
    if junit:
        write_report(junit, junit_report.junit(evaluation, decision))


def write_report(file: Path, content: bytes, mode: str = "wb") -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open(mode) as opened:
        opened.write(content)


def is_ci_file(path: Path) -> bool:
    """Whether giteval wrote the file, which then does not count as a change to the code."""
    if path.suffix not in (".md", ".xml") or path.stat().st_size > _MAX_BYTES:
        return False
    data = path.read_bytes()
    return COMMENT_MARK.encode() in data[-400:] or (b"<testsuites" in data[:100] and b'name="run"' in data[:1000])
