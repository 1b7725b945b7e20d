"""Each family's surplus of cases in the H cells, which a table of all samples cannot give."""

from __future__ import annotations

from dataclasses import dataclass, field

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

    pairs: NDArray[np.intp]
    """Family by family, with families of one size together."""
    sizes: NDArray[np.intp]
    """[place in `pairs`]: of its family."""
    subgroups: NDArray[np.int64]
    """[place in `pairs`]"""
    _layouts: dict[bytes, tuple[NDArray[np.uint64], NDArray[np.uint64]]] = field(default_factory=dict)
    """For each way to split the samples into parts."""

    @classmethod
    def of(cls, families: NDArray[np.int64], subgroups: NDArray[np.int64]) -> FamilySums:
        """Both are [pair]."""
        units = np.unique(families * (subgroups.max() + 1) + subgroups, return_inverse=True)[1]
        sizes = np.bincount(units)[units]
        pairs = np.lexsort((units, sizes))
        return cls(pairs, sizes[pairs], subgroups[pairs])

    def _layout(self, part: NDArray[np.uint8]) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """The cases' rows, and [run; part, subgroup, size or end]. A run's families are summed in registers."""
        kinds = np.array([part[2 * self.pairs], self.subgroups, self.sizes])
        order = np.lexsort(kinds[:2])
        lasts = np.flatnonzero(np.diff(kinds[:, order], append=-1).any(axis=0))
        runs = np.column_stack([*kinds[:, order[lasts]], lasts + 1])
        return (2 * self.pairs[order]).astype(np.uint64), runs.astype(np.uint64)

    def squares(self, high: NDArray[np.bool_], tested: Samples) -> tuple[Floats, Floats]:
        """The sum of D², and the number of families with calls, each [entry, set, subgroup].

        `high` is [entry, set, cell].
        """
        n_subgroups, key = int(self.subgroups.max()) + 1, tested.part.tobytes()
        cases, runs = self._layouts.get(key) or self._layouts.setdefault(key, self._layout(tested.part))
        in_set = (np.arange(tested.n_parts)[:, None] == tested.sets) != tested.others
        squares, counts = (np.zeros((len(high), n, n_subgroups)) for n in (len(tested.sets), tested.n_parts))
        labels = simd.aligned_zeros((tested.n_cells + 1, _LANES), np.float32)
        _add_squares(tested.cells, cases, runs, high, in_set, labels, squares, counts)
        return squares, tested.by_set(counts)


@compiled
def _add_squares(
    cells: Cells,
    cases: NDArray[np.uint64],
    runs: NDArray[np.uint64],
    high: NDArray[np.bool_],
    in_set: NDArray[np.bool_],
    labels: NDArray[np.float32],
    squares: Floats,
    counts: Floats,
) -> None:
    """Each lane of a vector serves one set. `labels` is scratch, whose last row stays 0 for missing calls."""
    in_high, (_, n_sets, n_cells), one = simd.vectors(labels), high.shape, np.uint64(1)
    for entry in range(len(cells)):
        row = cells[entry]
        for first in range(0, n_sets, _LANES):
            n_lanes, place = min(_LANES, n_sets - first), np.uint64(0)
            for lane in range(n_lanes):
                for cell in range(n_cells):
                    labels[cell, lane] = high[entry, first + lane, cell]
            for run in range(len(runs)):
                part, subgroup, size, end = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
                total, n_called = simd.full(np.float32(0)), 0
                while place < end:
                    case, last = cases[place], place + size
                    difference, lowest = in_high[row[case]] - in_high[row[case + one]], row[case]
                    place += one
                    while place < last:
                        case = cases[place]
                        difference += in_high[row[case]] - in_high[row[case + one]]
                        lowest, place = min(lowest, row[case]), place + one
                    total += difference * difference
                    n_called += lowest < n_cells
                counts[entry, part, subgroup] += n_called * (first == 0)
                for lane in range(n_lanes):
                    squares[entry, first + lane, subgroup] += simd.lane(total, lane) * in_set[part, first + lane]
