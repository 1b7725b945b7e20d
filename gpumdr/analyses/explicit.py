"""Greene's explicit test of epistasis, over the whole search or for one reported model at a time.

Shuffling each SNP's genotypes within the trait's classes keeps its main effect and destroys any interaction.
`--correction explicit` repeats the scan on each shuffle. `--explicit-test` does not, and so is not corrected for it.

Greene CS et al. (2010). Enabling personal genomics with an explicit test of epistasis. Pacific Symposium on
Biocomputing, 327.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpumdr import streams
from gpumdr.analyses.maxt import MaxT
from gpumdr.arrays import Floats
from gpumdr.nulls.permutations import Permutations
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables.coding import Tables
from gpumdr.tables.statistic import Statistic

Counts = NDArray[np.int64]

_CELLS_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class ShuffledSnps:
    """A job's stand-ins: its genotypes, with each SNP shuffled on its own within classes of samples."""

    genotypes: Genotypes
    classes: NDArray[np.int64]
    seed: int

    def __call__(self, permutation: int) -> Genotypes:
        genotypes, seed = (
            self.genotypes,
            int(streams.genotype_shuffle(self.seed, permutation).bit_generator.random_raw()),
        )
        members, ends = np.argsort(self.classes, kind="stable"), np.bincount(self.classes).cumsum()
        by_snp = Permutations(genotypes.n_snps, seed, members, ends)
        planes, step = np.empty_like(genotypes.planes), max(1, _CELLS_AT_ONCE // genotypes.n_samples)
        for start in range(0, genotypes.n_snps, step):
            rows = slice(start, start + step)
            levels = [row.take(by_snp[snp]) for snp, row in enumerate(genotypes.levels(rows), start)]
            planes[rows] = Genotypes.from_doses(np.array(levels)).planes
        return Genotypes(planes, genotypes.flipped, genotypes.n_samples)


class Explicit(MaxT):
    """MaxT, in a job whose stand-ins are `ShuffledSnps`."""

    def cautions(self) -> list[str]:
        return ["The shuffles of --correction explicit allow for main effects, but not for linkage between SNPs."]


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
