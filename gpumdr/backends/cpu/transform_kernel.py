"""Screen pairs under every permutation of a coset, in two stages.

No permutation changes a cell's size. So the first stage is a sum of the cells' squared sums, whose weights are worked
out once for a pair. The few tables that pass it queue for the method's own bound.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu import sieve
from gpumdr.backends.cpu.buckets import SIZE, SLOTS, Buckets, across_chunks, copy_sizes, fill_buckets
from gpumdr.backends.cpu.cells import row, table
from gpumdr.backends.cpu.counting import LANES
from gpumdr.backends.cpu.screens import log, screen_bound
from gpumdr.backends.cpu.shorts import SHORT_LANES, widened
from gpumdr.backends.cpu.terms import CHUNK, Int32s, Shorts, TermLists, TermTable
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
_PAIRS_ENTRIES = CHUNK * SIZE * SHORT_LANES
"""Of one anchor with one vector of partners."""


class Anchors(NamedTuple):
    positions: Int32s
    lists: TermLists
    totals: Int32s
    """[anchor, bucket of a chunk, prefix cell, level and slot]"""
    short_totals: Shorts
    lost: Float32s
    """[anchor]: the most weight that it and the prefix lose to missing calls."""


class Partners(NamedTuple):
    positions: Int32s
    """[vector, half, lane], filled up with `NO_SNP`."""
    rows: Int32s
    margins: Int32s
    short_margins: Shorts
    """Empty if the sieve is not to be used."""
    lost: Float32s


class Limits(NamedTuple):
    kind: int
    weight: float
    """All the samples'. See `Spectra.weights`."""
    error: float
    """The most by which rounding lowers the root of Σ sum² / size that is needed."""
    balance: float
    """Any positive b will do, since (x + error)² <= (1 + b) x² + (1 + 1 / b) error²."""
    centre: float
    step: float
    """A tally is (sum + size * centre) * step."""
    needed: Float32s
    """[bucket of a chunk, chunk]: of the first stage. Infinite where the tile has no such resample."""
    resamples: Int32s
    lowest: Float32s
    """[bucket of a chunk]: of `needed`."""
    highest: float
    """Of those that are finite."""


class Place(NamedTuple):
    vector: int
    half: int
    anchor: int
    bucket: int
    n_chunks: int


class Room(NamedTuple):
    """One pair's numbers, for one bucket of every chunk. The last axis of each is the lane."""

    sums: Int32s
    """[class, plane and slot]"""
    short_sums: Shorts
    cells: Int32s
    sizes: Int32s
    """[half, cell]"""
    weights: Float32s
    """[half; cell, and then the line's offset and slope]"""
    short_weights: Shorts
    squares: Int32s
    """The sieve's."""
    bounds: Float32s
    """[chunk], less what is needed."""

    @classmethod
    def empty(cls, n_prefix_cells: int, n_planes: int) -> Room:
        n_cells, planes = 9 * n_prefix_cells, (n_prefix_cells * n_planes, n_planes * SLOTS)
        return cls(
            aligned_zeros((*planes, REGISTER_LANES), np.int32),
            aligned_zeros((*planes, SHORT_LANES), np.int16),
            aligned_zeros((n_cells, REGISTER_LANES), np.int32),
            aligned_zeros((2, n_cells, REGISTER_LANES), np.int32),
            aligned_zeros((2, n_cells + 2, REGISTER_LANES), np.float32),
            aligned_zeros((n_cells, SHORT_LANES), np.int16),
            aligned_zeros((2 * SLOTS, REGISTER_LANES), np.int32),
            aligned_zeros((SIZE, REGISTER_LANES), np.float32),
        )


class Queue(NamedTuple):
    """Tables that have passed the first stage."""

    sizes: Float32s
    """[group, cell, lane]"""
    tallies: Float32s
    squares: Float32s
    """[group, lane]"""
    entries: Int32s
    """[anchor, partner, resample, or 1 if its sums may have wrapped; table]"""

    @classmethod
    def empty(cls, n_cells: int) -> Queue:
        n_groups = 2 * _PAIRS_ENTRIES // LANES
        sizes, tallies = aligned_empty((2, n_groups, n_cells, LANES), np.float32)
        return cls(sizes, tallies, np.empty((n_groups, LANES), np.float32), np.empty((4, n_groups * LANES), np.int32))


