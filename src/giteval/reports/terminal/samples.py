"""A drawn attempt without its judgment, and what people would have said."""

from giteval.analysis.human.people_rates import PeopleRates
from giteval.analysis.human.sampling import LabelRequest
from giteval.reports.terminal.judges import in_full
from giteval.reports.terminal.layout import bold, dim, line, paragraphs, table
from giteval.reports.words import facts, sampling


def ask_in_full(ask: LabelRequest, position: int, total: int) -> str:
    """It names no case, since `show` may just have listed those that failed. Nothing that is labelled is cut."""
    return paragraphs([line(bold(f"[{position}/{total}] {ask.criterion.id}"))], in_full(facts.to_label(ask)))


def corrected(rates: PeopleRates | None) -> list[str]:
    if rates is None:
        return []
    title = line(bold("What people would have said"), dim(f"({sampling.caption(rates)})"))
    return [title, *table(sampling.rows(rates), sampling.HEADER, indent=2)]
