"""Screen pairs under every permutation of a coset, in two stages.

No permutation changes a cell's size. So the first stage is a sum of the cells' squared sums, whose weights are worked
out once for a pair. The few tables that pass it queue for the method's own bound.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu.buckets import SIZE, SLOTS, Buckets, across_chunks, fill_buckets
from gpumdr.backends.cpu.counting import LANES
from gpumdr.backends.cpu.screens import log, screen_bound
from gpumdr.backends.cpu.terms import CHUNK, Int32s, TermLists, TermTable
from gpumdr.jit import compiled, inlined, keep_loops, lowest_bit, subroutine
from gpumdr.simd import (
    REGISTER_LANES,
    Vector,
    Vectors,
    aligned_empty,
    aligned_zeros,
    mask_bits,
    maximum,
    minimum,
    prefetch,
    registers,
    sqrt,
    to_float32,
    vectors,
    where,
)
from gpumdr.tables.screens import Bound

Float32s = NDArray[np.float32]

_CERTAIN = 1e30
"""The first stage's bound where it has none."""
_PAIRS_ENTRIES = CHUNK * SIZE * REGISTER_LANES
"""Of one anchor with one vector of partners."""


class Anchors(NamedTuple):
    positions: Int32s
    lists: TermLists
    totals: Int32s
    """[anchor, bucket of a chunk, prefix cell, level and slot]"""
    lost: Float32s
    """[anchor]: the most weight that it and the prefix lose to missing calls."""


class Partners(NamedTuple):
    positions: Int32s
    """[vector, lane]: ascending, and then `NO_SNP`."""
    rows: Int32s
    margins: Int32s
    lost: Float32s


class Limits(NamedTuple):
    kind: int
    weight: float
    """All the samples'. See `Spectra.weights`."""
    error: float
    balance: float
    """Any positive b will do, since (x + error)² <= (1 + b) x² + (1 + 1 / b) error²."""
    centre: float
    step: float
    """A tally is (sum + size * centre) * step."""
    needed: Float32s
    """[bucket of a chunk, chunk]: of the first stage. Infinite where the tile has no such resample."""
    resamples: Int32s


class Room(NamedTuple):
    """One pair's numbers, for one bucket of every chunk. The last axis of each is the lane."""

    sums: Int32s
    """[class, plane and slot]"""
    cells: Int32s
    sizes: Int32s
    weights: Float32s
    """[cell]"""
    bounds: Float32s
    """[chunk], less what is needed."""

    @classmethod
    def empty(cls, n_prefix_cells: int, n_planes: int) -> Room:
        cells, sizes = aligned_zeros((2, 9 * n_prefix_cells, REGISTER_LANES), np.int32)
        sums = aligned_zeros((n_prefix_cells * n_planes, n_planes * SLOTS, REGISTER_LANES), np.int32)
        weights, bounds = (aligned_zeros((size, REGISTER_LANES), np.float32) for size in (len(cells), SIZE))
        return cls(sums, cells, sizes, weights, bounds)


class Queue(NamedTuple):
    """Tables that have passed the first stage."""

    sizes: Float32s
    """[group, cell, lane]"""
    tallies: Float32s
    squares: Float32s
    """[group, lane]"""
    entries: Int32s
    """[anchor, partner or resample; table]"""

    @classmethod
    def empty(cls, n_cells: int) -> Queue:
        n_groups = 2 * _PAIRS_ENTRIES // LANES
        sizes, tallies = aligned_empty((2, n_groups, n_cells, LANES), np.float32)
        return cls(sizes, tallies, np.empty((n_groups, LANES), np.float32), np.empty((3, n_groups * LANES), np.int32))


