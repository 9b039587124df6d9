"""Whether a run is of the code and the suite that are here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.scene import Harness, case_changes, judge_changes
from giteval.engine.code.changes_since import pin_changes, tree_changes
from giteval.engine.code.rule_reads import RuleReads
from giteval.engine.code.worktree import Worktree
from giteval.engine.local_judge import pin_local_judge
from giteval.engine.suite_files import recorded_suite, suite_here
from giteval.errors import GitevalError
from giteval.execution.agents.base import AgentDescription
from giteval.judging.masked.written import WrittenGold, masked_parts
from giteval.records.encoding.gaps import pins_or_commit
from giteval.records.pins import CodeTree
from giteval.records.settings import GateSettings
from giteval.store.store import Store
from giteval.suites.files.text import shown
from giteval.suites.loader import LoadedSuite, load_suite
from giteval.wording import listed

_NO_FILES_NOTED = "the run does not say which files it was made from"


@dataclass(frozen=True)
class Staleness:
    suite_file: str
    # What the suite's `gate:` block says now.
    settings: GateSettings
    changes: list[str]


def harness_changes(
    worktree: Worktree,
    evaluation: Evaluation,
    now: Harness,
    *,
    tree: CodeTree | None = None,
    ignore: Sequence[str] | None = None,
    is_resuming: bool = False,
) -> Iterator[str]:
    """Why the run's attempts are not attempts of the agent that is here. The cheapest to find come first.

    A job gives its `tree`, and the `ignore` list that its base has too. Elsewhere the run must have had a glob for it
    to apply, so that no change sets itself aside. A run that noted no files can still be resumed.
    """
    if evaluation.run.bisect:
        yield "it is a probe of `giteval bisect`, at code that was not this checkout's"
        return
    suite, pins = worktree.suite, pins_or_commit(evaluation.pins, evaluation.run)
    yield from Harness.of(evaluation).changes_to(now)
    yield from pin_changes(pins, worktree)
    if pins.tree:
        ignore = [glob for glob in suite.ignore if glob in (pins.ignore or ())] if ignore is None else ignore
        # In a person's folder, untracked files come and go. Those that a watched agent uses are pinned.
        tracked_only = tree is None and (pins.saw_everything or is_resuming)
        yield from tree_changes(pins, worktree, ignore, tree, tracked_only=tracked_only)
    elif not (is_resuming or pins.saw_everything):
        yield _NO_FILES_NOTED


def rule_changes(worktree: Worktree, evaluation: Evaluation) -> Iterator[str]:
    """Why users' checks might decide its answers otherwise now, though their code is the same."""
    reads = RuleReads(worktree.touched, worktree.suite.definitions)
    for changed in (reads.changed_files(evaluation), reads.changed_folders(evaluation)):
        yield from (f"{path}, which {name} reads, changed" for name, paths in changed.items() for path in paths)
    known = evaluation.revision.reads if evaluation.revision else None
    if any(seen.blind_spots for seen in (known or {}).values()):
        forgotten = dict.fromkeys(("is_watched", "blind_spots", "relevant_digests"))
        unwatched = pins_or_commit(evaluation.pins, evaluation.run).model_copy(update=forgotten)
        if not unwatched.tree or any(tree_changes(unwatched, worktree, ())):
            why = "files changed" if unwatched.tree else _NO_FILES_NOTED
            yield f"{why}, and a check starts a program or calls native code, which may read any of them"


def staleness(store: Store, evaluation: Evaluation) -> Staleness:
    rules = evaluation.definitions.suite.gate
    if (path := suite_here(store, evaluation)) is None:
        name = recorded_suite(store, evaluation).name
        return Staleness(name, rules, [f"its suite file, {name}, is not in this folder"])
    try:
        suite = load_suite(path, makes_calls=False, attempts=evaluation.run.attempts_each)
    except GitevalError as error:
        return Staleness(shown(path), rules, [str(error.problems[0]).rstrip(".")])
    pin_local_judge(suite, evaluation.definitions.suite.scorecard.local_judge)
    return Staleness(shown(path), suite.definitions.suite.gate, _changes(store, evaluation, suite))


def _changes(store: Store, evaluation: Evaluation, suite: LoadedSuite) -> list[str]:
    if suite.problems or suite.agent is None:
        return [str(problem).rstrip(".") for problem in suite.problems[:1]]
    then = evaluation.definitions
    now = suite.definitions
    worktree = Worktree(suite, store)
    # What only importing the agent would tell follows from its pinned files, so it need not be run.
    agent = AgentDescription.of(evaluation.agent).added_to(suite.masker.record(suite.agent.record))
    cases = case_changes(then, then.cases, now, now.cases)
    changes = [
        f"the suite is now named {now.suite.name}" if now.suite.name != then.suite.name else None,
        *harness_changes(worktree, evaluation, Harness(agent, suite.collection, suite.policy)),
        *rule_changes(worktree, evaluation),
        *judge_changes(then, now, cases.shared),
        str(cases),
        *(f"the case {name} changed in a part that is masked" for name in _edited_behind_masks(evaluation, suite)),
    ]
    return list(dict.fromkeys(filter(None, changes)))


def _edited_behind_masks(evaluation: Evaluation, suite: LoadedSuite) -> list[str]:
    now = suite.definitions
    gold = WrittenGold(now, suite.written)
    return [
        name
        for name, case in now.cases.items()
        if any(gold.differs(evaluation.run.id, name, masked_parts(case, rule)) for rule in now.criteria_of(name))
    ]


def uncommitted_code(store: Store, evaluation: Evaluation) -> str | None:
    """Why a run that was made with edits is not known to be of the last commit."""
    if not (evaluation.run.code and evaluation.run.code.dirty):
        return None
    if changes := staleness(store, evaluation).changes:
        return f"uncommitted changes, and your files differ from those now: {'; '.join(changes)}"
    then, path = evaluation.pins and evaluation.pins.tree, suite_here(store, evaluation)
    if not (then and path):
        return "uncommitted changes to files that it does not name"
    worktree = Worktree(load_suite(path, makes_calls=False), store)
    code = worktree.code(now := worktree.snapshot(like=then))
    edited = sorted(then.edits.keys() & now.edits.keys()) if now and code and code.dirty else []
    return f"uncommitted changes to {listed(edited)}" if edited else None
