"""One pass for the observed trait and the first permutations, since a transform gives the identity's sums too."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.engine.capacity import Capacity
from gpumdr.engine.collectors import Collector, Entries
from gpumdr.engine.job import Job
from gpumdr.engine.maxima import StepDownMaxima
from gpumdr.nulls.orbits import IDENTITY

LEAST_SAMPLES = 15_000
"""With fewer, a pass of its own costs little, and keeps strong main effects out of the 16-bit transform."""


def joint_batch(job: Job, order: int, capacity: Capacity, batch_size: int) -> range | None:
    """The permutations that should share the observed pass, if any."""
    if job.collector is not StepDownMaxima or job.listed or job.stand_ins or order not in capacity.transformed_pairs:
        return None
    batch = job.permutations.batch_from(IDENTITY, 1 + batch_size)[1:]
    return batch if batch and job.genotypes.n_samples >= LEAST_SAMPLES else None


@dataclass(frozen=True, eq=False)
class JointCollector(Collector):
    """Resample 0 is the observed trait. A combination's entry under it must not come after its others.

    The top models change as the pass goes on. But two combinations never change their order, and one that has left the
    top never returns, so the maxima can follow as they do when shards are merged.
    """

    maxima: StepDownMaxima

    @property
    def batch(self) -> range:  # type: ignore[override]
        return range(IDENTITY, self.maxima.batch.stop)

    @cached_property
    def floors(self) -> Floats:
        return np.concatenate([self.maxima.top.floors, self.maxima.floors])

    def floors_of(self, combinations: Combinations, resamples: NDArray[np.int32]) -> Floats:
        floors, permuted = self.floors[resamples], resamples > 0
        floors[permuted] = self.maxima.floors_of(combinations[permuted], resamples[permuted] - 1)
        return floors

    def add(self, entries: Entries) -> Self:
        observed, permuted = _apart(entries)
        maxima = self.maxima
        if len(observed.scores):
            maxima = maxima.merged(maxima.top.add(observed).trimmed(), maxima.batch, [maxima])
        return replace(self, maxima=maxima.add(permuted))

    def needed(self, entries: Entries) -> Entries:
        observed, permuted = _apart(entries)
        permuted = self.maxima.needed(permuted)
        return Entries.join([self.maxima.top.needed(observed), permuted._replace(resamples=permuted.resamples + 1)])


def _apart(entries: Entries) -> tuple[Entries, Entries]:
    permuted = entries.take(entries.resamples > 0)
    return entries.take(entries.resamples == 0), permuted._replace(resamples=permuted.resamples - 1)
