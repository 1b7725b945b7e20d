"""The calls of a vector of SNPs for each term, in the bits that the processor turns into lanes most quickly.

AVX-512 loads a word as a mask, so one row has the calls' low bits and the next their high bits. Other processors spread
a single word over the register, and each lane picks its two bits from the half that it sees.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu.counting import LANES, Words, transpose_bits
from gpumdr.backends.cpu.transform.shorts import SHORT_LANES, twice
from gpumdr.jit import compiled, inlined
from gpumdr.simd import Vector, aligned_empty, as_mask, scratch, vectors

Int32s = NDArray[np.int32]

ROWS_IN_VECTOR = SHORT_LANES // 16
MASKED = ROWS_IN_VECTOR == 2
_HIGH_BIT = 32 if MASKED else 8
"""How far a call's high bit lies above its low bit."""
LANE_BITS = (1 << np.arange(SHORT_LANES, dtype=np.int16) % 16 // 2)[None]
"""Without masks, each lane's low bit."""


@inlined
def locate(snp: int, plane: int) -> tuple[int, int]:
    """The row and the bit."""
    lane = snp % SHORT_LANES
    bit = (lane if MASKED else lane // 2 + 16 * (lane % 2)) + _HIGH_BIT * plane
    return snp // SHORT_LANES * ROWS_IN_VECTOR + bit // 32, bit % 32


@inlined
def levels_at(rows: tuple[Int32s, Int32s], term: int, n_planes: int, low: Vector) -> tuple[Vector, Vector, Vector]:
    """From a vector's first and last row, the lanes at level 1, at level 2 and without a call. `low` is `LANE_BITS`."""
    if MASKED:
        one, two = as_mask(rows[0][np.uint64(term)]), as_mask(rows[1][np.uint64(term)])
        both = one & two
        return (one ^ both, two ^ both, both) if n_planes == 3 else (one, two, both)
    high = low << _HIGH_BIT
    call = twice(rows[0], term) & (low | high)
    return call == low, call == high, call == low | high


def _empty_rows(n_snps: int, n_terms: int) -> Int32s:
    """Padded to whole words of 64 terms."""
    return np.empty((-(-n_snps // SHORT_LANES) * ROWS_IN_VECTOR, -(-n_terms // 64) * 64), np.int32)


def places_of(samples: NDArray[np.int64]) -> NDArray[np.uint32]:
    """As a transposition of bits leaves them."""
    return (samples // 512 * 512 + samples % 32 * 16 + samples % 512 // 32).astype(np.uint32)


def rows_of(planes: Words, snps: Int32s, places: NDArray[np.uint32]) -> Int32s:
    """[row, term]: its sample's calls. The last SNP repeats to fill a vector."""
    words, rows = planes.view(np.int32).reshape(len(planes), 2, -1, 16), _empty_rows(len(snps), len(places))
    room = aligned_empty((words.shape[2], 32, LANES), np.int32)
    _fill_rows(words, snps, places, room, room.reshape(-1), rows)
    return rows


def rows_of_everyone(n_terms: int) -> Int32s:
    """Of a SNP with every sample at level 1, whose lists and sums are those of the prefix's cells."""
    rows = _empty_rows(1, n_terms)
    rows[0], rows[1:] = 1, 0
    return rows


@compiled
def _fill_rows(
    planes: Int32s, snps: Int32s, places: NDArray[np.uint32], room: Int32s, by_sample: Int32s, rows: Int32s
) -> None:
    bits, sources = scratch(np.int32, 32), np.empty((len(rows), 32), np.int64)
    for snp, plane in np.ndindex(len(rows) // ROWS_IN_VECTOR * SHORT_LANES, 2):
        sources[locate(snp, plane)] = 2 * snps[min(snp, len(snps) - 1)] + plane
    for row in range(len(rows)):
        for index in range(len(room)):
            for bit in range(32):
                bits[bit] = vectors(planes)[0, sources[row, bit], index]
            transpose_bits(bits, 32)
            for place in range(32):
                vectors(room)[index, place] = bits[place]
        for term in range(len(places)):
            rows[row, term] = by_sample[places[term]]
