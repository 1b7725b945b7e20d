"""The regression of a trait on two doses and their product, from the pair's table."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gpumdr.arrays import NOISE, Floats
from gpumdr.jit import compiled
from gpumdr.simd import full, maximum, scratch, vectors, where
from gpumdr.tables import logistic
from gpumdr.tables.coding import Tables
from gpumdr.tables.main_effects import MAX_TERMS, CellDesign, factorise, from_lanes, solve, to_lanes

_N_CELLS, _N_TERMS = 9, 4
_N_ENTRIES = _N_TERMS**2
COLUMNS = np.array([[1, first, second, first * second] for first, second in np.ndindex(3, 3)])
"""[cell, term]"""
_DESIGN = CellDesign(
    np.array([np.resize(np.repeat(range(_N_TERMS), row), MAX_TERMS) for row in COLUMNS], np.uint8),
    COLUMNS.sum(axis=1).astype(np.uint8),
    _N_TERMS,
)


class ProductTerm(NamedTuple):
    """[table] each, by levels of the SNPs."""

    beta: Floats
    precision: Floats
    """One over its variance. 0 where the doses already span the product, or nothing is left to explain."""

    @property
    def wald(self) -> Floats:
        return self.beta * self.beta * self.precision


def fit(tables: Tables) -> ProductTerm:
    """Linear if the tables have sums, and otherwise logistic. They have one part."""
    first = to_lanes(tables.counts[:, 0, 0])
    term = np.empty_like(first[:, :2])
    if tables.sums is None or tables.squares is None:
        _fit_logistic(_DESIGN, first, to_lanes(tables.counts[:, 0, 1]), term)
    else:
        _fit_linear(_DESIGN, first, to_lanes(tables.sums[:, 0, 0]), to_lanes(tables.squares[:, 0]), term)
    return ProductTerm(*from_lanes(term, len(tables.counts)).T)


def beyond_doses(sizes: Floats) -> Floats:
    """[table, cell]: the product, less its regression on the doses."""
    doses, product = COLUMNS[:, :-1], COLUMNS[:, -1]
    weighted = doses.T * sizes[:, None]
    return product - (doses @ np.linalg.pinv(weighted @ doses, 1e-11) @ weighted) @ product


@compiled
def _fit_logistic(design: CellDesign, controls: Floats, cases: Floats, term: Floats) -> None:
    odds, weights = scratch(np.float64, _N_CELLS), scratch(np.float64, _N_CELLS)
    residuals, factor = scratch(np.float64, _N_CELLS), scratch(np.float64, _N_ENTRIES)
    for group in range(len(term)):
        logistic.fit(design, vectors(controls)[group], vectors(cases)[group], odds, weights, residuals, factor)
        # The factor's last entry is the standard error of the last term, or 0 if that was dropped.
        error = factor[_N_ENTRIES - 1]
        vectors(term)[group, 0] = (odds[4] / odds[3]) / (odds[1] / odds[0])
        vectors(term)[group, 1] = where(error > 0.0, 1.0 / (error * error), 0.0)
        for lane in range(term.shape[2]):
            odds_ratio = term[group, 0, lane]
            term[group, 0, lane] = math.log(odds_ratio) if 0 < odds_ratio < math.inf else 0.0


@compiled
def _fit_linear(design: CellDesign, all_sizes: Floats, all_sums: Floats, all_squares: Floats, term: Floats) -> None:
    factor, coefficients = scratch(np.float64, _N_ENTRIES), scratch(np.float64, _N_TERMS)
    for group in range(len(term)):
        sizes, sums, squares = vectors(all_sizes)[group], vectors(all_sums)[group], vectors(all_squares)[group, 0]
        freedom = full(0.0) - factorise(design, sizes, factor)
        for cell in range(_N_CELLS):
            freedom += sizes[cell]
        unexplained = squares - solve(design, factor, sums, coefficients)
        beta, scale = coefficients[_N_TERMS - 1], factor[_N_ENTRIES - 1] * factor[_N_ENTRIES - 1]
        testable = (scale > 0.0) & (freedom > 0.0)
        testable = testable & ((unexplained + beta * beta / scale) > squares * NOISE)
        vectors(term)[group, 0] = beta
        # A perfect fit leaves nothing to divide by, but must rank first and print as a number.
        vectors(term)[group, 1] = where(testable, freedom / (scale * maximum(unexplained, squares * NOISE)), 0.0)
