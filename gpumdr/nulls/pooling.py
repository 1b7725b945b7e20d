"""The passes over the samples that pool them into distinct rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.jit import compiled

Numbers = NDArray[np.uint32]


@compiled
def _refine(row: Numbers, n_rows: int, codes: NDArray[np.uint8], n_codes: int) -> int:
    """Split the rows by the codes, and count the new ones. The row past the last stays whole, and past the last."""
    numbers = np.zeros((n_rows + 1) * n_codes, np.uint32)
    for sample in range(len(row)):
        row[sample] = row[sample] * n_codes + codes[sample]
        numbers[row[sample]] = 1
    found = 0
    for key in range(len(numbers)):
        numbers[key], found = found, found + numbers[key] * (key < n_rows * n_codes)
    for sample in range(len(row)):
        row[sample] = numbers[row[sample]]
    return found


@compiled
def _count(row: Numbers, counts: Floats, members: NDArray[np.intp]) -> None:
    for sample in range(len(row)):
        counts[row[sample]] += 1
        members[row[sample]] = sample


@compiled
def _sum(row: Numbers, values: Floats, sums: Floats, squares: Floats) -> None:
    for sample in range(len(row)):
        sums[row[sample]] += values[sample]
        squares[row[sample]] += values[sample] * values[sample]


@compiled
def add_exposures(
    row: Numbers,
    period: NDArray[np.uint8],
    lived: Floats,
    event: NDArray[np.bool_],
    lengths: Floats,
    exposures: Floats,
    events: Floats,
    deaths: Floats,
) -> None:
    """Fills [row, period] times at risk, and the events of each row and of each period."""
    leaving = np.zeros(exposures.shape, np.int32)
    for sample in range(len(row)):
        if row[sample] < len(events):
            leaving[row[sample], period[sample]] += 1
            exposures[row[sample], period[sample]] += lived[sample]
            events[row[sample]] += event[sample]
            deaths[period[sample]] += event[sample]
    for its in range(len(events)):
        staying = 0
        for earlier in range(len(lengths) - 1, -1, -1):
            exposures[its, earlier] += staying * lengths[earlier]
            staying += leaving[its, earlier]


@dataclass(frozen=True, eq=False)
class Rows:
    row: Numbers
    """[sample]: past the last for a sample that is left out."""
    counts: Floats
    members: NDArray[np.intp]
    """[row]: one of its samples."""

    @classmethod
    def of(cls, classes: NDArray[np.uint8], n_classes: int, codings: Iterable[tuple[NDArray[np.uint8], int]]) -> Rows:
        """Samples share a row if they agree in their class and in each coding, which comes with its size."""
        row, n_rows = classes.astype(np.uint32), n_classes
        for codes, n_codes in codings:
            n_rows = _refine(row, n_rows, codes, n_codes)
        counts, members = np.zeros(n_rows + 1), np.zeros(n_rows + 1, np.intp)
        _count(row, counts, members)
        return cls(row, counts[:-1], members[:-1])

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def roots(self) -> Floats:
        return np.sqrt(self.counts)

    def _moments(self, values: Floats) -> Floats:
        moments = np.zeros((2, len(self) + 1))
        _sum(self.row, values, *moments)
        return moments[:, :-1]

    def sums(self, values: Floats) -> Floats:
        return self._moments(values)[0]

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """Each row's mean times the root of its count, and its squares about that mean."""
        sums, squares = self._moments(values)
        return sums / self.roots, np.maximum(squares - sums**2 / self.counts, 0)
