"""Gives as many wanted things as possible a partner of their own. No run-time dependency does bipartite matching."""

from collections import deque
from collections.abc import Iterable, Sequence


class Pairing:
    """Both sides are known by position. Stored reasons name what this order of search leaves over."""

    def __init__(self) -> None:
        self.pairs: dict[int, int] = {}
        self._owners: dict[int, int] = {}
        self._options: dict[int, Sequence[int]] = {}

    def add(self, wanted: int, options: Sequence[int]) -> bool:
        """Whether it has a partner now. It may be added again, with more options."""
        self._options[wanted] = options
        if wanted in self.pairs:
            return True
        # Looks for a free partner, through those who could move to another.
        reached_from: dict[int, int] = {}
        queue = deque([wanted])
        free = None
        while queue and free is None:
            seeker = queue.popleft()
            for at in (at for at in self._options[seeker] if at not in reached_from):
                reached_from[at] = seeker
                if at not in self._owners:
                    free = at
                    break
                queue.append(self._owners[at])
        while free is not None:
            seeker = self._owners[free] = reached_from[free]
            self.pairs[seeker], free = free, self.pairs.get(seeker)
        return wanted in self.pairs


def most_pairs(options: Iterable[Sequence[int]]) -> dict[int, int]:
    pairing = Pairing()
    for wanted, fitting in enumerate(options):
        pairing.add(wanted, fitting)
    return pairing.pairs
