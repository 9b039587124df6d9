"""Which record is in force. It follows from `parent` and `supersedes`, never from a clock."""

from collections.abc import Iterable, Mapping

from giteval.records.judgments import Baseline, Revision


def heads(parents: Mapping[str, Iterable[str]]) -> list[str]:
    followed = {parent for listed in parents.values() for parent in listed}
    return sorted(digest for digest in parents if digest not in followed)


def current_baselines(baselines: Mapping[str, Baseline]) -> dict[str, Baseline]:
    current = heads({digest: baseline.supersedes for digest, baseline in baselines.items()})
    return {digest: baselines[digest] for digest in current}


def ancestry(revisions: Mapping[str, Revision], start: str) -> list[str]:
    """`start` and all that it descends from, nearest first."""
    found = [start]
    for digest in found:
        found += [parent for parent in revisions[digest].parents() if parent not in found]
    return found
