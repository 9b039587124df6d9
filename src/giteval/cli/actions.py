"""What the forms of `giteval serve` ask for. Each calls the workflow that its command does."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt

from giteval.engine.review.rulings import Ruling
from giteval.records.base import Frozen
from giteval.records.diagnoses import Layer
from giteval.records.labels import LabelVerdict
from giteval.workflows.baseline import Viewed, set_baseline
from giteval.workflows.diagnose import conclude
from giteval.workflows.review import review
from giteval.workflows.sampling import GivenLabel, draw, label


class _Action(Frozen):
    # With its revision, so that nobody acts on a page that is out of date.
    run: str
    reason: str


class _Review(_Action):
    case: str
    attempts: str
    criterion: str
    verdict: Literal["pass", "fail"]


class _Conclusion(_Action):
    case: str
    attempt: int | None = None
    layer: Layer
    # Here and below, the hashes of what the page showed, with spaces between.
    conclusions: str | None = None


class _Acceptance(_Action):
    allow_uncalibrated: bool = False
    revisions: str | None = None
    baselines: str | None = None


class _Label(_Action):
    case: str
    attempt: int
    criterion: str
    verdict: LabelVerdict
    mark: str
    labels: str | None = None


class _Draw(Frozen):
    run: str
    size: PositiveInt


def _hashes(field: str | None) -> list[str] | None:
    return None if field is None else field.split()


def _draw(store: Path, fields: Any) -> dict[str, Any]:
    asked = _Draw.model_validate(fields)
    made, _ = draw(asked.run, asked.size, store)
    return {"run": asked.run, "commit": made.commit.id, "notices": made.notices}


def _label(store: Path, fields: Any) -> dict[str, Any]:
    asked = _Label.model_validate(fields)
    given = GivenLabel(**asked.model_dump(exclude={"run", "labels"}), seen=_hashes(asked.labels))
    made = label(asked.run, [given], store)
    return {"run": asked.run, "commit": made.commit.id, "notices": made.notices}


def _review(store: Path, fields: Any) -> dict[str, Any]:
    asked = _Review.model_validate(fields)
    slots = [int(slot) for slot in asked.attempts.split() if slot.isdecimal()] or [0]
    made = review(
        asked.run, [Ruling(asked.case, slot, asked.criterion, asked.verdict, asked.reason) for slot in slots], store
    )
    return {"run": made.evaluation.name, "commit": made.commit.id, "notices": made.notices}


def _conclude(store: Path, fields: Any) -> dict[str, Any]:
    asked = _Conclusion.model_validate(fields)
    made = conclude(
        asked.run,
        store,
        case=asked.case,
        attempt=asked.attempt,
        layer=asked.layer,
        reason=asked.reason,
        seen=_hashes(asked.conclusions),
    )
    return {"run": asked.run, "commit": made.commit.id, "notices": made.notices}


def _accept(store: Path, fields: Any) -> dict[str, Any]:
    asked = _Acceptance.model_validate(fields)
    viewed = Viewed(_hashes(asked.revisions), _hashes(asked.baselines))
    made = set_baseline(
        asked.run, store, reason=asked.reason, allow_uncalibrated=asked.allow_uncalibrated, viewed=viewed
    )
    return {"run": asked.run, "commit": made.commit.id, "notices": made.notices}


ACTIONS: dict[str, Callable[[Path, Any], dict[str, Any]]] = {
    "review": _review,
    "conclude": _conclude,
    "baseline": _accept,
    "draw": _draw,
    "label": _label,
}
