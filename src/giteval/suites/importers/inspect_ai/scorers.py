"""Inspect's built-in scorers, as criteria."""

import re
import string

from giteval.records.base import Json
from giteval.suites.importers.base import Imported, UntranslatableError
from giteval.suites.importers.choices import choice_criterion

# What `match` strips from both ends of the answer and of the target.
_TRIMMED = string.whitespace + string.punctuation
_MARGIN = r"[\s!-/:-@\[-`{-~]*"
_PATTERNS = {"begin": rf"\A{_MARGIN}%s", "end": rf"%s{_MARGIN}\Z", "exact": rf"\A{_MARGIN}%s{_MARGIN}\Z", "any": "%s"}
# Each with what differs.
_NEAREST: dict[str, tuple[dict[str, Json], str]] = {
    "exact": ({"check": "exact_match"}, "keeps signs and the marks inside a number"),
    "f1": ({"check": "token_f1"}, "passes or fails by its `min`"),
    "model_graded_qa": ({"metric": "answer_correctness"}, "has a prompt of its own"),
    "model_graded_fact": ({"metric": "answer_correctness"}, "has a prompt of its own"),
}


def scorer_criterion(
    name: str, options: dict[str, Json], targets: list[str], choices: list[str], imported: Imported
) -> dict[str, Json]:
    """Takes from `options` each that it translates."""
    if name not in ("choice", "includes", "match", *_NEAREST):
        raise UntranslatableError("giteval has no such check; a `python` check can do it")
    if not targets:
        raise UntranslatableError("the sample has no target")
    if name == "choice":
        return choice_criterion(targets, choices)
    if name in _NEAREST:
        criterion, difference = _NEAREST[name]
        imported.note(f"Inspect's `{name}` became `{next(iter(criterion.values()))}`, which {difference}.")
        return dict(criterion)
    folding = {"ignore_case": True} if options.pop("ignore_case", True) else {}
    if name == "includes":
        return {"check": "contains", **folding}
    location = str(options.pop("location", "end"))
    if location not in _PATTERNS:
        raise UntranslatableError("its `location` is none of begin, end, exact and any")
    if options.pop("numeric", False) and all(re.fullmatch(r"[-+]?[$€£]?[\d,]*\.?\d+", t.strip()) for t in targets):
        imported.note("Inspect's numeric `match` became `number`, which reads the number that the answer declares.")
        return {"check": "number"}
    patterns = [_PATTERNS[location] % re.escape(target.strip(_TRIMMED)) for target in targets]
    return {"id": "match", "check": "regex", "value": patterns if patterns[1:] else patterns[0], **folding}
