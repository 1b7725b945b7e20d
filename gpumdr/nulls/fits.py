"""Linear, logistic and Cox fits that survive collinear designs and separated classes.

statsmodels takes half a second or more to import, and its Cox fit loops over event times in Python, so one
damped Newton method serves both likelihoods here. The tests compare it with statsmodels.

A design is [sample, column] without an intercept. Every fit runs on one BLAS thread, so that its last digits
do not depend on the job's cores.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpumdr.arrays import Floats
from gpumdr.study.collinearity import Basis, one_blas_thread, orthonormalise

LONGEST_STEP = 10.0
"""The most that one Newton step may move a sample's log odds or log hazard, until those are larger."""
MAX_STEPS = 200
MAX_HALVINGS = 30
CONVERGED = 1e-10
"""The log-likelihood gain that ends the search. Separated fits have no maximum, but their gains shrink."""


@dataclass(frozen=True, eq=False)
class Fit:
    coefficients: Floats
    """[column]: 0 for a column that was left out."""
    standard_errors: Floats
    """[column]: model-based; infinite for a column that was left out, and huge for one that separates."""
    kept: NDArray[np.bool_]
    """[column]: not collinear with the intercept and the columns before it."""
    residuals: Floats
    """[sample]: the outcome less its fitted mean, or Cox's martingale residual. They sum to 0."""
    log_likelihood: float
    leverages: Floats | None = None
    """[sample]: the hat matrix's diagonal, for a linear fit."""


def _fit(basis: Basis, weights: Floats, covariance: Floats, *rest: Any) -> Fit:
    """Express a fit on the basis in terms of the design's columns."""
    coefficients, errors = np.zeros(len(basis.kept)), np.full(len(basis.kept), np.inf)
    coefficients[basis.kept] = basis.transform @ weights
    errors[basis.kept] = np.sqrt(np.abs(np.sum((basis.transform @ covariance) * basis.transform, axis=1)))
    return Fit(coefficients, errors, basis.kept, *rest)


class _Likelihood(NamedTuple):
    """A log-likelihood at one linear predictor."""

    value: float
    residuals: Floats
    """Its derivative by each sample's predictor."""
    information: Callable[[Floats], Floats]
    """Minus its Hessian, given the columns that span the predictor."""


def _inverse(information: Floats) -> Floats:
    """Directions that separate the classes carry no information, so their eigenvalues get a floor."""
    values, vectors = np.linalg.eigh(information)
    return (vectors / np.maximum(values, 1e-14)) @ vectors.T


def _maximise(
    likelihood: Callable[[Floats], _Likelihood], columns: Floats, weights: Floats
) -> tuple[Floats, Floats, _Likelihood]:
    """Newton's method with short steps, halved until they gain. Gives weights, covariance and likelihood."""
    predictor = columns @ weights
    best = likelihood(predictor)
    for _ in range(MAX_STEPS):
        covariance = _inverse(best.information(columns))
        gradient = best.residuals @ columns
        step = covariance @ gradient
        change = columns @ step
        # The last step is taken on trust, since rounding would hide its gain.
        last = step @ gradient < 2 * CONVERGED
        limit = max(LONGEST_STEP, np.abs(predictor).max())
        length = limit / max(limit, np.abs(change).max())
        for _ in range(MAX_HALVINGS):
            trial = likelihood(predictor + length * change)
            if np.isfinite(trial.value) and trial.value >= best.value - 1e-13 * abs(best.value):
                break
            length /= 2
        else:
            break
        stalled = trial.value - best.value < CONVERGED / 100
        weights, predictor, best = weights + length * step, predictor + length * change, trial
        if last or stalled:
            break
    return weights, covariance, best


def fit_linear(design: ArrayLike, outcome: ArrayLike) -> Fit:
    centred = np.asarray(outcome, float) - np.mean(np.asarray(outcome, float))
    n = len(centred)
    with one_blas_thread():
        basis = orthonormalise(design)
        weights = centred @ basis.vectors
        residuals = centred - basis.vectors @ weights
        squares = max(np.sum(residuals**2), np.finfo(float).tiny)
        covariance = np.eye(len(weights)) * squares / max(1, n - len(weights) - 1)
        log_likelihood = -n / 2 * (np.log(2 * np.pi * squares / n) + 1)
        leverages = 1 / n + np.einsum("ij,ij->i", basis.vectors, basis.vectors)
        return _fit(basis, weights, covariance, residuals, float(log_likelihood), leverages)


def fit_logistic(design: ArrayLike, outcome: ArrayLike) -> Fit:
    """`outcome` is 0 or 1. Where the design separates the classes, this gives the likelihood's supremum."""
    is_case = np.asarray(outcome) > 0
    sign = np.where(is_case, 1.0, -1.0)

    def likelihood(predictor: Floats) -> _Likelihood:
        margin = sign * predictor
        odds = np.exp(-np.abs(margin))
        likelier = 1 / (1 + odds)
        value = np.sum(np.minimum(margin, 0) - np.log1p(odds))
        residuals = sign * np.where(margin > 0, odds * likelier, likelier)
        return _Likelihood(float(value), residuals, lambda x: (x.T * (odds * likelier**2)) @ x)

    with one_blas_thread():
        basis = orthonormalise(design)
        n, cases = len(sign), is_case.sum()
        columns = np.column_stack([np.full(n, n**-0.5), basis.vectors])
        start = np.zeros(columns.shape[1])
        start[0] = np.log(max(cases, 0.5) / max(n - cases, 0.5)) * n**0.5
        weights, covariance, best = _maximise(likelihood, columns, start)
        return _fit(basis, weights[1:], covariance[1:, 1:], best.residuals, best.value)


def fit_cox(design: ArrayLike, time: ArrayLike, event: ArrayLike) -> Fit:
    """Cox's partial likelihood, with Breslow's rule for ties and his estimate of the hazard."""
    # Latest first, so that each risk set is a run of samples from the start.
    order = np.argsort(-np.asarray(time, float), kind="stable")
    times, events = np.asarray(time, float)[order], np.asarray(event)[order].astype(bool)
    risk_set_end = np.searchsorted(-times, -times, side="right") - 1
    ends, deaths = np.unique(risk_set_end[events], return_counts=True)

    def likelihood(predictor: Floats) -> _Likelihood:
        shifted = predictor - predictor.max()
        risks = np.exp(shifted)
        at_risk = np.cumsum(risks)[ends]
        hazards = np.zeros(len(risks))
        hazards[ends] = deaths / at_risk
        expected = risks * np.cumsum(hazards[::-1])[::-1]

        def information(x: Floats) -> Floats:
            means = np.cumsum(x.T * risks, axis=1)[:, ends] / at_risk
            return (x.T * expected) @ x - (means * deaths) @ means.T

        value = shifted[events].sum() - np.sum(deaths * np.log(at_risk))
        # A step so long that the risks underflow counts as a loss.
        return _Likelihood(float(value + 0 * expected.sum()), events - expected, information)

    with one_blas_thread(), np.errstate(all="ignore"):
        basis = orthonormalise(design)
        columns = np.asfortranarray(basis.vectors[order])
        weights, covariance, best = _maximise(likelihood, columns, np.zeros(columns.shape[1]))
        residuals = np.empty(len(order))
        residuals[order] = best.residuals
        return _fit(basis, weights, covariance, residuals, best.value)
