"""Thin SNPs in linkage disequilibrium, as PLINK 1.9's `--indep-pairwise 50 5 R` does."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.jit import compiled, popcount
from gpumdr.study.genotypes import MISSING, Genotypes

WINDOW, STEP = 50, 5
_ROUNDING = 1e-12

Planes = NDArray[np.uint64]
Counts = NDArray[np.int64]


@compiled
def _lost_to(planes: Planes, snp: int, other: int) -> tuple[int, int, int]:
    """The SNP's calls at levels 1, 2 and `MISSING` among the samples that the other one lacks."""
    ones = twos = missing = 0
    for word in range(planes.shape[2]):
        lacking = planes[other, 0, word] & planes[other, 1, word]
        low, high = planes[snp, 0, word] & lacking, planes[snp, 1, word] & lacking
        ones += popcount(low & ~high)
        twos += popcount(high & ~low)
        missing += popcount(low & high)
    return ones, twos, missing


@compiled
def _r2(planes: Planes, counts: Counts, a: int, b: int) -> float:
    """The squared correlation of levels over the samples with both calls."""
    product = 0
    for word in range(planes.shape[2]):
        one_a, two_a = planes[a, 0, word] & ~planes[a, 1, word], planes[a, 1, word] & ~planes[a, 0, word]
        one_b, two_b = planes[b, 0, word] & ~planes[b, 1, word], planes[b, 1, word] & ~planes[b, 0, word]
        product += popcount(one_a & one_b) + 2 * popcount((one_a & two_b) | (two_a & one_b))
        product += 4 * popcount(two_a & two_b)
    lost_a = _lost_to(planes, a, b) if counts[b, MISSING] else (0, 0, 0)
    lost_b = _lost_to(planes, b, a) if counts[a, MISSING] else (0, 0, 0)
    n = counts[a, 0] + counts[a, 1] + counts[a, 2] - counts[b, MISSING] + lost_a[2]
    ones_a, twos_a = counts[a, 1] - lost_a[0], counts[a, 2] - lost_a[1]
    ones_b, twos_b = counts[b, 1] - lost_b[0], counts[b, 2] - lost_b[1]
    sum_a, sum_b = ones_a + 2 * twos_a, ones_b + 2 * twos_b
    variances = float(n * (ones_a + 4 * twos_a) - sum_a**2) * float(n * (ones_b + 4 * twos_b) - sum_b**2)
    return float(n * product - sum_a * sum_b) ** 2 / variances if variances > 0 else 0.0


@compiled
def _thin(planes: Planes, counts: Counts, snps: Counts, worth: NDArray[np.float64], limit: float) -> NDArray:
    """[snp]: survives. Of two SNPs above the limit the one of less worth goes, or the later of equals.

    In a window, the SNPs take turns to look for a partner to the right, until none finds one.
    """
    kept = np.ones(len(snps), np.bool_)
    next_partner = np.arange(1, len(snps) + 1)
    for start in range(0, len(snps), STEP):
        stop, changed = min(start + WINDOW, len(snps)), True
        while changed:
            changed = False
            for first in range(start, stop):
                while kept[first] and next_partner[first] < stop:
                    second = next_partner[first]
                    next_partner[first] += 1
                    loser = first if worth[first] < worth[second] * (1 - _ROUNDING) else second
                    if not kept[second] or np.isinf(worth[loser]):
                        continue
                    if _r2(planes, counts, snps[first], snps[second]) > limit * (1 + _ROUNDING):
                        kept[loser], changed = False, True
                        break
    return kept


def prune(genotypes: Genotypes, snps: pd.DataFrame, protected: NDArray[np.bool_], limit: float) -> NDArray:
    """[SNP]: is kept. Windows run along each chromosome by position, and prefer the commoner SNP."""
    counts = genotypes.level_counts
    worth = np.where(protected, np.inf, genotypes.minor_frequencies)
    chromosomes = pd.factorize(snps["chr"])[0]
    order = np.lexsort((snps["pos"].to_numpy(), chromosomes))
    kept = np.empty(len(order), bool)
    for rows in np.split(order, np.flatnonzero(np.diff(chromosomes[order])) + 1):
        kept[rows] = _thin(genotypes.planes, counts, rows, worth[rows], limit)
    return kept
