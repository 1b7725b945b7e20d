"""The main-effects design on a table's cells, and weighted least squares on it for eight tables at a time."""

from __future__ import annotations

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.jit import inlined
from gpumdr.options.common import MAX_ORDER
from gpumdr.simd import Vector, Vectors, aligned_zeros, full, sqrt, where

LANES = 8
MAX_CELLS = 3**MAX_ORDER
MAX_TERMS = 1 + 2 * MAX_ORDER
MAX_ENTRIES = MAX_TERMS**2

_DEPENDENT = 1e-11
"""A term with less than this share of its weight left by the earlier terms is dropped, as empty cells require."""


class CellDesign(NamedTuple):
    """A sparse X. A cell lists the terms that apply to it, in ascending order; a dose of 2 lists its term twice."""

    terms: NDArray[np.uint8]
    lengths: NDArray[np.uint8]
    n_terms: int


@cache
def main_effects(order: int, adjust: str = "codominant") -> CellDesign:
    per_snp = {"none": 0, "additive": 1, "codominant": 2}[adjust]
    terms, lengths = np.zeros((3**order, MAX_TERMS), np.uint8), np.zeros(3**order, np.uint8)
    for cell, levels in enumerate(product(range(3), repeat=order)):
        listed = [0]
        for snp, level in enumerate(levels):
            if adjust == "additive":
                listed += [1 + snp] * level
            elif adjust == "codominant" and level:
                listed.append(2 * snp + level)
        terms[cell, : len(listed)], lengths[cell] = listed, len(listed)
    return CellDesign(terms, lengths, 1 + per_snp * order)


def to_lanes(values: Floats) -> Floats:
    """[table, item] to [group, item, lane], padded with zeros."""
    n_whole, n_left = divmod(len(values), LANES)
    lanes = aligned_zeros((n_whole + bool(n_left), values.shape[1], LANES), np.float64)
    lanes[:n_whole] = values[: n_whole * LANES].reshape(n_whole, LANES, values.shape[1]).swapaxes(1, 2)
    lanes[n_whole:, :, :n_left] = values[n_whole * LANES :].T
    return lanes


def from_lanes(lanes: Floats, n_tables: int) -> Floats:
    return lanes.swapaxes(1, 2).reshape(-1, lanes.shape[1])[:n_tables]


@inlined
def factorise(design: CellDesign, weights: Vectors, factor: Vectors) -> Vector:
    """Cholesky's L of X'WX, with reciprocals on the diagonal and 0 there for a dropped term. Returns the rank."""
    size = design.n_terms
    for entry in range(size * size):
        factor[entry] = 0.0
    for cell in range(len(design.lengths)):
        for first in range(design.lengths[cell]):
            for second in range(design.lengths[cell]):
                factor[design.terms[cell, first] * size + design.terms[cell, second]] += weights[cell]
    rank = full(0.0)
    for row in range(size):
        pivot = factor[row * size + row]
        least = pivot * _DEPENDENT
        for column in range(row):
            value = factor[row * size + column]
            for earlier in range(column):
                value -= factor[row * size + earlier] * factor[column * size + earlier]
            value *= factor[column * size + column]
            factor[row * size + column] = value
            pivot -= value * value
        factor[row * size + row] = where(pivot > least, 1.0 / sqrt(pivot), 0.0)
        rank = where(pivot > least, rank + 1.0, rank)
    return rank


@inlined
def clear(totals: Vectors, size: int) -> None:
    for term in range(size):
        totals[term] = 0.0


@inlined
def add_cell(design: CellDesign, cell: int, value: Vector, totals: Vectors) -> None:
    """Add one cell's share of X'v."""
    for index in range(design.lengths[cell]):
        totals[design.terms[cell, index]] += value


@inlined
def project(factor: Vectors, size: int, totals: Vectors) -> Vector:
    """Replace t by L⁻¹t, and return its squared length t'(X'WX)⁻t."""
    length = full(0.0)
    for row in range(size):
        value = totals[row]
        for column in range(row):
            value -= factor[row * size + column] * totals[column]
        value *= factor[row * size + row]
        totals[row] = value
        length += value * value
    return length


@inlined
def solve(design: CellDesign, factor: Vectors, values: Vectors, coefficients: Vectors) -> Vector:
    """Set `coefficients` to (X'WX)⁻X'v, and return the sum of squares that they explain."""
    size = design.n_terms
    clear(coefficients, size)
    for cell in range(len(design.lengths)):
        add_cell(design, cell, values[cell], coefficients)
    explained = project(factor, size, coefficients)
    for row in range(size - 1, -1, -1):
        value = coefficients[row]
        for later in range(row + 1, size):
            value -= factor[later * size + row] * coefficients[later]
        coefficients[row] = value * factor[row * size + row]
    return explained


@inlined
def predict(design: CellDesign, cell: int, coefficients: Vectors) -> Vector:
    value = full(0.0)
    for index in range(design.lengths[cell]):
        value += coefficients[design.terms[cell, index]]
    return value
