"""What Σ sum² / size must reach for a table to pass the first stage, whatever the method's own bound."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu.screens import log
from gpumdr.backends.cpu.transform.buckets import (
    MOST_CHUNKS,
)
from gpumdr.backends.cpu.transform.grid import Grid
from gpumdr.backends.cpu.transform.queue import Float32s
from gpumdr.backends.cpu.transform.rows import Int32s
from gpumdr.backends.cpu.transform.terms import CHUNK
from gpumdr.backends.spectra import Spectra
from gpumdr.jit import keep_loops, subroutine
from gpumdr.simd import (
    Vector,
    Vectors,
    maximum,
    minimum,
    sqrt,
    to_float32,
    where,
)
from gpumdr.tables.screens import Bound, Screen

_CERTAIN = 1e30
"""The first stage's bound where it has none."""


class Limits(NamedTuple):
    kind: int
    weight: float
    """All the samples'. See `Spectra.weights`."""
    error: float
    """The most by which rounding lowers the root of Σ sum² / size that is needed."""
    balance: float
    """Any positive b will do, since (x + error)² <= (1 + b) x² + (1 + 1 / b) error²."""
    centre: float
    step: float
    """A tally is (sum + size * centre) * step."""
    needed: Float32s
    """[bucket of a chunk, chunk]: of the first stage. Infinite where the tile has no such resample."""
    resamples: Int32s
    lowest: Float32s
    """[bucket of a chunk]: of `needed`."""
    highest: float
    """Of those that are finite."""
    total: float
    """Of the trait, in steps."""
    total_size: float
    """The same without signs."""


def rounding_error(screen: Screen, grid: Grid) -> float:
    """float32 adds errors in proportion to the whole trait's norm."""
    return grid.error_norm + 1e-6 * math.sqrt(np.square(grid.values).sum()) if screen.bound == Bound.T_RATIO else 0.0


def limits_of(
    screen: Screen, spectra: Spectra, grid: Grid, resamples: range, thresholds: NDArray[np.float32], sieves: bool
) -> Limits:
    weight, n_samples, needed = float(spectra.weights.sum()), len(grid.values), thresholds.astype(np.float64)
    # Bounds on counts need the counts themselves. The t ratio takes the trait in any unit.
    error, balance, centre, step = 0.0, 1.0, grid.centre, grid.step
    if screen.bound == Bound.T_RATIO:
        # The share of the sum of squares that the cells must explain.
        squares = np.square(np.clip(needed, 0, 1e30))
        needed = squares / (squares + max(1, n_samples - 2))
        # float32 adds errors in proportion to the sum of squares too.
        centre, step, weight = 0.0, 1.0, float(np.square(grid.values).sum()) * (1 - 1e-4)
        error = rounding_error(screen, grid) * (1 + math.sqrt(needed.max()))
        balance = 1e-3 + error / (6 * math.sqrt(weight / n_samples) or 1.0)
    elif screen.bound == Bound.ACCURACY:
        needed = np.square(4 * np.maximum(needed - 0.5, 0))
    needed = np.clip(needed, -1e20, 1e20)
    if sieves:
        # The highest sets how large a table can be and not pass, so a few must not set it for all.
        needed = np.minimum(needed, np.sort(needed)[len(needed) * 9 // 10])
    chunks, buckets = np.divmod(spectra.outputs[resamples.start : resamples.stop], CHUNK)
    by_output, numbers = np.full((CHUNK, MOST_CHUNKS), np.inf, np.float32), np.zeros((CHUNK, MOST_CHUNKS), np.int32)
    by_output[buckets, chunks], numbers[buckets, chunks] = needed, resamples
    highest = float(by_output[buckets, chunks].max())
    return Limits(
        int(screen.bound),
        weight,
        error,
        balance,
        float(centre),
        float(step),
        by_output,
        numbers,
        by_output.min(axis=1),
        highest,
        float(grid.values.sum()),
        float(np.abs(grid.values).sum()),
    )


@subroutine
def line(limits: Limits, sizes: Vectors, n_cells: int, lost: Vector) -> tuple[Vector, Vector]:
    """The offset and the slope with which Σ sum² / size reaches `needed` wherever the statistic reaches its floor."""
    keep_loops()
    kind, left = limits.kind, limits.weight - lost
    if kind == Bound.T_RATIO.value:
        offset = (1 + 1 / limits.balance) * limits.error**2 / left
        return where(left > 0.0, offset, _CERTAIN), where(left > 0.0, (1 + limits.balance) / left, 0.0)
    size = to_float32(sizes[0])
    for cell in range(1, n_cells):
        size += to_float32(sizes[cell])
    # The smaller category's share is at least this, whichever samples lack a call.
    share = minimum(left, size - limits.weight) / maximum(size, 1.0)
    variance, offset = share * (1.0 - share), lost * 0.0
    if kind == Bound.PEARSON.value:
        slope = 1.0 / variance
    elif kind == Bound.ACCURACY.value:
        slope = 1.0 / (size * variance * variance)
    else:
        # As in `screens._gain_limit`.
        slope = (2.0 if kind == Bound.DEVIANCE.value else 1.0) / (share * sqrt(1.0 - share))
    if kind == Bound.K2.value:
        # A binomial's chance at its own mean is at least 1 / sqrt(2 n), and at most 1 / sqrt(2 pi n variance).
        offset = 0.01 + 0.5 * log((size + 1.0) * (size + 1.0) / (2 * math.pi * size * variance))
        for cell in range(n_cells):
            offset -= 0.5 * log(0.5 * maximum(to_float32(sizes[cell]), 1.0) + 0.5)
    return where(share > 0.0, offset, _CERTAIN), where(share > 0.0, slope * limits.step**2, 0.0)
