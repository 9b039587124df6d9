"""Models that litellm's table says are retired, or soon will be."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta

from giteval.runtime.llm.prices import model_entry

_NOTICE = timedelta(days=90)


def retirement_notices(models: Iterable[str], today: date) -> Iterator[str]:
    for model in dict.fromkeys(models):
        # ISO dates sort as text.
        retired_on = str(model_entry(model).get("deprecation_date") or date.max)
        if retired_on <= str(today + _NOTICE):
            tense = "was" if retired_on <= str(today) else "will be"
            yield f"The model {model} {tense} retired on {retired_on}, by litellm's table. Choose one in service."
