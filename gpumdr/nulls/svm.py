"""The covariates' effect, of any smooth shape, removed by a least-squares support vector machine.

Fang YH, Chiu YF (2012). SVM-based generalized multifactor dimensionality reduction approaches for detecting
gene-gene interactions in family studies. Genetic Epidemiology 36:88.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.nulls import fits
from gpumdr.nulls.glm import Glm
from gpumdr.nulls.kernels import Spectrum
from gpumdr.nulls.model import ANY_USE, NullModel, Use
from gpumdr.nulls.transforms import transformed_residuals
from gpumdr.options.null_model import NullOptions
from gpumdr.study.collinearity import one_blas_thread
from gpumdr.study.model import Study

KERNEL_SHARE = 0.5
"""The h of the mixed model, which makes the machine's penalty 1."""
TOLERANCE = 1e-9
MOST_VALUES, FEWEST_ROWS = 2**24, 256
"""Of the kernel's factor. The first allows an exact fit to 4,096 samples, however many covariates they have."""


def _kernel_factor(points: Floats) -> tuple[Floats, bool]:
    """[row, sample] F with F'F = exp(-|x - x'|²), by Cholesky's method with pivots, and whether that is exact.

    A few covariates need only a few dozen rows, so the kernel itself is never built.
    """
    n = len(points)
    factor, left = np.empty((min(n, max(FEWEST_ROWS, MOST_VALUES // n)), n)), np.ones(n)
    for row in range(len(factor)):
        # Rounded, so that machines agree on the pivot.
        pivot = np.argmax(np.round(left / left.max(), 4))
        column = np.exp(-np.square(points - points[pivot]).sum(axis=1)) - factor[:row, pivot] @ factor[:row]
        factor[row] = column / np.sqrt(left[pivot])
        left -= factor[row] ** 2
        if left.max() < TOLERANCE:
            return factor[: row + 1], True
    return factor, False


class Svm(NullModel):
    @classmethod
    def fit(cls, study: Study, options: NullOptions, use: Use = ANY_USE) -> Self:
        if options.scale:
            raise InputError("--null-model svm fits a status as 0 and 1, and takes no --scale. Drop it.")
        plain = Glm.fit(study, options, use)
        covariates, trait = plain.covariates(study), study.trait
        if not covariates.shape[1]:
            raise InputError("--null-model svm removes covariates, and there are none. Add --covar or --pcs.")
        outcome, nothing = trait.outcome, covariates[:, :0]
        if trait.event is not None:
            outcome = fits.fit_cox(nothing, trait.outcome, trait.event).residuals
        points = (covariates - covariates.mean(axis=0)) / (covariates.std(axis=0) + 1e-300)
        with one_blas_thread():
            factor, exact = _kernel_factor(points / np.sqrt(points.shape[1]))
        scores = Spectrum.of_factor(factor).fit(nothing, outcome, KERNEL_SHARE).residuals
        note = "The trait is scanned as the residuals of a support vector machine on the covariates."
        note += "" if exact else f" {len(factor):,} samples stand in for the rest in its kernel."
        notes = [note if other.startswith("The trait is scanned as") else other for other in plain.notes]
        if plain.transform != "none":
            scores = transformed_residuals(scores, plain.transform)
        return replace(cls(**plain.values()), scores=scores, notes=notes)

    def facts(self, study: Study) -> dict[str, Any]:
        return super().facts(study) | {"kind": "svm"}
