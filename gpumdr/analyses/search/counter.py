"""Count the cases and controls in each cell of any set of up to six SNPs, one set at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.jit import compiled, inlined, popcount, subroutine
from gpumdr.simd import (
    FEATURES,
    REGISTER_LANES,
    Vector,
    Vectors,
    aligned_empty,
    aligned_zeros,
    bit_count,
    prefetch,
    registers,
    reinterpret,
    sum_of_bytes,
    sum_of_lanes,
)
from gpumdr.study.genotypes import Genotypes, pack_bits

LARGEST_SET = 6
CELL_MULTIPLE = 16
"""A table is followed by empty cells, up to a whole vector."""
_LARGEST_BY_CELL = 4
"""Up to this size, counting each cell's bits is quicker than filing each sample."""
_WORDS = REGISTER_LANES // 2
"""Of a register."""
_PARTS = 2 if "+ssse3" in FEATURES and "+avx512bitalg" not in FEATURES else 1
"""Some processors count bits by looking up four at a time. Splitting the bytes beforehand saves a third of that."""
_PART_BITS = 0x0F if _PARTS == 2 else 0xFF
_SPAN = 16
"""Registers counted at once. A byte's count must not overflow, and the masks should stay in the nearest cache."""
_ROWS = 16
"""Of `room`: the masks of the last two SNPs' cells and of two more SNPs' levels, or a register's cell numbers."""
_TWOS, _FOURS, _EIGHTS, _SIXTEENS = 0x5555555555555555, 0x3333333333333333, 0x0F0F0F0F0F0F0F0F, 0x00FF00FF00FF00FF
"""The lower half of every so many bits."""


