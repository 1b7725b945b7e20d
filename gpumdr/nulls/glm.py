"""The named covariates and nothing else, removed by linear, logistic or Cox regression, as in MB-MDR."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.nulls import fits
from gpumdr.nulls.model import NullModel
from gpumdr.nulls.transforms import transformed
from gpumdr.options.null_model import NullOptions
from gpumdr.study.model import Study, Trait
from gpumdr.words import some

REPRODUCED = 1e-4
"""Covariates that leave less than this share of the trait's variance are a copy of it, perhaps rounded."""


class Glm(NullModel):
    @classmethod
    def fit(cls, study: Study, options: NullOptions) -> Self:
        trait, covariates, transform = study.trait, study.covariates, options.transform
        scores, notes = trait.outcome, []
        if fitted := bool(covariates.shape[1] or trait.kind == "survival"):
            scores = _residuals(trait, covariates)
            model = {"binary": "logistic", "survival": "Cox martingale"}.get(trait.kind, "linear")
            terms = f"after {some(covariates.columns, 8)}" if covariates.shape[1] else "without covariates"
            notes.append(f"The trait is scanned as {model} residuals, {terms}.")
        if transform != "none":
            if trait.kind == "binary" and not fitted:
                raise InputError("--transform would change nothing in a binary trait without covariates. Drop it.")
            # Samples with equal data get residuals that differ by rounding, and must still tie.
            scores = transformed(scores, transform, 1e-12 * np.abs(scores).mean() if fitted else 0.0)
            notes.append(f"The scanned values are {'ranks' if transform == 'rank' else 'normal scores of ranks'}.")
        adjusted = fitted or transform != "none"
        return cls(scores, "continuous" if adjusted else trait.kind, adjusted, transform, notes)


def _refuse_copies(covariates: pd.DataFrame, outcome: Floats, residuals: Floats | None) -> None:
    """Refuse covariates that explain all of the outcome, and name the one that does if one is enough."""
    limit = REPRODUCED * np.var(outcome)
    if residuals is None:
        residuals = fits.fit_linear(covariates, outcome).residuals
    if np.var(residuals) >= limit or limit == 0:
        return
    likeness = covariates.corrwith(pd.Series(outcome)).abs()
    raise InputError(
        f"The covariates reproduce the trait, so nothing would be left to scan; {likeness.idxmax()!r} has a "
        f"correlation of {likeness.max():.3f} with it. List the others in --covar-name: without that option, "
        "--covar uses every column."
    )


def _residuals(trait: Trait, covariates: pd.DataFrame) -> Floats:
    if trait.event is not None:
        for outcome in (trait.outcome, trait.event.astype(float)):
            _refuse_copies(covariates, outcome, None)
        return fits.fit_cox(covariates, trait.outcome, trait.event).residuals
    fit = fits.fit_logistic if trait.kind == "binary" else fits.fit_linear
    residuals = fit(covariates, trait.outcome).residuals
    _refuse_copies(covariates, trait.outcome, residuals)
    return residuals
