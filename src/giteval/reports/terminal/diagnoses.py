"""A run's failures, grouped by the layer that is suggested for them."""

import shlex
from collections.abc import Iterable, Iterator
from itertools import islice

from giteval.analysis.diagnosis.suggestions import Diagnosis
from giteval.records.diagnoses import Suggestion
from giteval.reports.terminal.layout import bold, dim, line, notes, paragraphs
from giteval.reports.words import phrases
from giteval.wording import counted, listed

_MAX_ROWS = 8


def _group(diagnosis: Diagnosis, layer: str, group: list[Suggestion], everything: bool) -> Iterator[str]:
    alike: dict[tuple[str, str, str | None], list[Suggestion]] = {}
    for suggestion in group:
        key = diagnosis.evaluation.attempt(suggestion.attempt).case, suggestion.findings[0].text
        alike.setdefault((*key, diagnosis.concluded(suggestion.attempt)), []).append(suggestion)
    cases = counted(len({case for case, _, _ in alike}), "case")
    yield line(bold(phrases.suggested_cause(layer)), f"({counted(len(group), 'attempt')} in {cases})")
    for (case, text, concluded), suggestions in islice(alike.items(), None if everything else _MAX_ROWS):
        slots = dict.fromkeys(str(diagnosis.evaluation.attempt(s.attempt).slot) for s in suggestions)
        first, *others = suggestions[0].findings
        yield line(
            bold(case), f"attempt {listed(slots, 10)}", f"(concluded: {concluded})" if concluded else "", indent=2
        )
        yield line(text, dim(f"(step {listed(map(str, first.steps))})") if first.steps else "", indent=4)
        for finding in others if everything else ():
            yield line(dim(f"also {finding.layer}: {finding.text}"), indent=4)
    if len(alike) > _MAX_ROWS and not everything:
        yield line(f"... and {len(alike) - _MAX_ROWS:,} more. --all lists them.", indent=2)


def suggestions(diagnosis: Diagnosis, everything: bool = False) -> str:
    return paragraphs(*(_group(diagnosis, layer, group, everything) for layer, group in diagnosis.groups().items()))


def diagnosis_text(diagnosis: Diagnosis, notices: Iterable[str] = (), *, everything: bool = False) -> str:
    if not diagnosis.suggestions:
        return "Every attempt passed, so there is nothing to diagnose."
    partings = [
        line(bold(p.case), f"attempt {p.failed} leaves attempt {p.passed} at step {p.step}: {p.text}", indent=2)
        for p in islice(diagnosis.partings(), None if everything else _MAX_ROWS)
    ]
    official = ", ".join(f"{layer} {count:,}" for layer, count in diagnosis.official.items()) or "none yet"
    split = sum(diagnosis.concluded(attempt) is None for attempt in diagnosis.conclusions)
    disputed = f"After a merge, {counted(split, 'attempt')} have conclusions that disagree."
    first = diagnosis.evaluation.attempt(next(iter(diagnosis.groups().values()))[0].attempt)
    show = f"giteval show {diagnosis.evaluation.short} --case {shlex.quote(first.case)} --attempt {first.slot} --trace"
    advice = f"`giteval conclude {diagnosis.evaluation.short} --suggested LAYER` confirms a group."
    return paragraphs(
        [suggestions(diagnosis, everything)],
        [line(f"`{show}` prints the steps.")] if first.trace else [],
        [line(bold("Where passing and failing attempts part")), *partings] if partings else [],
        [line(f"These are suggestions. Concluded by people: {official}. {advice}")],
        notes([*notices, *([disputed] if split else [])]),
    )
