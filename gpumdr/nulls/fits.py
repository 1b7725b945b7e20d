"""Linear, logistic and Cox fits that survive collinear designs and separated classes.

statsmodels takes half a second or more to import, and its Cox fit loops over event times in Python, so one
damped Newton method serves both likelihoods here. The tests compare it with statsmodels.

A design is [sample, column] without an intercept. Every fit runs on one BLAS thread, so that its last digits
do not depend on the job's cores.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpumdr.arrays import Floats
from gpumdr.jit import compiled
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


class Likelihood(NamedTuple):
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


def maximise(
    likelihood: Callable[[Floats], Likelihood],
    columns: Floats,
    weights: Floats,
    best: Likelihood | None = None,
    converged: float = CONVERGED,
) -> tuple[Floats, Floats, Likelihood]:
    """Newton's method with short steps, halved until they gain. Gives weights, covariance and likelihood.

    `best` is the likelihood at the starting weights, if it is known.
    """
    predictor = columns @ weights
    best = best or likelihood(predictor)
    for _ in range(MAX_STEPS):
        covariance = _inverse(best.information(columns))
        gradient = best.residuals @ columns
        step = covariance @ gradient
        change = columns @ step
        # The last step is taken on trust, since rounding would hide its gain.
        last = step @ gradient < 2 * converged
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


@compiled
def _logistic_terms(is_case: NDArray[np.bool_], predictor: Floats, residuals: Floats, variances: Floats) -> float:
    value, product = 0.0, 1.0
    for sample in range(len(predictor)):
        sign = 2.0 * is_case[sample] - 1.0
        margin = sign * predictor[sample]
        odds = math.exp(-abs(margin))
        likelier = 1 / (1 + odds)
        residuals[sample] = sign * (odds if margin > 0 else 1.0) * likelier
        variances[sample] = odds * likelier**2
        value += min(margin, 0.0)
        # Each factor is at least a half, so one logarithm serves hundreds of samples.
        product *= likelier
        if product < 1e-100:
            value, product = value + math.log(product), 1.0
    return value + math.log(product)


def logistic_likelihood(outcome: ArrayLike) -> Callable[[Floats], Likelihood]:
    is_case = np.asarray(outcome) > 0

    def likelihood(predictor: Floats) -> Likelihood:
        residuals, variances = np.empty((2, len(predictor)))
        value = _logistic_terms(is_case, predictor, residuals, variances)
        return Likelihood(value, residuals, lambda x: (x.T * variances) @ x)

    return likelihood


def fit_logistic(design: ArrayLike, outcome: ArrayLike) -> Fit:
    """`outcome` is 0 or 1. Where the design separates the classes, this gives the likelihood's supremum."""
    is_case = np.asarray(outcome) > 0
    with one_blas_thread():
        basis = orthonormalise(design)
        n, cases = len(is_case), is_case.sum()
        columns = np.column_stack([np.full(n, n**-0.5), basis.vectors])
        start = np.zeros(columns.shape[1])
        start[0] = np.log(max(cases, 0.5) / max(n - cases, 0.5)) * n**0.5
        weights, covariance, best = maximise(logistic_likelihood(is_case), columns, start)
        return _fit(basis, weights[1:], covariance[1:, 1:], best.residuals, best.value)


def latest_first(time: ArrayLike) -> NDArray[np.intp]:
    """The order of samples in which each risk set is a run from the start."""
    return np.argsort(-np.asarray(time, float), kind="stable")


def cox_likelihood(
    times: Floats, events: NDArray[np.bool_], most_times: int | None = None
) -> Callable[[Floats], Likelihood]:
    """Cox's partial likelihood of samples in `latest_first` order, with Breslow's rule for ties and his hazard.

    With `most_times`, the information pools the events into so many times, which is far quicker and nearly exact.
    """
    risk_set_end = np.searchsorted(-times, -times, side="right") - 1
    ends, deaths = np.unique(risk_set_end[events], return_counts=True)

    stride = -(-len(ends) // most_times) if most_times else 1

    @np.errstate(all="ignore")
    def likelihood(predictor: Floats) -> Likelihood:
        shifted = predictor - predictor.max()
        risks = np.exp(shifted)
        at_risk = np.cumsum(risks)[ends]
        hazards = np.zeros(len(risks))
        hazards[ends] = deaths / at_risk
        expected = risks * np.cumsum(hazards[::-1])[::-1]

        def information(x: Floats) -> Floats:
            if stride <= 1:
                means, weights = np.cumsum(x.T * risks, axis=1)[:, ends] / at_risk, deaths
            else:
                firsts = np.arange(0, len(ends), stride)
                middles = (firsts + np.append(firsts[1:], len(ends))) // 2
                sums = np.add.reduceat(
                    (x.T * risks)[:, : ends[middles[-1]] + 1], np.append(0, ends[middles[:-1]] + 1), 1
                )
                means, weights = np.cumsum(sums, axis=1) / at_risk[middles], np.add.reduceat(deaths, firsts)
            return (x.T * expected) @ x - (means * weights) @ means.T

        value = shifted[events].sum() - np.sum(deaths * np.log(at_risk))
        # A step so long that the risks underflow counts as a loss.
        return Likelihood(float(value + 0 * expected.sum()), events - expected, information)

    return likelihood


def fit_cox(design: ArrayLike, time: ArrayLike, event: ArrayLike) -> Fit:
    order = latest_first(time)
    likelihood = cox_likelihood(np.asarray(time, float)[order], np.asarray(event)[order].astype(bool))
    with one_blas_thread(), np.errstate(all="ignore"):
        basis = orthonormalise(design)
        columns = np.asfortranarray(basis.vectors[order])
        weights, covariance, best = maximise(likelihood, columns, np.zeros(columns.shape[1]))
        residuals = np.empty(len(order))
        residuals[order] = best.residuals
        return _fit(basis, weights, covariance, residuals, best.value)
