"""One score from several traits, each with the covariates taken out.

Yu W, Kwon MS, Park T (2015). Human Heredity 79:168 (the first principal component).
Choi J, Park T (2013). BMC Systems Biology 7(Suppl 6):S15 (the score of generalised estimating equations).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.nulls import fits
from gpumdr.nulls.glm import REPRODUCED
from gpumdr.study.collinearity import one_blas_thread
from gpumdr.study.model import Study, Trait


def _residuals(study: Study, trait: Trait) -> Floats:
    if trait.kind == "survival":
        raise InputError(f"--combine takes statuses and measurements, but {trait.name} is a survival time.")
    residuals = (fits.fit_logistic if trait.kind == "binary" else fits.fit_linear)(
        study.covariates, trait.outcome
    ).residuals
    if residuals.var() <= REPRODUCED * trait.outcome.var():
        raise InputError(f"The covariates reproduce {trait.name}, so nothing of it would be left. Check --covar-name.")
    return residuals


def _first_component(residuals: Floats) -> tuple[Floats, Floats]:
    """Of the traits in their own units, as in the original program. Its sign makes the loadings' sum positive."""
    loadings = np.linalg.eigh(np.cov(residuals.T))[1][:, -1]
    loadings *= np.sign(round(loadings.sum(), 6) or loadings[0])
    return residuals @ loadings, loadings


def _gee_score(residuals: Floats, traits: list[Trait]) -> Floats:
    is_status = np.array([trait.kind == "binary" for trait in traits])
    # A status's residual is its fitted risk, or one less that. Covariates that separate the classes leave none.
    spreads = np.sqrt(np.maximum(np.abs(residuals) * (1 - np.abs(residuals)), 1e-12))
    pearson = residuals / np.where(is_status, spreads, residuals.std(axis=0, ddof=1))
    return (np.linalg.solve(np.corrcoef(pearson.T), pearson.T).T * np.where(is_status, spreads, 1)).sum(axis=1)


def combine_traits(study: Study, how: str) -> Study:
    """The study with one continuous trait, made of `trait` and `other_traits`."""
    traits = [study.trait, *study.other_traits]
    names, residuals = [trait.name for trait in traits], np.column_stack([_residuals(study, trait) for trait in traits])
    with one_blas_thread():
        if np.linalg.eigvalsh(np.corrcoef(residuals.T))[0] < REPRODUCED:
            raise InputError(
                f"One of {', '.join(names)} follows from the others, so --combine cannot weigh them. Drop it."
            )
        if how == "pc1":
            score, loadings = _first_component(residuals)
            coding = "the first principal component of " + ", ".join(map("{} ({:.2f})".format, names, loadings))
        else:
            score, coding = _gee_score(residuals, traits), f"the GEE score of {', '.join(names)}"
    trait = Trait(f"{how}({','.join(names)})", "continuous", score, coding=coding, parts=residuals)
    return replace(study, trait=trait, other_traits=(), notes=[*study.notes, f"The scanned trait is {coding}."])
