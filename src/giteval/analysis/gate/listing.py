"""Which cases a reader of a verdict is shown, and in what order."""

from dataclasses import dataclass, field

from giteval.analysis.gate.comparison import DIRECTIONS, Direction, Flip, RunComparison


@dataclass(frozen=True)
class CaseListing:
    groups: dict[Direction, list[Flip]] = field(default_factory=dict)
    # The flips of a green run that chance explains.
    noise: list[Flip] = field(default_factory=list)

    @property
    def worse(self) -> list[Flip]:
        return self.groups.get("worse", [])

    @property
    def cases(self) -> list[str]:
        """Those that are folded too."""
        return [flip.case for group in (*self.groups.values(), self.noise) for flip in group]


def listing_of(comparison: RunComparison, exit_code: int) -> CaseListing:
    """A fall may be spread so thinly that no case flips, so a red lists every case that lost passes."""
    moves = comparison.moves
    if exit_code == 1:
        moved = {move.case for move in moves}
        others = (Flip(comparison, old, new, False) for old, new in comparison.pairs if new.id not in moved)
        moves = [*moves, *(flip for flip in others if flip.lost > 0 or flip.crosses_red_line)]

    def is_noise(flip: Flip) -> bool:
        is_explained = flip.significant or flip.crosses_red_line or flip.direction == "undecided"
        return not (exit_code or is_explained or (comparison.totals_rose and flip.direction == "better"))

    groups = {way: [flip for flip in moves if flip.direction == way and not is_noise(flip)] for way in DIRECTIONS}
    groups["worse"].sort(key=lambda flip: (not flip.crosses_red_line, -flip.lost, not flip.significant))
    return CaseListing({way: group for way, group in groups.items() if group}, list(filter(is_noise, moves)))
