"""Tests of new terms beside a design that is already fitted, under the null model's covariance.

    baseline_of(null.regression(study), covariates).adding(main_effects).contrast(product)

Terms are [term, sample] here, so that each is contiguous. Callers keep BLAS to one thread.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpumdr.arrays import NOISE, Floats
from gpumdr.nulls import fits
from gpumdr.nulls.regression import TraitRegression
from gpumdr.nulls.transforms import transformed
from gpumdr.study.collinearity import orthonormal_weights

Z_95 = 1.959963984540054
SEPARATED = 100.0
"""A log odds or log hazard ratio with a standard error above this has no finite estimate."""
LARGE = 5000
"""From so many samples, a fit stops once its chi-square is right to about three decimals."""
NO_EFFECT = (np.nan, np.nan, np.nan)


class Contrast(NamedTuple):
    """One term, given a design."""

    chi_square: float = 0.0
    """The likelihood ratio; for a linear model, the Wald test with `error`."""
    estimate: float = np.nan
    """A difference, a log odds ratio or a log hazard ratio."""
    error: float = np.nan
    """HC3 in a linear model."""

    def effect(self, linear: bool) -> tuple[float, float, float]:
        """The estimate and its 95% interval, as a difference or a ratio."""
        values = self.estimate + Z_95 * self.error * np.array([-1, 1])
        low, high = values if linear else np.exp(values)
        return self.estimate if linear else np.exp(self.estimate), low, high


def _beyond(basis: Floats, terms: Floats) -> tuple[Floats, Floats]:
    """Orthonormal rows for what the terms add to the basis, and their [term, row] weights."""
    overlap = terms @ basis.T
    unique = terms - overlap @ basis if len(basis) else terms
    products = unique @ unique.T
    weights = orthonormal_weights(products, products.diagonal() + (overlap**2).sum(axis=1))[0]
    return weights.T @ unique, weights


@dataclass(frozen=True, eq=False)
class Baseline(ABC):
    regression: TraitRegression
    basis: Floats
    """[term, sample]: orthonormal."""

    @property
    @abstractmethod
    def residuals(self) -> Floats:
        """[sample]"""

    @property
    def tested_residuals(self) -> Floats:
        """After any transform."""
        return self.residuals

    @abstractmethod
    def adding(self, terms: Floats) -> Baseline: ...

    @abstractmethod
    def contrast(self, term: Floats) -> Contrast: ...

    @abstractmethod
    def gain(self, terms: Floats) -> float:
        """The chi-square of several terms at once."""

    @abstractmethod
    def last_of(self, terms: Floats) -> tuple[float, float]:
        """The last term's coefficient and model-based error, when all are added at once. NaN if it adds nothing.

        A logistic or Cox fit takes the samples as unrelated here.
        """

    def _in_order(self, rows: Floats) -> Floats:
        """From the likelihood's order of samples to the regression's."""
        if isinstance(self.regression.order, slice):
            return rows
        restored = np.empty_like(rows)
        restored[..., self.regression.order] = rows
        return restored

    def least_squares(self, values: Floats) -> Baseline:
        """The ordinary fit of other values to the same basis."""
        basis = self._in_order(self.basis)
        return Linear(TraitRegression("continuous", values, None, "none"), basis, Left(values).beyond(basis))


def _is_large(regression: TraitRegression) -> bool:
    return len(regression.values) >= LARGE or regression.pooled is not None


def _flat(regression: TraitRegression) -> Floats:
    """[sample]: the linear predictor without terms."""
    n = len(regression.values)
    cases = regression.values.sum() if regression.kind == "binary" else n / 2
    return np.full(n, np.log(max(cases, 0.5) / max(n - cases, 0.5)))


def baseline_of(regression: TraitRegression, terms: Floats, start: Floats | None = None) -> Baseline:
    """An intercept is added. `start` is a linear predictor near the fitted one, within the terms' span."""
    n = len(regression.values)
    rows = np.ones((1 + len(terms), n))
    np.subtract(terms, terms[:, :1], out=rows[1:])  # so that no large mean costs digits
    if regression.linear:
        polygenes, values = regression.polygenes, regression.values
        outcome = polygenes.outcome(values) if polygenes else values - values.mean()
        return Linear(regression, np.empty((0, n)), Left(outcome)).adding(rows)
    start = _flat(regression) if start is None else start
    basis = _beyond(np.empty((0, n)), rows)[0][:, regression.order]
    return _Likelihood.fitted(regression, basis, basis @ start[regression.order], None)[0]


