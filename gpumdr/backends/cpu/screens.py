"""The bounds of `tables/bounds.py` in float32, for 16 tables at a time, each raised to cover its own rounding.

A table is two numbers a cell. `sizes` is the samples or their total weight; `tallies` is the part of that in one
category, or the sum of a continuous trait.
"""

from __future__ import annotations

import math

import numpy as np

from gpumdr.backends.cpu.doses import dose_squares
from gpumdr.jit import chosen_by_constant, inlined, subroutine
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

ONE_CELL = len(Bound)
"""Takes the place of PEARSON for a screen with `one_cell`."""
_SLACK = 1e-4
"""Relative. Above the error of any float32 sum of 243 positive terms."""
_ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))


@inlined
def _zero() -> Vector:
    return full(np.float32(0))


@inlined
def cell_total(cells: Vectors, n_cells: int) -> Vector:
    total = cells[0]
    for cell in range(1, n_cells):
        total += cells[cell]
    return total


@inlined
def snp_margins(cells: Vectors, n_cells: int, margins: Vectors) -> int:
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
def _snp_fit(main_effect: int, sizes: Vectors, tallies: Vectors, start: int, size: Vector, mean: Vector) -> Vector:
    """Replace one SNP's three tallies by its fitted effects, and return the sum of squares that they explain."""
    explained = _zero()
    if main_effect == MainEffect.LEVELS.value:
        for level in range(start, start + 3):
            deviation = tallies[level] - sizes[level] * mean
            tallies[level] = deviation / maximum(sizes[level], 1.0)
            explained += deviation * tallies[level]
        return explained
    mean_dose = (sizes[start + 1] + 2.0 * sizes[start + 2]) / size
    covariance = variance = _zero()
    for dose in range(3):
        centred = dose - mean_dose
        covariance += centred * (tallies[start + dose] - sizes[start + dose] * mean)
        variance += centred * centred * sizes[start + dose]
    slope = covariance / maximum(variance, 0.25)
    for dose in range(3):
        tallies[start + dose] = slope * (dose - mean_dose)
    return covariance * slope


