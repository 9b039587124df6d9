"""`giteval bisect`: finds the commit that made cases worse."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from giteval.analysis.across_runs.bisection import Bisection, CommitEvidence, Narrowed, ProbeCounts, Search
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.comparison import RunComparison
from giteval.engine.bisect.history import CodeHistory
from giteval.engine.bisect.probes import Prober, seen_by_case
from giteval.engine.outcome import StorePath
from giteval.engine.run.preflight import load_rules, refuse_problems
from giteval.engine.run.recordings import source_named
from giteval.errors import Problem, refusal
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.store import Store
from giteval.suites.cases.selection import select_cases
from giteval.suites.loader import LoadedSuite
from giteval.wording import listed


def bisect(
    path: Path,
    store_path: StorePath = None,
    *,
    good: str | None = None,
    bad: str = "HEAD",
    cases: Sequence[str] = (),
    fresh: bool = False,
    replay: str | bool | None = None,
    on_probe: Callable[[str, ProbeCounts], None] = lambda commit, seen: None,
) -> Bisection:
    store = find_store(store_path)
    suite = load_rules(path, answers_only=False)
    problems: list[Problem] = []
    wanted = select_cases(cases, suite.definitions.cases, problems)
    refuse_problems([*suite.problems, *(replace(problem, where="--case") for problem in problems)])
    if suite.agent and suite.agent.record.traits.is_recorded:
        message = "recorded answers cannot be asked again. Read their history with `git log -p`."
        raise refusal("refused", suite.agent.where, message)
    history = CodeHistory(suite.path, store)
    baseline = catalog.sole_baseline(store, suite.definitions.suite.name)
    notices: list[str] = []
    line = _line(history, baseline, good, bad, notices)
    names = sorted(wanted) if cases else _regressed(store, suite, baseline)
    if replay is None and suite.replay and baseline:
        replay = "baseline"
    scope = suite.definitions.suite.name
    source = source_named(store, replay, scope, suite.max_reply_age) if isinstance(replay, str) else None
    prober = Prober(store, suite, names, history, source, fresh=fresh)

    def probe(commit: str) -> ProbeCounts:
        on_probe(commit, seen := prober.probe(commit))
        return seen

    search = Search(probe)
    with _terminating_as_interrupt():
        try:
            narrowed, line = _narrow(search, history, line, notices)
        finally:
            notices += prober.commit()
    tried = [commit for commit in dict.fromkeys(line) if commit in search.seen or commit in search.skipped]
    subjects = {commit: suite.masker.text(history.subject(commit)) for commit in {*tried, *narrowed.suspects}}
    runs = {commit: prober.evidence.get(commit, []) for commit in tried}
    evidence = [
        CommitEvidence(c, subjects[c], seen_by_case(runs[c]), [e.run.id for e in runs[c]], search.skipped.get(c))
        for c in tried
    ]
    diff = None
    if narrowed.ending == "placed":
        diff = suite.masker.text(history.diff(narrowed.good, narrowed.bad, suite.env_file))
        was, now = (seen_by_case(runs[commit]) for commit in (narrowed.good, narrowed.bad))
        if steady := [n for n in names if now[n].passes * was[n].attempts >= was[n].passes * now[n].attempts]:
            notices.append(f"No fall of {listed(steady)} was seen at this commit. --case searches for one alone.")
    reason = _why_not_placed(narrowed, search, history, suite, line)
    return Bisection(
        narrowed,
        reason,
        names,
        evidence,
        subjects,
        diff,
        prober.calls,
        prober.reused_calls,
        notices,
        prober.spend.replay,
    )


@contextmanager
def _terminating_as_interrupt() -> Iterator[None]:
    """So that a worktree is removed when a CI job is cancelled, too."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _line(
    history: CodeHistory, baseline: Evaluation | None, good: str | None, bad: str, notices: list[str]
) -> list[str]:
    last = history.resolve(bad, "--bad")
    if good is not None:
        first = history.resolve(good, "--good")
    elif baseline and (code := baseline.run.code) and code.commit:
        first = history.resolve(code.commit, "the baseline's commit")
        if code.dirty:
            notices.append(f"The baseline was run with uncommitted changes, which {first[:7]} does not hold.")
    else:
        raise refusal("no_baseline", "--good", "no baseline names a commit to start from. Give one with --good.")
    fork = history.fork(first, last)
    if fork == last != first:
        raise refusal("usage", "--good", f"{first[:7]} is newer than the bad commit, {last[:7]}. Swap them.")
    if fork != first:
        notices.append(f"{first[:7]} is on another branch, so the search starts where that forked, at {fork[:7]}.")
    return history.line(fork, last)