@inlined
def _row(
    sums: Vectors, margins: Vectors, totals: Int32s, cell: int, level: int, slot: int, n_planes: int
) -> tuple[Vector, Vector, Vector]:
    """The three cells at one level of the anchor, in one cell of the prefix. Each SNP's level 0 is what is left."""
    own = sums[n_planes * cell + level - 1] if level else margins
    low, high = own[slot], own[SLOTS + slot]
    missing = own[2 * SLOTS + slot] if n_planes == 3 else low & 0
    if level == 0:
        a, b = sums[n_planes * cell], sums[n_planes * cell + 1]
        low, high = low - a[slot] - b[slot], high - a[SLOTS + slot] - b[SLOTS + slot]
        if n_planes == 3:
            c = sums[n_planes * cell + 2]
            low, high = low - c[slot], high - c[SLOTS + slot]
            missing = missing - a[2 * SLOTS + slot] - b[2 * SLOTS + slot] - c[2 * SLOTS + slot]
    return totals[np.uint64(SLOTS * level + slot)] - low - (high - missing), low - missing, high - missing


@subroutine
def _table(sums: Vectors, margins: Vectors, totals: Int32s, slot: int, n_planes: int, cells: Vectors) -> None:
    keep_loops()
    for row in range(3 * len(totals)):
        cell, at = row // 3, 3 * row
        cells[at], cells[at + 1], cells[at + 2] = _row(sums, margins[cell], totals[cell], cell, row % 3, slot, n_planes)


@subroutine
def _line(limits: Limits, sizes: Vectors, n_cells: int, lost: Vector) -> tuple[Vector, Vector]:
    """The offset and the slope with which Σ sum² / size reaches `needed` wherever the statistic reaches its floor."""
    keep_loops()
    kind, left = limits.kind, limits.weight - lost
    if kind == Bound.T_RATIO.value:
        offset = (1 + 1 / limits.balance) * 4 * limits.error**2 / left
        return where(left > 0.0, offset, _CERTAIN), where(left > 0.0, (1 + limits.balance) / left, 0.0)
    size = to_float32(sizes[0])
    for cell in range(1, n_cells):
        size += to_float32(sizes[cell])
    # The smaller category's share is at least this, whichever samples lack a call.
    share = minimum(left, size - limits.weight) / maximum(size, 1.0)
    variance, offset = share * (1.0 - share), lost * 0.0
    if kind == Bound.PEARSON.value:
        slope = 1.0 / variance
    elif kind == Bound.ACCURACY.value:
        slope = 1.0 / (size * variance * variance)
    else:
        # As in `screens._gain_limit`.
        slope = (2.0 if kind == Bound.DEVIANCE.value else 1.0) / (share * sqrt(1.0 - share))
    if kind == Bound.K2.value:
        # A binomial's chance at its own mean is at least 1 / sqrt(2 n), and at most 1 / sqrt(2 pi n variance).
        offset = 0.01 + 0.5 * log((size + 1.0) * (size + 1.0) / (2 * math.pi * size * variance))
        for cell in range(n_cells):
            offset -= 0.5 * log(0.5 * maximum(to_float32(sizes[cell]), 1.0) + 0.5)
    return where(share > 0.0, offset, _CERTAIN), where(share > 0.0, slope * limits.step**2, 0.0)


@inlined
def _add_squares(row: tuple[Vector, Vector, Vector], weights: tuple[Vector, Vector, Vector], total: Vector) -> Vector:
    zero, one, two = to_float32(row[0]), to_float32(row[1]), to_float32(row[2])
    return zero * weights[0] * zero + (two * weights[2] * two + (one * weights[1] * one + total))


@inlined
def _first_stage(
    room: Room, margins: Vectors, totals: Int32s, needed: Float32s, offset: Vector, n_planes: int, n_chunks: int
) -> int:
    """Fill `room.bounds`, and return the lanes in which any is reached. Short loops overlap better than one long."""
    sums, weights, bounds = registers(room.sums), registers(room.weights), registers(room.bounds)
    highest = minimum(offset, -1.0)
    for cell in range(len(totals)):
        own_margins, own_totals, at = margins[cell], totals[cell], 9 * cell
        three = weights[at + 3], weights[at + 4], weights[at + 5]
        for chunk in range(n_chunks):
            so_far = bounds[chunk] if cell else offset - needed[np.uint64(chunk)]
            bounds[chunk] = _add_squares(_row(sums, own_margins, own_totals, cell, 1, chunk, n_planes), three, so_far)
        three = weights[at + 6], weights[at + 7], weights[at + 8]
        for chunk in range(n_chunks):
            row = _row(sums, own_margins, own_totals, cell, 2, chunk, n_planes)
            bounds[chunk] = _add_squares(row, three, bounds[chunk])
        three = weights[at], weights[at + 1], weights[at + 2]
        for chunk in range(n_chunks):
            bound = _add_squares(_row(sums, own_margins, own_totals, cell, 0, chunk, n_planes), three, bounds[chunk])
            bounds[chunk], highest = bound, maximum(bound, highest)
    return mask_bits(highest >= 0.0)


