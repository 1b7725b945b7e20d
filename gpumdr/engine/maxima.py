"""The collector for step-down MaxT."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.engine.collectors import Entries
from gpumdr.engine.permuted import PermutationCollector
from gpumdr.engine.top import TopModels
from gpumdr.jit import compiled


class Steps(NamedTuple):
    """Permuted statistics, by permutation and then by the combination's observed rank.

    Step-down MaxT only ever asks for the largest statistic from some rank downwards. So a statistic matters only
    if it beats all at lower ranks, and a permutation keeps about ln k steps instead of k statistics.
    """

    permutations: NDArray[np.int64]
    ranks: NDArray[np.int64]
    values: Floats

    @classmethod
    def empty(cls) -> Steps:
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    @classmethod
    def join(cls, parts: list[Steps]) -> Steps:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: NDArray) -> Steps:
        return Steps(self.permutations[chosen], self.ranks[chosen], self.values[chosen])

    def pruned(self) -> Steps:
        ordered = self.take(np.lexsort((-self.values, self.ranks, self.permutations)))
        return ordered.take(_beats_lower_ranks(*ordered))


@compiled
def _beats_lower_ranks(permutations: NDArray[np.int64], ranks: NDArray[np.int64], values: Floats) -> NDArray:
    kept, highest = np.empty(len(values), np.bool_), -np.inf
    for step in range(len(values) - 1, -1, -1):
        if step + 1 < len(values) and permutations[step + 1] != permutations[step]:
            highest = -np.inf
        repeated = step > 0 and permutations[step - 1] == permutations[step] and ranks[step - 1] == ranks[step]
        kept[step] = not repeated and values[step] > highest
        if kept[step]:
            highest = values[step]
    return kept


@dataclass(frozen=True, eq=False)
class StepDownMaxima(PermutationCollector):
    top: TopModels
    batch: range
    steps: Steps

    @classmethod
    def from_arrays(cls, top: TopModels, batch: range, arrays: dict[str, NDArray]) -> Self:
        return cls(top, batch, Steps(**arrays) if arrays else Steps.empty())

    def to_arrays(self) -> dict[str, NDArray]:
        return self.steps._asdict()

    @classmethod
    def merged(cls, top: TopModels, batch: range, collectors: Sequence[Self]) -> Self:
        steps = [Steps.empty()]
        for own_top, same in groupby(collectors, lambda collector: collector.top):
            # A shard's reported combination keeps its place, or joins the unreported ones.
            ranks = np.append(top.ranking.rank_of(own_top.ranking.best_first), top.ranking.size)
            steps += [each.steps._replace(ranks=ranks[each.steps.ranks]) for each in same]
        return cls(top, batch, Steps.join(steps).pruned())

    @property
    def maxima(self) -> Floats:
        """[resample]: over all combinations."""
        return self._floors_at(np.arange(len(self.batch)), np.zeros(len(self.batch), np.int64))[:, 0]

    @cached_property
    def floors(self) -> Floats:
        """[resample, score]: the maximum over unreported combinations. Single training sets do not matter."""
        return self._floors_at(np.arange(len(self.batch)), np.full(len(self.batch), self.top.ranking.size))

    def floors_of(self, combinations: Combinations, resamples: NDArray[np.int32]) -> Floats:
        return self._floors_at(resamples, self.top.ranking.rank_of(combinations))

    def add(self, entries: Entries) -> Self:
        if not len(entries.scores):
            return self
        permutations = entries.resamples.astype(np.int64) + self.batch.start
        new = Steps(permutations, self.top.ranking.rank_of(entries.combinations), entries.scores[:, 0])
        return replace(self, steps=Steps.join([self.steps, new]).pruned())

    def needed(self, entries: Entries) -> Entries:
        """Of entries that have been added, one for each step that they made."""
        entries = entries.reaching(self.floors_of(entries.combinations, entries.resamples))
        places = self.top.ranking.rank_of(entries.combinations) * len(self.batch) + entries.resamples
        return entries.take(np.unique(places, return_index=True)[1])

    def _floors_at(self, resamples: NDArray[np.integer], ranks: NDArray[np.int64]) -> Floats:
        floors = np.full((len(resamples), len(self.top.sizes)), np.inf)
        starts = np.searchsorted(self.steps.permutations, np.arange(self.batch.start, self.batch.stop + 1))
        floors[:, 0] = _height(starts, self.steps.ranks, self.steps.values, resamples.astype(np.int64), ranks)
        return floors


@compiled
def _height(starts: NDArray, step_ranks: NDArray, values: Floats, resamples: NDArray, ranks: NDArray) -> Floats:
    heights = np.empty(len(resamples))
    for entry in range(len(resamples)):
        heights[entry] = -np.inf
        for step in range(starts[resamples[entry] + 1] - 1, starts[resamples[entry]] - 1, -1):
            if step_ranks[step] < ranks[entry]:
                break
            heights[entry] = values[step]
    return heights
