"""The trait as it was measured, with the regression that suits it.

Main effects that add on the logit or Cox scale do not add in residuals or ranks, so what was scanned cannot
settle whether an interaction is real.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import NOISE, Floats
from gpumdr.nulls.fits import Fit, fit_cox, fit_linear, fit_logistic
from gpumdr.nulls.transforms import transformed
from gpumdr.study.model import Trait

Z_95 = 1.959963984540054
SEPARATED = 100.0
"""A log odds or log hazard ratio with a standard error above this has no finite estimate."""

EFFECT_MEASURES = {"binary": "odds ratio", "survival": "hazard ratio"}
NO_EFFECT = (np.nan, np.nan, np.nan)


def effect_measure(trait: Trait) -> str:
    return EFFECT_MEASURES.get(trait.kind, "difference in means")


class Contrast(NamedTuple):
    """A set of samples against the rest, given a design."""

    fit: float
    """Twice the log-likelihood with the set; for a linear model, the Wald test. Larger is better."""
    effect: tuple[float, float, float]
    """The estimate and its 95% interval."""


@dataclass(frozen=True, eq=False)
class TraitRegression:
    kind: str
    values: Floats
    event: NDArray[np.bool_] | None
    transform: str

    @classmethod
    def of(cls, trait: Trait, transform: str) -> TraitRegression:
        return cls(trait.kind, trait.outcome, trait.event, transform)

    @property
    def linear(self) -> bool:
        return self.kind not in EFFECT_MEASURES

    def among(self, samples: NDArray[np.bool_]) -> TraitRegression:
        event = None if self.event is None else self.event[samples]
        return replace(self, values=self.values[samples], event=event)

    def fit(self, design: Floats) -> Fit:
        if self.kind == "survival":
            assert self.event is not None
            return fit_cox(design, self.values, self.event)
        return (fit_linear if self.linear else fit_logistic)(design, self.values)

    def is_exhausted(self, residuals: Floats) -> bool:
        """Whether a fit has left nothing to explain."""
        return bool(np.mean(residuals**2) <= NOISE * (self.values.var() if self.linear else 1))

    def baseline(self, design: Floats) -> float:
        """What to take from `Contrast.fit` to make it a chi-square test."""
        return 0.0 if self.linear else 2 * self.fit(design).log_likelihood

    def contrasts(self, design: Floats, sets: list[NDArray]) -> list[Contrast]:
        if self.linear:
            return self._linear_contrasts(design, sets)
        fits = [self.fit(np.column_stack([design, members])) for members in sets]
        return [Contrast(2 * fit.log_likelihood, _ratio(fit)) for fit in fits]

    def _linear_contrasts(self, design: Floats, sets: list[NDArray]) -> list[Contrast]:
        null = fit_linear(design, self.values)
        if self.is_exhausted(null.residuals):
            return [Contrast(0.0, NO_EFFECT) for _ in sets]
        # Ranks of the trait would bend additive effects into an interaction. Ranks of what the design leaves
        # do not, and still tame the outliers for which the user asked for ranks.
        aligned = null
        if self.transform != "none":
            aligned = fit_linear(design, transformed(_without_noise(null.residuals), self.transform))
        contrasts = []
        for members in sets:
            unique = fit_linear(design, members).residuals
            estimate, error = _hc3(null, unique)
            tested, tested_error = (estimate, error) if aligned is null else _hc3(aligned, unique)
            wald = float(np.nan_to_num((tested / tested_error) ** 2))
            contrasts.append(Contrast(wald, (estimate, estimate - Z_95 * error, estimate + Z_95 * error)))
        return contrasts


def _without_noise(residuals: Floats) -> Floats:
    """Round, so that samples with one trait value and one design row stay tied."""
    return np.round(residuals / np.abs(residuals).mean(), 9)


def _hc3(null: Fit, unique: Floats) -> tuple[float, float]:
    """A column's coefficient and HC3 error, given the part of it that the null design does not span.

    Residuals and leverages are those of the fit that includes the column. The null fit's would cap the test
    near the set's size, and so reject every recessive interaction.
    """
    assert null.leverages is not None
    size = np.sum(unique**2)
    if size < 1e-8:
        return np.nan, np.nan
    estimate = np.sum(unique * null.residuals) / size
    informative = unique**2 > 1e-12 * size
    free = (1 - null.leverages - unique**2 / size)[informative]
    if free.min() < 1e-8:
        return estimate, np.nan  # one sample decides the estimate, and nothing can measure its error
    errors = (unique * (null.residuals - estimate * unique))[informative] / free
    least = NOISE * np.mean(null.residuals**2) * size  # a perfect fit must still give a number
    return estimate, np.sqrt(max(np.sum(errors**2), least)) / size


def _ratio(fit: Fit) -> tuple[float, float, float]:
    estimate, error = fit.coefficients[-1], fit.standard_errors[-1]
    if error > SEPARATED:
        return NO_EFFECT
    return np.exp(estimate), np.exp(estimate - Z_95 * error), np.exp(estimate + Z_95 * error)
