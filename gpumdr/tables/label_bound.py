"""A much tighter bound than `Bound.T_RATIO` for a statistic that pools labelled cells."""

from __future__ import annotations

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.jit import compiled, inlined, subroutine
from gpumdr.simd import Vector, Vectors, full, magnitude, maximum, scratch, sqrt, vectors, where
from gpumdr.tables.cells import critical_t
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
from gpumdr.tables.screens import MainEffect, Screen

_MOST_IN_DOUBT = 3
_LEAST_VARIANCE = 1e-3
"""In samples. A set of cells with less lies within the main effects."""
_ADJUSTMENTS = {MainEffect.NONE: "none", MainEffect.DOSE: "additive", MainEffect.LEVELS: "codominant"}


def pooled_t(screen: Screen, n: Floats, sums: Floats, squares: tuple[Floats, float], error: float) -> Floats:
    """[table]: at least the t of the H cells and of the L cells, or infinity.

    `n` and `sums` are [table, cell], of a trait that is off by a vector of length `error` at most. `squares` has the
    least and the most that its complete cases' sum of squares can be. Where rounding leaves a cell's label in doubt,
    the cell is tried both ways.
    """
    assert screen.pooling
    design = main_effects(round(np.log(n.shape[1]) / np.log(3)), _ADJUSTMENTS[screen.main_effect])
    critical = critical_t(n.sum(axis=1), screen.pooling.cell_alpha)
    limits = to_lanes(np.column_stack(np.broadcast_arrays(critical, *squares)))
    bounds = np.empty_like(limits[:, :1])
    _bound_groups(design, to_lanes(n), to_lanes(sums), limits, screen.pooling.min_cell, float(error), bounds)
    return from_lanes(bounds, len(n))[:, 0]


@inlined
def _root(value: Vector) -> Vector:
    return sqrt(maximum(value, 0.0))


@subroutine
def _projection(
    design: CellDesign, factor: Vectors, n: Vectors, residuals: Vectors, chosen: Vectors, cells: range
) -> Vector:
    """The length of the trait's projection on a set of cells, after the main effects. `chosen` is 1 in the set."""
    totals, size, residual = scratch(np.float64, MAX_TERMS), full(0.0), full(0.0)
    clear(totals, design.n_terms)
    for cell in cells:
        size, residual = size + chosen[cell] * n[cell], residual + chosen[cell] * residuals[cell]
        add_cell(design, cell, chosen[cell] * n[cell], totals)
    variance = size - project(factor, design.n_terms, totals)
    return where(variance > _LEAST_VARIANCE, magnitude(residual) / sqrt(variance), 0.0)


@compiled
def _bound_groups(
    design: CellDesign, all_n: Floats, all_sums: Floats, limits: Floats, min_cell: int, error: float, bounds: Floats
) -> None:
    factor, coefficients = scratch(np.float64, MAX_ENTRIES), scratch(np.float64, MAX_TERMS)
    residuals, chosen = scratch(np.float64, MAX_CELLS), scratch(np.float64, MAX_CELLS)
    # [cell]: -1 if it is surely labelled, 0 if surely not, or else its number among the doubtful ones.
    states, cells = scratch(np.float64, MAX_CELLS), range(len(design.lengths))
    for group in range(len(bounds)):
        n, sums, own = vectors(all_n)[group], vectors(all_sums)[group], vectors(limits)[group]
        critical, least, most = own[0], own[1], own[2]
        factorise(design, n, factor)
        explained, size, between = solve(design, factor, sums, coefficients), full(0.0), full(0.0)
        for cell in cells:
            size, between = size + n[cell], between + sums[cell] * sums[cell] / maximum(n[cell], 1.0)
            residuals[cell], chosen[cell] = sums[cell] - n[cell] * predict(design, cell, coefficients), 1.0
        square = critical * critical
        low = critical * (_root(least - explained) - error) / sqrt(maximum(size - 2, 0.0) + square)
        high = critical * (_root(most - explained) + error) / sqrt(maximum(size - 1 - design.n_terms, 0.0) + square)
        n_doubtful = best = full(0.0)
        for cell in cells:
            length = _projection(design, factor, n, residuals, chosen, range(cell, cell + 1))
            large = n[cell] >= min_cell
            sure = large & (size - n[cell] >= min_cell) & (length - error > high)
            doubtful = where(sure, 0.0, where(large & (length + error >= low), full(1.0), 0.0))
            n_doubtful += doubtful
            states[cell] = where(sure, -1.0, doubtful * n_doubtful)
        # A choice has a bit for the side, and then one for each doubtful cell.
        for choice in range(2 << _MOST_IN_DOUBT):
            for cell in cells:
                labelled = states[cell] < 0.0
                for number in range(1, _MOST_IN_DOUBT + 1):
                    labelled = labelled | (states[cell] == number) if choice >> number & 1 else labelled
                chosen[cell] = where(labelled & (residuals[cell] * (1 - 2 * (choice & 1)) > 0.0), full(1.0), 0.0)
            best = maximum(_projection(design, factor, n, residuals, chosen, cells), best)
        bottom = _root(least - between) - error
        # If the error could turn a residual's sign, a cell might belong to either side.
        known = (n_doubtful <= _MOST_IN_DOUBT) & (low > 2 * error) & (bottom > 0.0)
        vectors(bounds)[group, 0] = where(known, _root(size - 2) * (best + error) / bottom * (1 + 1e-6), np.inf)
