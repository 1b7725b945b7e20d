"""The bounds of `tables/bounds.py` in float32, for 16 tables at a time, each raised to cover its own rounding.

A table is two numbers a cell. `sizes` is the samples or their total weight; `tallies` is the part of that in one
category, or the sum of a continuous trait.
"""

from __future__ import annotations

import math

import numpy as np

from gpumdr.jit import inlined
from gpumdr.simd import (
    Vector,
    Vectors,
    full,
    magnitude,
    mask_bits,
    maximum,
    minimum,
    reinterpret,
    scratch,
    sqrt,
    to_float32,
    where,
)
from gpumdr.tables.bounds import STIRLING_SLACK
from gpumdr.tables.screens import Bound, MainEffect

_SLACK = 1e-4
"""Relative. Above the error of any float32 sum of 243 positive terms."""
_ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))


@inlined
def _zero() -> Vector:
    return full(np.float32(0))


@inlined
def _total(cells: Vectors, n_cells: int) -> Vector:
    total = cells[0]
    for cell in range(1, n_cells):
        total += cells[cell]
    return total


@inlined
def _margins(cells: Vectors, n_cells: int, margins: Vectors) -> int:
    """The three levels of the anchor, of the partner and, in a triple, of the prefix. Returns how many SNPs."""
    for level in range(9):
        margins[level] = 0.0
    for prefix_cell in range(n_cells // 9):
        for anchor in range(3):
            row = _zero()
            for partner in range(3):
                row += cells[9 * prefix_cell + 3 * anchor + partner]
                margins[3 + partner] += cells[9 * prefix_cell + 3 * anchor + partner]
            margins[anchor] += row
            margins[6 + min(prefix_cell, 2)] += row
    return 3 if n_cells == 27 else 2


@inlined
def _between(sizes: Vectors, tallies: Vectors, start: int, stop: int, mean: Vector) -> Vector:
    between = _zero()
    for cell in range(start, stop):
        deviation = tallies[cell] - sizes[cell] * mean
        between += deviation * deviation / maximum(sizes[cell], 1.0)
    return between


@inlined
def _dose_squares(sizes: Vectors, tallies: Vectors, start: int, size: Vector, mean: Vector) -> Vector:
    mean_dose = (sizes[start + 1] + 2.0 * sizes[start + 2]) / size
    covariance = variance = _zero()
    for dose in range(3):
        centred = dose - mean_dose
        covariance += centred * (tallies[start + dose] - sizes[start + dose] * mean)
        variance += centred * centred * sizes[start + dose]
    return covariance * covariance / maximum(variance, 0.25)


@inlined
def pearson(sizes: Vectors, tallies: Vectors, n_cells: int) -> Vector:
    size, tally = maximum(_total(sizes, n_cells), 1.0), _total(tallies, n_cells)
    mean = tally / size
    between = _between(sizes, tallies, 0, n_cells, mean) * (1 + 2 * _SLACK) + tally * 1e-10
    return between * size / maximum(mean * (size - tally), 0.25)


@inlined
def t_ratio(sizes: Vectors, tallies: Vectors, n_cells: int, main_effect: int, squares: Vector, error: float) -> Vector:
    size, tally = maximum(_total(sizes, n_cells), 1.0), _total(tallies, n_cells)
    mean = tally / size
    between = _between(sizes, tallies, 0, n_cells, mean) * (1 + _SLACK)
    single = _zero()
    if main_effect != MainEffect.NONE.value:
        snp_sizes, snp_tallies = scratch(np.float32, 9), scratch(np.float32, 9)
        _margins(sizes, n_cells, snp_sizes)
        for snp in range(_margins(tallies, n_cells, snp_tallies)):
            if main_effect == MainEffect.LEVELS.value:
                single = maximum(_between(snp_sizes, snp_tallies, 3 * snp, 3 * snp + 3, mean), single)
            else:
                single = maximum(_dose_squares(snp_sizes, snp_tallies, 3 * snp, size, mean), single)
    top = sqrt(maximum(size - 2.0, 0.0)) * (sqrt(maximum(between - single, 0.0)) + error)
    bottom = sqrt(maximum(squares - tally * mean - between, 0.0)) - error
    return where(bottom > 0.0, top / bottom * (1 + _SLACK), np.inf)


@inlined
def accuracy(sizes: Vectors, tallies: Vectors, n_cells: int, error: float) -> Vector:
    size, tally = _total(sizes, n_cells), _total(tallies, n_cells)
    per_tally, per_other = 1.0 / tally, 1.0 / (size - tally)
    distance = _zero()
    for cell in range(n_cells):
        distance += magnitude(tallies[cell] * per_tally - (sizes[cell] - tallies[cell]) * per_other)
    smaller = minimum(tally, size - tally)
    rounding = (2 * error + size * (4e-7 * n_cells)) * maximum(per_tally, per_other)
    return where(smaller > 0.0, 0.5 + 0.25 * (distance + rounding), np.inf)


@inlined
def _log(x: Vector) -> Vector:
    """Within 2e-7 (1 + |ln x|), from the series of atanh. Finite at 0, so that 0 ln 0 is 0."""
    exponent = (reinterpret(x, np.int32) - _ROOT_HALF_BITS) >> 23
    mantissa = reinterpret(reinterpret(x, np.int32) - (exponent << 23), np.float32)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = 2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
    return ratio * series + to_float32(exponent) * math.log(2)


@inlined
def _log_likelihood(size: Vector, tally: Vector) -> Vector:
    share = 1.0 / maximum(size, 1.0)
    return tally * _log(tally * share) + (size - tally) * _log((size - tally) * share)


@inlined
def _log_error(size: Vector, n_cells: int) -> Vector:
    return (size + n_cells) * (2e-6 + 5e-8 * n_cells)


@inlined
def _gain_limit(sizes: Vectors, tallies: Vectors, n_cells: int, prior: float) -> Vector:
    """At least the cells' log-likelihood less the whole table's, with `prior` added to each count.

    It needs no logarithm: G² <= -2 q ln q / p X², with p the smaller class's share, and -ln q <= p / sqrt(q).
    """
    size, tally = _total(sizes, n_cells) + 2 * prior * n_cells, _total(tallies, n_cells) + prior * n_cells
    mean, between = tally / maximum(size, 1.0), size * 1e-11
    for cell in range(n_cells):
        deviation = tallies[cell] + prior - (sizes[cell] + 2 * prior) * mean
        between += deviation * deviation / maximum(sizes[cell] + 2 * prior, 1.0)
    smaller = maximum(minimum(tally, size - tally), 0.5) / maximum(size, 1.0)
    return between * 1.002 / (smaller * sqrt(1.0 - smaller))


@inlined
def deviance(sizes: Vectors, tallies: Vectors, n_cells: int, main_effect: int, needed: float) -> Vector:
    quick = 2.0 * _gain_limit(sizes, tallies, n_cells, 0.0)
    if not mask_bits(quick >= needed):
        return quick
    size = _total(sizes, n_cells)
    null = _log_likelihood(size, _total(tallies, n_cells))
    if main_effect != MainEffect.NONE.value:
        snp_sizes, snp_tallies = scratch(np.float32, 9), scratch(np.float32, 9)
        _margins(sizes, n_cells, snp_sizes)
        for snp in range(_margins(tallies, n_cells, snp_tallies)):
            single = _zero()
            for level in range(3 * snp, 3 * snp + 3):
                single += _log_likelihood(snp_sizes[level], snp_tallies[level])
            null = maximum(single, null)
    saturated = _zero()
    for cell in range(n_cells):
        saturated += _log_likelihood(sizes[cell], tallies[cell])
    return 2.0 * (saturated - null + _log_error(size, n_cells))


@inlined
def k2(sizes: Vectors, tallies: Vectors, n_cells: int, needed: float) -> Vector:
    size, tally = _total(sizes, n_cells), _total(tallies, n_cells)
    score = 0.5 * _log(size + 1.0) - _log_likelihood(size + 1.0, tally + 0.5)
    score += _log_error(size, n_cells) + ((n_cells - 1) * 0.5 * math.log(2 * math.pi) + STIRLING_SLACK)
    for cell in range(0, n_cells, 3):
        score -= 0.5 * _log((sizes[cell] + 1.0) * (sizes[cell + 1] + 1.0) * (sizes[cell + 2] + 1.0))
    quick = score + _log_likelihood(size + n_cells, tally + 0.5 * n_cells) + _gain_limit(sizes, tallies, n_cells, 0.5)
    if not mask_bits(quick >= needed):
        return quick
    for cell in range(n_cells):
        score += _log_likelihood(sizes[cell] + 1.0, tallies[cell] + 0.5)
    return score


@inlined
def bound(
    kind: int,
    main_effect: int,
    sizes: Vectors,
    tallies: Vectors,
    n_cells: int,
    squares: Vector,
    error: float,
    needed: float,
) -> Vector:
    """Where no lane can reach `needed`, the bound may be a looser one."""
    if kind == Bound.PEARSON.value:
        return pearson(sizes, tallies, n_cells)
    if kind == Bound.T_RATIO.value:
        return t_ratio(sizes, tallies, n_cells, main_effect, squares, error)
    if kind == Bound.ACCURACY.value:
        return accuracy(sizes, tallies, n_cells, error)
    if kind == Bound.DEVIANCE.value:
        return deviance(sizes, tallies, n_cells, main_effect, needed)
    return k2(sizes, tallies, n_cells, needed)
