"""The bound on a triple's χ² about its logistic main effects, against a general optimiser's fit."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from gpumdr.backends.cpu.transform.queue import Queue
from gpumdr.tables.screens import Bound, Screen

LEVELS = np.array(list(product(range(3), repeat=3)))
DESIGN = np.column_stack([np.ones(27), LEVELS == 1, LEVELS == 2])
N_TABLES = 96


def residual_chi_square(sizes, cases):
    def loss(beta):
        logits = DESIGN @ beta
        return sizes @ np.logaddexp(0, logits) - cases @ logits, DESIGN.T @ (sizes * expit(logits) - cases)

    risks = expit(DESIGN @ minimize(loss, np.zeros(7), jac=True, method="BFGS").x)
    return np.sum((cases - sizes * risks) ** 2 / np.maximum(sizes * risks * (1 - risks), 1e-12))


def bounds_and_fits(n_samples, base=0, effects=0, linkage=0):
    rng = np.random.default_rng(n_samples)
    frequencies = rng.uniform(0.05, 0.5, (N_TABLES, 1, 3))
    shares = (np.where(LEVELS == 1, 2, 1) * frequencies**LEVELS * (1 - frequencies) ** (2 - LEVELS)).prod(axis=2)
    shares *= np.exp(-linkage * np.abs(LEVELS[:, 0] - LEVELS[:, 2]))
    sizes = rng.multinomial(n_samples, shares / shares.sum(axis=1, keepdims=True))
    cases = rng.binomial(sizes, expit(base + rng.normal(0, effects, (N_TABLES, 6)) @ DESIGN[:, 1:].T))
    queue = Queue.empty(27)
    for field, values in [(queue.sizes, sizes), (queue.tallies, cases)]:
        field[: N_TABLES // 16] = values.reshape(-1, 16, 27).swapaxes(1, 2)
    plain, lowered = (queue.bounds(Screen(Bound.PEARSON, logistic=each), N_TABLES, 0.0) for each in (False, True))
    return plain, lowered, np.array(list(map(residual_chi_square, sizes, cases)))


@pytest.mark.parametrize("n_samples", [60, 1000, 2_000_000])
@pytest.mark.parametrize("study", [{}, {"base": -3}, {"effects": 1.0}, {"effects": 0.4, "linkage": 1.0}], ids=str)
def test_it_holds(n_samples, study):
    plain, lowered, fitted = bounds_and_fits(n_samples, **study)
    assert (lowered >= np.minimum(plain, fitted)).all()


def test_it_is_tight_for_a_permuted_trait():
    plain, lowered, fitted = bounds_and_fits(4000)
    assert np.quantile(lowered / fitted, 0.9) < 1.01 and np.median(plain / fitted) > 1.2