def _regressed(store: Store, suite: LoadedSuite, baseline: Evaluation | None) -> list[str]:
    """Those that fell by more than chance, or else all that passed less often."""
    if baseline is None:
        raise refusal("no_baseline", "--case", "with no baseline, no case has regressed. Name one with --case.")
    latest = catalog.resolve_judged(store, "latest", baseline.run.scope)
    comparison = RunComparison(baseline, latest)
    broken = [new.id for old, new in comparison.pairs if new.violations and not old.violations]
    flipped = [flip.case for flip in comparison.flips if flip.is_worse and flip.after.verdict == "fail"]
    lower = [new.id for old, new in comparison.pairs if new.fails * old.n > (old.n - old.passes) * new.n]
    for found in ([*comparison.fallen, *broken], flipped, lower):
        if names := sorted(suite.definitions.cases.keys() & found):
            return names
    message = f"no case is worse in the latest run, {latest.short}. Run the suite again, or name one with --case."
    raise refusal("refused", "--case", message)


def _narrow(search: Search, history: CodeHistory, line: list[str], notices: list[str]) -> tuple[Narrowed, list[str]]:
    """Goes on into the branch that a guilty merge brought in. Also returns every commit that was in question."""
    if not line[1:]:
        return Narrowed("no_fall", [], line[0], line[0]), line
    narrowed = search.narrow(line)
    if narrowed.ending != "placed" or len(parents := history.parents(narrowed.bad)) < 2:
        return narrowed, line
    merge = narrowed.bad
    for parent in parents:
        if not (branch := history.line(history.fork(narrowed.good, parent), parent))[1:]:
            continue
        inner, walked = _narrow(search, history, branch, notices)
        place = line.index(merge)
        line = [*line[:place], *walked, *line[place:]]
        if inner.ending != "no_fall":
            notices.append(f"The fall came in with the merge {merge[:7]}.")
            return inner, line
    notices.append("It is a merge, and no fall was seen on the branch alone. The diff is all that it brought in.")
    return narrowed, line


def _why_not_placed(
    narrowed: Narrowed, search: Search, history: CodeHistory, suite: LoadedSuite, line: list[str]
) -> str | None:
    good, bad = narrowed.good[:7], narrowed.bad[:7]
    match narrowed.ending:
        case "placed":
            return None
        case "stopped":
            return f"{narrowed.stopped} The same command continues from here."
        case "skipped":
            return "Commits in the range could not be tested. Read their diffs, or mend what the evidence names."
        case "unsure":
            return "The fall is too small or too gradual to place. Name the case that fell most with --case."
    was, now = (search.seen.get(commit, ProbeCounts()) for commit in (narrowed.good, narrowed.bad))
    found = f"The good commit {good} passed {was} and the bad commit {bad} {now}, which shows no fall."
    if not line[1:]:
        found = f"No commit since {good} changes the code."
    if search.skipped.keys() & {line[0], line[-1]}:
        return f"{found} The fall may be in a commit that could not be tested."
    if suite.agent and suite.agent.record.traits.is_server:
        return f"{found} Every commit calls the same server, and giteval does not start an older one."
    if was.crashes == was.attempts > 0:
        return f"{found} The agent crashed at the good commit. A worktree holds no file that git does not track."
    if was.passes * 2 < was.attempts:
        return f"{found} The good commit is bad today: try an older --good, or suspect the provider or a package."
    if history.has_uncommitted_changes():
        return f"{found} Your uncommitted changes are in no commit, and may be the cause: see `git status`."
    return f"{found} The cause may have been outside git, such as the provider. Run the suite again."
