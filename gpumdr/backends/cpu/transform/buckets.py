"""A cell's sum under every permutation of a coset: add its samples' terms into buckets, and transform those.

Partner SNPs lie across the 16-bit lanes of one register. Their planes are level 1, level 2 and, if the piece has any,
missing calls. Sums may wrap on the way, since only the final ones matter.
"""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gpumdr.backends.cpu.transform.rows import MASKED, ROWS_IN_VECTOR, Int32s, levels_at
from gpumdr.backends.cpu.transform.shorts import SHORT_LANES, hidden, narrowed, twice, widened
from gpumdr.backends.cpu.transform.terms import CHUNK, LOW_BITS, Shorts, TermLists, TermTable
from gpumdr.jit import Constant, compiled, inlined, keep_loops, subroutine
from gpumdr.simd import (
    REGISTER_LANES,
    Vector,
    Vectors,
    aligned_empty,
    aligned_zeros,
    registers,
    where,
)

Planes = tuple[Vector, Vector, Vector]

MOST_CHUNKS = 16
SIZE = MOST_CHUNKS
SLOTS = MOST_CHUNKS + 1
"""The transform is finished for one bucket of every chunk at a time. After those sums comes the cell's size."""
_PADDING = 2
"""Keeps the chunks in different sets of the cache."""


class Form(IntEnum):
    """What is transformed."""

    WIDE = 0
    """Each cell, in 32 bits, for each half of the lanes in turn."""
    SHORT = 1
    """Each cell, modulo 2¹⁶."""
    PRODUCT = 2
    """Only the sum of the cells times both doses, in 32 bits. For pairs without missing calls."""


class Buckets(NamedTuple):
    """For a bundle of anchors that are counted together, so that they share each segment while it is in cache."""

    filling: Shorts
    """[anchor, class, bucket and plane, lane]: of the chunk at hand, and zero between chunks."""
    sums: Int32s
    """[anchor, half, class, chunk, bucket and plane, lane]"""
    short_sums: Shorts
    """[anchor, class, chunk, bucket and plane, lane]"""
    products: Int32s
    """Like `sums`, with one class and one plane."""
    sizes: Int32s
    """[anchor, half, class, plane, lane]"""
    means: Int32s

    @classmethod
    def empty(cls, n_anchors: int, n_classes: int, n_planes: int) -> Buckets:
        chunks = n_classes, MOST_CHUNKS, CHUNK * n_planes + _PADDING
        sizes, means = aligned_empty((2, n_anchors, 2, n_classes, n_planes, REGISTER_LANES), np.int32)
        return cls(
            aligned_zeros((n_anchors, n_classes, CHUNK * n_planes, SHORT_LANES), np.int16),
            aligned_empty((n_anchors, 2, *chunks, REGISTER_LANES), np.int32),
            aligned_empty((n_anchors, *chunks, SHORT_LANES), np.int16),
            aligned_empty((n_anchors, 2, 1, MOST_CHUNKS, CHUNK + _PADDING, REGISTER_LANES), np.int32),
            sizes,
            means,
        )


@inlined
def _plus(total: Vector, lanes: Vector, addend: Vector) -> Vector:
    return where(lanes, total + addend, total) if MASKED else total + (where(lanes, -1, addend & 0) & addend)


@inlined
def _plus_each(totals: Planes, lanes: Planes, addend: Vector) -> Planes:
    return _plus(totals[0], lanes[0], addend), _plus(totals[1], lanes[1], addend), _plus(totals[2], lanes[2], addend)


