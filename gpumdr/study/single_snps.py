"""Each SNP's own association with the trait."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.jit import compiled, popcount
from gpumdr.study.genotypes import Genotypes

MEDIAN_CHI_SQUARE = 0.4549364231195724
"""With one degree of freedom."""


def sums_by_level(genotypes: Genotypes, vectors: Floats) -> Floats:
    """[SNP, level, vector]: the [sample, vector] values, summed over levels 0, 1, 2 and missing."""
    sums = np.zeros((genotypes.n_snps, 4, vectors.shape[1]))
    _add_carriers(genotypes.planes, np.ascontiguousarray(vectors, np.float64), sums)
    sums[:, 0] = vectors.sum(axis=0) - sums[:, 1] - sums[:, 2] - sums[:, 3]
    return sums


@compiled
def _add_carriers(planes: NDArray[np.uint64], vectors: Floats, sums: Floats) -> None:
    members = np.empty(64 * planes.shape[2], np.uint32)
    for snp in range(len(planes)):
        for level in range(1, 4):
            n_members = 0
            for word in range(planes.shape[2]):
                low, high = planes[snp, 0, word], planes[snp, 1, word]
                bits = (low if level & 1 else ~low) & (high if level & 2 else ~high)
                while bits:
                    below = bits - np.uint64(1)
                    members[n_members] = 64 * word + popcount(below & ~bits)
                    n_members += 1
                    bits &= below
            for vector in range(vectors.shape[1]):
                total = 0.0
                for member in range(n_members):
                    total += vectors[members[member], vector]
                sums[snp, level, vector] = total


def trend_chi_squares(genotypes: Genotypes, scores: Floats, binary: bool) -> Floats:
    """[SNP]: the test of the scanned trait against the dose, on the scale of chi-square(1)."""
    values = scores - scores.mean()
    sums = sums_by_level(genotypes, np.column_stack([values, values**2]))
    counts = genotypes.level_counts
    n = np.maximum(counts[:, :3].sum(axis=1), 1)
    doses, total = counts[:, 1] + 2.0 * counts[:, 2], sums[:, :3, 0].sum(axis=1)
    covariance = sums[:, 1, 0] + 2 * sums[:, 2, 0] - doses * total / n
    dose_spread = counts[:, 1] + 4 * counts[:, 2] - doses**2 / n
    trait_spread = sums[:, :3, 1].sum(axis=1) - total**2 / n
    varies = (dose_spread > 0) & (trait_spread > 1e-12 * np.sum(values**2))
    r2 = np.divide(covariance**2, dose_spread * trait_spread, out=np.zeros(len(n)), where=varies)
    if binary:
        return n * r2  # Cochran and Armitage
    # The normal deviate with the same tail as the regression's t, to second order in 1 / n.
    return -np.maximum(n - 2.5, 0) * np.log1p(-np.minimum(r2, 1 - 1e-15))


def inflation_factor(chi_squares: Floats) -> float | None:
    return round(float(np.median(chi_squares)) / MEDIAN_CHI_SQUARE, 4) if len(chi_squares) else None
