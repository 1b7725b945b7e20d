"""Screen pairs under every permutation of a coset, in two stages.

No permutation changes a cell's size. So the first stage is a sum of the cells' squared sums, whose weights are worked
out once for a pair. The few tables that pass it queue for the method's own bound.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu import screens
from gpumdr.backends.cpu.buckets import (
    CHUNK,
    MOST_CHUNKS,
    Buckets,
    Int32s,
    Margins,
    TermLists,
    TermTable,
    across_chunks,
    fill_buckets,
)
from gpumdr.backends.cpu.counting import LANES
from gpumdr.backends.protocol import Survivors
from gpumdr.jit import compiled, inlined, lowest_bit, subroutine
from gpumdr.simd import (
    REGISTER_LANES,
    Vector,
    Vectors,
    aligned_zeros,
    lane,
    mask_bits,
    maximum,
    minimum,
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


class Anchors(NamedTuple):
    positions: Int32s
    lists: TermLists
    sums: Int32s
    """[anchor, bucket of a chunk, prefix cell, chunk and level]"""
    sizes: Int32s
    """[anchor, prefix cell, level]"""
    lost: Float32s
    """[anchor]: the most weight that it and the prefix lose to missing calls."""


class Partners(NamedTuple):
    positions: Int32s
    """[vector, lane]: ascending, and then far below 0."""
    rows: Int32s
    margins: Margins
    lost: Float32s


class Limits(NamedTuple):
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
    thresholds: Float32s
    """[resample]"""


class Room(NamedTuple):
    """One pair's numbers, for one bucket of every chunk."""

    sums: Int32s
    """[class, plane and chunk, lane]"""
    cells: Int32s
    sizes: Int32s
    weights: Float32s
    """[cell, lane]"""
    bounds: Float32s
    """[chunk, lane], less what is needed."""

    @classmethod
    def empty(cls, n_prefix_cells: int, n_planes: int) -> Room:
        cells, sizes = aligned_zeros((2, 9 * n_prefix_cells, REGISTER_LANES), np.int32)
        sums = aligned_zeros((n_prefix_cells * n_planes, n_planes * MOST_CHUNKS, REGISTER_LANES), np.int32)
        weights, bounds = (aligned_zeros((size, REGISTER_LANES), np.float32) for size in (len(cells), MOST_CHUNKS))
        return cls(sums, cells, sizes, weights, bounds)


class Queue(NamedTuple):
    """Tables that wait for the second stage, one to a lane."""

    sizes: Float32s
    tallies: Float32s
    squares: Float32s
    entries: Int32s
    """[anchor, partner or resample; lane]"""
    counts: NDArray[np.int64]
    """Of the waiting tables, and of the survivors so far."""

    @classmethod
    def empty(cls, n_cells: int) -> Queue:
        sizes, tallies, squares = aligned_zeros((3, n_cells, LANES), np.float32)
        return cls(sizes, tallies, squares, np.zeros((3, LANES), np.int32), np.zeros(2, np.int64))


@inlined
def _by_level(planes: Vectors, at: int, step: int, n_planes: int) -> tuple[Vector, Vector, Vector]:
    """The partner's samples at level 1, at level 2, and without a call."""
    low, high = planes[at], planes[at + step]
    missing = planes[at + 2 * step] if n_planes == 3 else low & 0
    return low - missing, high - missing, missing


@inlined
def _table(rare: Vectors, first: int, margins: Vectors, totals: tuple, at: int, step: int, n_planes: int) -> tuple:
    """Nine cells, from the classes that start at `first` and the two SNPs' margins. Level 0 is what is left."""
    a1, a2, a3 = _by_level(rare[first], at, step, n_planes)
    b1, b2, b3 = _by_level(rare[first + 1], at, step, n_planes)
    c1, c2, c3 = _by_level(margins, at, step, n_planes)
    c1, c2, c3 = c1 - a1 - b1, c2 - a2 - b2, c3 - a3 - b3
    if n_planes == 3:
        d1, d2, d3 = _by_level(rare[first + 2], at, step, n_planes)
        c1, c2, c3 = c1 - d1, c2 - d2, c3 - d3
    return totals[0] - c1 - c2 - c3, c1, c2, totals[1] - a1 - a2 - a3, a1, a2, totals[2] - b1 - b2 - b3, b1, b2


@inlined
def _three(values: Int32s, index: int) -> tuple[int, int, int]:
    return values[np.uint64(3 * index)], values[np.uint64(3 * index + 1)], values[np.uint64(3 * index + 2)]


@inlined
def _put(table: tuple, cells: Vectors, at: int) -> None:
    cells[at], cells[at + 1], cells[at + 2], cells[at + 3], cells[at + 4] = table[:5]
    cells[at + 5], cells[at + 6], cells[at + 7], cells[at + 8] = table[5:]


@inlined
def _line(kind: int, limits: Limits, sizes: Vectors, n_cells: int, lost: Vector) -> tuple[Vector, Vector]:
    """The offset and the slope with which Σ sum² / size reaches `needed` wherever the statistic reaches its floor."""
    left = limits.weight - lost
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
        offset = 0.01 + 0.5 * screens.log((size + 1.0) * (size + 1.0) / (2 * math.pi * size * variance))
        for cell in range(n_cells):
            offset -= 0.5 * screens.log(0.5 * maximum(to_float32(sizes[cell]), 1.0) + 0.5)
    return where(share > 0.0, offset, _CERTAIN), where(share > 0.0, slope * limits.step**2, 0.0)


@inlined
def _squares(table: tuple, weights: tuple, first: int) -> Vector:
    a, b, c = to_float32(table[first]), to_float32(table[first + 1]), to_float32(table[first + 2])
    return a * weights[first] * a + b * weights[first + 1] * b + c * weights[first + 2] * c