@inlined
def _add_listed(
    n_planes: int,
    counted: bool,
    in_run: bool,
    terms: TermTable,
    rows: tuple[Int32s, Int32s],
    lists: TermLists,
    form: int,
    buckets: Buckets,
    place: tuple[int, int, int, int, int],
) -> None:
    """One anchor's terms of one class in one segment. The first three arguments are constants."""
    bundle, chunk, segment, anchor, class_ = place
    low, first = registers(terms.lane_bits)[0], terms.segment_starts[segment]
    starts = lists.starts[bundle, segment, anchor]
    sums, zero = registers(buckets.filling)[anchor, class_], low & 0
    # A masked addition takes one instruction, but LLVM makes it two if it sees that the addend is constant.
    unit = hidden(zero + 1) if MASKED else zero + 1
    sizes = means = lows = highs = zero, zero, zero
    for index in range(np.int64(starts[class_]), np.int64(starts[class_ + 1])):
        term = first + lists.entries[np.uint64(index)]
        levels, coefficient = levels_at(rows, term, n_planes, low), twice(terms.coefficients, term)
        if in_run:
            lows, highs = _plus_each(lows, levels, coefficient), _plus_each(highs, levels, coefficient >> LOW_BITS)
        else:
            at = n_planes * terms.buckets[np.uint64(term)]
            sums[at] = _plus(sums[at], levels[0], coefficient)
            sums[at + 1] = _plus(sums[at + 1], levels[1], coefficient)
            if n_planes == 3:
                sums[at + 2] = _plus(sums[at + 2], levels[2], coefficient)
        if counted:
            sizes, means = _plus_each(sizes, levels, unit), _plus_each(means, levels, twice(terms.means, term))
    bucket = terms.buckets[np.uint64(first)]
    for half in range(2):
        for plane in range(n_planes):
            if counted:
                registers(buckets.sizes)[anchor, half, class_, plane] += widened(sizes[plane], half)
                registers(buckets.means)[anchor, half, class_, plane] += widened(means[plane], half)
            if in_run:
                rough = widened(highs[plane], half) << LOW_BITS
                exact = rough + (widened(lows[plane], half) - rough & 0xFFFF)
                if form == Form.PRODUCT.value:
                    registers(buckets.products)[anchor, half, 0, chunk, bucket] += exact << class_ + plane
                else:
                    registers(buckets.sums)[anchor, half, class_, chunk, n_planes * bucket + plane] += exact


