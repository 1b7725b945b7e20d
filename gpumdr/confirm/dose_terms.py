"""The dose x dose term of each reported pair: the effect that papers quote and a meta-analysis combines."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.confirm.cell_counts import Columns
from gpumdr.confirm.cell_sums import Cells, CellSums
from gpumdr.confirm.designs import Designs
from gpumdr.nulls.baselines import SEPARATED, with_kinship
from gpumdr.nulls.model import NullModel
from gpumdr.nulls.regression import TraitRegression
from gpumdr.study.collinearity import COLLINEAR, one_blas_thread, orthonormalise
from gpumdr.study.genotypes import MISSING
from gpumdr.study.model import Study
from gpumdr.tables import cells, dose_product
from gpumdr.tables.counting import numbered_cells, observed_tables
from gpumdr.tables.tails import chi2_minus_log10_p

BETA_MEASURES = {
    "logit": "log odds ratio",
    "log-hazard": "log hazard ratio",
    "risk": "risk difference",
    "linear": "difference in means",
}
"""By the null model's scale."""

_DOSES_AT_ONCE, _PAIRS_AT_ONCE = 2**23, 32
_DOSES, _NONE = dose_product.COLUMNS[:, 1:], (np.nan, np.nan)


def dose_terms(study: Study, null: NullModel, designs: Designs, pairs: Combinations, n_threads: int) -> Columns:
    """On the trait as measured, beside the null model's terms, by copies of each SNP's allele 1."""
    regression = designs.regression

    def fit(other: TraitRegression) -> Floats:
        return _fit(Designs(study, null, other), pairs, n_threads)

    with one_blas_thread():
        if regression.polygenes and not regression.linear:
            ordinary = TraitRegression("continuous", designs.signals.baseline.residuals, None, "none")
            unrelated = fit(replace(regression, polygenes=None))
            unrelated[1, unrelated[1] > SEPARATED] = np.nan
            beta, se = with_kinship(unrelated, fit(ordinary), fit(replace(ordinary, polygenes=regression.polygenes)))
        else:
            beta, se = _fit(designs, pairs, n_threads)
    defined = (se > 0) & (se < (np.inf if regression.linear else SEPARATED))
    beta, se = np.where(defined, beta, np.nan), np.where(defined, se, np.nan)
    return {"beta": beta, "se": se, "minus_log10_p_beta": chi2_minus_log10_p((beta / se) ** 2, 1)}


