"""The bound on a table's χ² about its logistic main effects, against a general optimiser's fit."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from gpumdr.backends.cpu.transform.queue import Queue
from gpumdr.tables.screens import Bound, Screen

N_TABLES = 48


def residual_chi_square(design, sizes, cases):
    def loss(beta):
        logits = design @ beta
        return sizes @ np.logaddexp(0, logits) - cases @ logits, design.T @ (sizes * expit(logits) - cases)

    risks = expit(design @ minimize(loss, np.zeros(design.shape[1]), jac=True, method="BFGS").x)
    return np.sum((cases - sizes * risks) ** 2 / np.maximum(sizes * risks * (1 - risks), 1e-12))


def bounds_and_fits(order, n_samples, base=0, effects=0, linkage=0):
    rng, levels = np.random.default_rng(n_samples), np.array(list(product(range(3), repeat=order)))
    design = np.column_stack([np.ones(len(levels)), levels == 1, levels == 2])
    frequencies = rng.uniform(0.05, 0.5, (N_TABLES, 1, order))
    shares = (np.where(levels == 1, 2, 1) * frequencies**levels * (1 - frequencies) ** (2 - levels)).prod(axis=2)
    shares *= np.exp(-linkage * np.abs(levels[:, 0] - levels[:, -1]))
    sizes = rng.multinomial(n_samples, shares / shares.sum(axis=1, keepdims=True))
    cases = rng.binomial(sizes, expit(base + rng.normal(0, effects, (N_TABLES, 2 * order)) @ design[:, 1:].T))
    queue = Queue.empty(len(levels))
    for field, values in [(queue.sizes, sizes), (queue.tallies, cases)]:
        field[: N_TABLES // 16] = values.reshape(-1, 16, len(levels)).swapaxes(1, 2)
    plain, lowered = (queue.bounds(Screen(Bound.PEARSON, logistic=each), N_TABLES, 0.0) for each in (False, True))
    return plain, lowered, np.array([residual_chi_square(design, *table) for table in zip(sizes, cases, strict=True)])


@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize("n_samples", [60, 1000, 2_000_000])
@pytest.mark.parametrize("study", [{}, {"base": -3}, {"effects": 1.0}, {"effects": 0.4, "linkage": 1.0}], ids=str)
def test_it_holds(order, n_samples, study):
    plain, lowered, fitted = bounds_and_fits(order, n_samples, **study)
    assert (lowered >= np.minimum(plain, fitted) - 1e-4).all()


@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize("effects", [0, 0.3])
def test_it_is_tight_for_unlinked_snps(order, effects):
    plain, lowered, fitted = bounds_and_fits(order, 4000, effects=effects)
    assert np.quantile(lowered / fitted, 0.9) < 1.02 and np.median(plain / fitted) > 1.2
