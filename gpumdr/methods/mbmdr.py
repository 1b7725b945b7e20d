"""Model-based MDR (Calle et al. 2008; Cattaert et al. 2011; Van Lishout et al. 2013).

Each cell is tested against the rest, adjusted for main effects, and labelled H, L or O. The statistic is the
larger of two tests: all H cells against the rest, and all L cells against the rest.
"""

from __future__ import annotations

from statistics import NormalDist
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from gpumdr.arrays import NOISE, Floats
from gpumdr.jit import compiled, inlined
from gpumdr.simd import Vector, Vectors, full, maximum, minimum, scratch, vectors, where
from gpumdr.tables import cells, logistic
from gpumdr.tables.coding import Tables
from gpumdr.tables.main_effects import (
    MAX_CELLS,
    MAX_ENTRIES,
    MAX_TERMS,
    CellDesign,
    add_cell,
    clear,
    factorise,
    from_lanes,
    main_effects,
    predict,
    project,
    solve,
    to_lanes,
)
from gpumdr.tables.screens import Bound, MainEffect, Pooling, Screen
from gpumdr.tables.statistic import Claim, Description, Statistic, Tested

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study


class MBMDR(Statistic):
    title = "MB-MDR"
    citation = "Van Lishout et al. 2013, BMC Bioinformatics 14:138"
    traits = ("binary", "continuous")
    defaults: ClassVar[dict[str, object]] = {
        "adjust": "codominant",
        "min_cell": 10,
        "cell_alpha": 0.1,
        "contrast": "rest",
    }
    gamma_tail = True

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        assert options.adjust and options.min_cell and options.cell_alpha
        self.adjust, self.min_cell, self.cell_alpha = options.adjust, options.min_cell, options.cell_alpha
        self.high_low = options.contrast == "high-low"
        self.binary = null.kind == "binary"
        self.scale = null.scale(study)
        self.coding = cells.case_control_coding(null.scores) if self.binary else cells.continuous_coding(null.scores)

    def score(self, tables: Tables) -> Floats:
        return from_lanes(self._evaluate(tables)[0], len(tables.counts))

    def describe(self, tables: Tables) -> Description:
        signs = from_lanes(self._evaluate(tables)[1], len(tables.counts))
        return Description(np.array(["L", "O", "H"])[signs.astype(int) + 1])

    def screen(self, order: int) -> Screen:
        if self.binary:
            return Screen(Bound.PEARSON, logistic=self._adjustment(order) == "codominant")
        main_effect = {"codominant": MainEffect.LEVELS, "additive": MainEffect.DOSE, "none": MainEffect.NONE}[
            self._adjustment(order)
        ]
        return Screen(Bound.T_RATIO, main_effect, None if self.high_low else Pooling(self.min_cell, self.cell_alpha))

    def to_bound(self, statistics: Floats) -> Floats:
        return statistics if self.binary else np.sqrt(np.maximum(statistics, 0))

    def claim(self, order: int) -> Claim:
        if self._adjustment(order) == "none":
            return Claim(tested=Tested.HIGH_OR_LOW_CELLS)
        hypothesis = f"no interaction on the {self.scale} scale beyond the SNPs' {self.adjust} main effects"
        return Claim(hypothesis, True, Tested.ALL_CELLS if self.high_low else Tested.HIGH_OR_LOW_CELLS)

    def _adjustment(self, order: int) -> str:
        return self.adjust if order > 1 else "none"

    def _evaluate(self, tables: Tables) -> tuple[Floats, Floats]:
        """The statistics and the cells' signs, in lanes."""
        design = main_effects(tables.order, self._adjustment(tables.order))
        counts = [to_lanes(tables.counts[:, 0, category]) for category in range(self.coding.n_categories)]
        statistics, signs = np.empty_like(counts[0][:, :1]), np.empty_like(counts[0])
        if tables.sums is None or tables.squares is None:
            critical = NormalDist().inv_cdf(self.cell_alpha / 2) ** 2
            _binary(design, counts[0], counts[1], self.min_cell, critical, self.high_low, statistics, signs)
        else:
            criticals = to_lanes(cells.critical_t(tables.counts.sum(axis=(1, 2, 3)), self.cell_alpha)[:, None] ** 2)
            sums, squares = to_lanes(tables.sums[:, 0, 0]), to_lanes(tables.squares[:, 0])
            _continuous(design, counts[0], sums, squares, self.min_cell, criticals, self.high_low, statistics, signs)
        return statistics, signs


@inlined
def _score_test(design: CellDesign, factor: Vectors, residual: Vector, weight: Vector, totals: Vectors) -> Vector:
    """u²/v for a set z of cells, given z'r, z'Wz and X'Wz. It is 0 where main effects already span the set."""
    variance = weight - project(factor, design.n_terms, totals)
    return where(variance > weight * 1e-9 + 1e-10, residual * residual / variance, 0.0)