@subroutine
def _line(limits: Limits, sizes: Vectors, n_cells: int, lost: Vector) -> tuple[Vector, Vector]:
    """The offset and the slope with which Σ sum² / size reaches `needed` wherever the statistic reaches its floor."""
    keep_loops()
    kind, left = limits.kind, limits.weight - lost
    if kind == Bound.T_RATIO.value:
        offset = (1 + 1 / limits.balance) * limits.error**2 / left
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
def _weigh(limits: Limits, room: Room, half: int, later: Vector, lost: Vector, short: bool) -> None:
    sizes, weights, n_cells = registers(room.sizes)[half], registers(room.weights)[half], len(room.cells)
    offset, slope = _line(limits, sizes, n_cells, lost)
    if short:
        # By Cauchy and Schwarz, every table that seems too large then passes.
        size = to_float32(sizes[0]) + n_cells
        for cell in range(1, n_cells):
            size += to_float32(sizes[cell])
        slope = maximum(slope, (limits.highest - offset) * size * sieve.MOST_SEEN**-2.0)
    weights[n_cells], weights[n_cells + 1] = where(later, offset, -np.inf), slope * 1.0002
    for cell in range(n_cells):
        weights[cell] = weights[n_cells + 1] / maximum(to_float32(sizes[cell]), 1.0)


@inlined
def _add_squares(cells: tuple[Vector, Vector, Vector], weights: tuple[Vector, Vector, Vector], total: Vector) -> Vector:
    zero, one, two = to_float32(cells[0]), to_float32(cells[1]), to_float32(cells[2])
    return zero * weights[0] * zero + (two * weights[2] * two + (one * weights[1] * one + total))


@inlined
def _first_stage(
    room: Room, half: int, margins: Vectors, totals: Int32s, needed: Float32s, n_planes: int, n_chunks: int
) -> int:
    """Fill `room.bounds`, and return the lanes in which any is reached. Short loops overlap better than one long."""
    sums, weights, bounds = registers(room.sums), registers(room.weights)[half], registers(room.bounds)
    offset = weights[len(room.cells)]
    highest = minimum(offset, -1.0)
    for cell in range(len(totals)):
        own_margins, own_totals, at = margins[cell], totals[cell], 9 * cell
        three = weights[at + 3], weights[at + 4], weights[at + 5]
        for chunk in range(n_chunks):
            so_far = bounds[chunk] if cell else offset - needed[np.uint64(chunk)]
            bounds[chunk] = _add_squares(row(sums, own_margins, own_totals, cell, 1, chunk, n_planes), three, so_far)
        three = weights[at + 6], weights[at + 7], weights[at + 8]
        for chunk in range(n_chunks):
            cells = row(sums, own_margins, own_totals, cell, 2, chunk, n_planes)
            bounds[chunk] = _add_squares(cells, three, bounds[chunk])
        three = weights[at], weights[at + 1], weights[at + 2]
        for chunk in range(n_chunks):
            bound = _add_squares(row(sums, own_margins, own_totals, cell, 0, chunk, n_planes), three, bounds[chunk])
            bounds[chunk], highest = bound, maximum(bound, highest)
    return mask_bits(highest >= 0.0)


@inlined
def _sieve_bound(room: Room, half: int, chunk: int) -> Vector:
    line = registers(room.weights)[half]
    return sieve.between(registers(room.squares), chunk, half) * line[10] + line[9]


@inlined
def _sieve_stage(room: Room, half: int, needed: Float32s, n_chunks: int) -> int:
    """As `_first_stage`, from what the sieve has summed."""
    highest = minimum(registers(room.bounds)[0], -1.0)
    for chunk in range(n_chunks):
        registers(room.bounds)[chunk] = bound = _sieve_bound(room, half, chunk) - needed[np.uint64(chunk)]
        highest = maximum(bound, highest)
    return mask_bits(highest >= 0.0)


