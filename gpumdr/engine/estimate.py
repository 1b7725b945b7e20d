"""`--dry-run`: predict a job's time by doing a second or so of it."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gpumdr.backends.protocol import NO_SNP, Tile
from gpumdr.engine.collectors import Collector
from gpumdr.engine.job import Job
from gpumdr.engine.pools import Pool
from gpumdr.engine.tiles import Shape, choose_shape
from gpumdr.engine.top import TopModels
from gpumdr.engine.worker import Worker
from gpumdr.resources import available_cores

_PROBE_SECONDS = 0.8
_MOST_TILES = 200


@dataclass(frozen=True)
class Estimate:
    """What a scan would take on this hardware. For a shard, the time is that shard's."""

    samples: int
    snps: int
    combinations: dict[int, int]
    """By order."""
    permutations: int
    backend: str
    seconds: float
    memory_mib: int


def scan_seconds(job: Job, pool: Pool, batch_size: int, n_rescored: dict[int, float]) -> float:
    """`n_rescored` is, by order, the entries that the correction scores after the scan, on one thread."""
    n_threads = min(pool.n_threads(), available_cores()) if pool.worker else pool.n_threads()
    # The probe runs one thread alone, and a GPU does not count faster for more of them.
    n_counting = len(pool.worker.backends) if pool.worker and pool.backend == "cuda" else n_threads
    seconds = 0.0
    for order in job.orders:
        probe = pool.submit(_probe, order, batch_size, pool.capacity.tile_entries[order], n_threads)
        counting, scoring, serial = probe.result()
        seconds += counting / n_counting + scoring / n_threads + serial
        if n_rescored[order] and not job.hardware.shard:
            seconds += n_rescored[order] * pool.submit(_entry_seconds, order).result()
    return seconds


def _probe(worker: Worker, order: int, batch_size: int, tile_entries: float, n_threads: int) -> tuple[float, ...]:
    """One order's seconds of counting, of scoring, and of work that threads do not share."""
    job, n_shards = worker.job, worker.job.shard[1]
    n_permutations, n_combinations = job.n_scanned_permutations, job.n_combinations(order) / n_shards
    if job.listed:
        return 0, _entry_seconds(worker, order) * n_combinations * (1 + n_permutations), 0
    if not job.exhaustive:
        worker.search(order, None)
        started = time.perf_counter()
        worker.search(order, None)
        once = time.perf_counter() - started
        return 0, once * n_permutations / n_shards, once

    def pass_seconds(collector: Collector, n_resamples: int, n_kept: int) -> np.ndarray:
        shape = choose_shape(job, order, n_resamples, tile_entries, n_threads)
        return _resample_seconds(worker, _sample_tiles(job, order, shape), collector, n_combinations, n_kept)

    top = TopModels.empty(order, job.top_sizes)
    seconds, serial = pass_seconds(top, 1, job.top_sizes[0]), 0.0
    if n_permutations and job.stand_ins:
        started = time.perf_counter()
        job.stand_ins(0)
        remaking = np.array([0, time.perf_counter() - started]) / n_shards
        seconds += n_permutations * (remaking + pass_seconds(TopModels.empty(order, (1,) * len(top.sizes)), 1, 1))
    elif n_permutations and job.collector:
        batch = range(min(batch_size, n_permutations))
        worker.traits(range(1))
        started = time.perf_counter()
        worker.traits(batch)
        serial = (time.perf_counter() - started) * n_permutations / len(batch)
        seconds += n_permutations * pass_seconds(job.collector.from_arrays(top, batch, {}), len(batch), 1)
    return *seconds, serial


def _entry_seconds(worker: Worker, order: int) -> float:
    job, traits = worker.job, worker.traits(None)
    combinations = np.sort(job.scan_order[job.random_positions(order, 5000, np.random.default_rng(0))], axis=1)
    started = time.perf_counter()
    worker.score(traits, combinations, np.zeros(len(combinations), np.int32))
    return (time.perf_counter() - started) / max(1, len(combinations))


def _sample_tiles(job: Job, order: int, shape: Shape) -> Iterator[Tile]:
    """The tiles around random combinations, which is to draw tiles in proportion to their entries."""
    for *leading, partner in job.random_positions(order, 20_000, np.random.default_rng(0)).tolist():
        start = partner - partner % shape.partners
        partners = range(start, min(start + shape.partners, job.genotypes.n_snps))
        anchors = range(NO_SNP, 0)
        if leading:
            start = leading[-1] - leading[-1] % shape.anchors
            end = min(start + shape.anchors, job.n_leading if order == 2 else partners.stop)
            anchors = range(max(start, leading[-2] + 1 if order > 2 else 0), end)
        yield Tile(tuple(leading[:-1]), anchors, partners, range(shape.resamples))


def _resample_seconds(
    worker: Worker, sample: Iterator[Tile], collector: Collector, n_combinations: float, n_kept: int
) -> np.ndarray:
    """Seconds of counting and of scoring for all combinations under one trait."""
    first = next(sample)
    warm_up = first._replace(anchors=first.anchors[:1], partners=first.partners[-64:])
    worker.sweep(warm_up, collector)
    before, started, n_done = worker.spent.copy(), time.perf_counter(), 0.0
    for tile in [first, *islice(sample, _MOST_TILES)]:
        collector = collector.add(worker.sweep(tile, collector))
        n_done += tile.n_entries / len(tile.resamples)
        if time.perf_counter() - started > _PROBE_SECONDS or n_done >= n_combinations:
            break
    counting, scoring, scored = (
        (worker.spent[name] - before[name]) / len(first.resamples) for name in ("counting", "scoring", "scored")
    )
    # Floors rise as a pass goes on, so the share that is scored falls, about as a power of the entries seen.
    growth = n_combinations / n_done
    decay = math.log(n_done / max(1.0, scored)) / math.log(max(2, n_done / n_kept)) if growth > 1 else 0
    return np.array([counting * growth, scoring * growth ** max(0.0, 1 - decay)])
