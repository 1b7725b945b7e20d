"""Do one unit of a job on this machine's backends: screen a tile, and score what survives."""

from __future__ import annotations

import itertools
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpumdr import streams
from gpumdr.arrays import Combinations, Floats
from gpumdr.backends.protocol import NO_SNP, Backend, Survivors, Tile
from gpumdr.engine.capacity import Capacity
from gpumdr.engine.collectors import Collector, Entries
from gpumdr.engine.job import Job
from gpumdr.engine.listed import ListedTile
from gpumdr.engine.tiles import halves
from gpumdr.engine.trial import Trial
from gpumdr.tables.by_sample import BySample
from gpumdr.tables.samples import holders_of

MOST_SURVIVORS = 2**18
"""Survivors of one call to a backend. A tile with more is split."""
_FIRST_ROUND = 2048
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

    def sweep(self, tile: Tile, collector: Collector) -> Entries:
        """The tile's entries that could change the collector."""
        traits = self.traits(collector.batch)
        order = 1 if tile.anchors.start == NO_SNP else len(tile.prefix) + 2
        found = Entries(np.empty((0, order), np.int32), np.empty(0, np.int32), np.empty((0, collector.floors.shape[1])))
        pending, started, counting = [tile], time.perf_counter(), 0.0
        while pending:
            piece = pending.pop()
            counting -= time.perf_counter()
            survivors = self._screen(traits, order, piece, collector)
            counting += time.perf_counter()
            if survivors is None:
                pending += reversed(halves(piece))
                continue
            for round_ in _rounds(survivors):
                new = self._score_survivors(traits, order, piece, round_, collector)
                if len(new.scores):
                    collector = collector.add(new)
                    found = collector.needed(Entries.join([found, new]))
        self._record(counting=counting, scoring=time.perf_counter() - started - counting)
        return found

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

    def _screen(self, traits: Any, order: int, tile: Tile, collector: Collector) -> Survivors | None:
        screen = self.job.statistic.screen(order)
        all_survive = screen is None or np.isneginf(collector.floors[tile.resamples.start : tile.resamples.stop]).any()
        if all_survive and tile.n_entries > MOST_SURVIVORS:
            return None
        if screen is None:
            return _every_entry(tile)
        return self.backend.screen(screen, traits, tile, self._bounds_needed(collector.floors), MOST_SURVIVORS)

    def _score_survivors(
        self, traits: Any, order: int, tile: Tile, survivors: Survivors, collector: Collector
    ) -> Entries:
        # The floors may have risen since the screen, and a reported combination has its own.
        survivors = survivors.take(survivors.bound >= self._bounds_needed(collector.floors)[survivors.resample, 0])
        if len(tile.resamples) > 1:
            survivors = survivors.take(np.argsort((survivors.anchor.astype(np.int64) << 32) + survivors.partner))
        prefix = [np.full_like(survivors.anchor, position) for position in tile.prefix]
        combinations = _ascending([self.job.scan_order[p] for p in [*prefix, *survivors[:2]][-order:]])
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


def _ascending(places: list[NDArray[np.int32]]) -> Combinations:
    """Sort each combination. On so short an axis, exchanging whole resamples is far quicker than `np.sort`."""
    for end in range(len(places) - 1, 0, -1):
        for place in range(end):
            pair = places[place : place + 2]
            places[place : place + 2] = np.minimum(*pair), np.maximum(*pair)
    return np.stack(places, axis=1)


def _every_entry(tile: Tile) -> Survivors:
    sides = (np.arange(side.start, side.stop, side.step, dtype=np.int32) for side in tile[1:])
    anchor, partner, resample = (axis.ravel() for axis in np.meshgrid(*sides, indexing="ij"))
    return Survivors(anchor, partner, resample, np.full(len(anchor), np.inf, np.float32)).take(anchor < partner)


def _rounds(survivors: Survivors) -> Iterator[Survivors]:
    """Highest bounds first. Scoring those raises the floors, which spares most of the others."""
    size = _FIRST_ROUND
    while len(survivors.bound) > 2 * size:
        first = np.zeros(len(survivors.bound), bool)
        first[np.argpartition(survivors.bound, -size)[-size:]] = True
        yield survivors.take(first)
        survivors, size = survivors.take(~first), size * 8
    if len(survivors.bound):
        yield survivors
