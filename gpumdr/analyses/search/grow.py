"""SNPRuler's search (Wan et al. 2010): scan all pairs, extend the best by every SNP, and repeat."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations
from gpumdr.jit import compiled

KEPT = 8000


def count_extensions(parents: Combinations, n_snps: int) -> int:
    """The distinct sets that hold a parent and one more SNP. Two parents share one if they differ in one SNP."""
    order = parents.shape[1]
    rests = np.stack([np.delete(parents, place, axis=1) for place in range(order)], axis=1).reshape(-1, order - 1)
    ranked = np.lexsort(rests.T)
    earlier = np.full(len(rests), -1)
    earlier[ranked[1:]] = np.where((rests[ranked[1:]] == rests[ranked[:-1]]).all(axis=1), ranked[:-1], -1)
    return len(parents) * (n_snps - order) - _count_repeats(parents.ravel(), earlier, order, n_snps)


@compiled
def _count_repeats(snps: NDArray[np.int32], earlier: NDArray[np.int64], order: int, n_snps: int) -> int:
    """For each SNP of each parent, `earlier` leads to the SNP that takes its place in the last such parent before."""
    n_repeats, added_to = 0, np.full(n_snps, -1)
    for index in range(len(snps)):
        other, parent = earlier[index], index // order
        while other >= 0:
            n_repeats += added_to[snps[other]] != parent
            added_to[snps[other]], other = parent, earlier[other]
    return n_repeats
