"""The rates that come of blind labels, the same in every kind of report."""

from giteval.analysis.human.people_rates import PeopleRate, PeopleRates
from giteval.reports.words import phrases
from giteval.wording import counted


def rows(rates: PeopleRates) -> list[tuple[str, str, str, str, str]]:
    """Under `HEADER`."""

    def row(name: str, rate: PeopleRate) -> tuple[str, str, str, str, str]:
        is_known = rate.rate is not None
        people = phrases.share(rate.rate) if is_known else "no labels yet"
        interval = f"{phrases.share(rate.low)} to {phrases.share(rate.high)}" if is_known else ""
        return name, phrases.share(rate.judge_rate), people, interval, f"{rate.labels:,}"

    return [row("Attempts", rates.attempts), *(row(name, rate) for name, rate in rates.criteria.items())]


HEADER = ("Passed", "By the judge", "By people", "95% interval", "Labels")


def caption(rates: PeopleRates) -> str:
    return f"estimated from {counted(rates.drawn, 'attempt')} drawn at random; it changes no verdict"
