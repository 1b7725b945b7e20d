"""The counting primitive: add up chosen rows of a sample-major bit matrix, for 512 SNPs at a time.

Sums are kept bit-sliced, one vector for each binary digit, so that a row costs one carry-save addition. A 32 x 32
bit transposition then turns the digits into 32 groups of 16 integers. The same transposition builds the matrix, so
SNP 16 g + l of a block comes out in lane l of group g.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.jit import compiled, inlined, lowest_bit, popcount, subroutine
from gpumdr.simd import REGISTER_LANES, Vector, Vectors, aligned_zeros, full, scratch, vectors
from gpumdr.study.genotypes import MISSING, Genotypes

LANES = 16
GROUPS = 32
BLOCK = LANES * GROUPS
CHUNK = 16
"""Rows added in one step. Lists are padded to whole chunks with the matrix's last row, which is zero."""
_MOST_SPAN_WORDS = 80 if REGISTER_LANES == 16 else 32
"""Samples are taken in spans, so that the rows in use stay in the second-level cache however large the study.

Processors with wider registers have a larger cache.
"""

Words = NDArray[np.uint64]


@inlined
def _exchange(bits: Vectors, size: int, distance: int, mask: int) -> None:
    for pair in range(size // 2):
        low = pair + (pair & -distance)
        difference = ((bits[low] >> distance) ^ bits[low + distance]) & mask
        bits[low + distance] ^= difference
        bits[low] ^= difference << distance


@inlined
def transpose_bits(bits: Vectors, size: int) -> None:
    """Exchange bit i of vector j with bit j of vector i, in each lane (size 32) or each half lane (size 16)."""
    if size == 32:
        _exchange(bits, size, 16, 0x0000FFFF)
    _exchange(bits, size, 8, 0x00FF00FF)
    _exchange(bits, size, 4, 0x0F0F0F0F)
    _exchange(bits, size, 2, 0x33333333)
    _exchange(bits, size, 1, 0x55555555)


def _span_words(n_words: int) -> int:
    return -(-n_words // -(-n_words // _MOST_SPAN_WORDS))


def count_spans(n_words: int) -> int:
    return -(-n_words // _span_words(n_words))


def block_bytes(genotypes: Genotypes) -> int:
    """Of `sample_major`."""
    return (2 + bool(genotypes.level_counts[:, MISSING].any())) * 8 * genotypes.planes.shape[2] * BLOCK


def sample_major(planes: Words, snps: NDArray[np.int32], any_missing: bool) -> NDArray[np.int32]:
    """[block, span, plane, sample, lane]. The planes are level 1, level 2 and, if needed, missing."""
    n_words = planes.shape[2]
    n_rows, n_spans = 64 * _span_words(n_words) + 1, count_spans(n_words)
    matrix = aligned_zeros((-(-len(snps) // BLOCK), n_spans, 2 + any_missing, n_rows, LANES), np.int32)
    _fill_matrix(planes.view(np.int32), snps, matrix)
    return matrix


@compiled
def _fill_matrix(planes: NDArray[np.int32], snps: NDArray[np.int32], matrix: NDArray[np.int32]) -> None:
    bits = scratch(np.int32, GROUPS)
    for block in range(len(matrix)):
        for word in range(planes.shape[2]):
            span, first_row = divmod(32 * word, matrix.shape[3] - 1)
            for place in range(min(BLOCK, len(snps) - block * BLOCK)):
                snp, row, lane = snps[block * BLOCK + place], first_row + place // LANES, place % LANES
                low, high = planes[snp, 0, word], planes[snp, 1, word]
                matrix[block, span, 0, row, lane] = low & ~high
                matrix[block, span, 1, row, lane] = high & ~low
                if matrix.shape[2] == 3:
                    matrix[block, span, 2, row, lane] = low & high
            for plane in range(matrix.shape[2]):
                rows = vectors(matrix)[block, span, plane]
                for row in range(GROUPS):
                    bits[row] = rows[first_row + row]
                transpose_bits(bits, GROUPS)
                for row in range(GROUPS):
                    rows[first_row + row] = bits[row]


class RowLists(NamedTuple):
    """A span's samples in each intersection of a genotype selection with a binary digit of a trait feature."""

    rows: NDArray[np.uint16]
    """[chunk, CHUNK]"""
    starts: NDArray[np.int64]
    """[span, selection, feature, digit]: a list's first chunk."""
    lengths: NDArray[np.int64]
    totals: NDArray[np.int32]
    """[selection, feature]: the feature's sum over the selection. It may wrap."""


class Selections(NamedTuple):
    """Sets of samples, each of which is split by the cells of its tile's prefix."""

    members: Words
    """[selection, word]"""
    tile: NDArray[np.int32]
    """[selection]"""
    prefix_cells: Words
    """[tile, prefix cell, word]"""


def list_rows(selections: Selections, features: Words) -> RowLists:
    """`features` is [feature, digit, word]. In the lists, each has become one for every prefix cell."""
    (n_selections, n_words), n_cells = selections.members.shape, selections.prefix_cells.shape[1]
    lengths = np.empty((count_spans(n_words), n_selections, len(features) * n_cells, features.shape[1]), np.int64)
    starts, totals = np.empty_like(lengths), np.zeros(lengths.shape[1:3], np.int32)
    n_chunks = _measure_lists(selections, features, _span_words(n_words), starts, lengths, totals)
    # Filling may run one word's worth of rows past the last list.
    rows = np.empty((n_chunks + 64 // CHUNK + 1, CHUNK), np.uint16)
    _fill_lists(selections, features, _span_words(n_words), starts, lengths, rows.reshape(-1))
    return RowLists(rows, starts, lengths, totals)


@inlined
def _intersect(selections: Selections, selection: int, cell: int, first: int, out: Words) -> int:
    """A span's words of one selection within one prefix cell. Returns how many the span has."""
    n_words, tile = min(len(out), selections.members.shape[1] - first), selections.tile[selection]
    for word in range(n_words):
        at = np.uint64(first + word)
        out[word] = selections.members[selection, at] & selections.prefix_cells[tile, cell, at]
    return n_words


@compiled
def _measure_lists(
    selections: Selections, features: Words, span_words: int, starts: NDArray, lengths: NDArray, totals: NDArray
) -> int:
    """Returns the chunks that the lists take."""
    inside, n_cells, n_chunks = np.empty(span_words, np.uint64), selections.prefix_cells.shape[1], 0
    for span, selection, cell in np.ndindex(len(lengths), lengths.shape[1], n_cells):
        n_words = _intersect(selections, selection, cell, span * span_words, inside)
        for feature, digit in np.ndindex(features.shape[:2]):
            length, split = 0, feature * n_cells + cell
            for word in range(n_words):
                length += popcount(inside[word] & features[feature, digit, np.uint64(span * span_words + word)])
            starts[span, selection, split, digit], lengths[span, selection, split, digit] = n_chunks, length
            totals[selection, split] += length << digit
            n_chunks += (length + CHUNK - 1) // CHUNK
    return n_chunks


@compiled
def _fill_lists(
    selections: Selections,
    features: Words,
    span_words: int,
    starts: NDArray,
    lengths: NDArray,
    rows: NDArray[np.uint16],
) -> None:
    _fill_in_order(selections, features, np.empty(span_words, np.uint64), starts, lengths, rows)


@subroutine
def _fill_in_order(
    selections: Selections, features: Words, inside: Words, starts: NDArray, lengths: NDArray, rows: NDArray[np.uint16]
) -> None:
    """In the order of their starts, since filling a list spills into the next."""
    n_cells = selections.prefix_cells.shape[1]
    for span, selection, cell in np.ndindex(len(lengths), lengths.shape[1], n_cells):
        first = span * len(inside)
        n_words = _intersect(selections, selection, cell, first, inside)
        for feature, digit in np.ndindex(features.shape[:2]):
            at = span, selection, feature * n_cells + cell, digit
            if lengths[at]:
                digits, out = features[feature, digit, first:], rows[CHUNK * starts[at] :]
                _fill_list(inside[:n_words], digits, int(lengths[at]), 64 * len(inside), out)


@inlined
def _fill_list(selection: Words, feature: Words, length: int, zero_row: int, rows: NDArray[np.uint16]) -> None:
    # Writing a fixed number of rows for each word, and keeping those that are real, spares a wrong branch a word.
    mean = length / len(selection)
    usual = min(64, int(mean + 1.3 * np.sqrt(mean) + 1))
    end = 0
    for word in range(len(selection)):
        bits = selection[word] & feature[word]
        n_bits = popcount(bits)
        for index in range(max(usual, n_bits)):
            rows[np.uint64(end + index)] = 64 * word + lowest_bit(bits)
            bits &= bits - np.uint64(1)
        end += n_bits
    for index in range(CHUNK):
        rows[np.uint64(end + index)] = zero_row


@inlined
def _add(total: Vector, a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """A full adder on every bit: the sum and the carry."""
    partial = total ^ a
    return partial ^ b, total ^ (partial & (total ^ b))


@inlined
def _add_seven(matrix: Vectors, rows: NDArray[np.uint16], at: int) -> tuple[Vector, Vector, Vector]:
    """The three digits of seven rows' sum. It waits for no running total, so the processor can overlap it."""
    ones_a, twos_a = _add(matrix[rows[at]], matrix[rows[at + 1]], matrix[rows[at + 2]])
    ones_b, twos_b = _add(matrix[rows[at + 3]], matrix[rows[at + 4]], matrix[rows[at + 5]])
    ones, twos_c = _add(ones_a, ones_b, matrix[rows[at + 6]])
    twos, fours = _add(twos_a, twos_b, twos_c)
    return ones, twos, fours


@inlined
def _count_list(matrix: Vectors, rows: NDArray[np.uint16], start: int, length: int, digits: Vectors) -> int:
    """Write the bit-sliced sum of one list's rows, and return how many digits it has."""
    # The low eight digits stay in registers. They overflow at most once in 16 chunks.
    d0 = d1 = d2 = d3 = d4 = d5 = d6 = d7 = full(np.int32(0))
    depth, n_chunks = 8, (length + CHUNK - 1) // CHUNK
    for span in range((n_chunks + 15) // 16):
        overflow = full(np.int32(0))
        for chunk in range(16 * span, min(16 * span + 16, n_chunks)):
            chosen = rows[np.uint64(start + chunk)]
            a0, a1, a2 = _add_seven(matrix, chosen, 0)
            b0, b1, b2 = _add_seven(matrix, chosen, 7)
            a0, carry = _add(a0, b0, matrix[chosen[14]])
            a1, carry = _add(a1, b1, carry)
            a2, a3 = _add(a2, b2, carry)
            d0, carry = _add(d0, a0, matrix[chosen[15]])
            d1, carry = _add(d1, a1, carry)
            d2, carry = _add(d2, a2, carry)
            d3, carry = _add(d3, a3, carry)
            d4, carry = d4 ^ carry, d4 & carry
            d5, carry = d5 ^ carry, d5 & carry
            d6, carry = d6 ^ carry, d6 & carry
            d7, overflow = d7 ^ carry, overflow | (d7 & carry)
        for digit in range(8, depth):
            digits[digit], overflow = digits[digit] ^ overflow, digits[digit] & overflow
        if span & (span + 1) == 0:
            digits[depth] = overflow
            depth += 1
    digits[0], digits[1], digits[2], digits[3] = d0, d1, d2, d3
    digits[4], digits[5], digits[6], digits[7] = d4, d5, d6, d7
    return depth


@inlined
def _unslice(digits: Vectors, depth: int, sums: Vectors) -> None:
    if depth > 16:
        for digit in range(GROUPS):
            sums[digit] = digits[digit] if digit < depth else full(np.int32(0))
        transpose_bits(sums, GROUPS)
        return
    halves = scratch(np.int32, 16)
    for digit in range(16):
        halves[digit] = digits[digit] if digit < depth else full(np.int32(0))
    transpose_bits(halves, 16)
    for group in range(16):
        sums[group], sums[16 + group] = halves[group] & 0xFFFF, (halves[group] >> 16) & 0xFFFF


@subroutine
def sum_feature(matrix: Vectors, lists: RowLists, span: int, selection: int, feature: int, sums: Vectors) -> None:
    """Sum the feature over the span's selected samples whose bit is set, modulo 2³².

    The first span sets `sums[group]`, and later ones add to it.
    """
    total, digits = scratch(np.int32, GROUPS), scratch(np.int32, GROUPS)
    top = 0
    for shift in range(lists.lengths.shape[3]):
        start, length = (
            lists.starts[span, selection, feature, shift],
            lists.lengths[span, selection, feature, shift],
        )
        depth = _count_list(matrix, lists.rows, start, length, digits if shift else total)
        if shift == 0:
            top = depth
            continue
        carry, filled = full(np.int32(0)), top
        top = min(GROUPS, max(top, shift + depth) + 1)
        for digit in range(shift, top):
            addend = digits[digit - shift] if digit - shift < depth else full(np.int32(0))
            so_far = total[digit] if digit < filled else full(np.int32(0))
            total[digit], carry = _add(so_far, addend, carry)
    _unslice(total, top, digits if span else sums)
    for group in range(GROUPS if span else 0):
        sums[group] += digits[group]
