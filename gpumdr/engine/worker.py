"""Do one unit of a job on this machine's backends: screen a tile, and score what survives."""

from __future__ import annotations

import itertools
import threading
import time
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpumdr import streams
from gpumdr.arrays import Combinations, Floats
from gpumdr.backends.protocol import NO_SNP, Backend, Stack, StackSurvivors, Tile
from gpumdr.engine import candidates
from gpumdr.engine.candidates import Candidates
from gpumdr.engine.capacity import Capacity
from gpumdr.engine.collectors import Collector, Entries
from gpumdr.engine.job import Job
from gpumdr.engine.listed import ListedTile
from gpumdr.engine.tiles import TileRun, split
from gpumdr.engine.trial import Trial
from gpumdr.tables.by_sample import BySample
from gpumdr.tables.coding import Tables
from gpumdr.tables.samples import holders_of

MOST_SURVIVORS = 2**18
"""Survivors of one call to a backend. A stack with more is split."""
_MOST_WITHOUT_FLOORS = 2**16
_SAMPLES_FOR_A_ROUND = 20_000
_VALUES_AT_ONCE = 2**17
"""Of the tables that are scored together, so that they stay in cache."""
_DIGITS = 11
_POWERS = np.array([10.0**exponent for exponent in range(-300, 301)])


def rounded(statistics: Floats) -> Floats:
    """To the digits that are written, so that tables equal but for the order of their cells tie."""
    noise = np.abs(statistics) < 1e-10
    exponents = np.searchsorted(_POWERS, np.where(noise, 1.0, np.abs(statistics)), side="right") - 301
    scales = _POWERS[300 + _DIGITS - 1 - exponents]
    return np.where(noise, 0.0, np.rint(statistics * scales) / scales)


def _lowered(floors: Floats) -> Floats:
    """A statistic just under a floor may still round up to it."""
    return np.where(floors > 0, floors * (1 - 1e-9), floors * (1 + 1e-9)) - 1e-9


