"""The one-sided test of frozen cell labels in a second study.

A model must pass two tests, as a scan's hit passes MaxT and the recheck. The regression on the trait as
measured guards against effects of scale and unequal variances. The comparison within groups guards against
relatives, and against small sets of cells and skewed traits, where the regression is too hopeful.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.confirm.designs import Designs
from gpumdr.nulls.baselines import NO_EFFECT, Baseline
from gpumdr.nulls.fits import fit_linear
from gpumdr.nulls.groups import Groups
from gpumdr.nulls.model import NullModel
from gpumdr.nulls.transforms import transformed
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
        self.designs = Designs(study, null)
        self._groups = np.zeros(len(study.samples), np.int64) if groups.codes is None else groups.codes
        self._families = study.families.codes if study.families else self._groups

    def test(
        self,
        doses: NDArray[np.uint8],
        signs: Floats,
        chromosomes: tuple[str, ...],
        interaction: bool,
        labelled: bool = True,
    ) -> FrozenTest:
        """`doses` is [place, sample] in the discovery's alleles, and `signs` is a score for each cell."""
        design = self.designs.design(doses, (len(doses) - 1) * interaction, chromosomes * interaction, interaction)
        sizes = design.counts
        if len(np.unique(signs[sizes > 0])) < 2:
            return FrozenTest(tuple(sizes.tolist()))
        # Labels go on a scale of 1, so that the effect is that of the highest label against the lowest.
        contrast = signs[design.cell] / (np.ptp(signs[sizes > 0]) if labelled else 1)
        z, effect = _test(
            self.designs.fit_samples(design),
            contrast,
            self._groups[design.samples],
            self._families[design.samples],
        )
        return FrozenTest(tuple(sizes.tolist()), z, effect)


def _test(
    baseline: Baseline, contrast: Floats, groups: NDArray[np.int64], families: NDArray[np.int64]
) -> tuple[float, tuple[float, float, float]]:
    regression, residuals = baseline.regression, baseline.residuals
    if regression.is_exhausted(residuals):
        return np.nan, NO_EFFECT
    # A binary trait's variance follows its fitted risk, which a shuffle would spread evenly over the cells.
    variances = np.abs(residuals) * (1 - np.abs(residuals)) if regression.kind == "binary" else 0.0
    residuals = baseline.least_squares(transformed(residuals, regression.transform)).residuals
    compared = regression.polygenes.terms(contrast[None])[0] if regression.polygenes and regression.linear else contrast
    within = _z_within_groups(baseline.basis.T, compared, residuals, variances, groups, families)
    if np.isnan(within):
        return np.nan, NO_EFFECT
    tested = baseline.contrast(contrast)
    # The slope of the likelihood at the null gives the direction, even where the estimate is infinite.
    direction = np.sign(np.sum(compared * residuals))
    return min(within, direction * np.sqrt(max(tested.chi_square, 0))), tested.effect(regression.linear)


def _z_within_groups(
    design: Floats,
    contrast: Floats,
    residuals: Floats,
    variances: Floats | float,
    groups: NDArray[np.int64],
    families: NDArray[np.int64],
) -> float:
    """The contrast's sum of residuals, over its standard deviation under shuffles within the groups.

    Where the samples' own `variances` give a larger deviation, that is used. So is that of swapping whole
    `families` of matched pairs, which may share a sibling, or be tied together by linkage.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)

    def centred(values: Floats) -> Floats:
        # Less a member's value first, so that what is constant within groups becomes exactly 0.
        one_each = np.empty(len(sizes))
        one_each[group] = values
        values = values - one_each[group]
        return values - (np.bincount(group, values) / sizes)[group]

    design = np.reshape([centred(column) for column in design.T], (-1, len(group))).T
    design = design[:, (design**2).sum(axis=0) > _NOTHING_LEFT]
    contrast, residuals = (fit_linear(design, centred(values)).residuals for values in (contrast, residuals))
    spreads = [np.bincount(group, values**2) for values in (contrast, residuals)]
    variance = np.sum(spreads[0] * spreads[1] / np.maximum(sizes - 1, 1))
    if variance <= _NOTHING_LEFT * np.mean(residuals**2):
        return np.nan
    if len(np.unique(families)) < len(sizes):
        variance = max(variance, np.sum(np.bincount(families, contrast * residuals) ** 2))
    return float(np.sum(contrast * residuals) / np.sqrt(max(variance, np.sum(variances * contrast**2))))
