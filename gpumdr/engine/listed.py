"""A job over listed combinations. They are few and scattered, so each is scored without a screen."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations
from gpumdr.engine.job import Job

_SAMPLES_IN_TILE = 10**8
"""Entries x samples: about a tenth of a second."""


class ListedTile(NamedTuple):
    combinations: Combinations
    resamples: range

    @property
    def n_entries(self) -> int:
        return len(self.combinations) * len(self.resamples)

    def entries(self) -> tuple[Combinations, NDArray[np.int32]]:
        resamples = np.tile(np.array(self.resamples, np.int32), len(self.combinations))
        return self.combinations.repeat(len(self.resamples), axis=0), resamples


def listed_tiles(job: Job, order: int, n_resamples: int) -> Iterator[ListedTile]:
    """Their size depends on the job alone, so a resumed run numbers them as before."""
    shard, n_shards = job.shard
    own = job.listed[order][shard::n_shards]
    step = max(1, _SAMPLES_IN_TILE // (max(job.genotypes.n_samples, 1000) * n_resamples))
    return (ListedTile(own[start : start + step], range(n_resamples)) for start in range(0, len(own), step))
