"""`--dry-run`: predict a job's time by doing a second or so of it."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from gpumdr.backends.protocol import NO_SNP, Tile
from gpumdr.engine.capacity import Capacity
from gpumdr.engine.collectors import Collector
from gpumdr.engine.job import Job
from gpumdr.engine.joint import joint_batch
from gpumdr.engine.pools import Pool
from gpumdr.engine.rescan import rescan
from gpumdr.engine.tiles import Shape, TileRun, choose_shape, in_runs
from gpumdr.engine.top import TopModels
from gpumdr.engine.worker import Worker
from gpumdr.resources import available_cores

_PROBE_SECONDS = 0.8
_MOST_RUNS = 200
_FEWEST_PARTNERS = 256
_FEWEST_MAXIMA = 19
_QUICK_RESCAN = 50_000
"""Combinations. So few are timed whole, since a first tile without a floor would be most of the probe."""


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
    advice: tuple[str, ...] = ()
    """For a long job, what would shorten it."""


def scan_seconds(job: Job, pool: Pool, batch_size: int, n_rescored: dict[int, float]) -> float:
    """`n_rescored` is, by order, the entries that the correction scores after the scan, on one thread."""
    n_threads = min(pool.n_threads(), available_cores()) if pool.worker else pool.n_threads()
    # The probe runs one thread alone, and a GPU does not count faster for more of them.
    n_counting = len(pool.worker.backends) if pool.worker and pool.backend == "cuda" else n_threads
    seconds = 0.0
    for order in job.orders:
        probe = pool.submit(_probe, order, batch_size, pool.capacity, n_threads)
        counting, scoring, serial = probe.result()
        seconds += counting / n_counting + scoring / n_threads + serial
        if n_rescored[order] and not job.hardware.shard:
            seconds += n_rescored[order] * pool.submit(_entry_seconds, order).result()
    return float(seconds)


def _probe(worker: Worker, order: int, batch_size: int, capacity: Capacity, n_threads: int) -> tuple[float, ...]:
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

    def sample_pass(collector: Collector, n_resamples: int, n_kept: int) -> tuple[np.ndarray, Any]:
        transformed = capacity.transformed_pairs.get(order, 0) * (n_resamples > 1)
        shape = choose_shape(job, order, n_resamples, capacity.tile_entries[order], n_threads, transformed)
        if transformed:
            # A biobank's whole tile would take several seconds.
            shape = shape._replace(
                partners=min(shape.partners, max(_FEWEST_PARTNERS, int(transformed / shape.anchors)))
            )
        runs = in_runs(_sample_tiles(job, order, shape), shape, job.genotypes.n_snps)
        return _resample_seconds(worker, runs, collector, n_combinations, n_kept)

    (seconds, top), serial = sample_pass(TopModels.empty(order, job.top_sizes), 1, job.top_sizes[0]), 0.0
    if joint_batch(job, order, capacity, batch_size):
        # The permutations' pass counts the observed trait too.
        seconds[0] = 0
    if n_permutations and job.stand_ins and job.n_combinations(order) <= _QUICK_RESCAN:
        rescan(worker, order, 0)
        started = time.perf_counter()
        rescan(worker, order, 0)
        seconds[1] += (time.perf_counter() - started) * n_permutations / n_shards
    elif n_permutations and job.stand_ins:
        started = time.perf_counter()
        job.stand_ins(0)
        remaking = np.array([0, time.perf_counter() - started]) / n_shards
        seconds += n_permutations * (remaking + sample_pass(TopModels.empty(order, (1,) * len(top.sizes)), 1, 1)[0])
    elif n_permutations and job.collector:
        batch = job.permutations.batch_from(0, batch_size)
        worker.traits(range(1))
        started = time.perf_counter()
        worker.traits(batch)
        serial = (time.perf_counter() - started) * n_permutations / len(batch)
        seconds += n_permutations * sample_pass(job.collector.from_arrays(top.trimmed(), batch, {}), len(batch), 1)[0]
    return *seconds, serial


def _entry_seconds(worker: Worker, order: int) -> float:
    job, traits = worker.job, worker.traits(None)
    combinations = np.sort(job.scan_order[job.random_positions(order, 5000, np.random.default_rng(0))], axis=1)
    started = time.perf_counter()
    worker.score(traits, combinations, np.zeros(len(combinations), np.int32))
    return (time.perf_counter() - started) / max(1, len(combinations))


def _sample_tiles(job: Job, order: int, shape: Shape) -> Iterator[Tile]:
    """The tiles around random combinations, which is to draw tiles in proportion to their entries."""
    seen = set()
    for *leading, partner in job.random_positions(order, 20_000, np.random.default_rng(0)).tolist():
        start = partner - partner % shape.partners
        partners = range(start, min(start + shape.partners, job.genotypes.n_snps))
        anchors = range(NO_SNP, 0)
        if leading:
            start = leading[-1] - leading[-1] % shape.anchors
            end = min(start + shape.anchors, job.n_leading if order == 2 else partners.stop)
            anchors = range(max(start, leading[-2] + 1 if order > 2 else 0), end)
        tile = Tile(tuple(leading[:-1]), anchors, partners, range(shape.resamples))
        # Tiles with a prefix are scored in runs, which must not hold an entry twice.
        if not (tile.prefix and tile in seen):
            seen.add(tile)
            yield tile


def _resample_seconds(
    worker: Worker, sample: Iterator[TileRun], collector: Collector, n_combinations: float, n_kept: int
) -> tuple[np.ndarray, Collector]:
    """Seconds of counting and of scoring for all combinations under one trait, and what the sample has collected."""
    runs = chain([opening := next(sample)], islice(sample, _MOST_RUNS))
    first = opening.tiles[0]
    # This compiles the kernels, and does little else.
    worker.sweep(first._replace(anchors=first.anchors[:1], partners=first.partners[-2:]), collector)
    marks, started, seen = [(0.0, worker.spent.copy())], time.perf_counter(), set()
    for run in runs:
        entries = worker.sweep(run, collector)
        collector = collector if run in seen else collector.add(entries)
        seen.add(run)
        marks.append((marks[-1][0] + run.n_entries / len(first.resamples), worker.spent.copy()))
        if marks[-1][0] >= n_combinations or (len(marks) > 2 and time.perf_counter() - started > _PROBE_SECONDS):
            break
    (_, before), (n_first, warm), (n_done, after) = marks[0], marks[1], marks[-1]
    counting, scoring, scored = (
        (after[name] - before[name]) / len(first.resamples) for name in ("counting", "scoring", "scored")
    )
    growth = n_combinations / n_done
    if growth <= 1 or n_done == n_first:
        return np.array([counting, scoring]) * growth, collector
    # The first tile starts without floors, so only the others show the pace of the rest.
    pace = (after["counting"] - warm["counting"]) / len(first.resamples) / (n_done - n_first)
    screened = first.anchors.start != NO_SNP and worker.job.statistic.screen(len(first.prefix) + 2)
    if collector.batch and len(collector.batch) >= _FEWEST_MAXIMA and screened:
        pace = min(pace, _later_pace(worker, [*islice(sample, 3)], collector, growth))
    # Floors rise as a pass goes on, so the share that is scored falls, about as a power of the entries seen.
    decay = math.log(n_done / max(1.0, scored)) / math.log(max(2, n_done / n_kept))
    return np.array([counting + pace * (n_combinations - n_done), scoring * growth ** max(0.0, 1 - decay)]), collector


def _later_pace(worker: Worker, runs: list[TileRun], collector: Collector, growth: float) -> float:
    """Seconds of counting for an entry under the floors of the middle of the pass, which let far fewer through."""
    floors = collector.floors
    if not (runs and collector.batch and np.isfinite(floors[:, 0]).all()):
        return math.inf
    # Maxima follow Gumbel's law, which moves up by its scale whenever the entries grow by a factor of e.
    later = floors + floors[:, 0].std() * math.sqrt(6) / math.pi * max(0.0, math.log(growth) - 1)
    paces = []
    for run in runs:
        started = time.perf_counter()
        worker.screen_only(run, collector.batch, later)
        paces.append((time.perf_counter() - started) / run.n_entries)
    return float(np.median(paces))
