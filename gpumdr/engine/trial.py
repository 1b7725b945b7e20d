"""What a search may ask of a worker, under the observed trait or one permutation."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.backends.protocol import Backend, Stack, Tile
from gpumdr.engine.collectors import Collector, Entries
from gpumdr.engine.job import Job
from gpumdr.engine.tiles import choose_shape, tiles
from gpumdr.engine.top import TopModels


class _Worker(Protocol):
    job: Job

    @property
    def backend(self) -> Backend: ...

    def score(self, traits: Any, combinations: Combinations, resamples: NDArray[np.int32]) -> Floats: ...

    def sweep(self, unit: Tile | Stack, collector: Collector) -> Entries: ...


@dataclass(frozen=True, eq=False)
class _TopUnder(Collector):
    top: TopModels
    batch: range | None

    @property
    def floors(self) -> Floats:
        return self.top.floors

    def add(self, entries: Entries) -> _TopUnder:
        return replace(self, top=self.top.add(entries))

    def needed(self, entries: Entries) -> Entries:
        return self.top.needed(entries)


class _DistinctTopUnder(_TopUnder):
    """It may be offered a combination several times, and sets that hold a SNP twice."""

    def add(self, entries: Entries) -> _DistinctTopUnder:
        held = Entries(self.top.combinations, np.zeros(len(self.top.scores), np.int32), self.top.scores)
        empty = TopModels.empty(held.combinations.shape[1], self.top.sizes)
        return replace(self, top=empty.add(_distinct(Entries.join([held, entries]))))

    def needed(self, entries: Entries) -> Entries:
        return self.top.needed(_distinct(entries.reaching(self.floors)))


def _distinct(entries: Entries) -> Entries:
    entries = entries.take(np.lexsort(entries.combinations.T))
    sets = entries.combinations
    return entries.take(np.flatnonzero(np.diff(sets, axis=0, prepend=-1).any(axis=1) & np.diff(sets).all(axis=1)))


@dataclass(frozen=True, eq=False)
class Trial:
    worker: _Worker
    batch: range | None
    """The one permutation, or None for the observed trait."""
    traits: Any

    @property
    def observed(self) -> bool:
        return self.batch is None

    @property
    def n_reported(self) -> int:
        return self.worker.job.top_sizes[0]

    def tests_interaction(self, order: int) -> bool:
        return self.worker.job.statistic.claim(order).interaction

    def __call__(self, combinations: Combinations) -> Floats:
        """The method's statistic of each."""
        return self.worker.score(self.traits, combinations, np.zeros(len(combinations), np.int32))[:, 0]

    def scan(self, order: int, n_best: int) -> tuple[Combinations, Floats, int]:
        """The best of all combinations of an order, by the screen: those, their statistics, and the number tried."""
        job = replace(self.worker.job, hardware=replace(self.worker.job.hardware, shard=None))
        shape = choose_shape(job, order, 1, self.worker.backend.tile_entries(job.statistic.coding, order), 1)
        return *self._best(tiles(job, order, 1, shape), _TopUnder, order, n_best), job.n_combinations(order)

    def extend(self, parents: Combinations, n_best: int) -> tuple[Combinations, Floats]:
        """The best combinations of a parent and any other SNP, by the screen, and their statistics."""
        job, order = self.worker.job, parents.shape[1] + 1
        # The sparsest SNP of each is the anchor, since its carriers set the cost.
        positions, partners = np.sort(np.argsort(job.scan_order)[parents]).astype(np.int32), range(len(job.scan_order))
        anchors = np.stack([positions[:, 0], positions[:, 0] + 1])
        stack = Stack(positions[:, 1:], anchors, 1, partners, range(1), every_partner=True)
        step = max(1, int(self.worker.backend.tile_entries(job.statistic.coding, order) / len(partners)))
        parts = (stack[start : start + step] for start in range(0, len(stack), step))
        return self._best(parts, _DistinctTopUnder, order, n_best)

    def _best(
        self, units: Iterable[Tile | Stack], kind: type[_TopUnder], order: int, n_best: int
    ) -> tuple[Combinations, Floats]:
        sizes = n_best, *[1] * self.worker.job.statistic.coding.n_held_out
        collector = kind(TopModels.empty(order, sizes), self.batch)
        for unit in units:
            collector = collector.add(self.worker.sweep(unit, collector))
        best = collector.top.best()
        return collector.top.combinations[best], collector.top.scores[best, 0]
