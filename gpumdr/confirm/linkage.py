"""Whether one untyped variant could stand behind two of a model's SNPs."""

from __future__ import annotations

from itertools import combinations as pairs_of
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.confirm.cell_counts import CellCounts, cell_levels, count_cells
from gpumdr.study.model import Study

NEARBY = 1_000_000
"""Base pairs."""
CORRELATED = 0.1
"""An r² above this links two SNPs."""


class Linkage(NamedTuple):
    """[model] each."""

    r2: Floats
    """The largest over its pairs of SNPs; NaN if it has no pair."""
    correlated: NDArray[np.bool_]
    nearby: NDArray[np.bool_]


class Places(NamedTuple):
    """[model, place] each."""

    chromosomes: NDArray
    positions: NDArray[np.int64]
    is_snp: NDArray[np.bool_]
    """False for an `--env-name` factor, which is linked to nothing."""

    def at(self, models: NDArray[np.int64]) -> Places:
        return Places(self.chromosomes[models], self.positions[models], self.is_snp[models])


def _r2(counts: Floats, first: NDArray[np.int64], second: NDArray[np.int64]) -> Floats:
    # The sums are of whole numbers, so they are exact in any order.
    n, x, y, xx, yy, xy = np.array([first**0, first, second, first**2, second**2, first * second], float) @ counts.T
    spread = (n * xx - x * x) * (n * yy - y * y)
    return np.divide((n * xy - x * y) ** 2, spread, out=np.zeros(len(n)), where=spread > 0)


def find_linkage(study: Study, counts: CellCounts, places: Places) -> Linkage:
    chromosomes, positions, is_snp = places
    n_models, order = positions.shape
    levels, placed = cell_levels(order), (chromosomes != "0") & (positions > 0)
    # A true interaction correlates its SNPs in cases, so the controls must agree.
    controls = counts.n - counts.affected if study.trait.kind == "binary" else counts.n
    largest, correlated, nearby = np.full(n_models, np.nan), *np.zeros((2, n_models), bool)
    for a, b in pairs_of(range(order), 2):
        r2 = np.where(is_snp[:, a] & is_snp[:, b], _r2(counts.n, levels[a], levels[b]), np.nan)
        largest = np.fmax(largest, r2)
        correlated |= (r2 > CORRELATED) & (_r2(controls, levels[a], levels[b]) > CORRELATED)
        same = placed[:, a] & placed[:, b] & (chromosomes[:, a] == chromosomes[:, b])
        nearby |= same & (np.abs(positions[:, a] - positions[:, b]) <= NEARBY)
    return Linkage(largest, correlated, nearby)


def number_loci(study: Study, combinations: NDArray[np.int32], places: Places) -> NDArray[np.int64]:
    """[model, place]: loci from 1. The best model's SNP leads one, and gathers those linked to it."""
    rows, first, index = np.unique(combinations, return_index=True, return_inverse=True)
    chromosomes, positions, is_snp = (fact.ravel()[first] for fact in places)
    loci, n_loci = np.zeros(len(rows), np.int64), 0
    for lead in np.argsort(first):
        if loci[lead]:
            continue
        loci[lead] = n_loci = n_loci + 1
        others = np.flatnonzero((loci == 0) & (chromosomes == chromosomes[lead]))
        if len(others):
            pairs = np.column_stack([np.full(len(others), lead), others])
            pair_places = Places(chromosomes[pairs], positions[pairs], is_snp[pairs])
            linkage = find_linkage(study, count_cells(study, rows[pairs]), pair_places)
            loci[others[linkage.correlated | linkage.nearby]] = n_loci
    return loci[index.reshape(combinations.shape)]
