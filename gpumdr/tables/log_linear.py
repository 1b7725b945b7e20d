"""Logistic models of a table's cells, pared down from the saturated one by dropping their highest terms.

A term is a set of SNPs, with all its codominant columns. These are the log-linear models that fix the genotypes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, expit

from gpumdr.arrays import Floats
from gpumdr.study.collinearity import one_blas_thread
from gpumdr.tables import cells
from gpumdr.tables.cells import Flags

_RIDGE = 1e-8
"""Keeps the odds finite in cells without cases or controls, and near 1 where no sample says anything."""
_MOST_STEPS = 60
_LONGEST_STEP = 3.0
_VALUES_AT_ONCE = 2**21


class Fits(NamedTuple):
    """[table] each."""

    terms: Flags
    """[table, term], in the order of `terms_of`."""
    log_odds: Floats
    """[table, cell], empty ones included."""
    deviance: Floats
    df: NDArray[np.int64]
    """Left over."""

    @property
    def p_value(self) -> Floats:
        return chi2_tail(self.deviance, self.df)

    def take(self, rows: NDArray[np.intp]) -> Fits:
        return Fits(*(values[rows] for values in self))  # type: ignore[arg-type]


Cost = Callable[[Fits, Fits], Floats]
"""Of going from each fit to a smaller one. Infinite where that is not allowed."""


def chi2_tail(statistics: Floats, df: NDArray[np.int64]) -> Floats:
    return np.where(df > 0, chdtrc(np.maximum(df, 1), np.maximum(statistics, 0)), 1.0)


@cache
def terms_of(order: int) -> list[tuple[int, ...]]:
    return [term for size in range(1, order + 1) for term in combinations(range(order), size)]


def highest(terms: Flags, order: int) -> Flags:
    """[table, term]: those that no other term of the model contains."""
    inside = np.array([[set(small) < set(large) for small in terms_of(order)] for large in terms_of(order)])
    return terms & ~(terms @ inside)


@cache
def _design(order: int, n_levels: int) -> tuple[Floats, NDArray[np.intp]]:
    """[cell, column], and each column's term, counted from 1. Orthonormal contrasts favour no genotype."""
    contrasts = np.linalg.qr(np.vander(np.arange(n_levels), increasing=True))[0] * np.sqrt(n_levels)
    blocks = [
        reduce(np.kron, [contrasts[:, 1:] if place in term else contrasts[:, :1] for place in range(order)])
        for term in [(), *terms_of(order)]
    ]
    return np.hstack(blocks), np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])


def _fit(terms: Flags, controls: Floats, cases: Floats, order: int) -> Fits:
    design, owners = _design(order, cells.levels_in(cases.shape[1], order))
    columns = design * np.column_stack([np.ones(len(terms), bool), terms])[:, None, owners]
    n, coefficients = controls + cases, np.zeros((len(terms), len(owners), 1))
    moving = np.arange(len(terms))
    for _ in range(_MOST_STEPS):
        x, now = columns[moving], coefficients[moving]
        risk = expit(x @ now)
        gradient = x.mT @ (cases[moving, :, None] - n[moving, :, None] * risk) - _RIDGE * now
        information = x.mT @ (n[moving, :, None] * risk * (1 - risk) * x) + _RIDGE * np.eye(len(owners))
        step = np.linalg.solve(information, gradient)
        longest = np.abs((x @ step) * (n[moving, :, None] > 0)).max(axis=1, keepdims=True)
        coefficients[moving] += step * (_LONGEST_STEP / np.maximum(longest, _LONGEST_STEP))
        if not len(moving := moving[(step * gradient).sum(axis=(1, 2)) > 1e-10]):
            break
    log_odds = (columns @ coefficients)[..., 0]
    loss = (cases * np.logaddexp(0, -log_odds) + controls * np.logaddexp(0, log_odds)).sum(axis=1)
    seen = columns * (n > 0)[..., None]
    df = (n > 0).sum(axis=1) - np.linalg.matrix_rank(seen.mT @ seen, 1e-8, hermitian=True)
    return Fits(terms, log_odds, 2 * (loss - cells.entropy(controls, cases)), df)


def _pare(controls: Floats, cases: Floats, order: int, cost: Cost) -> Fits:
    fits = _fit(np.ones((len(cases), len(terms_of(order))), bool), controls, cases, order)
    changed = np.ones(len(cases), bool)
    while changed.any():
        tables, dropped = np.nonzero(highest(fits.terms, order) & changed[:, None])
        terms = fits.terms[tables] & (dropped[:, None] != np.arange(fits.terms.shape[1]))
        smaller = _fit(terms, controls[tables], cases[tables], order)
        # Rounded, so that the last bits of a fit do not choose between terms that cost the same.
        costs = cost(fits.take(tables), smaller).round(5)
        by_cost = np.lexsort((costs, tables))
        cheapest = by_cost[np.unique(tables[by_cost], return_index=True)[1]]
        cheapest = cheapest[np.isfinite(costs[cheapest])]
        for values, new in zip(fits, smaller.take(cheapest), strict=True):
            values[tables[cheapest]] = new
        changed = np.isin(np.arange(len(cases)), tables[cheapest])
    return fits


def pare_down(controls: Floats, cases: Floats, order: int, cost: Cost) -> Fits:
    """For each [table, cell] table, drop the cheapest of the highest terms until none may go."""
    step = max(1, _VALUES_AT_ONCE // (order * cases.shape[1] ** 2))
    with one_blas_thread():
        batches = [
            _pare(controls[start : start + step], cases[start : start + step], order, cost)
            for start in range(0, max(1, len(cases)), step)
        ]
    return Fits(*map(np.concatenate, zip(*batches, strict=True)))


def in_words(terms: Flags, order: int) -> NDArray[np.object_]:
    """[table]: the highest terms, as in `snp1*snp2+snp3`."""
    names = np.array(["*".join(f"snp{place + 1}" for place in term) for term in terms_of(order)])
    return np.array(["+".join(names[kept][::-1]) or "none" for kept in highest(terms, order)], object)
