"""What steers a search: a quick test of joint association for any set of up to six SNPs.

A method's own statistic is many times slower, and one that removes main effects gives a search no slope to climb.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from gpumdr.analyses.search.counter import CELL_MULTIPLE, Counter, count, fetch, n_cells
from gpumdr.arrays import Combinations, Floats
from gpumdr.jit import compiled, inlined, subroutine
from gpumdr.simd import full, lane, maximum, minimum, sum_of_lanes, to_float64, vectors
from gpumdr.study.genotypes import Genotypes


@inlined
def _chi_square(counter: Counter, size: int) -> tuple[float, int]:
    """Of the latest table, with its degrees of freedom."""
    counts = vectors(counter.counts_in_vectors)
    everyone = all_cases = occupied = full(np.int32(0))
    terms = to_float64(everyone)
    for index in range((n_cells(size) + CELL_MULTIPLE - 1) // CELL_MULTIPLE):
        cases = counts[1, index]
        n = counts[0, index] + cases
        terms += to_float64(cases) * to_float64(cases) / to_float64(maximum(n, 1))
        everyone, all_cases, occupied = everyone + n, all_cases + cases, occupied + minimum(n, 1)
    squares = 0.0
    for first in range(0, CELL_MULTIPLE, 4):
        squares += (lane(terms, first) + lane(terms, first + 1)) + (lane(terms, first + 2) + lane(terms, first + 3))
    n_all, n_cases = np.int64(sum_of_lanes(everyone)), np.int64(sum_of_lanes(all_cases))
    spread = n_cases * (n_all - n_cases)
    chi_square = max(0.0, squares * n_all - n_cases * n_cases) * n_all / spread if spread else 0.0
    return chi_square, max(1, sum_of_lanes(occupied) - 1)


@subroutine
def _fill_chi_squares(counter: Counter, sets: Combinations, out: Floats) -> None:
    for row in range(len(sets)):
        fetch(counter, sets[min(row + 1, len(sets) - 1)])
        count(counter, sets[row])
        out[0, row], out[1, row] = _chi_square(counter, sets.shape[1])


@compiled
def _chi_squares(counter: Counter, sets: Combinations) -> Floats:
    out = np.empty((2, len(sets)))
    _fill_chi_squares(counter, sets, out)
    return out


@compiled
def _merits(sets: Combinations, tests: Floats, alone: Floats) -> Floats:
    merits = np.empty((len(sets), 2))
    for row in range(len(sets)):
        surplus, scale, main_effects = tests[0, row] - tests[1, row], 1 / np.sqrt(2 * tests[1, row]), 0.0
        for axis in range(sets.shape[1]):
            main_effects += alone[sets[row, axis]]
        merits[row, 0], merits[row, 1] = surplus * scale, (surplus - main_effects) * scale
    return merits


class Guide:
    """Pearson's chi-square of the samples above the trait's mean against the others. One thread uses it."""

    def __init__(self, genotypes: Genotypes, values: Floats) -> None:
        # Sorted, so that rounding cannot make the mean differ between permutations.
        self.counter = Counter.of(genotypes, values > np.sort(values).mean())
        self._n_snps = genotypes.n_snps

    def chi_squares(self, sets: Combinations) -> Floats:
        """[chi-square or degrees of freedom, set]"""
        return _chi_squares(self.counter, np.ascontiguousarray(sets, np.int32))

    @cached_property
    def alone(self) -> Floats:
        """[SNP]: its chi-square, less what chance gives it."""
        return np.subtract(*self.chi_squares(np.arange(self._n_snps, dtype=np.int32)[:, None]))

    def merits(self, sets: Combinations) -> Floats:
        """[set, 2]: the joint association, and what is left of it without the main effects, both standardised."""
        return _merits(sets, self.chi_squares(sets), self.alone)


def standardised(chi_squares: Floats, df: Floats) -> Floats:
    """Raw chi-squares would favour common SNPs, whose tables have more occupied cells."""
    return (chi_squares - df) / np.sqrt(2 * df)
