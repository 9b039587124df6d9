"""How a run's agent differs from the one that the suite declares, and the run's place in a matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from giteval.records.base import Frozen, Json
from giteval.records.encoding.codec import as_text
from giteval.wording import preview


@dataclass(frozen=True)
class Variant:
    """One of the suite's `variants`, and what a command laid over that. The empty one is the agent as declared."""

    name: str | None = None
    params: Mapping[str, Json] = field(default_factory=dict)
    models: Mapping[str, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        overrides = [*sorted(self.params.items()), *sorted(self.models.items())]
        return ", ".join(filter(None, [self.name, *(f"{key}={preview(as_text(v), 60)}" for key, v in overrides)]))


class MatrixPlace(Frozen):
    id: str
    position: int
    # How many variants there are. Formats 1 and 2 did not record it.
    size: int | None = None
    # Set by `swap`, whose variants go from the weakest model in this role to the strongest.
    role: str | None = None
    # The rubric by which the variants' answers are held against each other.
    rubric: str | None = None
