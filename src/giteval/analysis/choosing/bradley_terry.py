"""Strengths from votes between pairs: i beats j with the chance s_i / (s_i + s_j)."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

from giteval.analysis.statistics import Z_95

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Made-up wins of each player, and as many losses: for the interval, and where the plain fit would have no end.
_PADDING = 2.0
_LEAST_PADDING = 0.25


class Vote(NamedTuple):
    # Votes about one case are alike, and count as one in the interval.
    case: Hashable
    first: int
    second: int
    # 1 if the first won, 0 if the second did, and a half for a tie.
    points: float


@dataclass(frozen=True)
class Strength:
    # They add up to 1.
    share: float
    interval: tuple[float, float]


def _fit(wins: "NDArray[Any]") -> tuple["NDArray[Any]", "NDArray[Any]", "NDArray[Any]"]:
    """By Newton's method: the shares, the chance that each beats each, and the inverse of the information."""
    import numpy as np

    games, logs = wins + wins.T, np.zeros(len(wins))
    for _ in range(200):
        chances = 1 / (1 + np.exp(logs - logs[:, None]))
        weights = games * chances * chances.T
        # Only differences of logarithms matter, and the added constant pins their sum.
        inverse = np.linalg.inv(np.diag(weights.sum(1)) - weights + 1)
        step = inverse @ (wins - games * chances).sum(1)
        logs += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-11:
            break
    return np.exp(logs) / np.exp(logs).sum(), chances, inverse


def strengths(players: int, votes: Sequence[Vote]) -> list[Strength]:
    # Imported here, since most commands rank nothing and would wait for it.
    import numpy as np

    wins = np.zeros((players, players))
    for _, first, second, points in votes:
        wins[first, second] += points
        wins[second, first] += 1 - points
    everyone = (1 - np.eye(players)) / (players - 1)
    can_each_reach_each = np.linalg.matrix_power((wins > 0) + np.eye(players), players).all()
    shares = _fit(wins if can_each_reach_each else wins + _LEAST_PADDING * everyone)[0]

    # The sandwich estimate. Each case has the weight of one vote a pair, however many attempts it had.
    keys = [(vote.case, frozenset(vote[1:3])) for vote in votes]
    counts = Counter(keys)
    weighed = _PADDING * everyone
    for (_, first, second, points), key in zip(votes, keys, strict=True):
        weighed[first, second] += points / counts[key]
        weighed[second, first] += (1 - points) / counts[key]
    centres, chances, inverse = _fit(weighed)
    surprises = {vote.case: np.zeros(players) for vote in votes}
    for (case, first, second, points), key in zip(votes, keys, strict=True):
        surprises[case][[first, second]] += np.array([1, -1]) * (points - chances[first, second]) / counts[key]
    spread = sum((np.outer(row, row) for row in surprises.values()), np.zeros((players, players)))
    for i, j in combinations(range(players), 2):
        squares = _PADDING * (chances[i, j] ** 2 + chances[j, i] ** 2)
        spread[np.ix_([i, j], [i, j])] += np.array([[1, -1], [-1, 1]]) * squares
    slopes = (np.eye(players) - centres) / (1 - centres)[:, None] @ inverse
    reach = Z_95 * np.sqrt(np.diag(slopes @ spread @ slopes.T))
    low, high = (1 / (1 + (1 / centres - 1) * np.exp(sign * reach)) for sign in (1, -1))
    return [Strength(float(s), (float(min(s, a)), float(max(s, b)))) for s, a, b in zip(shares, low, high, strict=True)]
