"""Sums of several columns over the cells of combinations, in one pass over the samples."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.jit import compiled
from gpumdr.simd import aligned_zeros, vectors
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables.counting import numbered_cells

Cells = NDArray[np.uint8]
"""[..., sample]. A sample that is left out has the number after the last cell."""

_LANES, _SAMPLES_AT_ONCE, _BYTES_AT_ONCE = 8, 2048, 2**23


@compiled
def _add(lanes: Floats, cells: Cells, sums: Floats) -> None:
    values, totals, n_samples = vectors(lanes), vectors(sums), lanes.shape[1]
    for part in range(len(lanes)):
        # All entries go through a block while it is in the cache.
        for start in range(0, n_samples, _SAMPLES_AT_ONCE):
            for entry in range(len(cells)):
                its, cell = totals[entry, part], cells[entry]
                for sample in range(start, min(start + _SAMPLES_AT_ONCE, n_samples)):
                    # Each cell has two sums, so that neighbouring samples do not wait for each other.
                    its[np.intp(cell[np.uint64(sample)]), sample & 1] += values[part, sample]


@compiled
def _tally(cell: Cells, levels: NDArray[np.uint8], counts: NDArray[np.int32]) -> None:
    for sample in range(len(levels)):
        counts[np.uint64(16 * cell[sample] + 4 * levels[sample] + (sample & 3))] += 1


def cross_counts(cell: Cells, n_cells: int, levels: NDArray[np.uint8]) -> NDArray[np.int64]:
    """[cell, level]: the samples at another SNP's levels 0, 1, 2 and missing."""
    counts = np.zeros(16 * (n_cells + 1), np.int32)
    _tally(cell, levels, counts)
    return counts.reshape(-1, 4, 4)[:n_cells].sum(axis=2)


class CellSums:
    """Of [sample, column] values."""

    def __init__(self, columns: Floats) -> None:
        self._width = columns.shape[1]
        self._lanes = aligned_zeros((-(-self._width // _LANES), len(columns), _LANES), float)
        for start, lanes in zip(range(0, self._width, _LANES), self._lanes, strict=True):
            lanes[:, : self._width - start] = columns[:, start : start + _LANES]

    def over(self, cells: Cells, n_cells: int) -> Floats:
        """[entry, cell, column] for [entry, sample] cells."""
        sums = aligned_zeros((len(cells), len(self._lanes), n_cells + 1, 2, _LANES), float)
        _add(self._lanes, np.ascontiguousarray(cells), sums)
        by_cell = (sums[:, :, :n_cells, 0] + sums[:, :, :n_cells, 1]).swapaxes(1, 2)
        return by_cell.reshape(len(cells), n_cells, len(self._lanes) * _LANES)[..., : self._width]

    def in_batches(self, genotypes: Genotypes, combinations: Combinations) -> Iterator[tuple[Cells, Floats]]:
        """The cells and the sums of a few combinations at a time."""
        n_cells = 3 ** combinations.shape[1]
        step = max(1, _BYTES_AT_ONCE // (genotypes.n_samples + 128 * len(self._lanes) * n_cells))
        for start in range(0, max(1, len(combinations)), step):
            cells = numbered_cells(genotypes, combinations[start : start + step])
            yield cells[:, : genotypes.n_samples], self.over(cells, n_cells)