@inlined
def _main_squares(
    main_effect: int, sizes: Vectors, tallies: Vectors, n_cells: int, size: Vector, mean: Vector
) -> Vector:
    """At most what the main effects explain: the best single SNP, or the sum of the SNPs' separate fits."""
    snp_sizes, effects = scratch(np.float32, 9), scratch(np.float32, 9)
    snp_margins(sizes, n_cells, snp_sizes)
    n_snps = snp_margins(tallies, n_cells, effects)
    single = along = length = _zero()
    for snp in range(n_snps):
        explained = _snp_fit(main_effect, snp_sizes, effects, 3 * snp, size, mean)
        single, along = maximum(explained, single), along + explained
    for prefix_cell in range(n_cells // 9):
        of_prefix = effects[6 + prefix_cell] if n_snps == 3 else _zero()
        for anchor in range(3):
            for partner in range(3):
                effect = of_prefix + effects[anchor] + effects[3 + partner]
                length += sizes[9 * prefix_cell + 3 * anchor + partner] * effect * effect
    # The fits cancel only by rounding, and then must count for nothing.
    return maximum(along * along / (length + _SLACK * along), single)


@subroutine
def _dose_squares(sizes: Vectors, tallies: Vectors) -> tuple[Vector, Vector]:
    product, all_three = dose_squares(sizes, tallies)
    return to_float32(product) * (1 + _SLACK), to_float32(all_three) * (1 + _SLACK)


@inlined
def _pearson(
    main_effect: int, sizes: Vectors, tallies: Vectors, n_cells: int, squares: Vector, error: float, needed: float
) -> Vector:
    size, tally = maximum(cell_total(sizes, n_cells), 1.0), cell_total(tallies, n_cells)
    mean = tally / size
    scale = size / maximum(mean * (size - tally), 0.25)
    quick = (_between(sizes, tallies, 0, n_cells, mean) * (1 + 2 * _SLACK) + tally * 1e-10) * scale
    if main_effect != MainEffect.ALL_BUT_PRODUCT.value or not mask_bits(quick >= needed):
        return quick
    return _dose_squares(sizes, tallies)[1] * scale


@inlined
def _one_cell(
    main_effect: int, sizes: Vectors, tallies: Vectors, n_cells: int, squares: Vector, error: float, needed: float
) -> Vector:
    size, tally = maximum(cell_total(sizes, n_cells), 1.0), cell_total(tallies, n_cells)
    mean, best = tally / size, _zero()
    for cell in range(n_cells):
        deviation = magnitude(tallies[cell] - sizes[cell] * mean) + sizes[cell] * mean * 1e-6
        best = maximum(deviation * deviation / maximum(sizes[cell] * (size - sizes[cell]), 1.0), best)
    return best * size * size / maximum(mean * (size - tally), 0.25) * (1 + _SLACK)


@inlined
def _t_ratio(
    main_effect: int, sizes: Vectors, tallies: Vectors, n_cells: int, squares: Vector, error: float, needed: float
) -> Vector:
    size, tally = maximum(cell_total(sizes, n_cells), 1.0), cell_total(tallies, n_cells)
    mean = tally / size
    between = _between(sizes, tallies, 0, n_cells, mean) * (1 + _SLACK)
    bottom = sqrt(maximum(squares - tally * mean - between, 0.0)) - error
    scale = sqrt(maximum(size - 2.0, 0.0)) / bottom * (1 + _SLACK)
    quick = where(bottom > 0.0, scale * (sqrt(between) + error), np.inf)
    if main_effect == MainEffect.NONE.value or not mask_bits(quick >= needed):
        return quick
    if main_effect == MainEffect.ALL_BUT_PRODUCT.value:
        explained, between = _dose_squares(sizes, tallies)
        bottom = sqrt(maximum(squares - tally * mean - between, 0.0)) - error
        scale = sqrt(maximum(size - 2.0, 0.0)) / bottom * (1 + _SLACK)
    else:
        explained = between - _main_squares(main_effect, sizes, tallies, n_cells, size, mean)
    return where(bottom > 0.0, scale * (sqrt(maximum(explained, 0.0)) + error), np.inf)


@inlined
def _accuracy(
    main_effect: int, sizes: Vectors, tallies: Vectors, n_cells: int, squares: Vector, error: float, needed: float
) -> Vector:
    size, tally = cell_total(sizes, n_cells), cell_total(tallies, n_cells)
    per_tally, per_other = 1.0 / tally, 1.0 / (size - tally)
    distance = _zero()
    for cell in range(n_cells):
        distance += magnitude(tallies[cell] * per_tally - (sizes[cell] - tallies[cell]) * per_other)
    smaller = minimum(tally, size - tally)
    rounding = (2 * error + size * (4e-7 * n_cells)) * maximum(per_tally, per_other)
    return where(smaller > 0.0, 0.5 + 0.25 * (distance + rounding), np.inf)


@inlined
def log(x: Vector) -> Vector:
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
    return tally * log(tally * share) + (size - tally) * log((size - tally) * share)


@inlined
def _log_error(size: Vector, n_cells: int) -> Vector:
    return (size + n_cells) * (2e-6 + 5e-8 * n_cells)


@inlined
def _gain_limit(sizes: Vectors, tallies: Vectors, n_cells: int, prior: float) -> Vector:
    """At least the cells' log-likelihood less the whole table's, with `prior` added to each count.

    It needs no logarithm: G² <= -2 q ln q / p X², with p the smaller class's share, and -ln q <= p / sqrt(q).
    """
    size, tally = cell_total(sizes, n_cells) + 2 * prior * n_cells, cell_total(tallies, n_cells) + prior * n_cells
    mean, between = tally / maximum(size, 1.0), size * 1e-11
    for cell in range(n_cells):
        deviation = tallies[cell] + prior - (sizes[cell] + 2 * prior) * mean
        between += deviation * deviation / maximum(sizes[cell] + 2 * prior, 1.0)
    smaller = maximum(minimum(tally, size - tally), 0.5) / maximum(size, 1.0)
    return between * 1.002 / (smaller * sqrt(1.0 - smaller))


@inlined
def _deviance(
    main_effect: int, sizes: Vectors, tallies: Vectors, n_cells: int, squares: Vector, error: float, needed: float
) -> Vector:
    quick = 2.0 * _gain_limit(sizes, tallies, n_cells, 0.0)
    if not mask_bits(quick >= needed):
        return quick
    size = cell_total(sizes, n_cells)
    null = _log_likelihood(size, cell_total(tallies, n_cells))
    if main_effect != MainEffect.NONE.value:
        snp_sizes, snp_tallies = scratch(np.float32, 9), scratch(np.float32, 9)
        snp_margins(sizes, n_cells, snp_sizes)
        for snp in range(snp_margins(tallies, n_cells, snp_tallies)):
            single = _zero()
            for level in range(3 * snp, 3 * snp + 3):
                single += _log_likelihood(snp_sizes[level], snp_tallies[level])
            null = maximum(single, null)
    saturated = _zero()
    for cell in range(n_cells):
        saturated += _log_likelihood(sizes[cell], tallies[cell])
    return 2.0 * (saturated - null + _log_error(size, n_cells))


@inlined
def _k2(
    main_effect: int, sizes: Vectors, tallies: Vectors, n_cells: int, squares: Vector, error: float, needed: float
) -> Vector:
    size, tally = cell_total(sizes, n_cells), cell_total(tallies, n_cells)
    score = 0.5 * log(size + 1.0) - _log_likelihood(size + 1.0, tally + 0.5)
    score += _log_error(size, n_cells) + ((n_cells - 1) * 0.5 * math.log(2 * math.pi) + STIRLING_SLACK)
    for cell in range(0, n_cells, 3):
        score -= 0.5 * log((sizes[cell] + 1.0) * (sizes[cell + 1] + 1.0) * (sizes[cell + 2] + 1.0))
    quick = score + _log_likelihood(size + n_cells, tally + 0.5 * n_cells) + _gain_limit(sizes, tallies, n_cells, 0.5)
    if not mask_bits(quick >= needed):
        return quick
    for cell in range(n_cells):
        score += _log_likelihood(sizes[cell] + 1.0, tallies[cell] + 0.5)
    return score


screen_bound = chosen_by_constant(
    {
        Bound.PEARSON: _pearson,
        Bound.T_RATIO: _t_ratio,
        Bound.ACCURACY: _accuracy,
        Bound.DEVIANCE: _deviance,
        Bound.K2: _k2,
        ONE_CELL: _one_cell,
    }
)
"""They all take the same arguments. Where no lane can reach `needed`, the bound may be a looser one."""
