"""The transform's terms in the order in which they are added, each anchor's lists of them, and the partners' calls."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu.counting import LANES, Words, transpose_bits
from gpumdr.backends.spectra import LARGEST_MEAN, Spectra
from gpumdr.jit import compiled, inlined, keep_loops, lowest_bit
from gpumdr.simd import REGISTER_LANES, Vectors, aligned_empty, mask_bits, scratch, vectors

Int32s = NDArray[np.int32]

CHUNK = 64
"""Buckets that are filled and half transformed while they are in the first-level cache."""
ROW_SNPS = 16
"""Whose two bits share a word of `rows`."""
PER_ROW = ROW_SNPS // REGISTER_LANES
COUNT_BITS = 11
RUN = 4
RUN_SEGMENT = 1024 // REGISTER_LANES
_SEGMENT = 1000
_LEAST_FOR_RUNS = 12
"""Terms in the average bucket."""
_LANE_BITS = (1 << np.arange(ROW_SNPS, dtype=np.int32)).reshape(PER_ROW, REGISTER_LANES)


class TermTable(NamedTuple):
    """The terms, chunk by chunk. A segment is a run of them that fits in cache and cannot overflow `extras`."""

    samples: Int32s
    places: NDArray[np.uint32]
    """Of its sample, as a transposition of bits leaves them."""
    buckets: NDArray[np.uint8]
    """Within the chunk."""
    coefficients: Int32s
    extras: Int32s
    """In one term of each sample: its orbit's mean, and below that a count of 1. One addition sums both."""
    segment_starts: NDArray[np.int64]
    chunk_starts: NDArray[np.int64]
    """In segments."""
    run: int
    """In a large study, lists come in runs of `RUN` terms of one bucket. Otherwise it is 1."""
    lane_bits: Int32s