class Counter(NamedTuple):
    """The genotypes with the controls first and the cases after, which halves the counting, and room to count."""

    planes: NDArray[np.int64]
    """[SNP, 2, register, word]. Each side is padded with missing calls to whole registers. One more SNP, which has
    every sample at level 0, fills up small sets."""
    n_words: tuple[int, int]
    """[side]: without the padding."""
    room: NDArray[np.int64]
    """[register, row, word]"""
    cell_of_sample: NDArray[np.uint16]
    """The same memory as `room`."""
    counts: NDArray[np.int32]
    """[side, cell]: the latest table, the last SNP varying fastest."""
    counts_in_vectors: NDArray[np.int32]
    """The same memory as `counts`."""

    @classmethod
    def of(cls, genotypes: Genotypes, is_case: NDArray[np.bool_]) -> Counter:
        sides = ~is_case, is_case
        controls, cases = (-(-int(side.sum()) // 64) for side in sides)
        first_case = -(-controls // _WORDS) * _WORDS
        planes = aligned_empty((genotypes.n_snps + 1, 2, first_case + -(-cases // _WORDS) * _WORDS), np.int64)
        planes[:-1], planes[-1] = -1, 0
        for side, first_word in zip(sides, (0, first_case), strict=True):
            _gather(genotypes.planes, *_moves(side), first_word, planes.view(np.uint64))
        room = aligned_empty((_PARTS * _SPAN, _ROWS, _WORDS), np.int64)
        counts = aligned_zeros((2, -(-(3**LARGEST_SET) // CELL_MULTIPLE), CELL_MULTIPLE), np.int32)
        by_register = planes.reshape(len(planes), 2, -1, _WORDS)
        return cls(by_register, (controls, cases), room, room.view(np.uint16).ravel(), counts.reshape(2, -1), counts)


def _moves(chosen: NDArray[np.bool_]) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    """The chosen bits, and [step, word] those that move down by 1, 2, 4, ... 32 to close the gaps in their words."""
    samples = np.flatnonzero(chosen)
    first_in_word = np.searchsorted(samples, samples - samples % 64)
    distances = samples % 64 - (np.arange(len(samples)) - first_in_word)
    moving = np.zeros((6, len(chosen)), bool)
    for step in range(6):
        moving[step, samples] = distances >> step & 1
        samples = samples - (distances & 1 << step)
    return pack_bits(chosen), pack_bits(moving)


@compiled
def _gather(planes: NDArray, chosen: NDArray, moves: NDArray, first_word: int, out: NDArray[np.uint64]) -> None:
    """Write the chosen samples' bits side by side. The rest of their last word is set."""
    closed = np.empty_like(chosen)
    for snp, plane in np.ndindex(planes.shape[:2]):
        for word in range(len(chosen)):
            bits = planes[snp, plane, word] & chosen[word]
            for step in range(6):
                moving = bits & moves[step, word]
                bits ^= moving ^ moving >> np.uint64(1 << step)
            closed[word] = bits
        filled, held, end = np.uint64(0), np.uint64(0), first_word
        for word in range(len(chosen)):
            held |= closed[word] << filled
            total = filled + np.uint64(popcount(chosen[word]))
            if total >= 64:
                out[snp, plane, end], end = held, end + 1
                held = closed[word] >> np.uint64(1) >> np.uint64(63) - filled
            filled = total & np.uint64(63)
        if filled:
            out[snp, plane, end] = held | ~np.uint64(0) << filled


@inlined
def _snp(counter: Counter, snps: NDArray[np.int32], from_end: int) -> Vectors:
    return registers(counter.planes)[snps[len(snps) - from_end] if from_end <= len(snps) else len(counter.planes) - 1]


@inlined
def _filled(counter: Counter, snps: NDArray[np.int32]) -> tuple[Vectors, ...]:
    """The planes of six SNPs, of which these are the last."""
    first = _snp(counter, snps, 6), _snp(counter, snps, 5), _snp(counter, snps, 4)
    return first + (_snp(counter, snps, 3), _snp(counter, snps, 2), _snp(counter, snps, 1))  # noqa: RUF005


@inlined
def _first_register(counter: Counter, side: int) -> int:
    return side * ((counter.n_words[0] + _WORDS - 1) // _WORDS)


@inlined
def _levels(snp: Vectors, index: int) -> tuple[Vector, Vector, Vector]:
    low, high = snp[0, index], snp[1, index]
    return (low | high) ^ -1, low & (high ^ -1), high & (low ^ -1)


@inlined
def _write_three(room: Vectors, row: int, index: int, inside: Vector, levels: tuple[Vector, Vector, Vector]) -> None:
    for part in range(_PARTS):
        for level in range(3):
            shifted = reinterpret(inside & levels[level], np.int32) >> 4 * part
            room[_PARTS * index + part, row + level] = reinterpret(shifted, np.int64)


@inlined
def _add_three(sums: tuple[Vector, ...], inside: Vector, room: Vectors, row: int, index: int) -> tuple[Vector, ...]:
    return (
        sums[0] + bit_count(inside & reinterpret(room[index, row], np.uint8)),
        sums[1] + bit_count(inside & reinterpret(room[index, row + 1], np.uint8)),
        sums[2] + bit_count(inside & reinterpret(room[index, row + 2], np.uint8)),
    )


@inlined
def _count_nine(room: Vectors, first: int, second: int, length: int, counts: NDArray[np.int32]) -> None:
    """The nine cells in the first rows of `room`, among the samples that two more rows share."""
    zero = reinterpret(room[0, 0], np.uint8) & 0
    zeros = ones = twos = (zero, zero, zero)
    for index in range(length):
        inside = reinterpret(room[index, first] & room[index, second], np.uint8) & _PART_BITS
        zeros = _add_three(zeros, inside, room, 0, index)
        ones = _add_three(ones, inside, room, 3, index)
        twos = _add_three(twos, inside, room, 6, index)
    for cell, sums in enumerate(zeros + ones + twos):
        counts[cell] += sum_of_bytes(sums)


@inlined
def _count_by_cell(counter: Counter, snps: NDArray[np.int32], side: int) -> None:
    room, counts = registers(counter.room), counter.counts[side]
    first, second, third, last = _filled(counter, snps)[2:]
    start = _first_register(counter, side)
    stop = start + (counter.n_words[side] + _WORDS - 1) // _WORDS
    while start < stop:
        length = min(_SPAN, stop - start)
        for index in range(length):
            thirds, lasts = _levels(third, start + index), _levels(last, start + index)
            for level in range(3):
                _write_three(room, 3 * level, index, thirds[level], lasts)
            if len(snps) > 2:
                _write_three(room, 9, index, -1, _levels(first, start + index))
                _write_three(room, 12, index, -1, _levels(second, start + index))
            else:
                for part in range(_PARTS):
                    room[_PARTS * index + part, 9] = room[_PARTS * index + part, 12] = -1
        for outer in range(3 if len(snps) > 3 else 1):
            for inner in range(3 if len(snps) > 2 else 1):
                _count_nine(room, 9 + outer, 12 + inner, _PARTS * length, counts[27 * outer + 9 * inner :])
        start += _SPAN


@inlined
def _times(numbers: Vector, factor: int) -> Vector:
    """Of numbers that share a lane, and stay within their places."""
    return reinterpret(reinterpret(numbers, np.int16) * factor, np.int64)


@inlined
def _half(numbers: Vector, width: int, upper: int, mask: int) -> Vector:
    """Every other number of so many bits, with twice the room."""
    return reinterpret(reinterpret(numbers, np.int16) >> width * upper, np.int64) & mask


@inlined
def _two_bits(snp: Vectors, index: int, called: Vector, upper: int) -> Vector:
    low, high = snp[0, index] & called, snp[1, index] & called
    return (_half(low, 1, 1, _TWOS) | high & ~_TWOS) if upper else (low & _TWOS | (high & _TWOS) << 1)


@inlined
def _four_bits(first: Vectors, second: Vectors, index: int, called: Vector, upper: int) -> tuple[Vector, Vector]:
    """The cells of two SNPs, for two quarters of the samples."""
    a, b = _two_bits(first, index, called, upper), _two_bits(second, index, called, upper)
    return _times(a & _FOURS, 3) + (b & _FOURS), _times(_half(a, 2, 1, _FOURS), 3) + _half(b, 2, 1, _FOURS)


@inlined
def _number_cells(sets: tuple[Vectors, ...], index: int, room: Vectors) -> int:
    """Give 16 bits of `room` to the cell of each sample in a register, and return how many lack a call.

    Those are put in cell 0. The order of samples does not matter, so each step halves them and doubles their room,
    as their numbers grow from one SNP's to two, four and six.
    """
    uncalled = sets[0][0, index] & sets[0][1, index]
    for snp in sets[1:]:
        uncalled |= snp[0, index] & snp[1, index]
    called = uncalled ^ -1
    for one in range(2):
        ab, cd = _four_bits(sets[0], sets[1], index, called, one), _four_bits(sets[2], sets[3], index, called, one)
        ef = _four_bits(sets[4], sets[5], index, called, one)
        for two in range(2):
            for four in range(2):
                abcd = _times(_half(ab[two], 4, four, _EIGHTS), 9) + _half(cd[two], 4, four, _EIGHTS)
                last = _half(ef[two], 4, four, _EIGHTS)
                for eight in range(2):
                    cells = _times(_half(abcd, 8, eight, _SIXTEENS), 9) + _half(last, 8, eight, _SIXTEENS)
                    room[8 * one + 4 * two + 2 * four + eight] = cells
    return sum_of_lanes(bit_count(uncalled))


@inlined
def _count_by_sample(counter: Counter, snps: NDArray[np.int32]) -> None:
    """The two sides take turns, so that fewer samples wait for one before them in the same cell."""
    room, cell_of_sample, counts = registers(counter.room), counter.cell_of_sample, counter.counts
    sets = _filled(counter, snps)
    controls, cases, second = counts[0], counts[1], _ROWS * _WORDS * 4
    for index in range((max(counter.n_words) + _WORDS - 1) // _WORDS):
        left = counter.n_words[0] - _WORDS * index, counter.n_words[1] - _WORDS * index
        for side in range(2):
            if left[side] > 0:
                uncalled = _number_cells(sets, _first_register(counter, side) + index, room[side])
                counts[side, 0] -= uncalled - 64 * max(0, _WORDS - left[side])
        both = max(0, min(_WORDS, left[0], left[1]))
        for word in range(both):
            for step in range(16):
                for quarter in range(4):
                    at = np.uint64(4 * (_WORDS * step + word) + quarter)
                    controls[cell_of_sample[at]] += 1
                    cases[cell_of_sample[at + np.uint64(second)]] += 1
        side = int(left[1] > left[0])
        longer = counts[side]
        for word in range(both, min(_WORDS, left[side])):
            for step in range(16):
                for quarter in range(4):
                    longer[cell_of_sample[np.uint64(side * second + 4 * (_WORDS * step + word) + quarter)]] += 1


@inlined
def n_cells(n_snps: int) -> int:
    return (1, 3, 9, 27, 81, 243, 729)[n_snps]


@subroutine
def count(counter: Counter, snps: NDArray[np.int32]) -> None:
    """Fill `counter.counts` with the table of these SNPs, over their complete cases."""
    for side in range(2):
        counts = counter.counts[side]
        for cell in range((n_cells(len(snps)) + CELL_MULTIPLE - 1) // CELL_MULTIPLE * CELL_MULTIPLE):
            counts[cell] = 0
    if len(snps) > _LARGEST_BY_CELL:
        _count_by_sample(counter, snps)
        return
    for side in range(2):
        _count_by_cell(counter, snps, side)


@inlined
def fetch(counter: Counter, snps: NDArray[np.int32]) -> None:
    """Start to load the SNPs that are counted next."""
    n_words = 2 * counter.planes.shape[2] * _WORDS
    for snp in snps:
        for word in range(0, min(n_words, 256), 8):
            prefetch(counter.planes, snp * n_words + word)