@inlined
def _high_against_low(
    design: CellDesign, factor: Vectors, weights: Vectors, residuals: Vectors, signs: Vectors
) -> Vector:
    """u²/v of the difference between the mean residuals of H and of L. It is 0 if either is empty."""
    totals = scratch(np.float64, MAX_TERMS)
    high = low = residual = weight = full(0.0)
    for cell in range(len(design.lengths)):
        high += where(signs[cell] > 0.0, weights[cell], 0.0)
        low += where(signs[cell] < 0.0, weights[cell], 0.0)
    clear(totals, design.n_terms)
    for cell in range(len(design.lengths)):
        z = signs[cell] * where(signs[cell] > 0.0, low, high) / maximum(high + low, 1e-300)
        residual += z * residuals[cell]
        weight += z * z * weights[cell]
        add_cell(design, cell, z * weights[cell], totals)
    return _score_test(design, factor, residual, weight, totals)


@inlined
def _label_and_pool(
    design: CellDesign,
    factor: Vectors,
    sizes: Vectors,
    weights: Vectors,
    residuals: Vectors,
    min_cell: int,
    critical: Vector,
    high_low: bool,
    signs: Vectors,
) -> Vector:
    """Label the cells whose u²/v reaches `critical`, and return the larger u²/v of the H set and the L set."""
    n_cells, totals = len(design.lengths), scratch(np.float64, MAX_TERMS)
    size = full(0.0)
    for cell in range(n_cells):
        size += sizes[cell]
    for cell in range(n_cells):
        clear(totals, design.n_terms)
        add_cell(design, cell, weights[cell], totals)
        test = _score_test(design, factor, residuals[cell], weights[cell], totals)
        smallest = minimum(sizes[cell], size - sizes[cell]) if design.n_terms == 1 else sizes[cell]
        labelled = (smallest >= min_cell) & (test >= critical) & (test > 0.0)
        signs[cell] = where(labelled, where(residuals[cell] > 0.0, full(1.0), -1.0), 0.0)
    if high_low:
        return _high_against_low(design, factor, weights, residuals, signs)
    best = full(0.0)
    for sign in (1.0, -1.0):
        clear(totals, design.n_terms)
        residual = weight = full(0.0)
        for cell in range(n_cells):
            inside = signs[cell] * sign > 0.0
            residual += where(inside, residuals[cell], 0.0)
            weight += where(inside, weights[cell], 0.0)
            add_cell(design, cell, where(inside, weights[cell], 0.0), totals)
        best = maximum(_score_test(design, factor, residual, weight, totals), best)
    return best


@inlined
def _pearson(sizes: Vectors, cases: Vectors, n_cells: int) -> Vector:
    size = all_cases = between = full(0.0)
    for cell in range(n_cells):
        size += sizes[cell]
        all_cases += cases[cell]
    for cell in range(n_cells):
        excess = cases[cell] * size - sizes[cell] * all_cases
        between += excess * excess / maximum(sizes[cell], 1.0)
    return between / maximum(all_cases * (size - all_cases), 1.0)


@compiled
def _binary(
    design: CellDesign,
    all_controls: Floats,
    all_cases: Floats,
    min_cell: int,
    critical: float,
    high_low: bool,
    statistics: Floats,
    signs: Floats,
) -> None:
    n_cells, factor = len(design.lengths), scratch(np.float64, MAX_ENTRIES)
    sizes, odds = scratch(np.float64, MAX_CELLS), scratch(np.float64, MAX_CELLS)
    weights, residuals = scratch(np.float64, MAX_CELLS), scratch(np.float64, MAX_CELLS)
    for group in range(len(statistics)):
        controls, cases = vectors(all_controls)[group], vectors(all_cases)[group]
        for cell in range(n_cells):
            sizes[cell] = controls[cell] + cases[cell]
        logistic.fit(design, controls, cases, odds, weights, residuals, factor)
        best = _label_and_pool(
            design, factor, sizes, weights, residuals, min_cell, full(critical), high_low, vectors(signs)[group]
        )
        # The score test can overshoot on sparse cells. The cap is what makes the Pearson screen exact.
        vectors(statistics)[group, 0] = minimum(best, _pearson(sizes, cases, n_cells))


@compiled
def _continuous(
    design: CellDesign,
    all_sizes: Floats,
    all_sums: Floats,
    all_squares: Floats,
    min_cell: int,
    criticals: Floats,
    high_low: bool,
    statistics: Floats,
    signs: Floats,
) -> None:
    factor, coefficients = scratch(np.float64, MAX_ENTRIES), scratch(np.float64, MAX_TERMS)
    residuals = scratch(np.float64, MAX_CELLS)
    for group in range(len(statistics)):
        sizes, sums = vectors(all_sizes)[group], vectors(all_sums)[group]
        squares, critical = vectors(all_squares)[group, 0], vectors(criticals)[group, 0]
        freedom = -1.0 - factorise(design, sizes, factor)
        unexplained = squares - solve(design, factor, sums, coefficients)
        for cell in range(len(design.lengths)):
            freedom += sizes[cell]
            residuals[cell] = sums[cell] - sizes[cell] * predict(design, cell, coefficients)
        # F = freedom d / (unexplained - d) rises with d, so its critical value is one for d.
        testable = (freedom > 0.0) & (unexplained > squares * NOISE)
        needed = where(testable, critical * unexplained / (freedom + critical), np.inf)
        best = _label_and_pool(
            design, factor, sizes, sizes, residuals, min_cell, needed, high_low, vectors(signs)[group]
        )
        # A perfect fit leaves nothing to divide by, but must rank first and print as a number.
        ratio = freedom * best / maximum(unexplained - best, squares * NOISE)
        vectors(statistics)[group, 0] = where(testable, ratio, 0.0)
