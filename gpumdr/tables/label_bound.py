"""A much tighter bound than `Bound.T_RATIO` for a statistic that pools labelled cells.

It costs as much as recounting ten thousand samples, so only large studies use it.
"""

from __future__ import annotations

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.tables.cells import ratio
from gpumdr.tables.main_effects import main_effects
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
    from scipy.special import stdtrit

    assert screen.pooling
    design = main_effects(round(np.log(n.shape[1]) / np.log(3)), _ADJUSTMENTS[screen.main_effect])
    terms = np.array(
        [np.bincount(own[:length], minlength=design.n_terms) for own, length in zip(*design[:2], strict=True)], float
    )
    weighted = n[:, :, None] * terms
    inverse = np.linalg.pinv(terms.T @ weighted, 1e-12, hermitian=True)
    fitted = (inverse @ (sums @ terms)[:, :, None])[:, :, 0] @ terms.T
    residuals, explained, size = sums - n * fitted, (sums * fitted).sum(axis=1), n.sum(axis=1)

    def roots(sets: Floats) -> Floats:
        """[table, set]: the length of the trait's projection on each of [table, set, cell], after the main effects."""
        totals = sets @ weighted
        variances = (sets @ n[:, :, None])[:, :, 0] - (totals @ inverse * totals).sum(axis=2)
        lengths = np.abs(sets @ residuals[:, :, None])[:, :, 0]
        return ratio(lengths, np.sqrt(np.where(variances > _LEAST_VARIANCE, variances, 0)))

    sizes, which = np.unique(size, return_inverse=True)
    critical = -stdtrit(np.maximum(sizes - 2, 1), screen.pooling.cell_alpha / 2)[which]
    least, most = (np.sqrt(np.maximum(each - explained, 0)) for each in squares)
    low = critical * (least - error) / np.sqrt(np.maximum(size - 2, 0) + critical**2)
    high = critical * (most + error) / np.sqrt(np.maximum(size - 1 - design.n_terms, 0) + critical**2)
    own, large = roots(np.eye(n.shape[1])), n >= screen.pooling.min_cell
    sure = large & (size[:, None] - n >= screen.pooling.min_cell) & (own - error > high[:, None])
    doubtful = large & ~sure & (own + error >= low[:, None])
    # Each choice of the doubtful cells is a number, with a bit for each.
    bits = np.minimum(doubtful.cumsum(axis=1) - doubtful, _MOST_IN_DOUBT)
    chosen = sure[:, None] | doubtful[:, None] & (np.arange(2**_MOST_IN_DOUBT)[:, None] >> bits[:, None] & 1 > 0)
    best = np.maximum(*(roots(1.0 * (chosen & side[:, None])).max(axis=1) for side in (residuals > 0, residuals < 0)))
    bottom = np.sqrt(np.maximum(squares[0] - ratio(sums**2, n).sum(axis=1), 0)) - error
    # If the error could turn a residual's sign, a cell might belong to either side.
    known = (doubtful.sum(axis=1) <= _MOST_IN_DOUBT) & (low > 2 * error) & (bottom > 0)
    return np.where(known, ratio(np.sqrt(np.maximum(size - 2, 0)) * (best + error), bottom) * (1 + 1e-6), np.inf)
