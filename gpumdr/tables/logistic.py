"""The logistic fit of main effects to a table's cells."""

from __future__ import annotations

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.jit import compiled, inlined
from gpumdr.simd import Vector, Vectors, full, magnitude, mask_bits, maximum, minimum, scratch, vectors, where
from gpumdr.tables.main_effects import (
    MAX_CELLS,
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

_LONGEST_STEP = 1.5
"""In any cell's log odds. Below 1.79 a Newton step cannot lower a logistic likelihood, even on a separated table."""
_CONVERGED = 1e-13
"""The last step is the first whose decrement is below this."""
_MAX_STEPS = 200


def fitted_odds(controls: Floats, cases: Floats, order: int) -> Floats:
    """[table, cell]: the odds of being a case under codominant main effects. They are finite and positive."""
    lanes = to_lanes(controls), to_lanes(cases)
    odds = np.empty_like(lanes[0])
    _fit_groups(main_effects(order), *lanes, odds)
    return from_lanes(odds, len(cases))


@compiled
def _fit_groups(design: CellDesign, controls: Floats, cases: Floats, odds: Floats) -> None:
    weights, residuals = scratch(np.float64, MAX_CELLS), scratch(np.float64, MAX_CELLS)
    factor = scratch(np.float64, MAX_ENTRIES)
    for group in range(len(cases)):
        fit(
            design,
            vectors(controls)[group],
            vectors(cases)[group],
            vectors(odds)[group],
            weights,
            residuals,
            factor,
        )


@inlined
def _exponential(step: Vector) -> Vector:
    """Close to exp for a limited step, and exact to fourth order at 0, so the fit converges to the same point."""
    half, square = step * (1 / 8), step * step * (1 / 192)
    root = (1.0 + half + square) / (1.0 - half + square)
    root *= root
    return root * root


@inlined
def fit(
    design: CellDesign,
    controls: Vectors,
    cases: Vectors,
    odds: Vectors,
    weights: Vectors,
    residuals: Vectors,
    factor: Vectors,
) -> None:
    """Fill the last four arguments. A table that has converged stands still while the others go on."""
    n_cells = len(design.lengths)
    step = scratch(np.float64, MAX_TERMS)
    all_controls = all_cases = full(0.0)
    for cell in range(n_cells):
        all_controls += controls[cell]
        all_cases += cases[cell]
    for cell in range(n_cells):
        odds[cell] = maximum(all_cases, 1e-30) / maximum(all_controls, 1e-30)
    moving = minimum(all_cases, all_controls) > 0.0
    for steps_taken in range(_MAX_STEPS + 1):
        for cell in range(n_cells):
            control_share = 1.0 / (1.0 + odds[cell])
            case_share = odds[cell] * control_share
            weights[cell] = (controls[cell] + cases[cell]) * case_share * control_share
            residuals[cell] = cases[cell] * control_share - controls[cell] * case_share
        factorise(design, weights, factor)
        if not mask_bits(moving) or steps_taken == _MAX_STEPS:
            return
        decrement = solve(design, factor, residuals, step)
        longest = full(_LONGEST_STEP)
        for cell in range(n_cells):
            longest = maximum(magnitude(predict(design, cell, step)), longest)
        scale = where(moving, _LONGEST_STEP / longest, 0.0)
        for term in range(design.n_terms):
            step[term] = _exponential(step[term] * scale)
        for cell in range(n_cells):
            for index in range(design.lengths[cell]):
                odds[cell] *= step[design.terms[cell, index]]
        moving = moving & (decrement > _CONVERGED)
