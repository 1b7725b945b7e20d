"""Bound Pearson's χ² of a pair's or a triple's table about its logistic main effects, without fitting them.

No score test of that fit exceeds it, and it lets through far fewer tables than the plain χ².

Take any odds of the main effects' form, with χ² P and Newton decrement λ², and let m be λ over the root of the smallest
cell's weight. A logistic weight changes by at most e^t over a step t in the log odds. So if m < 1, the fit lies within
-ln(1 - m) in every cell, and its χ² is at most (√P + λ / (1 - m))² / (1 - m).
"""

from __future__ import annotations

import numpy as np

from gpumdr.backends.cpu.screens import cell_total, snp_margins
from gpumdr.jit import inlined
from gpumdr.simd import Vector, Vectors, full, maximum, minimum, scratch, sqrt, where

MOST_CELLS = 27
_STEPS = 2
"""Each takes the SNPs to be unlinked. If they are closely linked, the bound is only looser."""
_ROUNDING = 1e-3
_TINY = 1e-20


@inlined
def _association(both: Vector, one: Vector, other: Vector) -> Vector:
    return both * both / maximum(one * other, _TINY)


@inlined
def _linkage(weights: Vectors, n_cells: int, margins: Vectors) -> Vector:
    """At least the share of their squared length that the SNPs' centred effects can cancel."""
    squares = full(np.float32(_ROUNDING - (1 if n_cells == 9 else 3)))
    for one in range(3):
        for other in range(3):
            at = 3 * one + other
            both = weights[at] if n_cells == 9 else weights[at] + weights[9 + at] + weights[18 + at]
            squares += _association(both, margins[one], margins[3 + other])
            if n_cells > 9:
                at = 9 * one + 3 * other
                squares += _association(
                    weights[at] + weights[at + 1] + weights[at + 2], margins[6 + one], margins[other]
                )
                at = 9 * one + other
                both = weights[at] + weights[at + 3] + weights[at + 6]
                squares += _association(both, margins[6 + one], margins[3 + other])
    # Each pair's mean square contingency bounds its squared correlations, and together they bound an eigenvalue.
    return sqrt(squares * (1 if n_cells == 9 else 4 / 3))


@inlined
def residual_bound(sizes: Vectors, cases: Vectors, n_cells: int) -> Vector:
    """Infinite where the fit may be far away."""
    weights, residuals = scratch(np.float32, MOST_CELLS), scratch(np.float32, MOST_CELLS)
    of_weights, of_residuals, odds = scratch(np.float32, 9), scratch(np.float32, 9), scratch(np.float32, 9)
    n_snps = snp_margins(sizes, n_cells, of_weights)
    snp_margins(cases, n_cells, of_residuals)
    base = (cell_total(of_residuals, 3) + 0.25) / (cell_total(of_weights, 3) - cell_total(of_residuals, 3) + 0.25)
    for level in range(3 * n_snps):
        odds[level] = (of_residuals[level] + 0.25) / ((of_weights[level] - of_residuals[level] + 0.25) * base)
    for step in range(_STEPS + 1):
        for cell in range(n_cells):
            own = odds[cell // 3 % 3] * odds[3 + cell % 3] * (base if n_cells == 9 else base * odds[6 + cell // 9])
            control_share = 1.0 / (1.0 + own)
            weights[cell] = sizes[cell] * own * control_share * control_share
            residuals[cell] = (cases[cell] - (sizes[cell] - cases[cell]) * own) * control_share
        snp_margins(weights, n_cells, of_weights)
        snp_margins(residuals, n_cells, of_residuals)
        shared = cell_total(of_residuals, 3) * (1 - 1 / n_snps) / maximum(cell_total(of_weights, 3), _TINY)
        for level in range(3 * n_snps if step < _STEPS else 0):
            change = minimum(maximum(of_residuals[level] / maximum(of_weights[level], _TINY) - shared, -1.0), 1.0)
            odds[level] *= (2.0 + change) / (2.0 - change)
    pearson = decrement = full(np.float32(0))
    lightest = full(np.float32(np.inf))
    for cell in range(n_cells):
        pearson += residuals[cell] * residuals[cell] / maximum(weights[cell], _TINY)
        lightest = where(sizes[cell] > 0.0, minimum(weights[cell], lightest), lightest)
    for level in range(3 * n_snps):
        decrement += of_residuals[level] * of_residuals[level] / maximum(of_weights[level], _TINY)
    left = 1.0 - _linkage(weights, n_cells, of_weights)
    distance = sqrt(decrement / maximum(left, _TINY)) + _ROUNDING
    kept = 1.0 - distance / sqrt(lightest)
    root = sqrt(pearson) + distance / kept
    return where(minimum(left, kept) > 0.1, root * root / kept * (1 + _ROUNDING), np.inf)
