"""Changes of scale that tame a trait's tails, and when they are needed."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from gpumdr.arrays import Floats

FENCE = 6.0
"""Robust standard deviations, beyond which a residual is an outlier."""
_TAIL = 0.025
_SKEWED, _HEAVY, _STANDARD_ERRORS = 0.5, 1.0, 5.0
_MUCH_TIED = 0.2


def transformed(values: Floats, transform: str, tolerance: float = 0.0) -> Floats:
    """Ranks from 1, Blom's normal scores of them, or the values without their tails.

    Values equal within the tolerance share their mean rank.
    """
    if transform == "none":
        return values
    if transform == "winsorised":
        return np.clip(values, *np.quantile(values, [_TAIL, 1 - _TAIL]))
    order, n = np.argsort(values), len(values)
    ends = np.append(np.flatnonzero(np.diff(values[order]) > tolerance) + 1, n)
    sizes = np.diff(ends, prepend=0)
    scores = ends - (sizes - 1) / 2
    if transform == "rank-normal":
        from scipy.special import ndtri

        # In order, where its branches are predictable and it is quicker.
        scores = ndtri((scores - 3 / 8) / (n + 1 / 4))
    placed = np.empty(n)
    placed[order] = scores.repeat(sizes)
    return placed


def transformed_residuals(residuals: Floats, transform: str) -> Floats:
    """Samples with equal data get residuals that differ by rounding, and must still tie."""
    return transformed(residuals, transform, 1e-12 * np.abs(residuals).mean())


def pulled_in(values: Floats, residuals_of: Callable[[Floats], Floats]) -> Floats:
    """The values, with outliers moved to the fence so that they cannot bend a fit. Each refit moves them closer."""
    current = values
    for _ in range(20):
        fitted = current - residuals_of(current)
        low, middle, high = np.quantile(values - fitted, [_TAIL, 0.5, 1 - _TAIL])
        # The longer tail sets the width, so that mere skew is left to the ranks.
        fence = FENCE * max(high - middle, middle - low) / NormalDist().inv_cdf(1 - _TAIL)
        if fence <= 1e-6 * current.std():
            break
        wild = np.abs(values - fitted - middle) > fence
        last, current = current, np.where(wild, fitted + middle + np.sign(values - fitted - middle) * fence, values)
        if np.abs(current - last).max() < 1e-3 * fence:
            break
    return current


def needed_transform(values: Floats, residuals: Floats) -> tuple[str, str]:
    """The transform that a trait's residuals call for, and their shape in words."""
    n, standard = len(values), (residuals - residuals.mean()) / max(residuals.std(), np.finfo(float).tiny)
    squares = standard * standard
    skewness, kurtosis = np.mean(squares * standard), np.mean(squares * squares) - 3
    skewed = abs(skewness) > max(_SKEWED, _STANDARD_ERRORS * np.sqrt(6 / n))
    if not skewed and kurtosis <= max(_HEAVY, _STANDARD_ERRORS * np.sqrt(24 / n)):
        return "none", ""
    # Among tied values, ranks would blow up the smallest differences in the covariates.
    tied = np.unique(values, return_counts=True)[1].max() / n
    transform = "rank-normal" if tied < _MUCH_TIED else "winsorised" if tied < 1 - 4 * _TAIL else "none"
    return transform, f"skewness {skewness:.1f}, excess kurtosis {kurtosis:.1f}"
