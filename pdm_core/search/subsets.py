"""Feature selection: a correlation filter, and two ask/tell searches over subsets."""

from collections.abc import Mapping, Sequence
from itertools import combinations, compress

import numpy as np

Subset = tuple[str, ...]


def drop_correlated(names: Sequence[str], correlation: np.ndarray, limit: float) -> Subset:
    """Drop features until no pair's correlation exceeds `limit` in size.

    The feature with the most such partners stays as their representative, and they go. On a tie,
    the earlier name stays.
    """
    strong = (np.abs(correlation) > limit) & ~np.eye(len(names), dtype=bool)
    kept = np.full(len(names), True)
    while strong.any():
        kept &= ~strong[strong.sum(axis=1).argmax()]
        strong &= np.outer(kept, kept)
    return tuple(compress(names, kept))


class _SubsetSearch:
    def __init__(self, first: list[Subset]) -> None:
        self._next = first
        self._fitness: dict[Subset, float] = {}

    @property
    def best(self) -> Subset:
        """The fittest subset; the smaller one on a tie."""
        return max(self._fitness, key=lambda subset: (self._fitness[subset], -len(subset)))

    def ask(self) -> list[Subset]:
        return self._next


class EverySubset(_SubsetSearch):
    """The paper's search: all subsets of up to `largest` features, in one round."""

    def __init__(self, names: Sequence[str], largest: int) -> None:
        super().__init__([s for size in range(1, largest + 1) for s in combinations(names, size)])

    def tell(self, fitness: Mapping[Subset, float]) -> None:
        self._fitness |= fitness
        self._next = []


class Elimination(_SubsetSearch):
    """Start from everything, and keep leaving out one more for as long as that helps."""

    def __init__(self, names: Sequence[str], max_rounds: int) -> None:
        super().__init__([tuple(names), *_one_fewer(tuple(names))])
        self._current = tuple(names)
        self._rounds_left = max_rounds

    def tell(self, fitness: Mapping[Subset, float]) -> None:
        self._fitness |= fitness
        self._rounds_left -= 1
        goes_on = self.best != self._current and self._rounds_left > 0
        self._current = self.best
        self._next = _one_fewer(self._current) if goes_on else []


def _one_fewer(subset: Subset) -> list[Subset]:
    return list(combinations(subset, len(subset) - 1)) if len(subset) > 1 else []