class Left(NamedTuple):
    """What a basis leaves of an outcome."""

    values: Floats
    """[row]"""
    within: Floats | float = 0.0
    """[row]: the squares about its mean, where a row pools several samples."""

    @property
    def squares(self) -> float:
        return float(self.values @ self.values + np.sum(self.within))

    def beyond(self, basis: Floats) -> Left:
        return self._replace(values=self.values - (basis @ self.values) @ basis)


@dataclass(frozen=True, eq=False)
class Linear(Baseline):
    """Least squares. Under a mixed model it runs on whitened values, which makes it generalised least squares."""

    left: Left

    @property
    def residuals(self) -> Floats:
        return self.left.values

    @property
    def tested_residuals(self) -> Floats:
        return self._tested.values

    @property
    def _counts(self) -> Floats | float:
        """The samples in each row."""
        return 1.0

    @property
    def _n_samples(self) -> int:
        return len(self.left.values)

    @property
    def _exhausted(self) -> bool:
        return self.regression.is_exhausted(self.left.values)

    def _scaled(self, terms: Floats) -> Floats:
        return self.regression.polygenes.terms(terms) if self.regression.polygenes else terms

    def _new(self, terms: Floats) -> tuple[Floats, Floats]:
        return _beyond(self.basis, self._scaled(terms))

    def adding(self, terms: Floats) -> Linear:
        rows = self._new(terms)[0]
        return replace(self, basis=np.vstack([self.basis, rows]), left=self.left.beyond(rows))

    def _ranked(self, residuals: Floats) -> Floats:
        # Rounded, so that samples with one trait value and one design row stay tied.
        return transformed(np.round(residuals / np.abs(residuals).mean(), 9), self.regression.transform)

    def _transformed(self) -> Left:
        return Left(self._ranked(self.left.values))

    @cached_property
    def _tested(self) -> Left:
        """Ranks of the trait would bend additive effects into an interaction. Ranks of what is left do not."""
        return self.left if self.regression.transform == "none" else self._transformed().beyond(self.basis)

    @cached_property
    def _free(self) -> Floats:
        """One less each sample's leverage."""
        return 1 - np.einsum("ij,ij->j", self.basis, self.basis) / self._counts

    def contrast(self, term: Floats) -> Contrast:
        rows, weights = self._new(term[None])
        if self._exhausted or not len(rows):
            return Contrast()
        unit, scale = rows[0], weights[0, 0]
        estimate, error = self._hc3(self.left, unit)
        tested, tested_error = (estimate, error) if self._tested is self.left else self._hc3(self._tested, unit)
        wald = float(np.nan_to_num((tested / tested_error) ** 2))
        return Contrast(wald, estimate * scale, error * scale)

    def _hc3(self, left: Left, unit: Floats) -> tuple[float, float]:
        """A new basis row's coefficient and HC3 error.

        Residuals and leverages are those of the fit that includes the row. The null fit's would cap the test
        near the set's size, and so reject every recessive interaction.
        """
        estimate, leverages = float(unit @ left.values), unit * unit / self._counts
        free = np.where(leverages > 1e-12, self._free - leverages, 1)
        if free.min() < 1e-8:
            return estimate, np.nan  # one sample decides the estimate, and nothing can measure its error
        variance = (leverages / free**2) @ ((left.values - estimate * unit) ** 2 + left.within)
        least = NOISE * left.squares / self._n_samples  # a perfect fit must still give a number
        return estimate, np.sqrt(max(variance, least))

    def last_of(self, terms: Floats) -> tuple[float, float]:
        rows, weights = self._new(terms)
        if self._exhausted or not weights[-1].any():
            return np.nan, np.nan
        estimates, freedom = rows @ self.left.values, self._n_samples - len(self.basis) - len(rows)
        variance = max(self.left.squares - float(estimates @ estimates), 0) / max(freedom, 1)
        return estimates[-1] * weights[-1, -1], np.sqrt(variance) * weights[-1, -1]

    def gain(self, terms: Floats) -> float:
        if self._exhausted:
            return 0.0
        rows, total = self._new(terms)[0], self._tested.squares
        explained, freedom = np.sum((rows @ self._tested.values) ** 2), self._n_samples - len(self.basis) - len(rows)
        return float(max(freedom, 0) * explained / max(total - explained, NOISE * total))


