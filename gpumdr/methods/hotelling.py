"""Multivariate QMDR: the combined score labels the cells, and Hotelling's T² compares all the traits in H and L.

Yu W, Kwon MS, Park T (2015). Multivariate quantitative multifactor dimensionality reduction for detecting gene-gene
interactions. Human Heredity 79:168.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import NOISE, Floats
from gpumdr.errors import InputError
from gpumdr.jit import compiled, inlined
from gpumdr.nulls.fits import fit_linear
from gpumdr.tables import cells
from gpumdr.tables.classifier import SampleClassifier
from gpumdr.tables.coding import Coding
from gpumdr.tables.samples import Cells, Samples

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study

_SIZE, _SCORE, _TRAITS = range(3)
"""The columns that are summed in each cell."""


class Hotelling(SampleClassifier):
    title = "Multi-QMDR"
    citation = "Yu et al. 2015, Hum Hered 79:168"
    traits = ("continuous",)
    defaults = SampleClassifier.defaults | {"measure": "hotelling"}

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        if study.trait.parts is None:
            raise InputError("--measure hotelling compares several traits. Give --pheno-name A,B and --combine pc1.")
        self.require_fixed_terms(study, null, options)
        columns = [fit_linear(null.covariates(study), each).residuals for each in (null.scores, *study.trait.parts.T)]
        self.values = np.column_stack([np.ones(len(null.scores)), *(each / each.std() for each in columns)])
        self.coding = Coding(np.zeros(len(null.scores), np.int8), 1)

    def _signs(self, training: Samples, sums: Floats) -> NDArray[np.int8]:
        signs = np.empty((len(training.cells), len(training.sets), training.n_cells), np.int8)
        _compare_with_mean(sums, training.sets, training.others, signs)
        return signs

    def judge(self, training: Samples, tested: Samples) -> Floats:
        sums, traits = training.sums(self.values), np.ascontiguousarray(self.values[:, _TRAITS:])
        products = np.empty((len(tested.cells), tested.n_parts, traits.shape[1], traits.shape[1]))
        _products(tested.cells, tested.n_cells, tested.part, traits, products)
        signs = self._signs(training, sums)
        statistics = np.empty(signs.shape[:2])
        products = np.ascontiguousarray(tested.by_set(products))
        _f_ratios(signs, sums, tested.sets, tested.others, products, statistics)
        return statistics

    def label(self, whole: Samples) -> NDArray[np.str_]:
        signs = self._signs(whole, whole.sums(self.values))
        return cells.letters(signs > 0, signs != 0)


@inlined
def _take_sets(by_part: Floats, sets: NDArray[np.intp], others: bool, by_set: Floats) -> None:
    """`Samples.by_set` for one [part, cell] table, which is far quicker while that is in the cache."""
    for cell in range(by_part.shape[1]):
        whole = 0.0
        for part in range(len(by_part)):
            whole += by_part[part, cell]
        for set_ in range(len(sets)):
            own = by_part[np.uint64(sets[set_]), cell]
            by_set[set_, cell] = whole - own if others else own


@compiled
def _compare_with_mean(sums: Floats, sets: NDArray[np.intp], others: bool, signs: NDArray[np.int8]) -> None:
    sizes, scores = np.empty(signs.shape[1:]), np.empty(signs.shape[1:])
    for entry in range(len(signs)):
        _take_sets(sums[_SIZE, entry], sets, others, sizes)
        _take_sets(sums[_SCORE, entry], sets, others, scores)
        for set_ in range(len(sets)):
            n = total = 0.0
            for cell in range(signs.shape[2]):
                n, total = n + sizes[set_, cell], total + scores[set_, cell]
            least = total / max(n, 1) + NOISE
            for cell in range(signs.shape[2]):
                size = sizes[set_, cell]
                signs[entry, set_, cell] = (2 * (scores[set_, cell] > size * least) - 1) * (size > 0)


@inlined
def _add_products(row: Floats, sign: float, products: Floats) -> None:
    for first in range(len(row)):
        for second in range(len(row)):
            products[first, second] += sign * row[first] * row[second]


@compiled
def _products(cells: Cells, n_cells: int, part: NDArray[np.uint8], traits: Floats, products: Floats) -> None:
    """[entry, part, trait, trait] over the complete cases: everyone's, less those of the few that are left out."""
    whole, left_out = np.zeros(products.shape[1:]), np.empty(len(part), np.uint32)
    for sample in range(len(part)):
        _add_products(traits[sample], 1.0, whole[part[sample]])
    for entry in range(len(cells)):
        own, row = products[entry], cells[entry]
        for index in range(whole.size):
            own.flat[index] = whole.flat[index]
        # Listed without a branch, which would be mispredicted at every missing call.
        n_left_out = np.uint64(0)
        for sample in range(len(row)):
            left_out[n_left_out] = sample
            n_left_out += np.uint64(row[sample] == n_cells)
        for sample in left_out[:n_left_out]:
            _add_products(traits[sample], -1.0, own[part[sample]])


@compiled
def _f_ratios(
    signs: NDArray[np.int8], sums: Floats, sets: NDArray[np.intp], others: bool, products: Floats, statistics: Floats
) -> None:
    n_traits = products.shape[2]
    every, high = np.empty(len(sums)), np.empty(len(sums))
    by_set = np.empty((len(sums), *signs.shape[1:]))
    spread, excess = np.empty((n_traits, n_traits)), np.empty(n_traits)
    for entry, set_ in np.ndindex(statistics.shape):
        for column in range(len(every)):
            if set_ == 0:
                _take_sets(sums[column, entry], sets, others, by_set[column])
            total = inside = 0.0
            for cell in range(signs.shape[2]):
                total += by_set[column, set_, cell]
                inside += by_set[column, set_, cell] * (signs[entry, set_, cell] > 0)
            every[column], high[column] = total, inside
        n, n_high = every[_SIZE], high[_SIZE]
        statistics[entry, set_] = 0
        if n <= n_traits + 1 or n_high == 0 or n_high == n:
            continue
        for first in range(n_traits):
            mean = every[_TRAITS + first] / n
            excess[first] = high[_TRAITS + first] - n_high * mean
            for second in range(n_traits):
                spread[first, second] = products[entry, set_, first, second] - mean * every[_TRAITS + second]
        # Gaussian elimination gives excess' spread⁻¹ excess, and passes over a trait that the others determine.
        explained = 0.0
        for pivot in range(n_traits):
            if spread[pivot, pivot] > 1e-9 * n:
                explained += excess[pivot] ** 2 / spread[pivot, pivot]
                for first in range(pivot + 1, n_traits):
                    factor = spread[first, pivot] / spread[pivot, pivot]
                    excess[first] -= factor * excess[pivot]
                    for second in range(pivot + 1, n_traits):
                        spread[first, second] -= factor * spread[pivot, second]
        share = explained * n / (n_high * (n - n_high))
        statistics[entry, set_] = share * (n - n_traits - 1) / (n_traits * max(1 - share, NOISE))
