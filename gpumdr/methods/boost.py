"""BOOST: the likelihood ratio of the saturated model against the SNPs' main effects.

The models are logistic for cases and controls, and linear for residuals or a measurement.

Wan X et al. (2010). BOOST: a fast approach to detecting gene-gene interactions in genome-wide case-control
studies. American Journal of Human Genetics 87:325.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.special import log1p

from gpumdr.arrays import NOISE, Floats
from gpumdr.jit import compiled
from gpumdr.simd import scratch, vectors
from gpumdr.tables import cells
from gpumdr.tables.coding import Tables
from gpumdr.tables.logistic import fitted_odds
from gpumdr.tables.main_effects import (
    MAX_ENTRIES,
    MAX_TERMS,
    CellDesign,
    factorise,
    from_lanes,
    main_effects,
    predict,
    solve,
    to_lanes,
)
from gpumdr.tables.screens import Bound, MainEffect, Screen
from gpumdr.tables.statistic import Claim, Description, Statistic, Tested
from gpumdr.tables.tails import chi2_minus_log10_p

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study

_NOISE = 1e-8
"""Where main effects fit a table exactly, the iteration stops within this of 0."""


class Boost(Statistic):
    title = "BOOST"
    citation = "Wan et al. 2010, Am J Hum Genet 87:325"
    traits = ("binary", "continuous")

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        self.binary, self.scale = null.kind == "binary", null.scale(study)
        self.coding = cells.case_control_coding(null.scores) if self.binary else cells.continuous_coding(null.scores)

    def score(self, tables: Tables) -> Floats:
        if not self.binary:
            return _linear_fit(tables)[0]
        statistics = np.empty((len(tables.counts), 1))
        _deviances(np.ascontiguousarray(tables.counts[:, 0]), _null_odds(tables), statistics)
        return statistics

    def describe(self, tables: Tables) -> Description:
        n = tables.counts.sum(axis=(1, 2))
        df = (n > 0).sum(axis=1) - _null_rank(n > 0, tables.order)
        columns = {"df": df, "minus_log10_p": chi2_minus_log10_p(self.score_whole(tables), df)}
        if not self.binary:
            residuals = np.where(n > 0, _linear_fit(tables)[1].round(5) + 0.0, np.nan)
            return Description(cells.letters(residuals > 0, n > 0), columns, {"residual": residuals})
        (controls, cases), odds = cells.sides(tables.counts[:, 0]), _null_odds(tables)
        # Pearson's residuals from the main effects show which cells carry the interaction.
        residuals = cells.ratio(cases - controls * odds, np.sqrt(n * odds), np.nan).round(5) + 0.0
        return Description(cells.risk_letters(tables), columns, {"residual": residuals})

    def screen(self, order: int) -> Screen:
        return Screen(
            Bound.DEVIANCE if self.binary else Bound.T_RATIO, MainEffect.LEVELS if order > 1 else MainEffect.NONE
        )

    def to_bound(self, statistics: Floats) -> Floats:
        return statistics if self.binary else np.sqrt(np.maximum(statistics, 0))

    def claim(self, order: int) -> Claim:
        if order == 1:
            return Claim()
        return Claim(
            f"no interaction on the {self.scale} scale beyond the SNPs' codominant main effects", True, Tested.ALL_CELLS
        )


def _linear_fit(tables: Tables) -> tuple[Floats, Floats]:
    """[table, 1] statistics, and [table, cell] standardised residuals from the main effects."""
    assert tables.sums is not None and tables.squares is not None
    design = main_effects(tables.order, "codominant" if tables.order > 1 else "none")
    sizes, sums, squares = tables.counts[:, 0, 0], tables.sums[:, 0, 0], tables.squares[:, 0]
    lanes = to_lanes(sums)
    _remove_main_effects(design, to_lanes(sizes), lanes)
    residuals = np.ascontiguousarray(from_lanes(lanes, len(sums))) * np.sqrt(cells.ratio(1.0, sizes))
    between, noise, n = cells.total(residuals**2), NOISE * squares, cells.total(sizes)
    within = np.maximum(squares - cells.total(cells.ratio(sums**2, sizes)), noise)
    # With N - 2 for N, the ratio stays below the square of the screen's bound.
    statistics = np.maximum(n - 2, 0) * log1p(cells.ratio(between * (between > noise), within))
    return statistics, residuals * np.sqrt(cells.ratio(n, within + between))


@compiled
def _remove_main_effects(design: CellDesign, all_sizes: Floats, all_sums: Floats) -> None:
    factor, coefficients = scratch(np.float64, MAX_ENTRIES), scratch(np.float64, MAX_TERMS)
    for group in range(len(all_sums)):
        sizes, sums = vectors(all_sizes)[group], vectors(all_sums)[group]
        factorise(design, sizes, factor)
        solve(design, factor, sums, coefficients)
        for cell in range(len(design.lengths)):
            sums[cell] -= sizes[cell] * predict(design, cell, coefficients)


def _null_odds(tables: Tables) -> Floats:
    controls, cases = cells.sides(tables.counts[:, 0])
    if tables.order > 1:
        return np.ascontiguousarray(fitted_odds(controls, cases, tables.order))
    return (np.maximum(cells.total(cases), 1e-30) / np.maximum(cells.total(controls), 1e-30)).repeat(3, axis=1)


def _null_rank(occupied: cells.Flags, order: int) -> NDArray[np.int64]:
    if order == 1:
        return np.minimum(occupied.sum(axis=1), 1)
    levels = np.indices((3,) * order).reshape(order, -1).T
    indicators = (levels[:, :, None] == np.arange(3)).reshape(len(levels), -1).astype(float)
    patterns, which = np.unique(occupied, axis=0, return_inverse=True)
    return np.linalg.matrix_rank(patterns[:, :, None] * indicators)[which.ravel()]


@compiled
def _deviances(counts: Floats, odds: Floats, statistics: Floats) -> None:
    for table in range(len(counts)):
        half = 0.0
        for cell in range(counts.shape[2]):
            controls, cases = counts[table, 0, cell], counts[table, 1, cell]
            expected_controls = (controls + cases) / (1 + odds[table, cell])
            if controls:
                half += controls * math.log(controls / expected_controls)
            if cases:
                half += cases * math.log(cases / (expected_controls * odds[table, cell]))
        statistics[table, 0] = 2 * half if half > _NOISE else 0.0
