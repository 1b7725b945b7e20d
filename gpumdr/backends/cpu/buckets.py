"""A cell's sum under every permutation of a coset: add its samples' terms into buckets, and transform those.

Partner SNPs lie across the lanes of one register. Sums are int32 and may wrap on the way, since the final ones fit.
The buckets are taken in chunks, which are filled and half transformed while they are in the first-level cache.

A partner's planes are the low and the high bit of its level, and both together if the piece has missing calls.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu.counting import transpose_bits
from gpumdr.backends.spectra import LARGEST_MEAN, Spectra
from gpumdr.jit import Constant, compiled, inlined, subroutine
from gpumdr.simd import REGISTER_LANES, Vector, Vectors, aligned_empty, registers, scratch, vectors, where

Int32s = NDArray[np.int32]

CHUNK = 64
MOST_CHUNKS = 16
ROW_SNPS = 16
"""Whose two bits share a word of `rows`."""
PER_ROW = ROW_SNPS // REGISTER_LANES
_COUNT_BITS = 11
_LONGEST_SEGMENT = 1000
_LANE_BITS = (1 << np.arange(ROW_SNPS, dtype=np.int32)).reshape(PER_ROW, REGISTER_LANES)


class TermTable(NamedTuple):
    """The terms, chunk by chunk. A segment is a run of them that fits in cache and cannot overflow `extras`."""

    samples: Int32s
    places: Int32s
    """Of its sample, as a transposition of bits leaves them."""
    buckets: NDArray[np.uint8]
    """Within the chunk."""
    coefficients: Int32s
    extras: Int32s
    """In one term of each sample: its orbit's mean, and below that a count of 1. One addition sums both."""
    segment_starts: NDArray[np.int64]
    chunk_starts: NDArray[np.int64]
    """In segments."""
    lane_bits: Int32s


