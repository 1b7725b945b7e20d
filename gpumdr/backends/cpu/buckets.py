"""A cell's sum under every permutation of a coset: add its samples' terms into buckets, and transform those.

Partner SNPs lie across the lanes of one register. Sums are int32 and may wrap on the way, since the final ones fit.

A partner's planes are the low and the high bit of its level, and both together if the piece has missing calls.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu.terms import (
    CHUNK,
    COUNT_BITS,
    PER_ROW,
    ROW_SNPS,
    RUN,
    RUN_SEGMENT,
    Int32s,
    TermLists,
    TermTable,
)
from gpumdr.jit import Constant, compiled, inlined, keep_loops, subroutine
from gpumdr.simd import REGISTER_LANES, Vector, Vectors, aligned_empty, aligned_zeros, registers, spread, where

MOST_CHUNKS = 16
SIZE = MOST_CHUNKS
SLOTS = MOST_CHUNKS + 1
"""The transform is finished for one bucket of every chunk at a time. After those sums comes the cell's size."""


class Buckets(NamedTuple):
    """For a bundle of anchors that are counted together, so that they share each segment while it is in cache."""

    sums: Int32s
    """[anchor, class, chunk, bucket and plane, lane]. Padding keeps the chunks in different sets of the cache."""
    sizes: Int32s
    """[anchor, class, plane, lane]"""
    means: Int32s
    addends: Int32s
    """[entry of a segment, coefficient and then extra for each plane, lane]: 0 for partners outside the plane."""

    @classmethod
    def empty(cls, n_anchors: int, n_classes: int, n_planes: int) -> Buckets:
        sums = aligned_empty((n_anchors, n_classes, MOST_CHUNKS, CHUNK * n_planes + 2, REGISTER_LANES), np.int32)
        sizes, means = aligned_empty((2, n_anchors, n_classes, n_planes, REGISTER_LANES), np.int32)
        return cls(sums, sizes, means, aligned_zeros((1 + RUN_SEGMENT, 2 * n_planes, REGISTER_LANES), np.int32))


@inlined
def _addends(terms: TermTable, row: Int32s, term: int, low_bits: Vector) -> tuple:
    """The term's coefficient for the partners in each plane, and then its extra."""
    call, coefficient, extra = spread(row, term), spread(terms.coefficients, term), spread(terms.extras, term)
    high_bits, zero = low_bits << ROW_SNPS, low_bits & 0
    low, high = call & low_bits == low_bits, call & high_bits == high_bits
    a, b, c, d = (
        where(low, coefficient, zero),
        where(high, coefficient, zero),
        where(low, extra, zero),
        where(high, extra, zero),
    )
    return a, b, a & b, c, d, c & d


@inlined
def _run_sum(addends: Vectors, entries: tuple[int, int, int, int], index: int) -> Vector:
    a, b, c, d = entries
    return addends[a + index] + addends[b + index] + (addends[c + index] + addends[d + index])


@inlined
def _add_runs(
    terms: TermTable,
    before: int,
    n_planes: int,
    entries: NDArray[np.uint16],
    listed: range,
    addends: Vectors,
    sums: Vectors,
) -> tuple[Vector, Vector, Vector]:
    """A bucket's sums stay in registers until the next bucket starts. Returns the extras' sums."""
    width, lows = 2 * n_planes, addends[0]
    highs = boths = lows
    at = n_planes * terms.buckets[np.uint64(before + entries[np.uint64(listed.start)])]
    low, high, both = sums[at], sums[at + 1], sums[at + n_planes - 1]
    for index in range(listed.start, listed.stop, RUN):
        a, b = entries[np.uint64(index)], entries[np.uint64(index + 1)]
        run = width * a, width * b, width * entries[np.uint64(index + 2)], width * entries[np.uint64(index + 3)]
        previous, at = at, n_planes * terms.buckets[np.uint64(before + a)]
        kept = -np.int32(at == previous)
        sums[at] = low = (low & kept) + _run_sum(addends, run, 0)
        sums[at + 1] = high = (high & kept) + _run_sum(addends, run, 1)
        lows += _run_sum(addends, run, n_planes)
        highs += _run_sum(addends, run, n_planes + 1)
        if n_planes == 3:
            sums[at + 2] = both = (both & kept) + _run_sum(addends, run, 2)
            boths += _run_sum(addends, run, 5)
    return lows, highs, boths


