"""The trait as it was measured, with the regression that suits it.

Main effects that add on the logit or Cox scale do not add in residuals or ranks, so what was scanned cannot
settle whether an interaction is real.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import NOISE, Floats
from gpumdr.nulls import fits
from gpumdr.nulls.kernels import Whitener
from gpumdr.study.model import Trait

EFFECT_MEASURES = {"binary": "odds ratio", "survival": "hazard ratio"}
SCALES = {"binary": "logit", "survival": "log-hazard"}
_MOST_TIMES = 2500


def effect_measure(trait: Trait, scale: str | None = None) -> str:
    return "risk difference" if scale == "risk" else EFFECT_MEASURES.get(trait.kind, "difference in means")


@dataclass(frozen=True, eq=False)
class Polygenes:
    """What a test needs of a fitted mixed model: V itself, or in a large study the effect that it predicts."""

    whiten: Whitener | None
    prediction: Floats
    shrinkage: float

    def among(self, samples: NDArray[np.intp]) -> Polygenes:
        whiten, n = self.whiten, len(self.prediction)

        def whiten_some(rows: Floats) -> Floats:
            assert whiten
            padded = np.zeros((len(rows), n))
            padded[:, samples] = rows
            return whiten(padded)[:, samples]

        return Polygenes(whiten and whiten_some, self.prediction[samples], self.shrinkage)

    def terms(self, rows: Floats) -> Floats:
        return self.whiten(rows) if self.whiten else rows

    def removed_from(self, residuals: Floats) -> Floats:
        """Whitened where that is possible, since subtracting the prediction takes most of a SNP's effect along."""
        return self.whiten(residuals[None])[0] if self.whiten else residuals - self.prediction

    def outcome(self, values: Floats) -> Floats:
        centred = values - values.mean()
        return self.whiten(centred[None])[0] if self.whiten else (centred - self.prediction) / self.shrinkage


@dataclass(frozen=True, eq=False)
class TraitRegression:
    kind: str
    values: Floats
    event: NDArray[np.bool_] | None
    transform: str
    polygenes: Polygenes | None = None
    pooled: Callable[[Floats], fits.Likelihood] | None = None
    """The `likelihood`, where each row stands for several samples."""

    @classmethod
    def of(cls, trait: Trait, transform: str, scale: str | None = None) -> TraitRegression:
        return cls("continuous" if scale == "risk" else trait.kind, trait.outcome, trait.event, transform)

    @property
    def linear(self) -> bool:
        return self.kind not in EFFECT_MEASURES

    def among(self, samples: NDArray) -> TraitRegression:
        """`samples` is a mask, or their numbers in any order."""
        samples = np.flatnonzero(samples) if samples.dtype == bool else samples
        event = None if self.event is None else self.event[samples]
        polygenes = self.polygenes and self.polygenes.among(samples)
        return replace(self, values=self.values[samples], event=event, polygenes=polygenes)

    def fit(self, design: Floats) -> fits.Fit:
        """Takes the samples as unrelated. `baselines.py` has the tests that do not."""
        if self.kind == "survival":
            assert self.event is not None
            return fits.fit_cox(design, self.values, self.event)
        return (fits.fit_linear if self.linear else fits.fit_logistic)(design, self.values)

    @cached_property
    def order(self) -> NDArray[np.intp] | slice:
        """In which `likelihood` takes the samples."""
        in_order = self.event is None or (np.diff(self.values) <= 0).all()
        return slice(None) if in_order else fits.latest_first(self.values)

    @cached_property
    def likelihood(self) -> Callable[[Floats], fits.Likelihood]:
        if self.pooled:
            return self.pooled
        if self.event is None:
            return fits.logistic_likelihood(self.values)
        return fits.cox_likelihood(self.values[self.order], self.event[self.order], _MOST_TIMES)

    @cached_property
    def noise(self) -> float:
        """A mean square that is only rounding."""
        return NOISE * (float(self.values.var()) if self.linear else 1.0)

    def is_exhausted(self, residuals: Floats) -> bool:
        """Whether a fit has left nothing to explain."""
        return bool(residuals @ residuals / len(residuals) <= self.noise)
