"""Tables that have passed the transform kernel's first stage, and the tighter bounds that they then face."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.backends.cpu.counting import LANES
from gpumdr.backends.cpu.screens import screen_bound
from gpumdr.backends.cpu.transform.buckets import MOST_CHUNKS
from gpumdr.backends.cpu.transform.residuals import MOST_CELLS, residual_bound
from gpumdr.backends.cpu.transform.rows import Int32s
from gpumdr.backends.cpu.transform.shorts import SHORT_LANES
from gpumdr.backends.cpu.transform.terms import CHUNK
from gpumdr.jit import Constant, compiled
from gpumdr.simd import aligned_empty, minimum, vectors
from gpumdr.tables.coding import Tables
from gpumdr.tables.label_bound import pooled_t
from gpumdr.tables.screens import Screen

Float32s = NDArray[np.float32]

PAIRS_ENTRIES = CHUNK * MOST_CHUNKS * SHORT_LANES
"""Of one anchor with one vector of partners."""
_COUNTS_AT_ONCE = 2**17


class Queue(NamedTuple):
    sizes: Float32s
    """[group, cell, lane]"""
    tallies: Float32s
    squares: Float32s
    """[group, lane]"""
    entries: Int32s
    """[anchor, partner, resample, or 1 if its sums may have wrapped; table]"""

    @classmethod
    def empty(cls, n_cells: int) -> Queue:
        n_groups = 2 * PAIRS_ENTRIES // LANES
        sizes, tallies = aligned_empty((2, n_groups, n_cells, LANES), np.float32)
        return cls(sizes, tallies, np.empty((n_groups, LANES), np.float32), np.empty((4, n_groups * LANES), np.int32))

    def bounds(self, screen: Screen, length: int, error: float) -> Float32s:
        """The method's own."""
        bounds = np.empty((-(-length // LANES), LANES), np.float32)
        _fill_bounds(Constant(screen.bound), int(screen.main_effect), self, error, bounds)
        if screen.logistic and (n_cells := self.sizes.shape[1]) <= MOST_CELLS:
            _lower_to_residuals(Constant(n_cells), self, bounds)
        return bounds.ravel()[:length]

    def label_bounds(self, screen: Screen, chosen: NDArray[np.int64], weight: float, error: float) -> Floats:
        groups, lanes = np.divmod(chosen, LANES)
        sizes, tallies = (each[groups, :, lanes].astype(np.float64) for each in (self.sizes, self.tallies))
        squares = self.squares[groups, lanes].astype(np.float64), weight * (1 + 2e-4)
        return pooled_t(screen, sizes, tallies, squares, error)

    def exact_bounds(self, screen: Screen, chosen: NDArray[np.int64], prefix: Int32s, scan_order: Int32s) -> Floats:
        """A binary trait's tables are exact, so they need not be counted again to be scored."""
        assert screen.exact
        n_cells, bounds = self.sizes.shape[1], np.empty(len(chosen))
        for start in range(0, len(chosen), step := _COUNTS_AT_ONCE // (2 * n_cells)):
            some = chosen[start : start + step]
            counts, snps = np.empty((len(some), 1, 2, n_cells)), np.append(prefix, [0, 0])
            _in_file_order(self, some, snps, scan_order, np.empty(n_cells, np.uint32), counts)
            bounds[start : start + step] = screen.exact(Tables(len(snps), counts))
        return bounds


@compiled
def _fill_bounds(kind: int, main_effect: int, queue: Queue, error: float, bounds: Float32s) -> None:
    for group in range(len(bounds)):
        sizes, tallies, n_cells = vectors(queue.sizes)[group], vectors(queue.tallies)[group], queue.sizes.shape[1]
        squares = vectors(queue.squares)[group]
        vectors(bounds)[group] = screen_bound(kind, main_effect, sizes, tallies, n_cells, squares, error, -np.inf)


@compiled
def _lower_to_residuals(n_cells: int, queue: Queue, bounds: Float32s) -> None:
    for group in range(len(bounds)):
        bound = residual_bound(vectors(queue.sizes)[group], vectors(queue.tallies)[group], n_cells)
        vectors(bounds)[group] = minimum(bound, vectors(bounds)[group])


@compiled
def _in_file_order(
    queue: Queue, chosen: NDArray, snps: NDArray, scan_order: Int32s, places: NDArray[np.uint32], counts: Floats
) -> None:
    """A statistic's last bits depend on the order of its cells."""
    for index, table in enumerate(chosen):
        snps[-2], snps[-1] = scan_order[queue.entries[0, table]], scan_order[queue.entries[1, table]]
        places[0], n_cells = 0, 1
        for place in range(len(snps) - 1, -1, -1):
            stride = 1
            for other in snps:
                stride *= 3 if other > snps[place] else 1
            for cell in range(2 * n_cells):
                places[n_cells + cell] = places[cell] + stride
            n_cells *= 3
        group, lane = np.uint64(table // LANES), np.uint64(table % LANES)
        for cell in range(n_cells):
            counts[index, 0, 1, places[cell]] = cases = np.rint(queue.tallies[group, cell, lane])
            counts[index, 0, 0, places[cell]] = queue.sizes[group, cell, lane] - cases