@inlined
def _add_singly(
    terms: TermTable,
    before: int,
    n_planes: int,
    entries: NDArray[np.uint16],
    listed: range,
    row: Int32s,
    low_bits: Vector,
    sums: Vectors,
) -> tuple[Vector, Vector, Vector]:
    lows = highs = boths = low_bits & 0
    for index in listed:
        term = before + entries[np.uint64(index)]
        own, at = _addends(terms, row, term, low_bits), n_planes * terms.buckets[np.uint64(term)]
        sums[at] += own[0]
        sums[at + 1] += own[1]
        lows, highs = lows + own[3], highs + own[4]
        if n_planes == 3:
            sums[at + 2] += own[2]
            boths += own[5]
    return lows, highs, boths


@inlined
def _add_segment(
    terms: TermTable,
    row: Int32s,
    low_bits: Vector,
    n_planes: int,
    entries: NDArray[np.uint16],
    starts: NDArray[np.uint32],
    n_anchors: int,
    chunk: int,
    segment: int,
    buckets: Buckets,
) -> None:
    """A small study's terms are added one by one. A large one's addends are worked out once for the whole bundle."""
    before, addends = terms.segment_starts[segment] - 1, registers(buckets.addends)[0]
    for entry in range(1, terms.segment_starts[segment + 1] - before if terms.run == RUN else 0):
        own, at = _addends(terms, row, before + entry, low_bits), 2 * n_planes * entry
        addends[at], addends[at + 1], addends[at + n_planes], addends[at + n_planes + 1] = (
            own[0],
            own[1],
            own[3],
            own[4],
        )
        if n_planes == 3:
            addends[at + 2], addends[at + 5] = own[2], own[5]
    for anchor in range(n_anchors):
        for class_ in range(buckets.sums.shape[1]):
            listed = range(np.int64(starts[anchor, class_]), np.int64(starts[anchor, class_ + 1]))
            if listed.start == listed.stop:
                continue
            sums = registers(buckets.sums)[anchor, class_, chunk]
            if terms.run == RUN:
                lows, highs, boths = _add_runs(terms, before, n_planes, entries, listed, addends, sums)
            else:
                lows, highs, boths = _add_singly(terms, before, n_planes, entries, listed, row, low_bits, sums)
            sizes, means = registers(buckets.sizes)[anchor, class_], registers(buckets.means)[anchor, class_]
            _unpack(lows, 0, sizes, means)
            _unpack(highs, 1, sizes, means)
            if n_planes == 3:
                _unpack(boths, 2, sizes, means)


@inlined
def _unpack(extras: Vector, plane: int, sizes: Vectors, means: Vectors) -> None:
    sizes[plane] += extras & (1 << COUNT_BITS) - 1
    means[plane] += extras >> COUNT_BITS