@inlined
def _prefetch_next(totals: NDArray) -> None:
    for index in range(totals.size, 2 * totals.size, 64 // totals.itemsize):
        prefetch(totals, index)


@inlined
def _enqueue(
    anchors: Anchors,
    partners: Partners,
    limits: Limits,
    room: Room,
    queue: Queue,
    at: Place,
    n_planes: int,
    n_queued: int,
) -> int:
    """The tables of one bucket that `room.bounds` lets pass."""
    sums, short = registers(room.sums), len(partners.short_margins) > 0
    margins, totals = registers(partners.margins)[at.vector, at.half, at.bucket], anchors.totals[at.anchor, at.bucket]
    for chunk in range(at.n_chunks):
        passed = mask_bits(registers(room.bounds)[chunk] >= 0.0)
        if not passed:
            continue
        for cell in range(n_planes * n_planes if short else 0):
            sums[0, SLOTS * cell + chunk] = widened(registers(room.short_sums)[0, SLOTS * cell + chunk], at.half)
        table(sums, margins, totals, chunk, n_planes, registers(room.cells))
        while passed:
            own, group, place, seen = lowest_bit(passed), n_queued // LANES, n_queued % LANES, 0
            for cell in range(len(room.cells)):
                size, total = room.sizes[at.half, cell, own], room.cells[cell, own]
                queue.sizes[group, cell, place], seen = size, seen + abs(total)
                queue.tallies[group, cell, place] = (total + size * limits.centre) * limits.step
            queue.squares[group, place] = (
                limits.weight - partners.lost[at.vector, at.half, own] - anchors.lost[at.anchor]
            )
            queue.entries[0, n_queued] = anchors.positions[at.anchor]
            queue.entries[1, n_queued] = partners.positions[at.vector, at.half, own]
            queue.entries[2, n_queued] = limits.resamples[at.bucket, chunk]
            queue.entries[3, n_queued] = short and seen > sieve.MOST_SEEN
            passed, n_queued = passed & passed - np.uint64(1), n_queued + 1
    return n_queued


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
    n_chunks, bundle, n_classes = len(terms.chunk_starts) - 1, len(buckets.sums), len(room.sums)
    sums, n_anchors, n_queued, short = registers(room.sums), len(anchors.positions), 0, len(partners.short_margins) > 0
    for pair in range(start, len(partners.positions) * n_anchors):
        vector, anchor = pair // n_anchors, pair % n_anchors
        positions, position, slot = registers(partners.positions)[vector], anchors.positions[anchor], anchor % bundle
        if not mask_bits(maximum(positions[0], positions[1]) > position):
            continue
        if n_queued + _PAIRS_ENTRIES > queue.entries.shape[1]:
            return n_queued, pair
        if slot == 0:
            together = min(bundle, n_anchors - anchor)
            fill_buckets(
                terms, partners.rows, vector, n_planes, anchors.lists, anchor // bundle, together, short, buckets
            )
        for half in range(2):
            copy_sizes(registers(buckets.sizes)[slot, half], n_classes, n_planes, sums)
            margins = registers(partners.margins)[vector, half, 0]
            table(sums, margins, anchors.totals[anchor, 0], SIZE, n_planes, registers(room.sizes)[half])
            lost = registers(partners.lost)[vector, half] + anchors.lost[anchor]
            _weigh(limits, room, half, positions[half] > position, lost, short)
        if short:
            sieve.weigh(registers(room.sizes), registers(room.short_weights))
        for turn in range(CHUNK if short else 2 * CHUNK):
            bucket, halves = turn % CHUNK, 1 + turn // CHUNK
            if short:
                short_sums, short_totals = registers(room.short_sums), anchors.short_totals[anchor, bucket]
                _prefetch_next(short_totals)
                across_chunks(registers(buckets.short_sums)[slot], n_planes + 0, bucket, n_planes, n_chunks, short_sums)
                short_margins, weights = (
                    registers(partners.short_margins)[vector, bucket],
                    registers(room.short_weights),
                )
                sieve.sum_squares(
                    short_sums, short_margins, short_totals, weights, n_planes, n_chunks, registers(room.squares)
                )
                lowest = limits.lowest[np.uint64(bucket)]
                halves = (mask_bits(_sieve_bound(room, 0, SIZE) >= lowest) != 0) + 2 * (
                    mask_bits(_sieve_bound(room, 1, SIZE) >= lowest) != 0
                )
            while halves:
                half, halves = 1 - (halves & 1), halves & halves - 1
                if short:
                    reached = _sieve_stage(room, half, limits.needed[bucket], n_chunks)
                else:
                    margins, totals = registers(partners.margins)[vector, half, bucket], anchors.totals[anchor, bucket]
                    _prefetch_next(totals)
                    across_chunks(registers(buckets.sums)[slot, half], n_classes, bucket, n_planes, n_chunks, sums)
                    reached = _first_stage(room, half, margins, totals, limits.needed[bucket], n_planes, n_chunks)
                if reached:
                    at = Place(vector, half, anchor, bucket, n_chunks)
                    n_queued = _enqueue(anchors, partners, limits, room, queue, at, n_planes, n_queued)
    return n_queued, 0


@compiled
def second_stage(kind: int, main_effect: int, queue: Queue, error: float, bounds: Float32s) -> None:
    """[group, lane]: the method's own bound on each queued table."""
    for group in range(len(bounds)):
        sizes, tallies, n_cells = vectors(queue.sizes)[group], vectors(queue.tallies)[group], queue.sizes.shape[1]
        squares = vectors(queue.squares)[group]
        vectors(bounds)[group] = screen_bound(kind, main_effect, sizes, tallies, n_cells, squares, error, -np.inf)
