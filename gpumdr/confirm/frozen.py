"""The one-sided test of frozen cell labels in a second study.

A model must pass two tests, as a scan's hit passes MaxT and the recheck. The regression on the trait as
measured guards against effects of scale and unequal variances. The comparison within groups guards against
relatives, and against small sets of cells and skewed traits, where the regression is too hopeful.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.confirm.lower_orders import terms_up_to
from gpumdr.confirm.signals import Signals, indicators
from gpumdr.nulls.fits import fit_linear
from gpumdr.nulls.groups import Groups
from gpumdr.nulls.model import NullModel
from gpumdr.nulls.regression import NO_EFFECT, TraitRegression
from gpumdr.nulls.transforms import transformed
from gpumdr.study.genotypes import MISSING
from gpumdr.study.model import Study

_NOTHING_LEFT = 1e-8
"""A contrast with a smaller sum of squares is spanned by the design."""


class FrozenTest(NamedTuple):
    sizes: tuple[int, ...] = ()
    """Of the cells."""
    z: float = np.nan
    """Positive in the discovered direction. NaN if the study cannot test the model."""
    effect: tuple[float, float, float] = NO_EFFECT


class FrozenTester:
    """Tests models in one study."""

    def __init__(self, study: Study, null: NullModel, groups: Groups) -> None:
        self._regression, self._covariates = null.regression(study), null.covariates(study)
        self._groups = np.zeros(len(study.samples), np.int64) if groups.codes is None else groups.codes
        self._signals = Signals(study, self._regression, self._covariates)

    def test(
        self, doses: NDArray[np.uint8], signs: Floats, chromosomes: Iterable[str], interaction: bool
    ) -> FrozenTest:
        """`doses` is [place, sample] in the discovery's alleles, and `signs` is 1, 0 or -1 for each cell."""
        used = (doses != MISSING).all(axis=0)
        cell = np.ravel_multi_index(tuple(doses[:, used]), (3,) * len(doses))
        sizes = tuple(np.bincount(cell, minlength=len(signs)).tolist())
        if len(np.unique(signs[cell])) < 2:
            return FrozenTest(sizes)
        terms = [self._covariates[used]]
        if interaction:
            terms.append(terms_up_to(len(doses), len(doses) - 1)[cell])
            terms += [indicators(signal.levels[used]) for signal in self._signals.on(chromosomes)]
        # On a scale of 1, so that the effect is that of the highest label against the lowest.
        contrast = signs[cell] / np.ptp(signs[cell])
        z, effect = _test(self._regression.among(used), np.hstack(terms), contrast, self._groups[used])
        return FrozenTest(sizes, z, effect)


def _test(
    regression: TraitRegression, design: Floats, contrast: Floats, groups: NDArray[np.int64]
) -> tuple[float, tuple[float, float, float]]:
    null = regression.fit(design)
    if regression.is_exhausted(null.residuals):
        return np.nan, NO_EFFECT
    residuals = null.residuals
    if regression.transform != "none":
        residuals = fit_linear(design, transformed(residuals, regression.transform)).residuals
    # A binary trait's variance follows its fitted risk, which a shuffle would spread evenly over the cells.
    variances = np.abs(null.residuals) * (1 - np.abs(null.residuals)) if regression.kind == "binary" else 0.0
    within = _z_within_groups(design, contrast, residuals, variances, groups)
    if np.isnan(within):
        return np.nan, NO_EFFECT
    ((fit, effect),) = regression.contrasts(design, [contrast])
    # The slope of the likelihood at the null gives the direction, even where the estimate is infinite.
    direction = np.sign(np.sum(contrast * residuals))
    return min(within, direction * np.sqrt(max(fit - regression.baseline(design), 0))), effect


def _z_within_groups(
    design: Floats, contrast: Floats, residuals: Floats, variances: Floats | float, groups: NDArray[np.int64]
) -> float:
    """The contrast's sum of residuals, over its standard deviation under shuffles within the groups.

    Where the samples' own `variances` give a larger deviation, that is used.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)

    def centred(values: Floats) -> Floats:
        # Less a member's value first, so that what is constant within groups becomes exactly 0.
        one_each = np.empty(len(sizes))
        one_each[group] = values
        values = values - one_each[group]
        return values - (np.bincount(group, values) / sizes)[group]

    design = np.reshape([centred(column) for column in design.T], (-1, len(group))).T
    contrast, residuals = (fit_linear(design, centred(values)).residuals for values in (contrast, residuals))
    spreads = [np.bincount(group, values**2) for values in (contrast, residuals)]
    variance = np.sum(spreads[0] * spreads[1] / np.maximum(sizes - 1, 1))
    if variance <= _NOTHING_LEFT * np.mean(residuals**2):
        return np.nan
    return float(np.sum(contrast * residuals) / np.sqrt(max(variance, np.sum(variances * contrast**2))))