def term_table(spectra: Spectra) -> TermTable:
    terms = spectra.terms(spectra.grid.values)
    idle = np.flatnonzero(np.bincount(terms.samples, minlength=len(terms.means)) == 0)
    samples: NDArray[np.int64] = np.concatenate([terms.samples, idle])
    buckets: NDArray[np.int64] = np.concatenate([terms.words, idle % spectra.n_buckets])
    coefficients, carrying = np.append(terms.coefficients, np.zeros(len(idle))), np.zeros(len(samples), np.int64)
    carrying[np.unique(samples, return_index=True)[1]] = 1
    order, in_runs = np.argsort(buckets, kind="stable"), len(buckets) >= _LEAST_FOR_RUNS * spectra.n_buckets
    if not in_runs:
        # Neighbours go to different buckets, so that an addition need not wait for the one before.
        layers = np.arange(len(buckets)) - np.searchsorted(buckets[order], buckets[order])
        order = order[np.lexsort((layers, buckets[order] // CHUNK))]
    samples, buckets, carrying = samples[order], buckets[order], carrying[order]
    means = carrying * terms.means[samples].astype(np.int64)
    room = (1 << 31 - COUNT_BITS) - 2 * LARGEST_MEAN
    shares = np.maximum(np.abs(means), -(-room // (RUN_SEGMENT if in_runs else _SEGMENT)))
    chunks, filled = buckets // CHUNK, np.cumsum(shares) // room
    starts = np.flatnonzero(np.diff(chunks + filled, prepend=-1))
    return TermTable(
        samples.astype(np.int32),
        (samples // 512 * 512 + samples % 32 * 16 + samples % 512 // 32).astype(np.uint32),
        (buckets % CHUNK).astype(np.uint8),
        coefficients[order].astype(np.int32),
        ((means << COUNT_BITS) + carrying).astype(np.int32),
        np.append(starts, len(samples)),
        np.searchsorted(chunks[starts], np.arange(spectra.n_buckets // CHUNK + 1)),
        RUN if in_runs else 1,
        _LANE_BITS,
    )


def padded_length(terms: TermTable) -> int:
    """To whole words of 64 terms."""
    return -(-len(terms.samples) // 64) * 64


def rows_of(planes: Words, snps: Int32s, terms: TermTable) -> Int32s:
    """[group of SNPs, term]: the low bits of its sample's calls, and above them the high bits."""
    words = planes.view(np.int32).reshape(len(planes), 2, -1, 16)
    rows = np.empty((-(-len(snps) // ROW_SNPS), padded_length(terms)), np.int32)
    room = aligned_empty((words.shape[2], 32, LANES), np.int32)
    _fill_rows(words, snps, terms.places, room, room.reshape(-1), rows)
    return rows


@compiled
def _fill_rows(
    planes: Int32s, snps: Int32s, places: NDArray[np.uint32], room: Int32s, by_sample: Int32s, rows: Int32s
) -> None:
    bits = scratch(np.int32, 32)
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
    """From 1 at their segment's start. Zeros fill up a run."""
    starts: NDArray[np.uint32]
    """[bundle, segment, anchor of the bundle, class and end]. The entries lie in this order, in which they are read."""


def list_terms(terms: TermTable, rows: Int32s, n_anchors: int, bundle: int, n_levels: int, cells: Words) -> TermLists:
    """`cells` is [cell of the prefix, word], with a bit for each term."""
    n_segments, n_classes = len(terms.segment_starts) - 1, len(cells) * n_levels
    starts = np.empty((-(-n_anchors // bundle), n_segments, bundle, n_classes + 1), np.uint32)
    padding = (terms.run - 1) * n_classes * (n_segments + CHUNK * len(terms.chunk_starts))
    # Only the pages that get written take memory.
    lists = TermLists(np.zeros(n_anchors * (len(terms.samples) + padding), np.uint16), starts)
    levels = np.empty((3, _SEGMENT // 64 + 2), np.uint64)
    _fill_lists(terms, rows.reshape(len(rows), -1, LANES), n_anchors, n_levels, cells, levels, lists)
    return lists


@inlined
def _find_levels(row: Vectors, place: int, first: int, last: int, levels: Words) -> None:
    """One SNP's terms from `first` to `last` at level 1, at level 2 and without a call, as bits."""
    every = ~np.uint64(0)
    for word in range(first >> 6, (last >> 6) + 1):
        low = high = np.uint64(0)
        for part in range(64 // LANES):
            calls = row[64 // LANES * word + part] >> place
            low |= mask_bits(calls & 1 > 0) << np.uint64(LANES * part)
            high |= mask_bits(calls & 1 << ROW_SNPS > 0) << np.uint64(LANES * part)
        inside = every << np.uint64(max(0, first - 64 * word)) & every >> np.uint64(max(0, 64 * word + 63 - last))
        low, high, at = low & inside, high & inside, np.uint64(word - (first >> 6))
        levels[0, at], levels[1, at], levels[2, at] = low & ~high, high & ~low, low & high


@compiled
def _fill_lists(
    terms: TermTable, rows: Int32s, n_anchors: int, n_levels: int, cells: Words, levels: Words, lists: TermLists
) -> None:
    keep_loops()
    end, bundle = 0, lists.starts.shape[2]
    for first_anchor in range(0, n_anchors, bundle):
        for segment in range(len(terms.segment_starts) - 1):
            first, last = terms.segment_starts[segment], terms.segment_starts[segment + 1] - 1
            for anchor in range(first_anchor, min(first_anchor + bundle, n_anchors)):
                _find_levels(vectors(rows)[anchor // ROW_SNPS], anchor % ROW_SNPS, first, last, levels)
                starts = lists.starts[first_anchor // bundle, segment, anchor - first_anchor]
                for class_ in range(len(starts) - 1):
                    starts[class_], previous = end, 0
                    cell, level = class_ // n_levels, class_ % n_levels
                    for word in range(first >> 6, (last >> 6) + 1):
                        chosen = levels[level, word - (first >> 6)] & cells[cell, word]
                        while chosen:
                            term = 64 * word + lowest_bit(chosen)
                            bucket = terms.buckets[np.uint64(term)] + 0
                            end += -end & terms.run - 1 & -int(bucket != previous)
                            lists.entries[np.uint64(end)] = term - first + 1
                            chosen, previous, end = chosen & chosen - np.uint64(1), bucket, end + 1
                    end += -end & terms.run - 1
                starts[len(starts) - 1] = end
