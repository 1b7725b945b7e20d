"""The samples in each cell of a prefix."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.study.genotypes import Genotypes, pack_bits


def prefix_cells(genotypes: Genotypes, prefixes: NDArray[np.int32]) -> NDArray[np.uint64]:
    """[prefix, cell, word], from [prefix, place] rows of `genotypes`. The last place varies fastest."""
    cells = np.tile(pack_bits(np.ones(genotypes.n_samples, bool)), (len(prefixes), 1, 1))
    for snps in prefixes.T:
        low, high = genotypes.planes[snps].swapaxes(0, 1)
        levels = np.stack([~(low | high), low & ~high, high & ~low], axis=1)
        cells = (cells[:, :, None] & levels[:, None]).reshape(len(prefixes), -1, cells.shape[2])
    return cells
