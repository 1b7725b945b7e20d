"""A first guess at the SNPs that matter, from each one's own association with the trait.

A statistic that adjusts for main effects gives a search no slope to climb, so the searches start from here.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.analyses.search.archive import Archive, best_of
from gpumdr.arrays import Combinations, Floats
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables.coding import Coding
from gpumdr.tables.counting import observed_tables


def by_rank(merits: Floats, steepness: float = 1.0) -> Floats:
    """Shares that fall as a power of the rank, whatever the scale or sign of the merits."""
    shares = np.empty(len(merits))
    shares[np.argsort(-merits, kind="stable")] = np.arange(1.0, len(merits) + 1) ** -steepness
    return shares / shares.sum()


def best_rows(archive: Archive, rows: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    return rows[best_of(archive.statistics[rows], count)]


def draw(shares: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.int32]:
    """Independent draws of an index, by counting and shuffling, which beats a search for each."""
    counts = rng.multinomial(np.prod(shape), shares / shares.sum())
    return rng.permutation(np.repeat(np.arange(len(shares), dtype=np.int32), counts)).reshape(shape)


def main_effect_shares(genotypes: Genotypes, values: Floats) -> Floats:
    """[SNP]: shares by the rank of the trait's sum of squares between the SNP's three genotypes."""
    snps: Combinations = np.arange(genotypes.n_snps, dtype=np.int32)[:, None]
    coding = Coding(np.zeros(len(values), np.int8), 1, values - values.mean())
    tables = observed_tables(genotypes, coding, snps)
    assert tables.sums is not None
    counts, sums = tables.counts[:, 0, 0], tables.sums[:, 0, 0]
    between = (sums**2 / counts.clip(1)).sum(axis=1) - sums.sum(axis=1) ** 2 / counts.sum(axis=1).clip(1)
    return by_rank(between, 1.25)
