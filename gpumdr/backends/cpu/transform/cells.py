"""Complete a pair's table from its transformed cells and the single SNPs' sums."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.backends.cpu.transform.buckets import SLOTS
from gpumdr.jit import inlined, keep_loops, subroutine
from gpumdr.simd import Vector, Vectors


@inlined
def _cell(sums: Vectors, margins: Vectors, first: int, level: int, at: int, n_planes: int) -> Vector:
    if level:
        return sums[first + level - 1, at]
    left = margins[at] - sums[first, at] - sums[first + 1, at]
    return left - sums[first + 2, at] if n_planes == 3 else left


@inlined
def row(
    sums: Vectors, margins: Vectors, totals: NDArray, cell: int, level: int, slot: int, n_planes: int
) -> tuple[Vector, Vector, Vector]:
    """The three cells at one level of the anchor, in one cell of the prefix. Each SNP's level 0 is what is left."""
    one = _cell(sums, margins, n_planes * cell, level, slot, n_planes)
    two = _cell(sums, margins, n_planes * cell, level, SLOTS + slot, n_planes)
    zero = totals[np.uint64(SLOTS * level + slot)] - one - two
    if n_planes == 3:
        zero -= _cell(sums, margins, n_planes * cell, level, 2 * SLOTS + slot, n_planes)
    return zero, one, two


@subroutine
def table(sums: Vectors, margins: Vectors, totals: NDArray, slot: int, n_planes: int, cells: Vectors) -> None:
    keep_loops()
    for index in range(3 * len(totals)):
        cell, at = index // 3, 3 * index
        cells[at], cells[at + 1], cells[at + 2] = row(
            sums, margins[cell], totals[cell], cell, index % 3, slot, n_planes
        )
