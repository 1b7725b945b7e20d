"""The named covariates and nothing else, removed by linear, logistic or Cox regression, as in MB-MDR."""

from __future__ import annotations

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.nulls import fits
from gpumdr.nulls.model import ANY_USE, NullModel, Use
from gpumdr.nulls.named_terms import named_terms
from gpumdr.nulls.transforms import transformed, transformed_residuals
from gpumdr.options.null_model import NullOptions
from gpumdr.study.model import Study, Trait
from gpumdr.words import some

REPRODUCED = 1e-4
"""Covariates that leave less than this share of the trait's variance are a copy of it, perhaps rounded."""


class Glm(NullModel):
    @classmethod
    def fit(cls, study: Study, options: NullOptions, use: Use = ANY_USE) -> Self:
        trait, on_risk_scale = study.trait, options.scale == "risk"
        if options.scale and trait.kind != "binary":
            raise InputError(f"--scale is for a binary trait, and {trait.name} is {trait.kind}. Drop it.")
        if study.matched and (options.pcs or options.condition):
            raise InputError("Matched families take no covariates. Drop --pcs and --condition.")
        if study.matched and on_risk_scale:
            raise InputError("Matched pairs give odds ratios, and say nothing of risks. Drop --scale risk.")
        terms, notes = named_terms(study, options, use.n_threads)
        covariates = pd.concat([study.covariates, pd.DataFrame(terms)], axis=1) if terms else study.covariates
        scores, transform = trait.outcome, "none" if options.transform == "auto" else options.transform
        if fitted := bool(covariates.shape[1] or trait.kind == "survival" or on_risk_scale):
            scores = _residuals(replace(trait, kind="continuous") if on_risk_scale else trait, covariates)
            model = {"binary": "logistic", "survival": "Cox martingale"}.get(trait.kind, "linear")
            after = f"after {some(covariates.columns, 8)}" if covariates.shape[1] else "without covariates"
            notes.append(f"The trait is scanned as {'risk-scale' if on_risk_scale else model} residuals, {after}.")
        if transform != "none":
            if trait.kind == "binary" and not covariates.shape[1]:
                raise InputError("--transform would change nothing in a binary trait without covariates. Drop it.")
            scores = transformed_residuals(scores, transform) if fitted else transformed(scores, transform)
            notes.append(f"The scanned values are {'ranks' if transform == 'rank' else 'normal scores of ranks'}.")
        adjusted = fitted or transform != "none"
        return cls(
            scores,
            "continuous" if adjusted else trait.kind,
            adjusted,
            transform,
            notes,
            on_risk_scale=on_risk_scale,
            terms=np.column_stack([*terms.values()]) if terms else None,
            term_names=list(terms),
            n_components=options.pcs,
        )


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