def term_table(spectra: Spectra) -> TermTable:
    terms = spectra.terms(spectra.grid.values)
    idle = np.flatnonzero(np.bincount(terms.samples, minlength=len(terms.means)) == 0)
    samples, buckets = np.append(terms.samples, idle), np.append(terms.words, idle % spectra.n_buckets)
    coefficients, carrying = np.append(terms.coefficients, np.zeros(len(idle))), np.zeros(len(samples), np.int64)
    carrying[np.unique(samples, return_index=True)[1]] = 1
    # Neighbours go to different buckets, so that an addition need not wait for the one before.
    by_bucket = np.argsort(buckets, kind="stable")
    layers = np.arange(len(buckets)) - np.searchsorted(buckets[by_bucket], buckets[by_bucket])
    order = by_bucket[np.lexsort((layers, buckets[by_bucket] // CHUNK))]
    samples, buckets, carrying = samples[order], buckets[order], carrying[order]
    means = carrying * terms.means[samples].astype(np.int64)
    room = (1 << 31 - _COUNT_BITS) - 2 * LARGEST_MEAN
    chunks, filled = buckets // CHUNK, np.cumsum(np.maximum(np.abs(means), room // _LONGEST_SEGMENT)) // room
    starts = np.flatnonzero(np.diff(chunks + filled, prepend=-1))
    return TermTable(
        samples.astype(np.int32),
        (samples // 512 * 512 + samples % 32 * 16 + samples % 512 // 32).astype(np.int32),
        (buckets % CHUNK).astype(np.uint8),
        coefficients[order].astype(np.int32),
        ((means << _COUNT_BITS) + carrying).astype(np.int32),
        np.append(starts, len(samples)),
        np.searchsorted(chunks[starts], np.arange(spectra.n_buckets // CHUNK + 1)),
        _LANE_BITS,
    )


def rows_of(planes: NDArray[np.uint64], snps: Int32s, terms: TermTable) -> Int32s:
    """[group of SNPs, term]: the low bits of its sample's calls, and above them the high bits."""
    words = planes.view(np.int32).reshape(len(planes), 2, -1, 16)
    rows = np.empty((-(-len(snps) // ROW_SNPS), len(terms.places)), np.int32)
    _fill_rows(words, snps, terms.places.view(np.uint32), aligned_empty((words.shape[2], 32, 16), np.int32), rows)
    return rows


@compiled
def _fill_rows(planes: Int32s, snps: Int32s, places: NDArray[np.uint32], room: Int32s, rows: Int32s) -> None:
    bits, by_sample = scratch(np.int32, 32), room.reshape(-1)
    for group in range(len(rows)):
        for index in range(len(room)):
            for place in range(ROW_SNPS):
                snp = vectors(planes)[snps[min(group * ROW_SNPS + place, len(snps) - 1)]]
                bits[place], bits[ROW_SNPS + place] = snp[0, index], snp[1, index]
            transpose_bits(bits, 32)
            for place in range(32):
                vectors(room)[index, place] = bits[place]
        for term in range(len(places)):
            rows[group, term] = by_sample[places[term]]


class TermLists(NamedTuple):
    """Each anchor's terms by class. A class is a cell of the prefix with one of the anchor's levels above 0."""

    entries: NDArray[np.uint16]
    """Counted from their segment's start."""
    starts: NDArray[np.uint64]
    """[anchor, segment, class], and each segment's end."""


def list_terms(terms: TermTable, rows: Int32s, n_anchors: int, classes: NDArray[np.uint8], cells: NDArray) -> TermLists:
    """`classes[cells[term], level]` is a term's class. The largest stands for none."""
    n_classes = int(classes.max())
    starts = np.empty((n_anchors, len(terms.segment_starts) - 1, n_classes + 1), np.uint64)
    entries = np.empty(n_anchors * len(cells), np.uint16)
    room, counts = np.empty((n_classes + 1, 1056), np.uint16), np.empty(n_classes + 1, np.uint64)
    _fill_lists(terms.segment_starts, rows, classes.ravel(), cells, room, counts, entries, starts)
    return TermLists(entries, starts)


@compiled
def _fill_lists(
    segment_starts: NDArray[np.int64],
    rows: Int32s,
    classes: NDArray[np.uint8],
    cells: NDArray[np.uint8],
    room: NDArray[np.uint16],
    counts: NDArray[np.uint64],
    entries: NDArray[np.uint16],
    starts: NDArray[np.uint64],
) -> None:
    end, one = np.uint64(0), np.uint64(1)
    for anchor in range(len(starts)):
        for segment in range(len(segment_starts) - 1):
            for class_ in range(len(counts)):
                counts[class_] = 0
            first = segment_starts[segment]
            for index in range(segment_starts[segment + 1] - first):
                term = np.uint64(first + index)
                bits = rows[anchor // ROW_SNPS, term] >> anchor % ROW_SNPS
                own = classes[np.uint64(4 * cells[term] + (bits & 1) + (bits >> ROW_SNPS - 1 & 2))]
                room[own, counts[own]] = index
                counts[own] += one
            for class_ in range(len(counts) - 1):
                starts[anchor, segment, class_] = end
                for place in range(counts[class_]):
                    entries[end + np.uint64(place)] = room[class_, np.uint64(place)]
                end += counts[class_]
            starts[anchor, segment, len(counts) - 1] = end


class Buckets(NamedTuple):
    """For a bundle of anchors that are counted together, so that they share each segment while it is in cache."""

    sums: Int32s
    """[anchor, class, chunk, bucket and plane, lane]. Padding keeps the chunks in different sets of the cache."""
    sizes: Int32s
    """[anchor, class, plane, lane]"""
    means: Int32s

    @classmethod
    def empty(cls, n_anchors: int, n_classes: int, n_planes: int) -> Buckets:
        sums = aligned_empty((n_anchors, n_classes, MOST_CHUNKS, CHUNK * n_planes + 2, REGISTER_LANES), np.int32)
        return cls(sums, *aligned_empty((2, n_anchors, n_classes, n_planes, REGISTER_LANES), np.int32))


@inlined
def _unpack(extras: Vector, plane: int, sizes: Vectors, means: Vectors) -> None:
    sizes[plane] += extras & (1 << _COUNT_BITS) - 1
    means[plane] += extras >> _COUNT_BITS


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
    first_anchor: int,
    n_anchors: int,
    buckets: Buckets,
) -> None:
    """For one vector of the partners in `rows`. The transform is done within each chunk."""
    row, low_bits = rows[vector // PER_ROW], registers(terms.lane_bits)[vector % PER_ROW]
    high_bits, zero, n_classes = low_bits << ROW_SNPS, low_bits & 0, buckets.sums.shape[1]
    all_sums, sizes, means = registers(buckets.sums), registers(buckets.sizes), registers(buckets.means)
    for index in range(n_anchors * n_classes * n_planes):
        sizes[0, 0, index] = means[0, 0, index] = zero
    for chunk in range(len(terms.chunk_starts) - 1):
        for anchor in range(n_anchors):
            for class_ in range(n_classes):
                for index in range(CHUNK * n_planes):
                    all_sums[anchor, class_, chunk, index] = zero
        for segment in range(terms.chunk_starts[chunk], terms.chunk_starts[chunk + 1]):
            first = terms.segment_starts[segment]
            calls, slots = row[first:], terms.buckets[first:]
            coefficients, extras = terms.coefficients[first:], terms.extras[first:]
            for anchor in range(n_anchors):
                starts = lists.starts[first_anchor + anchor, segment]
                for class_ in range(n_classes):
                    sums, lows, highs, boths = all_sums[anchor, class_, chunk], zero, zero, zero
                    for entry in range(starts[class_], starts[class_ + 1]):
                        term = lists.entries[entry]
                        slot, coefficient, extra = n_planes * slots[term], coefficients[term], extras[term]
                        low, high = calls[term] & low_bits == low_bits, calls[term] & high_bits == high_bits
                        sums[slot] += where(low, coefficient, zero)
                        sums[slot + 1] += where(high, coefficient, zero)
                        lows += where(low, extra, zero)
                        highs += where(high, extra, zero)
                        if n_planes == 3:
                            sums[slot + 2] += where(low & high, coefficient, zero)
                            boths += where(low & high, extra, zero)
                    _unpack(lows, 0, sizes[anchor, class_], means[anchor, class_])
                    _unpack(highs, 1, sizes[anchor, class_], means[anchor, class_])
                    if n_planes == 3:
                        _unpack(boths, 2, sizes[anchor, class_], means[anchor, class_])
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
def across_chunks(sums: Vectors, means: Vectors, bucket: int, n_planes: int, n_chunks: int, out: Vectors) -> None:
    """Finish one class's transform, for one bucket of every chunk. `out` is [plane and chunk]."""
    step = CHUNK * n_planes + 2
    for plane in range(n_planes):
        at, to = n_planes * bucket + plane, MOST_CHUNKS * plane
        # The means belong in bucket 0, which the transform has spread over the whole first chunk.
        first = sums[at] + means[plane]
        if n_chunks == MOST_CHUNKS:
            a, b = (
                _four(first, sums[at + step], sums[at + 2 * step], sums[at + 3 * step]),
                _four_chunks(sums, at + 4 * step, step),
            )
            c, d = _four_chunks(sums, at + 8 * step, step), _four_chunks(sums, at + 12 * step, step)
            out[to], out[to + 4], out[to + 8], out[to + 12] = _four(a[0], b[0], c[0], d[0])
            out[to + 1], out[to + 5], out[to + 9], out[to + 13] = _four(a[1], b[1], c[1], d[1])
            out[to + 2], out[to + 6], out[to + 10], out[to + 14] = _four(a[2], b[2], c[2], d[2])
            out[to + 3], out[to + 7], out[to + 11], out[to + 15] = _four(a[3], b[3], c[3], d[3])
        else:
            out[to] = first
            _few_chunks(sums, at, step, n_chunks, out, to)


@subroutine
def _few_chunks(sums: Vectors, at: int, step: int, n_chunks: int, out: Vectors, to: int) -> None:
    for chunk in range(1, n_chunks):
        out[to + chunk] = sums[at + chunk * step]
    distance = 1
    while distance < n_chunks:
        for pair in range(n_chunks // 2):
            low = to + pair + (pair & -distance)
            out[low], out[low + distance] = out[low] + out[low + distance], out[low] - out[low + distance]
        distance *= 2


class Margins(NamedTuple):
    """Single SNPs' sums in each cell of the prefix."""

    sums: Int32s
    """[vector, bucket of a chunk, prefix cell, plane and chunk, lane]"""
    sizes: Int32s
    """[vector, prefix cell, plane, lane]"""


def margins_of(terms: TermTable, rows: Int32s, everyone: TermLists, n_planes: int) -> Margins:
    n_vectors, n_cells = PER_ROW * len(rows), everyone.starts.shape[2] - 1
    margins = Margins(
        aligned_empty((n_vectors, CHUNK, n_cells, n_planes * MOST_CHUNKS, REGISTER_LANES), np.int32),
        aligned_empty((n_vectors, n_cells, n_planes, REGISTER_LANES), np.int32),
    )
    _fill_margins(terms, rows, Constant(n_planes), everyone, Buckets.empty(1, n_cells, n_planes), margins)
    return margins


@compiled
def _fill_margins(
    terms: TermTable, rows: Int32s, n_planes: int, everyone: TermLists, buckets: Buckets, margins: Margins
) -> None:
    for vector in range(len(margins.sizes)):
        fill_buckets(terms, rows, vector, n_planes, everyone, np.int64(0), len(buckets.sums), buckets)
        for cell in range(margins.sizes.shape[1]):
            sums, means = registers(buckets.sums)[0, cell, 0], registers(buckets.means)[0, cell]
            for plane in range(n_planes):
                registers(margins.sizes)[vector, cell, plane] = registers(buckets.sizes)[0, cell, plane]
            for bucket in range(CHUNK):
                out = registers(margins.sums)[vector, bucket, cell]
                across_chunks(sums, means, bucket, n_planes, len(terms.chunk_starts) - 1, out)
