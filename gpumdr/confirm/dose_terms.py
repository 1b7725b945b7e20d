"""The dose x dose term of each reported pair: the effect that papers quote and a meta-analysis combines."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.confirm.cell_counts import Columns
from gpumdr.confirm.designs import Designs, sum_by_cell
from gpumdr.nulls.model import NullModel
from gpumdr.nulls.regression import TraitRegression
from gpumdr.study.collinearity import COLLINEAR, one_blas_thread, orthonormalise
from gpumdr.study.genotypes import MISSING
from gpumdr.study.model import Study
from gpumdr.tables import cells, dose_product
from gpumdr.tables.counting import observed_tables
from gpumdr.tables.tails import chi2_minus_log10_p

BETA_MEASURES = {
    "logit": "log odds ratio",
    "log-hazard": "log hazard ratio",
    "risk": "risk difference",
    "linear": "difference in means",
}
"""By the null model's scale."""

_DOSES_AT_ONCE, _PAIRS_AT_ONCE = 2**23, 32
_SEPARATED = 100.0
"""A log odds or log hazard ratio with a standard error above this has no finite estimate."""


def dose_terms(study: Study, null: NullModel, designs: Designs, pairs: Combinations, n_threads: int) -> Columns:
    """On the trait as measured, beside the null model's terms, by copies of each SNP's allele 1."""
    regression, covariates = designs.regression, null.tested_terms(study)
    by_cells = not (study.read_dosages or regression.polygenes or regression.event is not None)
    with one_blas_thread(), ThreadPoolExecutor(n_threads) as threads:
        if by_cells and not covariates.size:
            terms = [_from_tables(study, regression, pairs)]
        elif by_cells and regression.linear:
            terms = list(
                threads.map(_CellRegression(study, regression.values, covariates).fit, _cut(pairs, _PAIRS_AT_ONCE))
            )
        else:
            terms = []
            for chunk in _cut(pairs, max(n_threads, _DOSES_AT_ONCE // (2 * study.genotypes.n_samples))):
                rows, places = np.unique(chunk, return_inverse=True)
                batches = map(study.dosages(rows).__getitem__, _cut(places.reshape(chunk.shape), _PAIRS_AT_ONCE))
                terms += threads.map(designs.dose_products, batches)
    beta, se = np.vstack([np.empty((0, 2)), *terms]).T
    defined = (se > 0) & (se < (np.inf if regression.linear else _SEPARATED))
    beta, se = np.where(defined, beta, np.nan), np.where(defined, se, np.nan)
    return {"beta": beta, "se": se, "minus_log10_p_beta": chi2_minus_log10_p((beta / se) ** 2, 1)}


def _cut(rows: NDArray, size: int) -> list[NDArray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _from_tables(study: Study, regression: TraitRegression, pairs: Combinations) -> Floats:
    """[pair, (beta, se)]"""
    coding = cells.continuous_coding if regression.linear else cells.case_control_coding
    term = dose_product.fit(observed_tables(study.genotypes, coding(regression.values), pairs))
    # Tables run over minor alleles, and counting the other allele of one SNP changes the term's sign.
    signs = np.where(study.genotypes.flipped[pairs], -1, 1).prod(axis=1)
    return np.column_stack([signs * term.beta, np.sqrt(cells.ratio(1.0, term.precision, np.nan))])


class _CellRegression:
    """Least squares beside covariates, from their sums over a pair's cells: one pass over the samples a pair."""

    def __init__(self, study: Study, values: Floats, covariates: Floats) -> None:
        self._genotypes, n_samples = study.genotypes, len(values)
        basis = np.column_stack([np.full(n_samples, n_samples**-0.5), orthonormalise(covariates).vectors])
        self._columns = np.column_stack([basis, values - basis @ (values @ basis)])
        self._products = self._columns.T @ self._columns

    def fit(self, pairs: Combinations) -> Floats:
        return np.array([self._fit(pair) for pair in pairs])

    def _fit(self, pair: NDArray) -> tuple[float, float]:
        first, second = self._genotypes.doses(pair)
        cell = np.where((first == MISSING) | (second == MISSING), np.uint8(9), 3 * first + second)
        sums, lost = np.zeros((10, self._columns.shape[1])), self._columns[cell == 9]
        sum_by_cell(self._columns, cell, sums)
        sizes = np.rint(sums[:9, 0] / self._columns[0, 0])
        doses = dose_product.COLUMNS[:, 1:]
        across = doses.T @ sums[:9]
        # The products of the covariates, the trait, and the doses with their product, over the complete cases.
        products = np.block([[self._products - lost.T @ lost, across.T], [across, (doses.T * sizes) @ doses]])
        trait, totals, rank = len(sums.T) - 1, products.diagonal().copy(), 1
        for term in (*range(trait), trait + 1, trait + 2):
            if products[term, term] > COLLINEAR * max(totals[term], 1):
                products -= np.outer(products[term], products[term] / products[term, term])
                rank += 1
        spread, freedom = products[-1, -1], sizes.sum() - rank
        if spread <= COLLINEAR * totals[-1] or freedom < 1:
            return np.nan, np.nan
        beta = products[trait, -1] / spread
        return beta, np.sqrt(max(products[trait, trait] - beta**2 * spread, 0) / freedom / spread)
