"""A command's progress as one line on a terminal, and silence anywhere else."""

import math
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from giteval.reports.escaping import printable
from giteval.reports.words.phrases import duration, money
from giteval.runtime.progress import Meter, metering
from giteval.wording import counted

_REDRAW_SECONDS = 0.2
_LEAST_BAR = 6
_MOST_BAR = 30


def _facts(meter: Meter, *, is_brief: bool) -> list[str]:
    """The one that matters least comes last."""
    agent, judge = meter.agent, meter.judge
    at_most = "<=" if meter.may_end_early else ""
    facts = []
    if meter.planned:
        facts.append(f"{'' if is_brief else 'agent '}{agent.done:,}/{at_most}{meter.planned:,}")
    if judge.due:
        facts.append(f"judge {judge.done:,}/{judge.due:,}")
    if meter.failed or meter.planned:
        facts.append(f"{meter.failed:,} failed")
    if errors := agent.errors + judge.errors:
        facts.append(counted(errors, "error"))
    if left := meter.seconds_left:
        facts.append(f"{at_most}{duration(math.ceil(left))}{'' if is_brief else ' left'}")
    if agent.priced or judge.priced:
        facts.append(money(agent.cost + judge.cost) + ("+" if agent.unpriced or judge.unpriced else ""))
    elif agent.done or judge.done:
        facts.append("$?" if is_brief else "cost unknown")
    return facts


def layout(label: str, meter: Meter, width: int) -> str:
    """As a format for tqdm. A narrow line gives up its bar, its label, some words, and then whole facts."""
    text = ", ".join(_facts(meter, is_brief=False))
    if not text:
        return label
    room = width - len(f"{label} || {text}")
    if room >= _LEAST_BAR:
        return f"{label} |{{bar:{min(room, _MOST_BAR)}}}| {text}"
    brief = _facts(meter, is_brief=True)
    forms = [f"{label}: {text}", text, *(", ".join(brief[:count]) for count in range(len(brief), 0, -1))]
    return next((form for form in forms if len(form) <= width), label)


def announce(text: str) -> None:
    """News that cannot wait for the result. It goes above the line, and also where there is no terminal."""
    from tqdm import tqdm

    with suppress(OSError):
        tqdm.write(printable(text), sys.stderr)


@contextmanager
def showing_progress(label: str) -> Iterator[None]:
    """Shows the work of each sender, scorer and scheduler that is made inside it."""
    if not sys.stderr.isatty():
        yield
        return
    from tqdm import tqdm

    ended = threading.Event()
    with metering() as meter, tqdm(total=1, bar_format=label, leave=False, dynamic_ncols=True) as bar:

        def draw() -> None:
            while not ended.wait(_REDRAW_SECONDS):
                # A terminal that does not know its size says 0.
                width = bar.format_dict["ncols"] or 0
                line = layout(label, meter, width if width > 0 else 79)
                # Only on news, so that it does not write over an agent's prompt or debugger.
                if line != bar.bar_format:
                    bar.bar_format = line
                    bar.n = (meter.agent.done + meter.judge.done) / max(1, meter.planned + meter.judge_total)
                    bar.refresh()

        drawer = threading.Thread(target=draw, name="giteval-progress", daemon=True)
        drawer.start()
        try:
            yield
        finally:
            ended.set()
            drawer.join()
