"""Each family's surplus of cases in the H cells, which a table of all samples cannot give."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpumdr import simd
from gpumdr.arrays import Floats
from gpumdr.jit import compiled
from gpumdr.tables.samples import Cells, Samples

_LANES = simd.BYTES // 4


@dataclass(frozen=True, eq=False)
class FamilySums:
    """D is a family's cases in H cells less its controls in them. A family counts once in each of its subgroups."""

    cases: NDArray[np.uint32]
    """The pairs' first rows, family by family."""
    ends: NDArray[np.uint32]
    """[family]: in `cases`."""
    subgroups: NDArray[np.uint32]
    """[family]"""

    @classmethod
    def of(cls, families: NDArray[np.int64], subgroups: NDArray[np.int64]) -> FamilySums:
        """Both are [pair]."""
        units = np.unique(families * (subgroups.max() + 1) + subgroups, return_inverse=True)[1]
        # Families of one size follow each other, so that the processor foresees where each ends.
        pairs = np.lexsort((units, np.bincount(units)[units]))
        lasts = np.flatnonzero(np.diff(units[pairs], append=-1))
        return cls(*(values.astype(np.uint32) for values in (2 * pairs, lasts + 1, subgroups[pairs[lasts]])))

    def squares(self, high: NDArray[np.bool_], tested: Samples) -> tuple[Floats, Floats]:
        """The sum of D², and the number of families with calls, each [entry, set, subgroup].

        `high` is [entry, set, cell].
        """
        n_subgroups, n_sets = int(self.subgroups.max()) + 1, len(tested.sets)
        classes = tested.part[self.cases[self.ends - 1]] * np.uint32(n_subgroups) + self.subgroups
        in_set = (np.arange(tested.n_parts)[:, None] == tested.sets) != tested.others
        squares = np.empty((len(high), n_sets, n_subgroups))
        sizes = np.empty((len(high), tested.n_parts, n_subgroups))
        # One lane of a vector serves each set.
        labels, by_class = (np.zeros((rows, _LANES), np.float32) for rows in (tested.n_cells + 1, sizes[:1].size))
        _squares(tested.cells, self.cases, self.ends, classes, high, in_set, labels, by_class, squares, sizes)
        return squares, tested.by_set(sizes)


@compiled
def _squares(
    cells: Cells,
    cases: NDArray[np.uint32],
    ends: NDArray[np.uint32],
    classes: NDArray[np.uint32],
    high: NDArray[np.bool_],
    in_set: NDArray[np.bool_],
    labels: NDArray[np.float32],
    by_class: NDArray[np.float32],
    squares: Floats,
    sizes: Floats,
) -> None:
    (n_parts, n_sets), n_cells, n_subgroups = in_set.shape, high.shape[2], sizes.shape[2]
    in_high, totals, counts = simd.vectors(labels), simd.vectors(by_class), np.empty(len(by_class), np.int32)
    for entry in range(len(cells)):
        row = cells[entry]
        for first in range(0, n_sets, _LANES):
            n_lanes = min(_LANES, n_sets - first)
            for lane in range(n_lanes):
                for cell in range(n_cells):
                    labels[cell, lane] = high[entry, first + lane, cell]
            by_class[:], counts[:], place = 0, 0, np.uint64(0)
            for family in range(len(ends)):
                difference, lowest, own = simd.full(np.float32(0)), np.uint16(n_cells), classes[family]
                while place < ends[family]:
                    case = cases[place]
                    difference += in_high[row[case]] - in_high[row[case + np.uint64(1)]]
                    lowest, place = min(lowest, row[case]), place + np.uint64(1)
                totals[own] = totals[own] + difference * difference
                counts[own] += lowest < n_cells
            for subgroup in range(n_subgroups):
                for lane in range(n_lanes):
                    total = 0.0
                    for part in range(n_parts):
                        total += by_class[part * n_subgroups + subgroup, lane] * in_set[part, first + lane]
                    squares[entry, first + lane, subgroup] = total
                for part in range(n_parts):
                    sizes[entry, part, subgroup] = counts[part * n_subgroups + subgroup]
