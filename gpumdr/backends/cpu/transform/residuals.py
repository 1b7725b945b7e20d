"""Bound Pearson's χ² of a triple's table about its logistic main effects, without fitting them.

No score test of that fit exceeds it, and it lets through a tenth as many tables as the plain χ².

Take any odds of the main effects' form, with χ² P and Newton decrement λ², and let m be λ over the root of the smallest
cell's weight. A logistic weight changes by at most e^t over a step t in the log odds. So if m < 1, the fit lies within
-ln(1 - m) in every cell, and its χ² is at most (√P + λ / (1 - m))² / (1 - m).
"""

from __future__ import annotations

import numpy as np

from gpumdr.jit import inlined
from gpumdr.simd import Vector, Vectors, full, maximum, minimum, scratch, sqrt, where

N_CELLS = 27
_STEPS = 2
"""Each takes the SNPs to be unlinked. If they are closely linked, the bound is only looser."""
_ROUNDING = 1e-3
_TINY = 1e-20


@inlined
def _add_margins(cells: Vectors, margins: Vectors) -> Vector:
    """`margins` gets the three levels of each SNP. Returns the total."""
    for level in range(3):
        first = second = third = cells[0] * 0.0
        for one in range(3):
            for other in range(3):
                first += cells[9 * level + 3 * one + other]
                second += cells[9 * one + 3 * level + other]
                third += cells[9 * one + 3 * other + level]
        margins[level], margins[3 + level], margins[6 + level] = first, second, third
    return margins[0] + margins[1] + margins[2]


@inlined
def _linkage(weights: Vectors, margins: Vectors) -> Vector:
    """At least the share of their squared length that the three SNPs' centred effects can cancel."""
    squares = full(np.float32(_ROUNDING - 3))
    for one in range(3):
        for other in range(3):
            first = second = third = squares * 0.0
            for level in range(3):
                first += weights[9 * level + 3 * one + other]
                second += weights[9 * one + 3 * level + other]
                third += weights[9 * one + 3 * other + level]
            squares += first * first / maximum(margins[3 + one] * margins[6 + other], _TINY)
            squares += second * second / maximum(margins[one] * margins[6 + other], _TINY)
            squares += third * third / maximum(margins[one] * margins[3 + other], _TINY)
    # Each pair's mean square contingency bounds its squared correlations, and together they bound an eigenvalue.
    return sqrt(squares * (4 / 3))


@inlined
def residual_bound(sizes: Vectors, cases: Vectors) -> Vector:
    """Infinite where the fit may be far away."""
    weights, residuals = scratch(np.float32, N_CELLS), scratch(np.float32, N_CELLS)
    of_weights, of_residuals, odds = scratch(np.float32, 9), scratch(np.float32, 9), scratch(np.float32, 9)
    size, all_cases = _add_margins(sizes, of_weights), _add_margins(cases, of_residuals)
    base = (all_cases + 0.25) / (size - all_cases + 0.25)
    for level in range(9):
        odds[level] = (of_residuals[level] + 0.25) / ((of_weights[level] - of_residuals[level] + 0.25) * base)
    for step in range(_STEPS + 1):
        for cell in range(N_CELLS):
            own = base * odds[cell // 9] * odds[3 + cell // 3 % 3] * odds[6 + cell % 3]
            control_share = 1.0 / (1.0 + own)
            weights[cell] = sizes[cell] * own * control_share * control_share
            residuals[cell] = (cases[cell] - (sizes[cell] - cases[cell]) * own) * control_share
        weight, residual = _add_margins(weights, of_weights), _add_margins(residuals, of_residuals)
        shared = residual * (2 / 3) / maximum(weight, _TINY)
        for level in range(9 if step < _STEPS else 0):
            change = minimum(maximum(of_residuals[level] / maximum(of_weights[level], _TINY) - shared, -1.0), 1.0)
            odds[level] *= (2.0 + change) / (2.0 - change)
    pearson = decrement = size * 0.0
    lightest = full(np.float32(np.inf))
    for cell in range(N_CELLS):
        pearson += residuals[cell] * residuals[cell] / maximum(weights[cell], _TINY)
        lightest = where(sizes[cell] > 0.0, minimum(weights[cell], lightest), lightest)
    for level in range(9):
        decrement += of_residuals[level] * of_residuals[level] / maximum(of_weights[level], _TINY)
    left = 1.0 - _linkage(weights, of_weights)
    distance = sqrt(decrement / maximum(left, _TINY)) + _ROUNDING
    kept = 1.0 - distance / sqrt(lightest)
    root = sqrt(pearson) + distance / kept
    return where(minimum(left, kept) > 0.1, root * root / kept * (1 + _ROUNDING), np.inf)
