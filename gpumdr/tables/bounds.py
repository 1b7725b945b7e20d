"""The screens in plain float64: the definition that the vector and CUDA kernels are tested against.

Tables have the shape [..., prefix cell, anchor level, partner level] and hold complete cases only.
"""

from __future__ import annotations

import numpy as np
from scipy.special import xlogy

from gpumdr.arrays import Floats
from gpumdr.tables.cells import ratio
from gpumdr.tables.dose_product import COLUMNS
from gpumdr.tables.screens import MainEffect

CELLS = (-3, -2, -1)
STIRLING_SLACK = 0.23
"""The most by which `_log_beta_limit` exceeds the true value, which it does for an empty cell."""
LEAST_SPREAD = 1e-3
"""Doses are whole, so a term with a smaller sum of squares left by the terms before it has none at all."""


def _margins(table: Floats) -> list[Floats]:
    """The tables of single SNPs. Prefix cells are one SNP's levels only in a triple."""
    others = [(-3, -1), (-3, -2)] + [(-2, -1)] * (table.shape[-3] == 3)
    return [table.sum(axis=axes)[..., None, None, :] for axes in others]


def _deviations(n: Floats, sums: Floats) -> Floats:
    return sums - n * ratio(sums.sum(CELLS, keepdims=True), n.sum(CELLS, keepdims=True))


def _between(n: Floats, sums: Floats) -> Floats:
    return ratio(_deviations(n, sums) ** 2, n).sum(CELLS)


def _snp_effects(n: Floats, sums: Floats, main_effect: MainEffect) -> Floats:
    """One SNP's fit at each of its levels, about the mean."""
    if main_effect == MainEffect.LEVELS:
        return ratio(_deviations(n, sums), n)
    centred = np.arange(3) - ratio((n * np.arange(3)).sum(CELLS, keepdims=True), n.sum(CELLS, keepdims=True))
    covariance, variance = (each.sum(CELLS, keepdims=True) for each in (centred * _deviations(n, sums), n * centred**2))
    return centred * ratio(covariance, variance)


def _main_squares(n: Floats, sums: Floats, main_effect: MainEffect, joint: bool) -> Floats:
    """At most what the main effects explain: that of the best single SNP, or of the sum of their separate fits."""
    effects = [_snp_effects(*snp, main_effect) for snp in zip(_margins(n), _margins(sums), strict=True)]
    singles = np.array([(sizes * effect**2).sum(CELLS) for sizes, effect in zip(_margins(n), effects, strict=True)])
    summed = sum(np.moveaxis(effect, -1, axis) for effect, axis in zip(effects, (-2, -1, -3), strict=False))
    along = singles.sum(axis=0)
    return np.maximum(singles.max(axis=0), joint * ratio(along**2, (n * summed**2).sum(CELLS) + 1e-9 * along))


def dose_squares(n: Floats, sums: Floats) -> tuple[Floats, Floats]:
    """What the product of a pair's doses explains beyond them, and what all three explain."""
    columns, explained = list(COLUMNS.T.reshape(-1, 1, 3, 3)), []
    while columns:
        column = columns.pop(0)
        spread = (n * column**2).sum(CELLS, keepdims=True)
        unit = ratio(column, np.sqrt(np.where(spread > LEAST_SPREAD, spread, 0)))
        explained.append((unit * sums).sum(CELLS) ** 2)
        columns = [later - unit * (n * unit * later).sum(CELLS, keepdims=True) for later in columns]
    return explained[3], explained[1] + explained[2] + explained[3]


def pearson(controls: Floats, cases: Floats, main_effect: MainEffect = MainEffect.NONE) -> Floats:
    n = controls + cases
    between = dose_squares(n, cases)[1] if main_effect == MainEffect.ALL_BUT_PRODUCT else _between(n, cases)
    return ratio(between * n.sum(CELLS) ** 2, controls.sum(CELLS) * cases.sum(CELLS))


def t_ratio(
    n: Floats, sums: Floats, squares: Floats, main_effect: MainEffect, error_norm: float, joint: bool = False
) -> Floats:
    """`sums` are in fixed point, and `squares` is at most the complete cases' sum of squares.

    Both roots below are lengths of projections of the trait, so rounding moves each by at most `error_norm`.
    A `joint` bound takes off nearly all the SNPs' main effects, and any other only the largest.
    """
    total, between = n.sum(CELLS), _between(n, sums)
    explained = between
    if main_effect == MainEffect.ALL_BUT_PRODUCT:
        explained, between = dose_squares(n, sums)
    elif main_effect != MainEffect.NONE:
        explained = between - _main_squares(n, sums, main_effect, joint)
    residual = squares - ratio(sums.sum(CELLS) ** 2, total) - between
    top = np.sqrt(np.maximum(total - 2, 0)) * (np.sqrt(np.maximum(explained, 0) + 1e-12 * between) + error_norm)
    bottom = np.sqrt(np.maximum(residual - 1e-12 * squares, 0)) - error_norm
    return np.where(bottom > 0, ratio(top, bottom), np.inf)


def accuracy(controls: Floats, cases: Floats, error_sum: float) -> Floats:
    """Rounding moves the two classes' shares of the cells, together, by at most 2 error_sum / smaller."""
    totals = [side.sum(CELLS, keepdims=True) for side in (controls, cases)]
    distance = np.abs(ratio(controls, totals[0]) - ratio(cases, totals[1])).sum(CELLS)
    smaller = np.minimum(*totals)[..., 0, 0, 0]
    return np.where(smaller > 0, 0.5 + (distance + ratio(np.array(2 * error_sum), smaller)) / 4, np.inf)


def _log_likelihood(controls: Floats, cases: Floats) -> Floats:
    n = controls + cases
    return xlogy(controls, ratio(controls, n)) + xlogy(cases, ratio(cases, n))


def deviance(controls: Floats, cases: Floats, main_effect: MainEffect) -> Floats:
    null = _log_likelihood(controls.sum(CELLS), cases.sum(CELLS))
    if main_effect != MainEffect.NONE:
        singles = map(_log_likelihood, _margins(controls), _margins(cases))
        null = np.max([single.sum(CELLS) for single in singles], axis=0)
    return 2 * (_log_likelihood(controls, cases).sum(CELLS) - null)


def _log_beta_limit(controls: Floats, cases: Floats) -> Floats:
    """At least ln B(controls + 1, cases + 1): Burnside's formula is above a factorial, and Stirling's below."""
    return _log_likelihood(controls + 0.5, cases + 0.5) + np.log(2 * np.pi / (controls + cases + 1)) / 2


def k2(controls: Floats, cases: Floats) -> Floats:
    null = _log_beta_limit(controls.sum(CELLS), cases.sum(CELLS)) - STIRLING_SLACK
    return _log_beta_limit(controls, cases).sum(CELLS) - null
