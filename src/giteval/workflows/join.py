"""`giteval review --join`: one revision from the reviews that two branches made of one run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from giteval.analysis.bindings import Bindings
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.lineage import ancestry, heads
from giteval.errors import GitevalError, Problem, refusal
from giteval.records.judgments import Judgment, Revision
from giteval.records.runs import Attempt
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.workflows.outcome import Outcome, StorePath
from giteval.workflows.review import Ruling, publish_rulings
from giteval.workflows.revising import holding


@dataclass(frozen=True)
class Disagreement:
    attempt: Attempt
    subject: str
    judgments: tuple[Judgment, Judgment]

    def __str__(self) -> str:
        sides = " and ".join(
            f"{j.review.author if j.review else ''} said {j.verdict if j.score is None else j.score} ({j.reason})"
            for j in self.judgments
        )
        return f"case {self.attempt.case!r}, attempt {self.attempt.slot}, {self.subject}: {sides}"


def join(
    name: str,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    rulings: Sequence[Ruling] = (),
    ask: Callable[[Disagreement], Ruling] | None = None,
) -> Outcome:
    """Where the branches disagree, `rulings` decide, and then `ask`. With neither, it refuses."""
    store = find_store(store_path)
    run_id = catalog.resolve_id(store, name, scope)
    with holding(store, run_id) as journal:
        revisions = store.all(Revision, run_id)
        tips = heads({digest: revision.parents() for digest, revision in revisions.items()})
        if len(tips) < 2:
            raise refusal("refused", f"run {run_id}", "it has one newest revision, so there is nothing to join.")
        common = set.intersection(*(set(ancestry(revisions, tip)) for tip in tips))
        named = catalog.resolve(store, name, scope).revision_hash if "@" in name else None
        main = catalog.open_run(store, run_id, _main_tip(run_id, revisions, tips, common, named))
        others = [catalog.open_run(store, run_id, tip) for tip in tips if tip != main.revision_hash]
        old_reviews = {digest for revision in common for digest in revisions[revision].reviews}
        bindings = Bindings.of(main)
        disagreements = _merge(main, others, old_reviews, bindings)
        settled = {(ruling.case, ruling.attempt, ruling.criterion) for ruling in rulings}
        open_ = [d for d in disagreements if (d.attempt.case, d.attempt.slot, d.subject) not in settled]
        if open_ and ask is None:
            fix = "Decide in a terminal, or add --case, --attempt, --criterion, --verdict and --reason, or --import."
            raise GitevalError("diverged", [*(Problem("they disagree", str(d)) for d in open_), Problem("--join", fix)])
        decided = [*rulings, *(ask(disagreement) for disagreement in open_ if ask)]
        return publish_rulings(
            store, journal, main, bindings, decided, "join", [tip for tip in tips if tip != main.revision_hash]
        )


def _main_tip(run_id: str, revisions: dict[str, Revision], tips: list[str], common: set[str], named: str | None) -> str:
    """The branch whose rules and machine judgments the join keeps: the one that did more than review."""

    def did_more(tip: str) -> bool:
        return any(revisions[d].action not in ("review", "join") for d in ancestry(revisions, tip) if d not in common)

    if named in tips:
        return str(named)
    if len(busy := list(filter(did_more, tips))) > 1:
        choices = " or ".join(f"{run_id}@{tip[:8]}" for tip in busy)
        raise refusal("diverged", f"run {run_id}", f"both branches judged it again. Say whose to keep: {choices}.")
    return (busy or tips)[0]


def _merge(main: Evaluation, others: list[Evaluation], old: set[str], bindings: Bindings) -> list[Disagreement]:
    disagreements = []
    for other in others:
        for attempt, subject, theirs in other.reviews():
            is_metric = isinstance(subject, str)
            name = subject if isinstance(subject, str) else subject.id
            digest = (other.metric_bindings if is_metric else other.bindings)(attempt)[name]
            current = (bindings.metrics if is_metric else bindings.criteria).get(attempt, {}).get(name)
            if digest in old or current is None:
                continue
            ours = main.judgment(current)
            if (ours.criterion, ours.input) != (theirs.criterion, theirs.input):
                continue
            if ours.by != "person" or current in old:
                bindings.bind(attempt, name, digest, theirs)
            elif (ours.verdict, ours.score) != (theirs.verdict, theirs.score):
                disagreements.append(Disagreement(main.attempt(attempt), name, (ours, theirs)))
    return disagreements
