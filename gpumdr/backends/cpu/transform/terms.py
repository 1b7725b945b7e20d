"""The transform's terms in the order in which they are added, and each anchor's lists of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.backends.cpu.counting import LANES, Words
from gpumdr.backends.cpu.transform.rows import LANE_BITS, Int32s, locate, places_of
from gpumdr.backends.cpu.transform.shorts import LARGEST_SHORT
from gpumdr.backends.spectra import Spectra
from gpumdr.jit import compiled, inlined, keep_loops, lowest_bit
from gpumdr.simd import Vectors, mask_bits, vectors

Shorts = NDArray[np.int16]

CHUNK = 64
"""Buckets that are filled and half transformed while they are in the first-level cache."""
_LONGEST_SEGMENT = 4000
LOW_BITS = 7
"""A run's sum is kept modulo 2¹⁶, and again without these bits of each term. The two together give it exactly."""
_LONGEST_RUN = 2**16 >> LOW_BITS


class TermTable(NamedTuple):
    """The terms, from the last chunk to the first. A segment is some of them whose sums fit in 16 bits."""

    samples: Int32s
    places: NDArray[np.uint32]
    """Of its sample, for `rows_of`."""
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
    in_runs: bool
    """Whether each segment is a *run* of one bucket's terms, which are added up in registers."""
    lane_bits: Shorts


def term_table(spectra: Spectra, values: Floats, in_runs: bool) -> TermTable:
    terms, n_chunks = spectra.terms(values), spectra.n_buckets // CHUNK
    idle = np.flatnonzero(np.bincount(terms.samples, minlength=len(terms.means)) == 0)
    samples: NDArray[np.int64] = np.concatenate([terms.samples, idle])
    buckets = np.concatenate([terms.words, idle % spectra.n_buckets]).astype(np.int16)
    firsts, whole = np.empty(len(values), np.int64), np.append(terms.coefficients, np.zeros(len(idle)))
    firsts[samples] = np.arange(len(samples))
    kinds = (2 * (n_chunks - 1 - buckets // CHUNK) + (firsts[samples] != np.arange(len(samples)))).astype(np.int16)
    keys = kinds * CHUNK + buckets % CHUNK
    order = np.argsort(keys, kind="stable")
    if not in_runs:
        # Neighbours go to different buckets, so that an addition need not wait for the one before.
        layers = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
        order = order[np.lexsort((layers, kinds[order]))]
    samples, kinds, within = samples[order], kinds[order], (buckets[order] % CHUNK).astype(np.uint8)
    coefficients, means = whole[order].astype(np.int16), (terms.means[samples] * (1 - kinds % 2)).astype(np.int16)
    cuts = _cut_runs(keys[order], coefficients, means) if in_runs else _cut(kinds, within, coefficients, means)
    starts = np.flatnonzero(cuts)
    return TermTable(
        samples.astype(np.int32),
        places_of(samples),
        within,
        coefficients.repeat(2).view(np.int32),
        means.repeat(2).view(np.int32),
        np.append(starts, len(samples)),
        kinds[starts] % 2 == 0,
        cuts[starts] == 2,
        np.searchsorted(kinds[starts], 2 * np.arange(n_chunks + 1)),
        in_runs,
        LANE_BITS,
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


@compiled
def _cut_runs(keys: Shorts, coefficients: Shorts, means: Shorts) -> NDArray[np.uint8]:
    """As `_cut`. A chunk starts by spilling its empty buckets, which clears the wider ones."""
    cuts, start, of_coefficients, of_means = np.zeros(len(keys), np.uint8), 0, 0, 0
    for term in range(len(keys)):
        coefficient, mean = abs(coefficients[term] >> LOW_BITS), abs(means[term] + 0)
        too_long = term - start == _LONGEST_RUN or max(of_coefficients + coefficient, of_means + mean) > LARGEST_SHORT
        if term == 0 or keys[term] != keys[term - 1] or too_long:
            new_chunk = term == 0 or keys[term] // (2 * CHUNK) != keys[term - 1] // (2 * CHUNK)
            cuts[term], start, of_coefficients, of_means = 1 + new_chunk, term, 0, 0
        of_coefficients, of_means = of_coefficients + coefficient, of_means + mean
    return cuts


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
def _find_levels(rows: Vectors, snp: int, first: int, last: int, levels: Words) -> None:
    """One SNP's terms from `first` to `last` at level 1, at level 2 and without a call, as bits."""
    every, (low_row, low_bit), (high_row, high_bit) = ~np.uint64(0), locate(snp, 0), locate(snp, 1)
    for word in range(first >> 6, (last >> 6) + 1):
        low = high = np.uint64(0)
        for part in range(64 // LANES):
            index, shift = 64 // LANES * word + part, np.uint64(LANES * part)
            low |= mask_bits(rows[low_row, index] >> low_bit & 1 > 0) << shift
            high |= mask_bits(rows[high_row, index] >> high_bit & 1 > 0) << shift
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
                _find_levels(vectors(rows), anchor, first, last, levels)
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