def with_kinship(unrelated: Floats, ordinary: Floats, mixed: Floats) -> Floats:
    """A logistic or Cox (estimate, error), corrected for relatives.

    `ordinary` and `mixed` are the same term's in linear fits to the null model's residuals, without and with the
    polygenic effect. The estimate moves as theirs does, in standard errors, and the error grows as theirs does.
    """
    with np.errstate(all="ignore"):
        scale = unrelated[1] / ordinary[1]
    return np.array([unrelated[0] + scale * (mixed[0] - ordinary[0]), scale * mixed[1]])


@dataclass(frozen=True, eq=False)
class _Likelihood(Baseline):
    """Logistic or Cox regression. Under a mixed model, a term must also pass the linear test on its residuals."""

    weights: Floats
    best: fits.Likelihood

    @classmethod
    def fitted(
        cls, regression: TraitRegression, basis: Floats, start: Floats, known: fits.Likelihood | None
    ) -> tuple[_Likelihood, Floats]:
        """The fit and its covariance. A Cox model has no intercept, which is row 0."""
        skipped = int(regression.kind == "survival")
        converged = 0.01 if _is_large(regression) else fits.CONVERGED
        with np.errstate(all="ignore"):
            weights, covariance, best = fits.maximise(
                regression.likelihood, basis[skipped:].T, start[skipped:], known, converged
            )
        return cls(regression, basis, np.append(np.zeros(skipped), weights), best), covariance

    @property
    def residuals(self) -> Floats:
        return self._in_order(self.best.residuals)

    @property
    def predictor(self) -> Floats:
        return self._in_order(self.weights @ self.basis)

    def _with(self, terms: Floats, afresh: bool = False) -> tuple[_Likelihood, Floats, Floats]:
        rows, weights = _beyond(self.basis, terms[:, self.regression.order])
        if not len(rows):
            return self, np.empty((0, 0)), weights
        basis = np.vstack([self.basis, rows])
        if afresh:
            return *self.fitted(self.regression, basis, basis @ _flat(self.regression), None), weights
        return *self.fitted(self.regression, basis, np.append(self.weights, np.zeros(len(rows))), self.best), weights

    def adding(self, terms: Floats) -> _Likelihood:
        return self._with(terms)[0]

    @cached_property
    def _mixed(self) -> Baseline | None:
        if self.regression.polygenes is None:
            return None
        linear = replace(self.regression, kind="continuous", values=self.residuals, event=None, transform="none")
        return baseline_of(linear, self._in_order(self.basis[1:]))

    def contrast(self, term: Floats) -> Contrast:
        # Where a fresh start costs little, it keeps the last digits free of the order in which terms were added.
        wider, covariance, weights = self._with(term[None], afresh=not _is_large(self.regression))
        if wider is self:
            return Contrast()
        test = 2 * (wider.best.value - self.best.value)
        estimate, error = wider.weights[-1] * weights[0, 0], np.sqrt(abs(covariance[-1, -1])) * weights[0, 0]
        if self._mixed:
            ordinary, mixed = self.least_squares(self.residuals).contrast(term), self._mixed.contrast(term)
            test = min(test, mixed.chi_square)
            if error <= SEPARATED:
                estimate, error = with_kinship(*np.array([(estimate, error), ordinary[1:], mixed[1:]]))
        return Contrast(test) if error > SEPARATED else Contrast(test, estimate, error)

    def last_of(self, terms: Floats) -> tuple[float, float]:
        wider, covariance, weights = self._with(terms)
        if not weights[-1].any():
            return np.nan, np.nan
        return wider.weights[-1] * weights[-1, -1], np.sqrt(abs(covariance[-1, -1])) * weights[-1, -1]

    def gain(self, terms: Floats) -> float:
        test = 2 * (self.adding(terms).best.value - self.best.value)
        return min(test, self._mixed.gain(terms)) if self._mixed else test


def predictor_of(baseline: Baseline) -> Floats:
    """[sample]: the fitted values, on the scale on which the terms add. Not for a mixed model."""
    return baseline.predictor if isinstance(baseline, _Likelihood) else baseline.regression.values - baseline.residuals
