"""Greene's explicit test of epistasis, for one reported model at a time.

Shuffling each SNP's genotypes within the trait's classes keeps its main effect and destroys any interaction.
The search is not repeated, so the p-values are not corrected for it.

Greene CS et al. (2010). Enabling personal genomics with an explicit test of epistasis. Pacific Symposium on
Biocomputing, 327.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr import streams
from gpumdr.arrays import Floats
from gpumdr.tables.coding import Tables
from gpumdr.tables.statistic import Statistic

Counts = NDArray[np.int64]

_CELLS_AT_ONCE = 2**18


def explicit_test(method: Statistic, tables: Tables, n_permutations: int, seed: int) -> Floats:
    """[model]: how often a shuffle reaches the model's whole-sample statistic. NaN for single SNPs.

    `tables` are the observed ones, in any number of parts. A p-value depends on its table and the seed alone.
    """
    p_values = np.full(len(tables.counts), np.nan)
    if tables.order == 1:
        return p_values
    whole = tables.counts.sum(axis=1, keepdims=True)
    observed = method.score_whole(Tables(tables.order, whole))
    step = _CELLS_AT_ONCE // 3**tables.order
    for model, table in enumerate(whole[:, 0].astype(np.int64)):
        rng = streams.explicit_test(seed, table.ravel())
        equalled = observed[model] - 1e-9 * abs(observed[model]) - 1e-12
        reached = 0
        for start in range(0, n_permutations, step):
            shuffled = shuffled_tables(table, tables.order, min(step, n_permutations - start), rng)
            reached += np.sum(method.score_whole(Tables(tables.order, shuffled[:, None].astype(float))) >= equalled)
        p_values[model] = (reached + 1) / (n_permutations + 1)
    return p_values


def shuffled_tables(table: Counts, order: int, n_shuffles: int, rng: np.random.Generator) -> Counts:
    """[shuffle, category, cell], distributed as if each SNP were shuffled within each category of `table`."""
    by_snp = table.reshape(len(table), *(3,) * order)
    axes = set(range(1, order + 1))
    margins = [np.tile(by_snp.sum(axis=tuple(axes - {axis})), (n_shuffles, 1, 1)) for axis in sorted(axes)]
    shuffled = margins[0]
    for margin in margins[1:]:
        shuffled = _deal(shuffled, margin, rng)
    return shuffled


def _deal(cells: Counts, left: Counts, rng: np.random.Generator) -> Counts:
    """Split each cell in three, drawing one more SNP's genotypes from those `left` without replacement."""
    split = np.empty((*cells.shape, 3), np.int64)
    for cell in range(cells.shape[-1] - 1):
        size, drawn = cells[..., cell], split[..., cell, :]
        drawn[..., 0] = rng.hypergeometric(left[..., 0], left[..., 1] + left[..., 2], size)
        drawn[..., 1] = rng.hypergeometric(left[..., 1], left[..., 2], size - drawn[..., 0])
        drawn[..., 2] = size - drawn[..., 0] - drawn[..., 1]
        left = left - drawn
    split[..., -1, :] = left
    return split.reshape(*cells.shape[:-1], -1)
