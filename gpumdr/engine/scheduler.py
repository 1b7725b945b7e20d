"""Run a job's passes unit by unit on a pool, keeping a `ScanState` that can be saved at any moment."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpumdr.backends.protocol import NO_SNP
from gpumdr.engine.collectors import Collector, Entries
from gpumdr.engine.job import Job
from gpumdr.engine.joint import JointCollector, joint_batch
from gpumdr.engine.listed import ListedTile, listed_tiles
from gpumdr.engine.maxima import StepDownMaxima
from gpumdr.engine.permuted import PermutationCollector
from gpumdr.engine.pools import Pending, Pool
from gpumdr.engine.rescan import rescan
from gpumdr.engine.state import ScanState
from gpumdr.engine.tiles import Shape, TileRun, choose_shape, in_runs, tiles
from gpumdr.engine.top import TopModels
from gpumdr.engine.worker import Worker

CHECKPOINT_SECONDS = 20.0
_OBSERVED_COST = 3
"""Of an observed entry beside a permuted one, which shares its cell sizes with other permutations."""

Unit = TypeVar("Unit")
States = dict[int, ScanState]


class Progress(NamedTuple):
    stage: str
    done: float
    """The share of the whole job."""
    top: TopModels


class Scheduler:
    """Results are taken in the order of their units, so a count of units says exactly what is done."""

    def __init__(
        self,
        job: Job,
        pool: Pool,
        batch_size: int,
        save: Callable[[States], None] | None = None,
        report: Callable[[Progress], None] | None = None,
    ) -> None:
        self.job, self.pool, self.batch_size = job, pool, batch_size
        self._save, self._report = save, report

    def run(self, resumed: States) -> States:
        states = {order: ScanState(TopModels.empty(order, self.job.top_sizes)) for order in self.job.orders} | resumed
        total, saved_at = sum(map(self._work, states)), time.monotonic()
        try:
            for order in states:
                advance = self._scan if self.job.exhaustive else self._search
                for state in () if states[order].finished else advance(order, states[order]):
                    states[order] = state
                    if self._report:
                        permuting = state.observed or state.current
                        stage = f"order {order}, " + ("permutations" if permuting else "observed trait")
                        done = sum(state.work_done for state in states.values()) / total
                        self._report(Progress(stage, min(1.0, done), state.top))
                    if self._save and time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                        self._save(states)
                        saved_at = time.monotonic()
        finally:
            if self._save and any(state.work_done or state.finished for state in states.values()):
                self._save(states)
        return states

    def _work(self, order: int) -> float:
        n_permutations, n_shards = self.job.n_scanned_permutations, self.job.shard[1]
        if self.job.exhaustive:
            return self.job.n_combinations(order) * (_OBSERVED_COST + n_permutations) / n_shards
        return self.job.evaluations * (1 + n_permutations / n_shards)

    def _scan(self, order: int, state: ScanState) -> Iterator[ScanState]:
        n_permutations = self.job.n_scanned_permutations
        if not state.observed:
            for latest in self._observe(order, state):
                yield (state := latest)
        if self.job.stand_ins:
            # Unit 0 is the observed trait, which is done.
            yield from self._search(order, replace(state, units_done=max(1, state.units_done)), rescan)
            return
        while state.permutations_done < n_permutations:
            # A batch that was under way goes on, unless there is now too little memory for it.
            if not (state.units_done and state.batch_size <= self.batch_size):
                work = state.n_tried * (_OBSERVED_COST + state.permutations_done)
                size = len(self.job.permutations.batch_from(state.permutations_done, self.batch_size))
                state = replace(state, current=None, batch_size=size, shape=(), units_done=0, work_done=work)
            batch = state.current_batch(self.job)
            for latest in self._pass(order, state, state.current or self._start(state.top, batch)):
                yield (state := latest)
            state = state.after_batch(self.job)
        yield replace(state, finished=True)

    def _observe(self, order: int, state: ScanState) -> Iterator[ScanState]:
        if not state.units_done or (state.current and state.batch_size > self.batch_size):
            state = ScanState(TopModels.empty(order, self.job.top_sizes))
            if batch := joint_batch(self.job, order, self.pool.capacity, self.batch_size):
                state = replace(state, current=self._start(state.top, batch), batch_size=len(batch))
        collector = JointCollector(state.current) if isinstance(state.current, StepDownMaxima) else state.top
        for latest in self._pass(order, state, collector):
            yield (state := latest)
        yield replace(state.after_batch(self.job), top=state.top.trimmed(), observed=True, shape=())

    def _start(self, top: TopModels, batch: range) -> PermutationCollector:
        assert self.job.collector
        return self.job.collector.from_arrays(top, batch, {})

    def _pass(self, order: int, state: ScanState, collector: Collector) -> Iterator[ScanState]:
        n_resamples, capacity = len(collector.batch) if collector.batch else 1, self.pool.capacity
        sizes = capacity.tile_entries[order], self.pool.n_threads(), capacity.transformed_pairs.get(order, 0)
        shape = Shape(*state.shape or choose_shape(self.job, order, n_resamples, *sizes))
        if collector.is_joint:
            shape = shape._replace(resamples=n_resamples)
        remaining: Iterator[TileRun | ListedTile]
        if self.job.listed:
            remaining = islice(listed_tiles(self.job, order, n_resamples), state.units_done, None)
        else:
            left = islice(tiles(self.job, order, n_resamples, shape), state.units_done, None)
            remaining = in_runs(left, shape, self.job.genotypes.n_snps)
        sweep: Callable[..., Entries] = Worker.sweep_listed if self.job.listed else Worker.sweep

        def submit(unit: TileRun | ListedTile) -> Pending:
            """Each starts from the newest collector, so its floors are as high as they can be."""
            if self.pool.worker:
                # A thread can look when its turn comes.
                return self.pool.submit(lambda worker: sweep(worker, unit, collector))
            return self.pool.submit(sweep, unit, collector)

        for unit, entries in self._in_order(remaining, submit):
            collector, n_entries = collector.add(entries), unit.n_entries
            n_tiles = len(unit.tiles) if isinstance(unit, TileRun) else 1
            state = replace(state, shape=tuple(shape), units_done=state.units_done + n_tiles)
            if isinstance(collector, TopModels):
                work = state.work_done + _OBSERVED_COST * n_entries
                state = replace(state, top=collector, n_tried=state.n_tried + n_entries, work_done=work)
            elif isinstance(collector, JointCollector):
                maxima, n_new = collector.maxima, n_entries // n_resamples
                work = state.work_done + (_OBSERVED_COST - 1) * n_new + n_entries
                state = replace(state, top=maxima.top, current=maxima, n_tried=state.n_tried + n_new, work_done=work)
            elif isinstance(collector, PermutationCollector):
                state = replace(state, current=collector, work_done=state.work_done + n_entries)
            yield state

    def _search(self, order: int, state: ScanState, unit: Callable[..., Any] = Worker.search) -> Iterator[ScanState]:
        """Each permutation repeats the search, and its best statistic counts against every reported model."""
        shard, n_shards = self.job.shard
        runs = [None, *range(shard, self.job.n_scanned_permutations, n_shards)][state.units_done :]
        for run, (entries, n_tried) in self._in_order(runs, lambda run: self.pool.submit(unit, order, run)):
            if run is None:
                state = replace(state, top=state.top.add(entries).trimmed(), n_tried=n_tried, observed=True)
            else:
                # As a combination that is not reported, it counts against them all.
                best = Entries(np.full((1, order), NO_SNP, np.int32), entries.resamples[:1], entries.scores[:1])
                state = replace(state, done=(*state.done, self._start(state.top, range(run, run + 1)).add(best)))
            work = state.work_done + (self.job.evaluations or n_tried)
            state = replace(state, units_done=state.units_done + 1, work_done=work)
            yield state
        yield replace(state, finished=True)

    def _in_order(self, units: Iterable[Unit], submit: Callable[[Unit], Pending]) -> Iterator[tuple[Unit, Any]]:
        """Keep every thread fed, a few units ahead of the one awaited. The first goes alone, to set the floors."""
        waiting, width, counted_at = iter(units), 1, -math.inf
        running: deque[tuple[Unit, Pending]] = deque((unit, submit(unit)) for unit in islice(waiting, 1))
        while running:
            unit, pending = running.popleft()
            yield unit, pending.result()
            if time.monotonic() - counted_at > 5:
                width, counted_at = 3 * self.pool.n_threads(), time.monotonic()
            running.extend((unit, submit(unit)) for unit in islice(waiting, max(0, width - len(running))))
