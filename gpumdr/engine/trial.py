"""What a search may ask of a worker, under the observed trait or one permutation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.backends.protocol import Backend, Tile
from gpumdr.engine.collectors import Collector, Entries
from gpumdr.engine.job import Job
from gpumdr.engine.tiles import choose_shape, tiles
from gpumdr.engine.top import TopModels


class _Worker(Protocol):
    job: Job

    @property
    def backend(self) -> Backend: ...

    def score(self, traits: Any, combinations: Combinations, resamples: NDArray[np.int32]) -> Floats: ...

    def sweep(self, tile: Tile, collector: Collector) -> Entries: ...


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
        coding = job.statistic.coding
        collector = _TopUnder(TopModels.empty(order, (n_best, *[1] * coding.n_held_out)), self.batch)
        for tile in tiles(
            job, order, 1, choose_shape(job, order, 1, self.worker.backend.tile_entries(coding, order), 1)
        ):
            collector = collector.add(self.worker.sweep(tile, collector))
        best = collector.top.best()
        return collector.top.combinations[best], collector.top.scores[best, 0], job.n_combinations(order)