def _fit(designs: Designs, pairs: Combinations, n_threads: int) -> Floats:
    """[(beta, se), pair]. A logistic or Cox regression must have no polygenes."""
    study, regression = designs.study, designs.regression
    if regression.polygenes and not regression.polygenes.whiten:
        regression = replace(regression, values=regression.polygenes.outcome(regression.values), polygenes=None)
    terms = [np.empty((0, 2))]
    with ThreadPoolExecutor(n_threads) as threads:
        if study.read_dosages or regression.polygenes:
            fit = partial(_whitened if regression.polygenes else _from_dosages, designs)
            for chunk in _cut(pairs, max(n_threads, _DOSES_AT_ONCE // (2 * study.genotypes.n_samples))):
                rows, places = np.unique(chunk, return_inverse=True)
                batches = map(study.dosages(rows).__getitem__, _cut(places.reshape(chunk.shape), _PAIRS_AT_ONCE))
                terms += threads.map(fit, batches)
            return np.vstack(terms).T
        if regression.event is None and not designs.covariates.size:
            terms.append(_from_tables(study, regression, pairs))
        elif regression.linear:
            terms += threads.map(_CellRegression(study, regression.values, designs.covariates).fit, _cut(pairs))
        else:
            terms += threads.map(partial(_from_cells, designs), _cut(pairs))
    beta, se = np.vstack(terms).T
    # Cells run over minor alleles, and counting the other allele of one SNP changes the term's sign.
    return np.array([beta * np.where(study.genotypes.flipped[pairs], -1, 1).prod(axis=1), se])


def _cut(rows: NDArray, size: int = _PAIRS_AT_ONCE) -> list[NDArray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _from_tables(study: Study, regression: TraitRegression, pairs: Combinations) -> Floats:
    """[pair, (beta, se)], as the other ways give."""
    coding = cells.continuous_coding if regression.linear else cells.case_control_coding
    term = dose_product.fit(observed_tables(study.genotypes, coding(regression.values), pairs))
    return np.column_stack([term.beta, np.sqrt(cells.ratio(1.0, term.precision, np.nan))])


def _from_cells(designs: Designs, pairs: Combinations) -> Floats:
    genotypes = designs.study.genotypes
    bare = (designs.bare(cell[: genotypes.n_samples], 2) for cell in numbered_cells(genotypes, pairs))
    return np.array([designs.fit(design).last_of(_DOSES) if design.n_used else _NONE for design in bare])


def _from_dosages(designs: Designs, doses: Floats) -> Floats:
    """`doses` is [pair, 2, sample], and NaN where missing."""
    terms = []
    for pair in doses:
        design = designs.design(np.where(np.isnan(pair), MISSING, np.clip(np.rint(pair), 0, 2)).astype(np.uint8), 0)
        first, second = pair[:, design.samples]
        products = np.array([first, second, first * second])
        terms.append(designs.fit_samples(design).last_of(products) if design.n_used else _NONE)
    return np.array(terms)


def _whitened(designs: Designs, doses: Floats) -> Floats:
    """One product whitens all pairs, so the samples without a call stay in, with a mean of their own."""
    assert designs.regression.polygenes
    missing = np.isnan(doses).any(axis=1, keepdims=True).astype(float)
    called = np.where(missing, 0, doses)
    terms = np.concatenate([missing] * bool(missing.any()) + [called, called.prod(axis=1, keepdims=True)], axis=1)
    shared = designs.shared(())
    baseline = shared.least_squares(shared.residuals)
    whitened = designs.regression.polygenes.terms(terms.reshape(-1, terms.shape[2])).reshape(terms.shape)
    return np.array([baseline.last_of(pair) for pair in whitened])


class _CellRegression:
    """Least squares beside covariates, from their sums over a pair's cells: one pass over the samples a pair."""

    def __init__(self, study: Study, values: Floats, covariates: Floats) -> None:
        self._genotypes, n_samples = study.genotypes, len(values)
        basis = np.column_stack([np.full(n_samples, n_samples**-0.5), orthonormalise(covariates).vectors])
        self._columns = np.column_stack([basis, values - basis @ (values @ basis)])
        self._products, self._sums = self._columns.T @ self._columns, CellSums(self._columns)

    def fit(self, pairs: Combinations) -> Floats:
        batches = self._sums.in_batches(self._genotypes, pairs)
        return np.array([self._fit(*pair) for batch in batches for pair in zip(*batch, strict=True)])

    def _fit(self, cell: Cells, sums: Floats) -> tuple[float, float]:
        sizes, across = np.rint(sums[:, 0] / self._columns[0, 0]), _DOSES.T @ sums
        lost = self._columns.take(np.flatnonzero(cell == len(sums)), axis=0)
        # The products of the covariates, the trait, and the doses with their product, over the complete cases.
        products = np.block([[self._products - lost.T @ lost, across.T], [across, (_DOSES.T * sizes) @ _DOSES]])
        trait, totals, rank = len(sums.T) - 1, products.diagonal().copy(), 1
        for term in (*range(trait), trait + 1, trait + 2):
            if products[term, term] > COLLINEAR * max(totals[term], 1):
                products -= np.outer(products[term], products[term] / products[term, term])
                rank += 1
        spread, freedom = products[-1, -1], sizes.sum() - rank
        if spread <= COLLINEAR * totals[-1] or freedom < 1:
            return _NONE
        beta = products[trait, -1] / spread
        return beta, np.sqrt(max(products[trait, trait] - beta**2 * spread, 0) / freedom / spread)
