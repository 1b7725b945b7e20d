"""What steers a search: a quick test of joint association for any set of up to six SNPs.

A method's own statistic is many times slower, and one that removes main effects gives a search no slope to climb.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.jit import compiled, inlined, subroutine
from gpumdr.simd import Vectors, aligned_empty, bit_count, full, sum_of_lanes, vectors
from gpumdr.study.genotypes import WORD_MULTIPLE, Genotypes, words_for

LARGEST_SET = 6
_LARGEST_BY_CELL = 4
"""Up to this size, counting each cell's bits is quicker than filing each sample."""
_FIELD = 21
"""Bits for one count, which the limit on samples ensures is enough."""
_QUARTERS = 0x0001000100010001
"""The lowest bit of each 16-bit part of a word."""
_UNCALLED_BIT = 11
"""Set in the cell number of a sample with a missing call. No true number reaches it."""


class Counter(NamedTuple):
    """The genotypes with the controls first and the cases after, which halves the counting, and room to count."""

    planes: NDArray[np.int64]
    """[SNP, 2, vector, word]. Each side is padded with missing calls to whole vectors."""
    starts: NDArray[np.int64]
    """[side and end]: in vectors."""
    n_words: NDArray[np.int64]
    """[side]: without the padding."""
    masks: NDArray[np.int64]
    """[cell, vector, word]"""
    cell_numbers: NDArray[np.int64]
    cell_of_sample: NDArray[np.uint16]
    """The same memory as `cell_numbers`."""
    counts: NDArray[np.int32]
    """[side, cell]: the latest table, the last SNP varying fastest."""

    @classmethod
    def of(cls, genotypes: Genotypes, is_case: NDArray[np.bool_]) -> Counter:
        sides = np.flatnonzero(~is_case), np.flatnonzero(is_case)
        starts = np.cumsum([0, *(words_for(len(side)) // WORD_MULTIPLE for side in sides)])
        planes = aligned_empty((genotypes.n_snps, 2, starts[-1] * WORD_MULTIPLE), np.int64)
        planes.fill(-1)
        for side, start in zip(sides, starts, strict=False):
            _gather(genotypes.planes.view(np.int64), side, start * WORD_MULTIPLE, planes)
        numbers = aligned_empty((16, WORD_MULTIPLE), np.int64)
        return cls(
            planes.reshape(genotypes.n_snps, 2, -1, WORD_MULTIPLE),
            starts,
            np.array([-(-len(side) // 64) for side in sides]),
            aligned_empty((3 ** (_LARGEST_BY_CELL - 1) + 3, starts[-1], WORD_MULTIPLE), np.int64),
            numbers,
            numbers.view(np.uint16),
            np.zeros((2, 2 << _UNCALLED_BIT), np.int32),
        )


@compiled
def _gather(planes: NDArray[np.int64], samples: NDArray[np.int64], first_word: int, out: NDArray[np.int64]) -> None:
    for snp in range(len(planes)):
        for word in range(-(-len(samples) // 64)):
            low = high = -1
            for index in range(64 * word, min(64 * word + 64, len(samples))):
                source, bit = np.uint64(samples[np.uint64(index)] >> 6), samples[np.uint64(index)] & 63
                low = low << 1 | planes[snp, 0, source] >> bit & 1
                high = high << 1 | planes[snp, 1, source] >> bit & 1
            out[snp, 0, first_word + word], out[snp, 1, first_word + word] = low, high


@inlined
def _write_levels(snp: Vectors, n_vectors: int, masks: Vectors, first: int) -> None:
    for index in range(n_vectors):
        low, high = snp[0, index], snp[1, index]
        masks[first, index] = (low | high) ^ -1
        masks[first + 1, index] = low & (high ^ -1)
        masks[first + 2, index] = high & (low ^ -1)


@subroutine
def _count_by_cell(counter: Counter, snps: NDArray[np.int32]) -> None:
    planes, masks, counts = vectors(counter.planes), vectors(counter.masks), counter.counts
    n_vectors, latest, n_cells = counter.starts[2], len(counter.masks) - 3, 1
    for index in range(n_vectors):
        masks[0, index] = -1
    for snp in snps[:-1]:
        _write_levels(planes[snp], n_vectors, masks, latest)
        for cell in range(n_cells - 1, -1, -1):
            for index in range(n_vectors):
                inside = masks[cell, index]
                for level in range(3):
                    masks[3 * cell + level, index] = inside & masks[latest + level, index]
        n_cells *= 3
    _write_levels(planes[snps[-1]], n_vectors, masks, latest)
    for side in range(2):
        start, stop = counter.starts[side], counter.starts[side + 1]
        for cell in range(n_cells):
            zeros = ones = twos = full(np.int64(0))
            for index in range(start, stop):
                inside = masks[cell, index]
                zeros += bit_count(inside & masks[latest, index])
                ones += bit_count(inside & masks[latest + 1, index])
                twos += bit_count(inside & masks[latest + 2, index])
            packed = sum_of_lanes(zeros + (ones << _FIELD) + (twos << 2 * _FIELD))
            for level in range(3):
                counts[side, np.uint64(3 * cell + level)] = packed >> level * _FIELD & (1 << _FIELD) - 1


@subroutine
def _count_by_sample(counter: Counter, snps: NDArray[np.int32]) -> None:
    planes, numbers, cell_of_sample = vectors(counter.planes), vectors(counter.cell_numbers), counter.cell_of_sample
    for side in range(2):
        counts, n_words = counter.counts[side], counter.n_words[side]
        for cell in range(3 ** len(snps)):
            counts[cell] = 0
        for index in range(counter.starts[side], counter.starts[side + 1]):
            uncalled = full(np.int64(0))
            for snp in snps:
                uncalled |= planes[snp, 0, index] & planes[snp, 1, index]
            # The order of samples does not matter, so each shift numbers four samples of every word.
            for shift in range(16):
                cells = full(np.int64(0))
                for snp in snps:
                    high = planes[snp, 1, index] >> shift & _QUARTERS
                    cells += ((cells + high) << 1) + (planes[snp, 0, index] >> shift & _QUARTERS)
                numbers[shift] = cells | (uncalled >> shift & _QUARTERS) << _UNCALLED_BIT
            for word in range(min(n_words, WORD_MULTIPLE)):
                for shift in range(16):
                    for quarter in range(4):
                        counts[cell_of_sample[shift, np.uint64(4 * word + quarter)]] += 1
            n_words -= WORD_MULTIPLE


@inlined
def count(counter: Counter, snps: NDArray[np.int32]) -> None:
    """Fill `counter.counts` with the table of these SNPs, over their complete cases."""
    if len(snps) <= _LARGEST_BY_CELL:
        _count_by_cell(counter, snps)
    else:
        _count_by_sample(counter, snps)


@compiled
def _chi_squares(counter: Counter, sets: Combinations, inverses: Floats, out: Floats) -> None:
    counts = counter.counts
    for row in range(len(sets)):
        count(counter, sets[row])
        squares, n_all, n_cases, n_occupied = 0.0, 0, 0, 0
        for cell in range(3 ** sets.shape[1]):
            cases = counts[1, cell]
            n = counts[0, cell] + cases
            squares += cases * cases * inverses[np.uint64(n)]
            n_all, n_cases, n_occupied = n_all + n, n_cases + cases, n_occupied + (n > 0)
        spread = n_cases * (n_all - n_cases)
        out[0, row] = max(0.0, squares * n_all - n_cases**2) * n_all / spread if spread else 0.0
        out[1, row] = max(1, n_occupied - 1)


class Guide:
    """Pearson's chi-square of the samples above the trait's mean against the others. One thread uses it."""

    def __init__(self, genotypes: Genotypes, values: Floats) -> None:
        # Sorted, so that rounding cannot make the mean differ between permutations.
        self.counter = Counter.of(genotypes, values > np.sort(values).mean())
        self._inverses = 1 / np.arange(genotypes.n_samples + 1).clip(1)

    def chi_squares(self, sets: Combinations) -> Floats:
        """[chi-square or degrees of freedom, set]"""
        out = np.empty((2, len(sets)))
        _chi_squares(self.counter, np.ascontiguousarray(sets, np.int32), self._inverses, out)
        return out

    @cached_property
    def alone(self) -> Floats:
        """[SNP]: its chi-square, less what chance gives it."""
        return np.subtract(*self.chi_squares(np.arange(len(self.counter.planes), dtype=np.int32)[:, None]))

    def merits(self, sets: Combinations) -> Floats:
        """[set, 2]: the joint association, and what is left of it without the main effects."""
        chi_squares, df = self.chi_squares(sets)
        main_effects = sum(self.alone[snps] for snps in sets.T)
        return standardised(np.stack([chi_squares, chi_squares - main_effects]), df).T


def standardised(chi_squares: Floats, df: Floats) -> Floats:
    """Raw chi-squares would favour common SNPs, whose tables have more occupied cells."""
    return (chi_squares - df) / np.sqrt(2 * df)
