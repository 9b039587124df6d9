"""`giteval review --join`: one revision from the reviews that two branches made of one run."""

from collections.abc import Callable, Collection, Sequence

from giteval.analysis.human.disagreements import Disagreement
from giteval.engine.outcome import Outcome, StorePath
from giteval.engine.review.conflicts import refuse_clashes, unseen_revisions
from giteval.engine.review.rulings import Ruling, publish_rulings
from giteval.engine.revision.draft import holding
from giteval.engine.revision.joining import merge, refuse_disagreements
from giteval.store import catalog
from giteval.store.location import find_store


def join(
    name: str,
    store_path: StorePath = None,
    *,
    scope: str | None = None,
    rulings: Sequence[Ruling] = (),
    ask: Callable[[Disagreement], Ruling] | None = None,
    seen: Collection[str] | None = None,
) -> Outcome:
    """Where the branches disagree, `rulings` decide, and then `ask`. With neither, it refuses.

    `seen` are the newest revisions that the person was shown.
    """
    store = find_store(store_path)
    run_id = catalog.resolve_id(store, name, scope)
    with holding(store, run_id) as journal:
        refuse_clashes(unseen_revisions(store, run_id, seen))
        named = catalog.resolve(store, name, scope).revision_hash if "@" in name else None
        merged = merge(store, run_id, named)
        ruled = {ruling.place for ruling in rulings}
        open_ = [d for d in merged.disagreements if d.place not in ruled]
        if ask is None:
            refuse_disagreements(run_id, open_)
        return publish_rulings(merged.draft, journal, [*rulings, *(map(ask, open_) if ask else ())])
