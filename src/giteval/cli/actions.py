"""The forms of `giteval serve`. Each calls the same workflow as its command does."""

import re
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, PositiveInt

from giteval.analysis.human.disagreements import Disagreement
from giteval.analysis.human.sampling import Sampling
from giteval.engine.outcome import Outcome
from giteval.engine.review.rulings import Ruling
from giteval.engine.suite_files import required_suite
from giteval.errors import refusal
from giteval.records.base import Frozen
from giteval.records.definitions import ToolMatch
from giteval.records.diagnoses import Layer
from giteval.records.labels import LabelVerdict
from giteval.reports.site.pages import calibration_address
from giteval.runtime.environment import restoring_environment
from giteval.store import catalog
from giteval.store.location import find_store
from giteval.store.write.commits import Commit
from giteval.workflows.baseline import Accepted, Viewed, set_baseline
from giteval.workflows.calibrate import calibrate
from giteval.workflows.diagnose import Diagnosed, conclude
from giteval.workflows.gold import GivenGold, GoldDesk, HeldTo
from giteval.workflows.join import join
from giteval.workflows.review import review
from giteval.workflows.sampling import GivenLabel, draw, label


@dataclass(frozen=True)
class _Reply:
    commit: Commit
    notices: list[str]
    # What the same form must name from now on.
    fields: dict[str, str] = field(default_factory=dict)
    # Where to go next, from the site's root.
    page: str | None = None


class _Form(Frozen):
    # With its revision, so that nobody acts on a page that is out of date.
    run: str

    def submit(self, store: Path) -> _Reply | Outcome | Diagnosed | Accepted:
        raise NotImplementedError


class _ReviewForm(_Form):
    reason: str
    case: str
    attempts: str
    criterion: str
    verdict: Literal["pass", "fail", "undo"]

    def submit(self, store: Path) -> _Reply:
        slots = [int(slot) for slot in self.attempts.split() if slot.isdecimal()] or [0]
        made = review(self.run, [Ruling(self.case, n, self.criterion, self.verdict, self.reason) for n in slots], store)
        return _Reply(made.commit, made.notices, {"run": made.evaluation.name})


class _JoinForm(_Form, extra="allow"):
    """It also has `side-0` and so on: for each disagreement, in the page's order, which of the two rulings holds."""

    revisions: str

    def submit(self, store: Path) -> Outcome:
        sides = ((self.model_extra or {}).get(f"side-{number}") for number in count())

        def ask(disagreement: Disagreement) -> Ruling:
            if (side := next(sides)) not in ("0", "1"):
                raise refusal("refused", "join", f"Reload, and choose who is right on {disagreement}.")
            kept = disagreement.judgments[int(side)]
            return Ruling(*disagreement.place, kept.verdict if kept.criterion else kept.score or 0.0, kept.reason)

        return join(self.run.partition("@")[0], store, ask=ask, seen=self.revisions.split())


class _CalibrationForm(_Form):
    criterion: str

    @restoring_environment()
    def submit(self, store: Path) -> _Reply:
        opened = find_store(store)
        made = calibrate(required_suite(opened, catalog.resolve(opened, self.run), None), self.criterion, store)
        return _Reply(made.commit, made.notices, page=calibration_address(made.hash))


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
    verdict: LabelVerdict | Literal["undo"]
    mark: str
    labels: str | None = None

    def submit(self, store: Path) -> _Reply:
        verdict, reason = (None, "") if self.verdict == "undo" else (self.verdict, self.reason)
        given = GivenLabel(
            self.case, self.attempt, self.criterion, verdict, reason, self.mark, seen=_hashes(self.labels)
        )
        made = label(self.run, [given], store)
        in_force = next(ask.labels for ask in Sampling(made.evaluation).asks if ask.place == given.place)
        return _Reply(made.commit, made.notices, {"labels": " ".join(in_force)})


class _DrawForm(_Form):
    size: PositiveInt

    def submit(self, store: Path) -> Outcome:
        return draw(self.run, self.size, store)[0]


FORMS: dict[str, type[_Form]] = {
    "join": _JoinForm,
    "calibrate": _CalibrationForm,
    "review": _ReviewForm,
    "conclude": _ConclusionForm,
    "baseline": _BaselineForm,
    "draw": _DrawForm,
    "label": _LabelForm,
}


def _hashes(field: str | None) -> list[str] | None:
    return None if field is None else field.split()


def submit(action: str, store: Path, fields: Any) -> dict[str, Any]:
    form = FORMS[action].model_validate(fields)
    made = form.submit(store)
    reply = made if isinstance(made, _Reply) else _Reply(made.commit, made.notices)
    return vars(reply) | {"run": reply.fields.get("run", form.run), "commit": reply.commit.id}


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
