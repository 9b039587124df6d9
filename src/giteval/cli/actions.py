"""The forms of `giteval serve`. Each calls the same workflow as its command does."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, PositiveInt

from giteval.engine.outcome import Outcome
from giteval.engine.review.rulings import Ruling
from giteval.records.base import Frozen
from giteval.records.definitions import ToolMatch
from giteval.records.diagnoses import Layer
from giteval.records.labels import LabelVerdict
from giteval.workflows.baseline import Accepted, Viewed, set_baseline
from giteval.workflows.diagnose import Diagnosed, conclude
from giteval.workflows.gold import GivenGold, GoldDesk, HeldTo
from giteval.workflows.review import review
from giteval.workflows.sampling import GivenLabel, draw, label


class _Form(Frozen):
    # With its revision, so that nobody acts on a page that is out of date.
    run: str

    def submit(self, store: Path) -> Outcome | Diagnosed | Accepted:
        raise NotImplementedError


class _ReviewForm(_Form):
    reason: str
    case: str
    attempts: str
    criterion: str
    verdict: Literal["pass", "fail"]

    def submit(self, store: Path) -> Outcome:
        slots = [int(slot) for slot in self.attempts.split() if slot.isdecimal()] or [0]
        rulings = [Ruling(self.case, slot, self.criterion, self.verdict, self.reason) for slot in slots]
        return review(self.run, rulings, store)


class _ConclusionForm(_Form):
    reason: str
    case: str
    attempt: int | None = None
    layer: Layer
    # Here and below, the hashes of what the page showed, with spaces between.
    conclusions: str | None = None

    def submit(self, store: Path) -> Diagnosed:
        choices = self.model_dump(exclude={"run", "conclusions"})
        return conclude(self.run, store, **choices, seen=_hashes(self.conclusions))


class _BaselineForm(_Form):
    reason: str
    allow_uncalibrated: bool = False
    revisions: str | None = None
    baselines: str | None = None

    def submit(self, store: Path) -> Accepted:
        viewed = Viewed(_hashes(self.revisions), _hashes(self.baselines))
        return set_baseline(self.run, store, **self.model_dump(include={"reason", "allow_uncalibrated"}), viewed=viewed)


class _LabelForm(_Form):
    reason: str
    case: str
    attempt: int
    criterion: str
    verdict: LabelVerdict
    mark: str
    labels: str | None = None

    def submit(self, store: Path) -> Outcome:
        given = GivenLabel(**self.model_dump(exclude={"run", "labels"}), seen=_hashes(self.labels))
        return label(self.run, [given], store)


class _DrawForm(_Form):
    size: PositiveInt

    def submit(self, store: Path) -> Outcome:
        return draw(self.run, self.size, store)[0]


_FORMS: dict[str, type[_Form]] = {
    "review": _ReviewForm,
    "conclude": _ConclusionForm,
    "baseline": _BaselineForm,
    "draw": _DrawForm,
    "label": _LabelForm,
}


def _hashes(field: str | None) -> list[str] | None:
    return None if field is None else field.split()


def submit(action: str, store: Path, fields: Any) -> dict[str, Any]:
    form = _FORMS[action].model_validate(fields)
    made = form.submit(store)
    # Only a review makes a new revision, which the page's other forms must then name.
    run = made.evaluation.name if isinstance(made, Outcome) and action == "review" else form.run
    return {"run": run, "commit": made.commit.id, "notices": made.notices}


class _GoldForm(BaseModel, extra="allow"):
    """It also has `call-0` and so on, for each call that is ticked."""

    suite: str
    case: str
    mark: str
    choice: Literal["answer", "calls", "both", "written", "drop"]
    match: ToolMatch = "includes"
    with_arguments: bool = False
    answer: str = ""
    held_to: HeldTo = "meaning"
    rubric: str = ""

    def submit(self, desk: GoldDesk) -> list[str]:
        if self.choice == "drop":
            return desk.drop(self.suite, self.case, self.mark)
        ticked = [int(found[1]) for key in self.model_extra or () if (found := re.fullmatch(r"call-([0-9]{1,6})", key))]
        given = GivenGold(
            **self.model_dump(include={"case", "mark", "match", "with_arguments", "answer", "held_to", "rubric"}),
            keeps_answer=self.choice in ("answer", "both"),
            calls=ticked if self.choice in ("calls", "both") else None,
        )
        return desk.give(self.suite, given)


class _UndoForm(Frozen):
    done: int


def submit_gold(action: str, desk: GoldDesk, fields: Any) -> dict[str, Any]:
    if action == "undo_gold":
        return {"notices": desk.undo(_UndoForm.model_validate(fields).done)}
    return {"notices": _GoldForm.model_validate(fields).submit(desk)}