@inlined
def _nine(cells: Vectors, at: int) -> tuple:
    first = cells[at], cells[at + 1], cells[at + 2], cells[at + 3], cells[at + 4]
    return first + (cells[at + 5], cells[at + 6], cells[at + 7], cells[at + 8])  # noqa: RUF005


@subroutine
def _empty_queue(kind: int, main_effect: int, limits: Limits, queue: Queue, survivors: Survivors) -> None:
    needed = np.float32(np.inf)
    for place in range(queue.counts[0]):
        needed = min(needed, limits.thresholds[queue.entries[2, place]])
    sizes, tallies, squares = vectors(queue.sizes), vectors(queue.tallies), vectors(queue.squares)[0]
    bounds = screens.bound(kind, main_effect, sizes, tallies, len(queue.sizes), squares, limits.error, needed)
    for place in range(queue.counts[0]):
        bound, resample, found = lane(bounds, place), queue.entries[2, place], queue.counts[1]
        if bound >= limits.thresholds[resample]:
            queue.counts[1] = found + 1
            if found < len(survivors.bound):
                survivors.anchor[found] = queue.entries[0, place]
                survivors.partner[found] = queue.entries[1, place]
                survivors.resample[found] = resample
                survivors.bound[found] = bound
    queue.counts[0] = 0


@compiled
def screen_partners(
    kind: int,
    main_effect: int,
    n_planes: int,
    terms: TermTable,
    anchors: Anchors,
    partners: Partners,
    limits: Limits,
    buckets: Buckets,
    room: Room,
    queue: Queue,
    survivors: Survivors,
) -> None:
    """Append to `survivors`, stopping early once they exceed their room. An anchor has `n_planes` classes too."""
    n_prefix_cells, n_chunks, bundle = anchors.sizes.shape[1], len(terms.chunk_starts) - 1, len(buckets.sums)
    sizes, weights, n_anchors = registers(room.sizes), registers(room.weights), 0
    sums, bounds = registers(room.sums), registers(room.bounds)
    for vector in range(len(partners.positions)):
        positions = registers(partners.positions)[vector]
        while n_anchors < len(anchors.positions) and mask_bits(positions > anchors.positions[n_anchors]):
            n_anchors += 1
        for anchor in range(n_anchors):
            slot = anchor % bundle
            if slot == 0:
                n_together = min(bundle, n_anchors - anchor)
                fill_buckets(terms, partners.rows, vector, n_planes, anchors.lists, anchor, n_together, buckets)
            for cell in range(n_prefix_cells):
                margin, totals = registers(partners.margins.sizes)[vector, cell], _three(anchors.sizes[anchor, cell], 0)
                table = _table(registers(buckets.sizes)[slot], n_planes * cell, margin, totals, 0, 1, n_planes)
                _put(table, sizes, 9 * cell)
            lost = registers(partners.lost)[vector] + anchors.lost[anchor]
            offset, slope = _line(kind, limits, sizes, 9 * n_prefix_cells, lost)
            offset = where(positions > anchors.positions[anchor], offset, -np.inf)
            for cell in range(9 * n_prefix_cells):
                weights[cell] = slope * 1.0002 / maximum(to_float32(sizes[cell]), 1.0)
            for bucket in range(CHUNK):
                for class_ in range(n_planes * n_prefix_cells):
                    own, means = registers(buckets.sums)[slot, class_, 0], registers(buckets.means)[slot, class_]
                    across_chunks(own, means, bucket, n_planes, n_chunks, sums[class_])
                margins, needed = registers(partners.margins.sums)[vector, bucket], limits.needed[bucket]
                highest = minimum(offset, -1.0)
                for cell in range(n_prefix_cells):
                    nine, levels = _nine(weights, 9 * cell), anchors.sums[anchor, bucket, cell]
                    for chunk in range(n_chunks):
                        totals = _three(levels, chunk)
                        table = _table(sums, n_planes * cell, margins[cell], totals, chunk, MOST_CHUNKS, n_planes)
                        bound = bounds[chunk] if cell else offset - needed[chunk]
                        bound += _squares(table, nine, 0) + _squares(table, nine, 3) + _squares(table, nine, 6)
                        bounds[chunk], highest = bound, maximum(bound, highest)
                for chunk in range(n_chunks if mask_bits(highest >= 0.0) else 0):
                    passed = mask_bits(bounds[chunk] >= 0.0)
                    for cell in range(n_prefix_cells if passed else 0):
                        totals = _three(anchors.sums[anchor, bucket, cell], chunk)
                        table = _table(sums, n_planes * cell, margins[cell], totals, chunk, MOST_CHUNKS, n_planes)
                        _put(table, registers(room.cells), 9 * cell)
                    while passed:
                        own_lane, place = lowest_bit(passed), queue.counts[0]
                        passed &= passed - np.uint64(1)
                        for cell in range(len(room.cells)):
                            size = queue.sizes[cell, place] = room.sizes[cell, own_lane]
                            queue.tallies[cell, place] = (
                                room.cells[cell, own_lane] + size * limits.centre
                            ) * limits.step
                        queue.squares[0, place] = limits.weight - lane(lost, own_lane)
                        queue.entries[0, place] = anchors.positions[anchor]
                        queue.entries[1, place] = partners.positions[vector, own_lane]
                        queue.entries[2, place] = limits.resamples[bucket, chunk]
                        queue.counts[0] += 1
                        if queue.counts[0] == LANES:
                            _empty_queue(kind, main_effect, limits, queue, survivors)
            if queue.counts[1] > len(survivors.bound):
                return
    _empty_queue(kind, main_effect, limits, queue, survivors)
