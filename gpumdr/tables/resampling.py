"""Resampling cases and controls. Drawing a table's counts is the same as drawing its samples, and far quicker.

Velez DR et al. (2007). Genetic Epidemiology 31:306 (over- and under-sampling).
Winham SJ, Motsinger-Reif AA (2011). Annals of Human Genetics 75:46 (the bootstrap error).
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr import streams
from gpumdr.arrays import Floats


def balancing_weights(status: NDArray[np.integer], how: str, seed: int) -> Floats:
    """[sample]: how often it is taken. Over-sampling keeps the whole smaller class, and draws the shortfall."""
    smaller, larger = sorted((np.flatnonzero(status == side) for side in (0, 1)), key=len)
    rng, shortfall = streams.balance(seed), len(larger) - len(smaller)
    changed = rng.choice(smaller, shortfall) if how == "over" else rng.choice(larger, shortfall, replace=False)
    return 1 + np.bincount(changed, minlength=len(status)).astype(float) * (1 if how == "over" else -1)


def bootstrap_tables(table: Floats, sizes: Floats, n_draws: int, seed: int) -> tuple[Floats, Floats]:
    """[draw, cell] controls and cases, drawn with replacement from one [class, cell] table that has both."""
    rng = streams.bootstrap(seed, table.astype(np.int64).ravel())
    controls, cases = (
        rng.multinomial(int(size), side / side.sum(), n_draws) for side, size in zip(table, sizes, strict=True)
    )
    return controls.astype(float), cases.astype(float)


def bootstrap_errors(tables: Floats, prevalence: float, n_draws: int, seed: int) -> Floats:
    """[model]: the mean error in samples as large as the [model, class, cell] tables, but with this share of cases."""
    errors = np.full(len(tables), np.nan)
    for model in np.flatnonzero(tables.sum(axis=2).min(axis=1)):
        n = tables[model].sum()
        n_cases = round(prevalence * n)
        controls, cases = bootstrap_tables(tables[model], np.array([n - n_cases, n_cases]), n_draws, seed)
        high = cases > prevalence * (controls + cases) + 1e-9
        errors[model] = np.where(high, controls, cases).sum() / (n * n_draws)
    return errors
