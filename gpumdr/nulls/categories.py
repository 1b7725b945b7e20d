"""Covariates that are written as numbers but act as categories, such as batches numbered 1 to 6."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from gpumdr.nulls.baselines import baseline_of
from gpumdr.nulls.regression import TraitRegression
from gpumdr.study.collinearity import independent_columns
from gpumdr.study.model import Study

MOST_LEVELS, FEWEST_IN_A_LEVEL = 200, 10
LEVEL = 0.001
"""Of the test that a line does not fit."""


def with_categories(study: Study, lines: Collection[str]) -> tuple[Study, list[str]]:
    """Turn whole-numbered covariates into categories where the trait does not follow a line in them."""
    covariates, reasons, lines = study.covariates, [], {name.casefold() for name in lines}
    for name in study.covariates:
        if str(name).casefold() in lines or name not in covariates or (covariates[name].to_numpy() % 1).any():
            continue
        levels, codes = np.unique(covariates[name].to_numpy(), return_inverse=True)
        if not 3 <= len(levels) <= min(MOST_LEVELS, len(codes) // FEWEST_IN_A_LEVEL):
            continue
        residuals = TraitRegression.of(study.trait, "none").fit(covariates.to_numpy(float)).residuals
        if not residuals.std():
            break
        # Ranks, so that no outlier can hide a difference between the levels, or make one.
        ranks = TraitRegression("continuous", residuals, None, "rank" if study.trait.kind == "continuous" else "none")
        indicators = (codes == np.arange(1, len(levels))[:, None]).astype(float)
        p_value = chdtrc(len(levels) - 2, baseline_of(ranks, covariates.to_numpy(float).T).gain(indicators))
        if p_value < LEVEL:
            place = covariates.columns.get_loc(name)
            terms = pd.DataFrame(indicators.T, columns=[f"{name}={level:.0f}" for level in levels[1:]])
            covariates = pd.concat([covariates.iloc[:, :place], terms, covariates.iloc[:, place + 1 :]], axis=1)
            covariates = covariates.loc[:, independent_columns(covariates)]
            reasons.append(
                f"Covariate {name!r} is fitted as a category, because the trait does not follow a line in its "
                f"{len(levels)} values (p = {max(p_value, 1e-300):.0e}). --covar-linear prevents that."
            )
    return replace(study, covariates=covariates) if reasons else study, reasons
