"""The transform's terms in the order in which they are added, each anchor's lists of them, and the partners' calls."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.backends.cpu.counting import LANES, Words, transpose_bits
from gpumdr.backends.cpu.transform.shorts import LARGEST_SHORT, SHORT_LANES
from gpumdr.backends.spectra import Spectra
from gpumdr.jit import compiled, inlined, keep_loops, lowest_bit
from gpumdr.simd import Vectors, aligned_empty, mask_bits, scratch, vectors

Int32s = NDArray[np.int32]
Shorts = NDArray[np.int16]

CHUNK = 64
"""Buckets that are filled and half transformed while they are in the first-level cache."""
ROW_SNPS = 16
"""Whose two bits share a word of `rows`."""
ROWS_IN_VECTOR = SHORT_LANES // ROW_SNPS
HIGH_BIT = 8
"""How far a call's high bit lies above its low bit."""
_LONGEST_SEGMENT = 4000
_LANE_BITS = (1 << np.arange(SHORT_LANES, dtype=np.int16) % ROW_SNPS // 2)[None]


class TermTable(NamedTuple):
    """The terms, from the last chunk to the first. A segment is a run of them whose sums fit in 16 bits."""

    samples: Int32s
    places: NDArray[np.uint32]
    """Of its sample, as a transposition of bits leaves them."""
    buckets: NDArray[np.uint8]
    """Within the chunk."""
    coefficients: Int32s
    """Each is there twice, as two int16, because a processor spreads 32 bits over a register for nothing."""
    means: Int32s
    """Of its sample's orbit, likewise."""
    segment_starts: NDArray[np.int64]
    counted: NDArray[np.bool_]
    """[segment]: whether its terms add to the sizes and the means, as one term of each sample does."""
    spills: NDArray[np.bool_]
    """[segment]: whether the buckets must be emptied into wider ones before it."""
    chunk_starts: NDArray[np.int64]
    """In segments."""
    lane_bits: Shorts


def term_table(spectra: Spectra, values: Floats) -> TermTable:
    terms, n_chunks = spectra.terms(values), spectra.n_buckets // CHUNK
    idle = np.flatnonzero(np.bincount(terms.samples, minlength=len(terms.means)) == 0)
    samples: NDArray[np.int64] = np.concatenate([terms.samples, idle])
    buckets = np.concatenate([terms.words, idle % spectra.n_buckets]).astype(np.int16)
    firsts, whole = np.empty(len(values), np.int64), np.append(terms.coefficients, np.zeros(len(idle)))
    firsts[samples] = np.arange(len(samples))
    kinds = (2 * (n_chunks - 1 - buckets // CHUNK) + (firsts[samples] != np.arange(len(samples)))).astype(np.int16)
    # Neighbours go to different buckets, so that an addition need not wait for the one before.
    keys = kinds * CHUNK + buckets % CHUNK
    order = np.argsort(keys, kind="stable")
    layers = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    order = order[np.lexsort((layers, kinds[order]))]
    samples, kinds, within = samples[order], kinds[order], (buckets[order] % CHUNK).astype(np.uint8)
    coefficients, means = whole[order].astype(np.int16), (terms.means[samples] * (1 - kinds % 2)).astype(np.int16)
    cuts = _cut(kinds, within, coefficients, means)
    starts = np.flatnonzero(cuts)
    return TermTable(
        samples.astype(np.int32),
        (samples // 512 * 512 + samples % 32 * 16 + samples % 512 // 32).astype(np.uint32),
        within,
        coefficients.repeat(2).view(np.int32),
        means.repeat(2).view(np.int32),
        np.append(starts, len(samples)),
        kinds[starts] % 2 == 0,
        cuts[starts] == 2,
        np.searchsorted(kinds[starts], 2 * np.arange(n_chunks + 1)),
        _LANE_BITS,
    )


@compiled
def _cut(kinds: Shorts, buckets: NDArray[np.uint8], coefficients: Shorts, means: Shorts) -> NDArray[np.uint8]:
    """[term]: 1 where a segment starts, or 2 if the buckets spill there. A subset's sum is at most one sign's."""
    cuts, filled = np.zeros(len(kinds), np.uint8), np.zeros(2 * CHUNK, np.int64)
    start = above = below = 0
    for term in range(len(kinds)):
        at, size = 2 * buckets[term] + (coefficients[term] < 0), abs(coefficients[term] + 0)
        spills, new_kind = filled[at] + size > LARGEST_SHORT, term == 0 or kinds[term] != kinds[term - 1]
        new_chunk = term == 0 or kinds[term] // 2 != kinds[term - 1] // 2
        for index in range(len(filled) if spills or new_chunk else 0):
            filled[index] = 0
        filled[at] += size
        too_long = term - start == _LONGEST_SEGMENT or max(above + means[term], below - means[term]) > LARGEST_SHORT
        if spills or new_kind or too_long:
            cuts[term], start, above, below = 1 + (spills and not new_chunk), term, 0, 0
        above, below = above + max(0, means[term]), below - min(0, means[term])
    return cuts


def padded_length(terms: TermTable) -> int:
    """To whole words of 64 terms."""
    return -(-len(terms.samples) // 64) * 64


@inlined
def _low_bit(place: int) -> int:
    """Of a SNP in a row's word. Even SNPs are in its low half, which even lanes see, and odd ones in its high half."""
    return place // 2 + 16 * (place % 2)


def rows_of(planes: Words, snps: Int32s, terms: TermTable) -> Int32s:
    """[group of SNPs, term]: its sample's calls. The last SNP repeats to fill a vector."""
    words = planes.view(np.int32).reshape(len(planes), 2, -1, 16)
    rows = np.empty((-(-len(snps) // SHORT_LANES) * ROWS_IN_VECTOR, padded_length(terms)), np.int32)
    room = aligned_empty((words.shape[2], 32, LANES), np.int32)
    _fill_rows(words, snps, terms.places, room, room.reshape(-1), rows)
    return rows


def rows_of_everyone(terms: TermTable) -> Int32s:
    """Of a SNP with every sample at level 1, whose lists and sums are those of the prefix's cells."""
    return np.ones((ROWS_IN_VECTOR, padded_length(terms)), np.int32)


@compiled
def _fill_rows(
    planes: Int32s, snps: Int32s, places: NDArray[np.uint32], room: Int32s, by_sample: Int32s, rows: Int32s
) -> None:
    bits = scratch(np.int32, 32)
    for group in range(len(rows)):
        for index in range(len(room)):
            for place in range(ROW_SNPS):
                snp = vectors(planes)[snps[min(group * ROW_SNPS + place, len(snps) - 1)]]
                bits[_low_bit(place)], bits[_low_bit(place) + HIGH_BIT] = snp[0, index], snp[1, index]
            transpose_bits(bits, 32)
            for place in range(32):
                vectors(room)[index, place] = bits[place]
        for term in range(len(places)):
            rows[group, term] = by_sample[places[term]]


class TermLists(NamedTuple):
    """Each anchor's terms by class. A class is a cell of the prefix with one of the anchor's levels above 0."""

    entries: NDArray[np.uint16]
    """From their segment's start."""
    starts: NDArray[np.uint32]
    """[bundle, segment, anchor of the bundle, class and end]. The entries lie in this order, in which they are read."""


def list_terms(terms: TermTable, rows: Int32s, n_anchors: int, bundle: int, n_levels: int, cells: Words) -> TermLists:
    """`cells` is [cell of the prefix, word], with a bit for each term."""
    starts = np.empty((-(-n_anchors // bundle), len(terms.counted), bundle, len(cells) * n_levels + 1), np.uint32)
    # Only the pages that get written take memory.
    lists = TermLists(np.empty(n_anchors * len(terms.samples), np.uint16), starts)
    levels = np.empty((3, _LONGEST_SEGMENT // 64 + 2), np.uint64)
    _fill_lists(terms, rows.reshape(len(rows), -1, LANES), n_anchors, n_levels, cells, levels, lists)
    return lists


@inlined
def _find_levels(row: Vectors, place: int, first: int, last: int, levels: Words) -> None:
    """One SNP's terms from `first` to `last` at level 1, at level 2 and without a call, as bits."""
    every = ~np.uint64(0)
    for word in range(first >> 6, (last >> 6) + 1):
        low = high = np.uint64(0)
        for part in range(64 // LANES):
            calls = row[64 // LANES * word + part] >> _low_bit(place)
            low |= mask_bits(calls & 1 > 0) << np.uint64(LANES * part)
            high |= mask_bits(calls & 1 << HIGH_BIT > 0) << np.uint64(LANES * part)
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
        for segment in range(len(terms.counted)):
            first, last = terms.segment_starts[segment], terms.segment_starts[segment + 1] - 1
            for anchor in range(first_anchor, min(first_anchor + bundle, n_anchors)):
                _find_levels(vectors(rows)[anchor // ROW_SNPS], anchor % ROW_SNPS, first, last, levels)
                starts = lists.starts[first_anchor // bundle, segment, anchor - first_anchor]
                for class_ in range(len(starts) - 1):
                    starts[class_] = end
                    cell, level = class_ // n_levels, class_ % n_levels
                    for word in range(first >> 6, (last >> 6) + 1):
                        chosen = levels[level, word - (first >> 6)] & cells[cell, word]
                        while chosen:
                            lists.entries[np.uint64(end)] = 64 * word + lowest_bit(chosen) - first
                            chosen, end = chosen & chosen - np.uint64(1), end + 1
                starts[len(starts) - 1] = end
