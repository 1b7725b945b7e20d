"""Effect sizes from the differences within matched pairs, with errors that allow for whole families.

An ordinary regression would count a child once for each sibling, and would mistake their likeness for a weaker effect.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.confirm.cell_counts import Columns
from gpumdr.confirm.designs import cells_of
from gpumdr.confirm.lower_orders import terms_up_to
from gpumdr.nulls import fits
from gpumdr.nulls.baselines import SEPARATED, Contrast
from gpumdr.study.collinearity import one_blas_thread, orthonormal_weights
from gpumdr.study.genotypes import MISSING
from gpumdr.study.model import Study
from gpumdr.tables.tails import chi2_minus_log10_p

_EFFECT = ("effect", "effect_low", "effect_high")
_DOSES_AT_ONCE = 2**23


def _last_term(study: Study, terms: Floats) -> Contrast:
    """Of [sample, term], with NaN where missing: by conditional logistic regression, or for scores by least squares."""
    assert study.families
    differences = terms[::2] - terms[1::2]
    used = ~np.isnan(differences).any(axis=1)
    differences, families = differences[used], study.families.codes[::2][used]
    products = differences.T @ differences
    weights, kept = orthonormal_weights(products, products.diagonal().copy())
    if not kept[-1]:
        return Contrast()
    basis, start = differences @ weights, np.zeros(weights.shape[1])
    if study.families.scored:
        outcome = 2 * study.trait.outcome[::2][used]
        estimates, covariance = outcome @ basis, np.eye(len(start))
        residuals = outcome - basis @ estimates
    else:
        estimates, covariance, best = fits.maximise(fits.logistic_likelihood(np.ones(len(basis))), basis, start)
        residuals = best.residuals
        if np.sqrt(abs(covariance[-1, -1])) * weights[-1, -1] > SEPARATED:
            return Contrast()
    # The sandwich estimate: each family's influence on the last coefficient.
    error = np.linalg.norm(np.bincount(families, residuals * (basis @ covariance[-1]))) * weights[-1, -1]
    return Contrast(estimate=estimates[-1] * weights[-1, -1], error=error) if error > 1e-9 else Contrast()


def _dose_products(study: Study, pairs: Combinations) -> Iterator[Contrast]:
    """An exposure counts as measured, as it does for unrelated samples."""
    step = max(1, _DOSES_AT_ONCE // (2 * study.genotypes.n_samples))
    for start in range(0, len(pairs), step):
        for doses in study.dosages(pairs[start : start + step].ravel()).reshape(-1, 2, study.genotypes.n_samples):
            yield _last_term(study, np.column_stack([*doses, doses.prod(axis=0)]))


def matched_effects(
    study: Study, combinations: Combinations, labels: NDArray[np.str_], interaction: bool, models: Columns
) -> Columns:
    """In place of the columns of `models` that take the rows for unrelated people, as those of lone trios are."""
    families, order = study.families, combinations.shape[1]
    if not (study.matched and families) or (np.bincount(families.codes).max() == 2 and not families.scored):
        return {}
    smaller, columns = terms_up_to(order, min(order - 1, 2) * interaction), dict[str, NDArray]()
    effects = np.full((len(combinations), 3), np.nan)
    with one_blas_thread():
        if "beta" in models:
            slopes = list(_dose_products(study, combinations))
            _, beta, se = np.reshape(slopes, (-1, 3)).T
            columns = {"beta": beta, "se": se, "minus_log10_p_beta": chi2_minus_log10_p((beta / se) ** 2, 1)}
        for model in np.flatnonzero(np.isfinite(models["effect"])):
            if (name := models["effect_cells"][model]) is None:
                contrast = slopes[model]
            else:
                levels = study.genotypes.levels(combinations[model])
                terms = np.column_stack([smaller, labels[model] == name])[cells_of(levels)]
                terms[(levels == MISSING).any(axis=0)] = np.nan
                contrast = _last_term(study, terms)
            effects[model] = contrast.effect(families.scored)
    return columns | dict(zip(_EFFECT, effects.T, strict=True))
