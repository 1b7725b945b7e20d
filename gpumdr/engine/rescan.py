"""A permutation that changes the genotypes, and so needs a scan of its own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gpumdr.backends import open_backends
from gpumdr.engine.collectors import Entries
from gpumdr.engine.tiles import choose_shape, tiles
from gpumdr.engine.top import TopModels
from gpumdr.engine.worker import Worker

_FIRST_DRAWS = 200
"""Combinations that are scored before any tile, to give the screen a floor."""


def rescan(worker: Worker, order: int, permutation: int) -> tuple[Entries, int]:
    """The best entry of the permutation's stand-in genotypes under the observed trait, and how many were tried."""
    job = worker.job
    assert job.stand_ins
    job = replace(job, genotypes=job.stand_ins(permutation), hardware=replace(job.hardware, shard=None))
    # Setting a GPU up for each permutation would take longer than a panel's scan.
    backend = "numpy" if worker.backend.name == "numpy" else "cpu"
    own = Worker(job, open_backends(backend, (), job.genotypes, job.scan_order))
    drawn = job.random_positions(order, _FIRST_DRAWS, np.random.default_rng(0))
    first = np.unique(np.sort(job.scan_order[drawn], axis=1), axis=0)
    resamples = np.zeros(len(first), np.int32)
    top = TopModels.empty(order, (1,) * len(job.top_sizes))
    top = top.add(Entries(first, resamples, own.score(own.traits(None), first, resamples)))
    for tile in tiles(job, order, 1, choose_shape(job, order, 1, own.capacity().tile_entries[order], 1)):
        top = top.add(own.sweep(tile, top))
    best = top.best()
    return Entries(top.combinations[best], np.zeros(1, np.int32), top.scores[best, :1]), job.n_combinations(order)