@compiled
def screen_partners(
    n_planes: int,
    terms: TermTable,
    anchors: Anchors,
    partners: Partners,
    limits: Limits,
    buckets: Buckets,
    room: Room,
    queue: Queue,
    start: int,
) -> tuple[int, int]:
    """Returns how many tables it has queued, and the `start` from which to go on, or 0 at the end.

    An anchor has `n_planes` classes in each cell of the prefix.
    """
    keep_loops()
    n_chunks, bundle, n_cells = len(terms.chunk_starts) - 1, len(buckets.sums), len(room.cells)
    sums, sizes, n_anchors, n_queued = registers(room.sums), registers(room.sizes), len(anchors.positions), 0
    for pair in range(start, len(partners.positions) * n_anchors):
        vector, anchor = pair // n_anchors, pair % n_anchors
        later = registers(partners.positions)[vector] > anchors.positions[anchor]
        if not mask_bits(later):
            continue
        if n_queued + _PAIRS_ENTRIES > queue.entries.shape[1]:
            return n_queued, pair
        slot = anchor % bundle
        if slot == 0:
            n_together = min(bundle, n_anchors - anchor)
            fill_buckets(terms, partners.rows, vector, n_planes, anchors.lists, anchor // bundle, n_together, buckets)
        offset = lost = registers(partners.lost)[vector] + anchors.lost[anchor]
        for bucket in range(CHUNK):
            margins, totals = registers(partners.margins)[vector, bucket], anchors.totals[anchor, bucket]
            for index in range(totals.size, 2 * totals.size, 16):
                prefetch(totals, index)
            across_chunks(buckets, slot, bucket, n_planes, n_chunks, sums)
            if bucket == 0:
                _table(sums, margins, totals, SIZE, n_planes, sizes)
                offset, slope = _line(limits, sizes, n_cells, lost)
                offset = where(later, offset, -np.inf)
                for cell in range(n_cells):
                    registers(room.weights)[cell] = slope * 1.0002 / maximum(to_float32(sizes[cell]), 1.0)
            if not _first_stage(room, margins, totals, limits.needed[bucket], offset, n_planes, n_chunks):
                continue
            for chunk in range(n_chunks):
                passed = mask_bits(registers(room.bounds)[chunk] >= 0.0)
                if passed:
                    _table(sums, margins, totals, chunk, n_planes, registers(room.cells))
                while passed:
                    own, group, place = lowest_bit(passed), n_queued // LANES, n_queued % LANES
                    for cell in range(n_cells):
                        size = room.sizes[cell, own]
                        queue.sizes[group, cell, place] = size
                        queue.tallies[group, cell, place] = (room.cells[cell, own] + size * limits.centre) * limits.step
                    queue.squares[group, place] = limits.weight - partners.lost[vector, own] - anchors.lost[anchor]
                    queue.entries[0, n_queued] = anchors.positions[anchor]
                    queue.entries[1, n_queued] = partners.positions[vector, own]
                    queue.entries[2, n_queued] = limits.resamples[bucket, chunk]
                    passed, n_queued = passed & passed - np.uint64(1), n_queued + 1
    return n_queued, 0


@compiled
def second_stage(kind: int, main_effect: int, queue: Queue, error: float, bounds: Float32s) -> None:
    """[group, lane]: the method's own bound on each queued table."""
    for group in range(len(bounds)):
        sizes, tallies, n_cells = vectors(queue.sizes)[group], vectors(queue.tallies)[group], queue.sizes.shape[1]
        squares = vectors(queue.squares)[group]
        vectors(bounds)[group] = screen_bound(kind, main_effect, sizes, tallies, n_cells, squares, error, -np.inf)