class Worker:
    """Its methods are called from several threads, each of which keeps to one backend."""

    def __init__(self, job: Job, backends: list[Backend]) -> None:
        self.job, self.backends = job, backends
        self._turns, self._thread = itertools.cycle(backends), threading.local()
        self._lock = threading.Lock()
        self._batch: tuple[range | None, Any] | None = None
        self.spent: Counter[str] = Counter()
        """Thread seconds `counting` and `scoring`, and the entries `scored`."""

    @property
    def backend(self) -> Backend:
        if not hasattr(self._thread, "backend"):
            self._thread.backend = next(self._turns)
        return self._thread.backend

    def capacity(self) -> Capacity:
        return Capacity.of(self.job, self.backends[0])

    def traits(self, batch: range | None) -> Any:
        """These permutations, or for None the observed trait, as the backend encodes them. The latest is kept."""
        with self._lock:
            if self._batch is None or self._batch[0] != batch:
                self._batch = None  # frees the old batch before the new one is built
                self._batch = batch, self._encode(batch)
            return self._batch[1]

    def _encode(self, batch: range | None) -> Any:
        if isinstance(self.job.statistic, BySample):
            return holders_of(self.job.permutations, batch)
        return self.backends[0].encode(self.job.statistic.coding, self.job.permutations, batch)

    def score(self, traits: Any, combinations: Combinations, resamples: NDArray[np.int32]) -> Floats:
        """[entry, score], exact and rounded."""
        self._record(scored=len(resamples))
        if isinstance(self.job.statistic, BySample):
            return rounded(self.job.statistic.score_entries(self.job.genotypes, traits, combinations, resamples))
        coding = self.job.statistic.coding
        scores = np.empty((len(resamples), 1 + coding.n_held_out))
        step = max(64, _VALUES_AT_ONCE // (3 ** combinations.shape[1] * coding.n_classes))
        for start in range(0, len(resamples), step):
            chunk = slice(start, start + step)
            scores[chunk] = self.job.statistic.score(
                self.backend.tabulate(traits, combinations[chunk], resamples[chunk])
            )
        return rounded(scores)

    def sweep(self, unit: Tile | TileRun | Stack, collector: Collector) -> Entries:
        """The entries that could change the collector."""
        if isinstance(unit, Stack):
            pending, order = [unit], unit.order
        else:
            tiles = unit.tiles if isinstance(unit, TileRun) else (unit,)
            pending, order = Stack.group(tiles), 1 if tiles[0].anchors.start == NO_SNP else len(tiles[0].prefix) + 2
        traits, rounds = self.traits(collector.batch), Candidates.rounds
        if collector.is_joint:
            rounds = Candidates.observed_first
            if np.isneginf(collector.floors[0, 0]):
                # While every combination would be reported, no permutation has a floor.
                parts = slice(1, None), slice(1)
                pending = [replace(each, resamples=each.resamples[part]) for part in parts for each in pending]
        found = Entries(np.empty((0, order), np.int32), np.empty(0, np.int32), np.empty((0, collector.floors.shape[1])))
        started, counting = time.perf_counter(), 0.0
        while pending:
            counting -= time.perf_counter()
            screened = self._screen_some(traits, order, pending, collector.floors)
            hopeful = self._bounded(traits, Candidates.join(screened), collector) if screened else None
            counting += time.perf_counter()
            for round_ in rounds(hopeful) if hopeful else ():
                new = self._score_candidates(traits, round_, collector)
                if new is not None and len(new.scores):
                    collector = collector.add(new)
                    found = collector.needed(Entries.join([found, new]))
        self._record(counting=counting, scoring=time.perf_counter() - started - counting)
        return found

    def screen_only(self, run: TileRun, batch: range, floors: Floats) -> None:
        """To time the screen under floors that a scan would reach later."""
        pending, order = Stack.group(run.tiles), len(run.tiles[0].prefix) + 2
        while pending:
            self._screen_some(self.traits(batch), order, pending, floors)

    def sweep_listed(self, tile: ListedTile, collector: Collector) -> Entries:
        combinations, resamples = tile.entries()
        scores = self.score(self.traits(collector.batch), combinations, resamples)
        return Entries(combinations, resamples, scores).reaching(collector.floors_of(combinations, resamples))

    def _record(self, **amounts: Any) -> None:
        with self._lock:
            self.spent.update(amounts)

    def _bounds_needed(self, floors: Floats) -> NDArray[np.float32]:
        needed = self.job.statistic.to_bound(_lowered(floors)).astype(np.float32)
        return np.where(np.isfinite(needed), np.nextafter(needed, np.float32(-np.inf)), needed)

    def _exact_bounds(self, tables: Tables) -> Floats:
        return self.job.statistic.to_bound(self.job.statistic.score(tables)[:, 0])

    def _screen_some(self, traits: Any, order: int, pending: list[Stack], floors: Floats) -> list[Candidates]:
        """Take stacks from the end of `pending`, splitting those that overflow, until there is enough to score."""
        screen, thresholds = self.job.statistic.screen(order), self._bounds_needed(floors)
        screen = screen and screen._replace(exact=self._exact_bounds)
        floorless, most = np.isneginf(floors.min(axis=1)), MOST_SURVIVORS
        # The more wait together, the fewer are scored, which matters where each takes a long pass over the samples.
        enough = candidates.FIRST_ROUND * min(16, max(1, self.job.genotypes.n_samples // _SAMPLES_FOR_A_ROUND))
        screened, n_found = [], 0
        while pending and n_found < enough:
            stack = pending.pop()
            survivors: StackSurvivors | None = None
            if screen is None:
                survivors = stack.every_entry() if stack.n_entries <= most else None
            elif not floorless[stack.resamples.start : stack.resamples.stop].any() or stack.n_entries <= min(
                most, _MOST_WITHOUT_FLOORS
            ):
                survivors = self.backend.screen_stack(screen, traits, stack, thresholds, most)
            if survivors is None:
                pending += reversed(split(stack))
            elif len(survivors.tile):
                screened.append(Candidates.of(stack, survivors))
                n_found += len(survivors.tile)
        return screened

    def _bounded(self, traits: Any, found: Candidates, collector: Collector) -> Candidates:
        """No backend screens a statistic that works from each sample's cell, so it bounds its own entries."""
        if not isinstance(statistic := self.job.statistic, BySample):
            return found
        entries = found.combinations(self.job.scan_order), (traits, found.resample)
        thresholds = self._bounds_needed(collector.floors)
        return found._replace(bound=statistic.bound_entries(self.job.genotypes, *entries, thresholds))

    def _score_candidates(self, traits: Any, survivors: Candidates, collector: Collector) -> Entries | None:
        # The floors may have risen since the screen, and a reported combination has its own.
        survivors = survivors.take(survivors.bound >= self._bounds_needed(collector.floors)[survivors.resample, 0])
        if not len(survivors.bound):
            return None
        survivors = survivors.side_by_side()
        combinations = survivors.combinations(self.job.scan_order)
        floors = collector.floors_of(combinations, survivors.resample)
        hopeful = np.flatnonzero(survivors.bound >= self._bounds_needed(floors[:, 0]))
        combinations, resamples, floors = combinations[hopeful], survivors.resample[hopeful], floors[hopeful]
        scores = self.score(traits, combinations, resamples)
        return Entries(combinations, resamples, scores).reaching(floors)

    def search(self, order: int, permutation: int | None) -> tuple[Entries, int]:
        """Run the heuristic search under one trait: its best entries, and how many it tried."""
        batch = None if permutation is None else range(permutation, permutation + 1)
        values = self.job.scores if permutation is None else self.job.scores[self.job.permutations[permutation]]
        rng = streams.search(self.job.seed, order, permutation)
        combinations, statistics, n_tried = self.job.searches[order](
            Trial(self, batch, self._encode(batch)), values, rng
        )
        n_best = min(self.job.top_sizes[0] if permutation is None else 1, len(statistics))
        best = np.flatnonzero(statistics >= np.partition(statistics, -n_best)[-n_best])
        return Entries(combinations[best], np.zeros(len(best), np.int32), statistics[best, None]), n_tried
