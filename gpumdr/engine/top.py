"""The observed pass's collector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.engine.collectors import Collector, Entries
from gpumdr.jit import compiled


@dataclass(frozen=True, eq=False)
class TopModels(Collector):
    """The observed pass: the best combinations by the statistic, and by each training set's own value."""

    sizes: tuple[int, ...]
    """How many to keep by each resample of `scores`."""
    combinations: Combinations
    scores: Floats
    batch = None

    @classmethod
    def empty(cls, order: int, sizes: tuple[int, ...]) -> TopModels:
        return cls(sizes, np.empty((0, order), np.int32), np.empty((0, len(sizes))))

    @cached_property
    def floors(self) -> Floats:
        """[1, score]"""
        floors = np.full((1, len(self.sizes)), -np.inf)
        for score, size in enumerate(self.sizes):
            if len(self.scores) >= size:
                floors[0, score] = np.partition(self.scores[:, score], -size)[-size]
        return floors

    @classmethod
    def merged(cls, shards: Sequence[TopModels]) -> TopModels:
        top = shards[0]
        for shard in shards[1:]:
            top = top.add(Entries(shard.combinations, np.zeros(len(shard.scores), np.int32), shard.scores))
        return top

    def add(self, entries: Entries) -> TopModels:
        if not len(entries.scores):
            return self
        combinations = np.concatenate([self.combinations, entries.combinations])
        both = TopModels(self.sizes, combinations, np.concatenate([self.scores, entries.scores]))
        kept = both._take(np.flatnonzero((both.scores >= both.floors).any(axis=1)))
        # Ties at a floor pile up, and only sorting can say which of them stay.
        return kept.trimmed() if len(kept.scores) > 2 * sum(self.sizes) else kept

    def needed(self, entries: Entries) -> Entries:
        """Of entries that have been added, those that may still matter."""
        entries = entries.reaching(self.floors)
        if len(entries.scores) <= 2 * sum(self.sizes):
            return entries
        return entries.take(TopModels(self.sizes, entries.combinations, entries.scores)._best_rows())

    def best(self, score: int = 0, size: int | None = None) -> NDArray[np.intp]:
        """The rows of the best by one score, ties in file order."""
        size, values = min(size or self.sizes[score], len(self.scores)), self.scores[:, score]
        rows = np.flatnonzero(values >= (np.partition(values, -size)[-size] if size else np.inf))
        return rows[np.lexsort((*self.combinations[rows].T[::-1], -values[rows]))[:size]]

    def trimmed(self) -> TopModels:
        return self._take(self._best_rows())

    def _best_rows(self) -> NDArray[np.intp]:
        return np.unique(np.concatenate([self.best(score) for score in range(len(self.sizes))]))

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self.combinations[self.best()])

    def _take(self, rows: NDArray) -> TopModels:
        return TopModels(self.sizes, self.combinations[rows], self.scores[rows])


class Ranking(NamedTuple):
    """The reported combinations, sorted for look-up."""

    combinations: Combinations
    ranks: NDArray[np.int64]

    @classmethod
    def of(cls, best_first: Combinations) -> Ranking:
        ranks = np.lexsort(best_first.T[::-1])
        return cls(best_first[ranks], ranks)

    @property
    def size(self) -> int:
        return len(self.ranks)

    @property
    def best_first(self) -> Combinations:
        return self.combinations[np.argsort(self.ranks)]

    def rank_of(self, combinations: Combinations) -> NDArray[np.int64]:
        """From 0. Every combination that is not reported has the rank `size`."""
        return _look_up(self.combinations, self.ranks, np.ascontiguousarray(combinations))


@compiled
def _look_up(known: Combinations, ranks: NDArray[np.int64], wanted: Combinations) -> NDArray[np.int64]:
    found = np.empty(len(wanted), np.int64)
    for index in range(len(wanted)):
        found[index] = len(known)
        low, high = 0, len(known)
        while low < high:
            middle, difference = (low + high) // 2, 0
            for place in range(known.shape[1]):
                difference = difference or known[middle, place] - wanted[index, place]
            if difference == 0:
                found[index] = ranks[middle]
                break
            low, high = (middle + 1, high) if difference < 0 else (low, middle)
    return found