@inlined
def _four(a: Vector, b: Vector, c: Vector, d: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    a, b, c, d = a + b, a - b, c + d, c - d
    return a + c, b + d, a - c, b - d


@inlined
def _eight(sums: Vectors, at: int, step: int) -> None:
    a, b, c, d = _four(sums[at], sums[at + step], sums[at + 2 * step], sums[at + 3 * step])
    e, f, g, h = _four(sums[at + 4 * step], sums[at + 5 * step], sums[at + 6 * step], sums[at + 7 * step])
    sums[at], sums[at + 4 * step] = a + e, a - e
    sums[at + step], sums[at + 5 * step] = b + f, b - f
    sums[at + 2 * step], sums[at + 6 * step] = c + g, c - g
    sums[at + 3 * step], sums[at + 7 * step] = d + h, d - h


@subroutine
def fill_buckets(
    terms: TermTable,
    rows: Int32s,
    vector: int,
    n_planes: int,
    lists: TermLists,
    bundle: int,
    n_anchors: int,
    buckets: Buckets,
) -> None:
    """For one vector of the partners in `rows`. The transform is done within each chunk."""
    keep_loops()
    row, low_bits = rows[vector // PER_ROW], registers(terms.lane_bits)[vector % PER_ROW]
    zero, n_classes = low_bits & 0, buckets.sums.shape[1]
    all_sums, sizes, means = registers(buckets.sums), registers(buckets.sizes), registers(buckets.means)
    for index in range(n_anchors * n_classes * n_planes):
        sizes[0, 0, index] = means[0, 0, index] = zero
    for chunk in range(len(terms.chunk_starts) - 1):
        for anchor in range(n_anchors):
            for class_ in range(n_classes):
                sums = all_sums[anchor, class_, chunk]
                for index in range(0, CHUNK * n_planes, 4):
                    sums[index] = sums[index + 1] = sums[index + 2] = sums[index + 3] = zero
        for segment in range(terms.chunk_starts[chunk], terms.chunk_starts[chunk + 1]):
            starts = lists.starts[bundle, segment]
            _add_segment(terms, row, low_bits, n_planes, lists.entries, starts, n_anchors, chunk, segment, buckets)
        for anchor in range(n_anchors):
            for class_ in range(n_classes):
                sums = all_sums[anchor, class_, chunk]
                for eighth in range(8):
                    for plane in range(n_planes):
                        _eight(sums, 8 * n_planes * eighth + plane, n_planes)
                for index in range(8 * n_planes):
                    _eight(sums, index, 8 * n_planes)


@inlined
def _four_chunks(sums: Vectors, at: int, step: int) -> tuple[Vector, Vector, Vector, Vector]:
    return _four(sums[at], sums[at + step], sums[at + 2 * step], sums[at + 3 * step])


@inlined
def across_chunks(buckets: Buckets, anchor: int, bucket: int, n_planes: int, n_chunks: int, out: Vectors) -> None:
    """Finish an anchor's transforms for one bucket of every chunk. `out` is [class, plane and slot]."""
    step = CHUNK * n_planes + 2
    for class_ in range(buckets.sums.shape[1]):
        sums, own = registers(buckets.sums)[anchor, class_, 0], out[class_]
        for plane in range(n_planes):
            at, to = n_planes * bucket + plane, SLOTS * plane
            own[to + SIZE] = registers(buckets.sizes)[anchor, class_, plane]
            # The means belong in bucket 0, which the transform has spread over the whole first chunk.
            first = sums[at] + registers(buckets.means)[anchor, class_, plane]
            if n_chunks == MOST_CHUNKS:
                a = _four(first, sums[at + step], sums[at + 2 * step], sums[at + 3 * step])
                b = _four_chunks(sums, at + 4 * step, step)
                c = _four_chunks(sums, at + 8 * step, step)
                d = _four_chunks(sums, at + 12 * step, step)
                own[to], own[to + 4], own[to + 8], own[to + 12] = _four(a[0], b[0], c[0], d[0])
                own[to + 1], own[to + 5], own[to + 9], own[to + 13] = _four(a[1], b[1], c[1], d[1])
                own[to + 2], own[to + 6], own[to + 10], own[to + 14] = _four(a[2], b[2], c[2], d[2])
                own[to + 3], own[to + 7], own[to + 11], own[to + 15] = _four(a[3], b[3], c[3], d[3])
                continue
            for chunk in range(n_chunks):
                own[to + chunk] = sums[at + chunk * step] if chunk else first
            distance = 1
            while distance < n_chunks:
                for pair in range(n_chunks // 2):
                    low = to + pair + (pair & -distance)
                    own[low], own[low + distance] = own[low] + own[low + distance], own[low] - own[low + distance]
                distance *= 2


def margins_of(terms: TermTable, rows: Int32s, everyone: TermLists, n_planes: int) -> Int32s:
    """[vector, bucket of a chunk, prefix cell, plane and slot, lane]: single SNPs' sums."""
    n_cells = everyone.starts.shape[3] - 1
    margins = aligned_empty((PER_ROW * len(rows), CHUNK, n_cells, n_planes * SLOTS, REGISTER_LANES), np.int32)
    _fill_margins(terms, rows, Constant(n_planes), everyone, Buckets.empty(1, n_cells, n_planes), margins)
    return margins


@compiled
def _fill_margins(
    terms: TermTable, rows: Int32s, n_planes: int, everyone: TermLists, buckets: Buckets, margins: Int32s
) -> None:
    keep_loops()
    for vector in range(len(margins)):
        fill_buckets(terms, rows, vector, n_planes, everyone, 0, 1, buckets)
        for bucket in range(CHUNK):
            across_chunks(buckets, 0, bucket, n_planes, len(terms.chunk_starts) - 1, registers(margins)[vector, bucket])