@inlined
def _four(a: Vector, b: Vector, c: Vector, d: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    a, b, c, d = a + b, a - b, c + d, c - d
    return a + c, b + d, a - c, b - d


@inlined
def _four_at(sums: Vectors, at: int, step: int) -> tuple[Vector, Vector, Vector, Vector]:
    return _four(sums[at], sums[at + step], sums[at + 2 * step], sums[at + 3 * step])


@inlined
def _eight(sums: Vectors, at: int, step: int, out: Vectors) -> None:
    a, b, c, d = _four_at(sums, at, step)
    e, f, g, h = _four_at(sums, at + 4 * step, step)
    out[at], out[at + 4 * step] = a + e, a - e
    out[at + step], out[at + 5 * step] = b + f, b - f
    out[at + 2 * step], out[at + 6 * step] = c + g, c - g
    out[at + 3 * step], out[at + 7 * step] = d + h, d - h


@inlined
def _within_chunk(sums: Vectors, n_planes: int, out: Vectors, clear: bool) -> None:
    # A zero that LLVM could see would become a call to memset, which is slower.
    zero = hidden(sums[0] & 0)
    for index in range(8 * n_planes):
        _eight(sums, index, 8 * n_planes, sums)
    for eighth in range(8):
        for plane in range(n_planes):
            _eight(sums, 8 * n_planes * eighth + plane, n_planes, out)
        for index in range(8 * n_planes if clear else 0):
            sums[8 * n_planes * eighth + index] = zero


@inlined
def _times_doses(one_one: Vector, one_two: Vector, two_one: Vector, two_two: Vector) -> Vector:
    return one_one + (one_two + two_one << 1) + (two_two << 2)


@inlined
def _spill(buckets: Buckets, anchor: int, chunk: int, n_planes: int, form: int, kept: int) -> None:
    """Empty the 16-bit buckets into wider ones. `kept` is 0 the first time, and then all ones."""
    filling = registers(buckets.filling)[anchor]
    if form == Form.PRODUCT.value:
        for bucket in range(CHUNK):
            a, b, c, d = (
                filling[0, 2 * bucket],
                filling[0, 2 * bucket + 1],
                filling[1, 2 * bucket],
                filling[1, 2 * bucket + 1],
            )
            filling[0, 2 * bucket] = filling[0, 2 * bucket + 1] = filling[1, 2 * bucket] = filling[
                1, 2 * bucket + 1
            ] = 0
            even, odd = (
                registers(buckets.products)[anchor, 0, 0, chunk],
                registers(buckets.products)[anchor, 1, 0, chunk],
            )
            even[bucket] = (even[bucket] & kept) + _times_doses(
                widened(a, 0), widened(b, 0), widened(c, 0), widened(d, 0)
            )
            odd[bucket] = (odd[bucket] & kept) + _times_doses(
                widened(a, 1), widened(b, 1), widened(c, 1), widened(d, 1)
            )
        return
    for class_ in range(buckets.filling.shape[1]):
        even, odd = registers(buckets.sums)[anchor, 0, class_, chunk], registers(buckets.sums)[anchor, 1, class_, chunk]
        for index in range(CHUNK * n_planes):
            shorts, filling[class_, index] = filling[class_, index], 0
            even[index] = (even[index] & kept) + widened(shorts, 0)
            odd[index] = (odd[index] & kept) + widened(shorts, 1)


@inlined
def _finish_chunk(buckets: Buckets, anchor: int, chunk: int, n_planes: int, form: int) -> None:
    """The means belong in bucket 0. That is why the first chunk comes last."""
    means, n_classes = registers(buckets.means)[anchor], buckets.filling.shape[1]
    if form == Form.SHORT.value:
        for class_ in range(n_classes):
            filling = registers(buckets.filling)[anchor, class_]
            for plane in range(0 if chunk else n_planes):
                filling[plane] += narrowed(means[0, class_, plane], means[1, class_, plane])
            _within_chunk(filling, n_planes, registers(buckets.short_sums)[anchor, class_, chunk], True)
        return
    for half in range(2):
        if form == Form.PRODUCT.value:
            sums = registers(buckets.products)[anchor, half, 0, chunk]
            if not chunk:
                sums[0] += _times_doses(means[half, 0, 0], means[half, 0, 1], means[half, 1, 0], means[half, 1, 1])
            _within_chunk(sums, 1, sums, False)
            continue
        for class_ in range(n_classes):
            sums = registers(buckets.sums)[anchor, half, class_, chunk]
            for plane in range(0 if chunk else n_planes):
                sums[plane] += means[half, class_, plane]
            _within_chunk(sums, n_planes, sums, False)


@subroutine
def fill_buckets(
    terms: TermTable,
    rows: Int32s,
    vector: int,
    n_planes: int,
    lists: TermLists,
    bundle: int,
    n_anchors: int,
    form: int,
    buckets: Buckets,
) -> None:
    """For one vector of the partners in `rows`. The transform is done within each chunk."""
    keep_loops()
    own_rows = rows[ROWS_IN_VECTOR * vector], rows[ROWS_IN_VECTOR * (vector + 1) - 1]
    n_classes, n_chunks = buckets.filling.shape[1], len(terms.chunk_starts) - 1
    for index in range(n_anchors * 2 * n_classes * n_planes):
        registers(buckets.sizes)[0, 0, 0, index] = registers(buckets.means)[0, 0, 0, index] = 0
    for turn in range(n_chunks):
        chunk, end, kept = n_chunks - 1 - turn, terms.chunk_starts[turn + 1], 0
        for segment in range(terms.chunk_starts[turn], end + 1):
            spills = form != Form.SHORT.value and (segment == end or terms.spills[segment])
            for anchor in range(n_anchors):
                if spills:
                    _spill(buckets, anchor, chunk, n_planes, form, kept)
                if segment == end:
                    _finish_chunk(buckets, anchor, chunk, n_planes, form)
                    continue
                for class_ in range(n_classes):
                    rest = terms, own_rows, lists, form, buckets, (bundle, chunk, segment, anchor, class_)
                    if terms.in_runs and terms.counted[segment]:
                        _add_listed(n_planes, True, True, *rest)
                    elif terms.in_runs:
                        _add_listed(n_planes, False, True, *rest)
                    elif terms.counted[segment]:
                        _add_listed(n_planes, True, False, *rest)
                    else:
                        _add_listed(n_planes, False, False, *rest)
            kept = -1 if spills else kept


@inlined
def across_chunks(chunks: Vectors, n_classes: int, bucket: int, n_planes: int, n_chunks: int, out: Vectors) -> None:
    """Finish the transforms for one bucket of every chunk, from [class, chunk, bucket and plane].

    `out` is [class, plane and slot].
    """
    step = CHUNK * n_planes + _PADDING
    for class_ in range(n_classes):
        sums, own = chunks[class_, 0], out[class_]
        for plane in range(n_planes):
            at, to = n_planes * bucket + plane, SLOTS * plane
            if n_chunks == MOST_CHUNKS:
                a, b = _four_at(sums, at, step), _four_at(sums, at + 4 * step, step)
                c, d = _four_at(sums, at + 8 * step, step), _four_at(sums, at + 12 * step, step)
                own[to], own[to + 4], own[to + 8], own[to + 12] = _four(a[0], b[0], c[0], d[0])
                own[to + 1], own[to + 5], own[to + 9], own[to + 13] = _four(a[1], b[1], c[1], d[1])
                own[to + 2], own[to + 6], own[to + 10], own[to + 14] = _four(a[2], b[2], c[2], d[2])
                own[to + 3], own[to + 7], own[to + 11], own[to + 15] = _four(a[3], b[3], c[3], d[3])
                continue
            for chunk in range(n_chunks):
                own[to + chunk] = sums[at + chunk * step]
            distance = 1
            while distance < n_chunks:
                for pair in range(n_chunks // 2):
                    low = to + pair + (pair & -distance)
                    own[low], own[low + distance] = own[low] + own[low + distance], own[low] - own[low + distance]
                distance *= 2


@inlined
def copy_sizes(sizes: Vectors, n_classes: int, n_planes: int, out: Vectors) -> None:
    for class_ in range(n_classes):
        for plane in range(n_planes):
            out[class_, SLOTS * plane + SIZE] = sizes[class_, plane]


def margins_of(terms: TermTable, rows: Int32s, everyone: TermLists, n_planes: int) -> Int32s:
    """[vector, half, bucket of a chunk, prefix cell, plane and slot, lane]: single SNPs' sums."""
    n_cells = everyone.starts.shape[3] - 1
    shape = len(rows) // ROWS_IN_VECTOR, 2, CHUNK, n_cells, n_planes * SLOTS, REGISTER_LANES
    margins = aligned_empty(shape, np.int32)
    _fill_margins(terms, rows, Constant(n_planes), everyone, Buckets.empty(1, n_cells, n_planes), margins)
    return margins


@compiled
def _fill_margins(
    terms: TermTable, rows: Int32s, n_planes: int, everyone: TermLists, buckets: Buckets, margins: Int32s
) -> None:
    keep_loops()
    n_cells, n_chunks = margins.shape[3], len(terms.chunk_starts) - 1
    for vector in range(len(margins)):
        fill_buckets(terms, rows, vector, n_planes, everyone, 0, 1, Form.WIDE.value, buckets)
        for half in range(2):
            own = registers(margins)[vector, half]
            copy_sizes(registers(buckets.sizes)[0, half], n_cells, n_planes, own[0])
            for bucket in range(CHUNK):
                across_chunks(registers(buckets.sums)[0, half], n_cells, bucket, n_planes, n_chunks, own[bucket])
