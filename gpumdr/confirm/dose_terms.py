"""The dose x dose term of each reported pair: the effect that papers quote and a meta-analysis combines."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gpumdr.arrays import Combinations, Floats
from gpumdr.confirm.cell_counts import Columns
from gpumdr.confirm.designs import Designs
from gpumdr.nulls.model import NullModel
from gpumdr.readers.source import as_dosages
from gpumdr.study.collinearity import one_blas_thread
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
    regression = designs.regression
    tables_suffice = not (null.covariates(study).size or regression.polygenes or regression.event is not None)

    def fit(chunk: Combinations) -> Floats:
        rows, places = np.unique(chunk, return_inverse=True)
        doses = study.dosages(rows) if study.read_dosages or not tables_suffice else None
        if doses is None or (
            tables_suffice and np.array_equal(doses, as_dosages(study.genotypes.doses(rows)), equal_nan=True)
        ):
            return _from_tables(study, designs, chunk)
        places = places.reshape(chunk.shape)
        batches = (doses[places[start : start + _PAIRS_AT_ONCE]] for start in range(0, len(chunk), _PAIRS_AT_ONCE))
        return np.vstack(list(threads.map(designs.dose_products, batches)))

    step = max(n_threads, _DOSES_AT_ONCE // (2 * study.genotypes.n_samples))
    with one_blas_thread(), ThreadPoolExecutor(n_threads) as threads:
        beta, se = np.vstack(
            [np.empty((0, 2)), *(fit(pairs[start : start + step]) for start in range(0, len(pairs), step))]
        ).T
    defined = (se > 0) & (se < (np.inf if regression.linear else _SEPARATED))
    beta, se = np.where(defined, beta, np.nan), np.where(defined, se, np.nan)
    return {"beta": beta, "se": se, "minus_log10_p_beta": chi2_minus_log10_p((beta / se) ** 2, 1)}


def _from_tables(study: Study, designs: Designs, pairs: Combinations) -> Floats:
    """[pair, (beta, se)]"""
    coding = cells.continuous_coding if designs.regression.linear else cells.case_control_coding
    term = dose_product.fit(observed_tables(study.genotypes, coding(designs.regression.values), pairs))
    # Tables run over minor alleles, and counting the other allele of one SNP changes the term's sign.
    signs = np.where(study.genotypes.flipped[pairs], -1, 1).prod(axis=1)
    return np.column_stack([signs * term.beta, np.sqrt(cells.ratio(1.0, term.precision, np.nan))])
