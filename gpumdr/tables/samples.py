"""Each sample's cell, for the statistics that a table of three levels a SNP cannot hold."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.jit import compiled
from gpumdr.simd import BYTES, aligned_empty, aligned_zeros, vectors
from gpumdr.study.genotypes import MISSING
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.counting import same_as_last

if TYPE_CHECKING:
    import pandas as pd

    from gpumdr.nulls.permutations import Permutations
    from gpumdr.study.genotypes import Genotypes

_LANES = BYTES // 8
"""Columns of values that are added at once."""

Cells = NDArray[np.uint16]
Holders = NDArray[np.uint32]
"""[resample, sample]: who has this sample's trait."""
Permuted = tuple[Holders, NDArray[np.int32]]
"""With each entry's resample."""


class Layout(NamedTuple):
    """How calls make cells. Level 3 is always a missing call, so a factor's fourth value is level 4."""

    n_levels: int
    keeps_missing: bool
    """Otherwise a missing call puts its sample past the last cell."""
    rows: NDArray[np.int32]
    """Of the genotypes, for the factors of more than three levels."""
    levels: NDArray[np.uint8]
    """[factor, sample]"""

    @classmethod
    def of(cls, keeps_missing: bool, factors: dict[int, pd.Categorical]) -> Layout:
        n_levels = max((len(factor.categories) + 1 for factor in factors.values()), default=3 + keeps_missing)
        codes = np.array([factor.codes for factor in factors.values()], np.int8, ndmin=2)
        levels = np.where(codes < 0, MISSING, codes + (codes >= MISSING)).astype(np.uint8)
        return cls(n_levels, bool(keeps_missing), np.array(list(factors), np.int32), levels)


THREE_LEVELS = Layout.of(False, {})


def holders_of(permutations: Permutations, batch: range | None) -> Holders:
    """Under these permutations, or for None as observed."""
    everyone = np.arange(len(permutations.members), dtype=np.uint32)
    holders = np.tile(everyone, (1 if batch is None else len(batch), 1))
    for row, index in zip(holders, batch or (), strict=False):
        row[permutations[index]] = everyone
    return holders


def cells_of(
    genotypes: Genotypes,
    combinations: Combinations,
    layout: Layout = THREE_LEVELS,
    permuted: Permuted | None = None,
) -> Cells:
    """[entry, sample].

    A permutation moves the cells rather than the traits, so whatever belongs to a
    sample's trait, such as its fold, family or time, stays where it is.
    """
    holders, resamples = permuted or (
        np.arange(genotypes.n_samples, dtype=np.uint32)[None],
        np.zeros(len(combinations), np.int32),
    )
    cells = np.empty((len(combinations), genotypes.n_samples), np.uint16)
    combinations, resamples = (np.ascontiguousarray(values, np.int32) for values in (combinations, resamples))
    _fill_cells(genotypes.planes.view(np.uint32), combinations, layout, holders, resamples, cells)
    return cells


class Samples(NamedTuple):
    """A batch of combinations, seen through some sets of samples: the counterpart of `Tables` and their parts."""

    order: int
    n_cells: int
    cells: Cells
    """[entry, sample], numbered as in `Tables`. `n_cells` marks a sample that a missing call leaves out."""
    part: NDArray[np.uint8]
    """[sample]"""
    n_parts: int
    sets: NDArray[np.intp]
    """[set]: the part that it is, or that it lacks."""
    others: bool = False
    """Each set is every part but its own."""

    @classmethod
    def of(cls, order: int, n_levels: int, cells: Cells, coding: Coding) -> Samples:
        """With one set for each of the coding's parts."""
        part = np.zeros(cells.shape[1], np.uint8) if coding.part is None else coding.part.astype(np.uint8)
        return cls(order, n_levels**order, cells, part, coding.n_parts, np.arange(coding.n_parts))

    def training_sets(self, n_held_out: int) -> Samples:
        return self._replace(sets=np.arange(n_held_out), others=True)

    def one_part(self, part: int) -> Samples:
        return self._replace(sets=np.array([part]), others=False)

    def pooled(self) -> Samples:
        return self._replace(part=np.zeros_like(self.part), n_parts=1).one_part(0)

    def by_set(self, by_part: Floats) -> Floats:
        """Add [entry, part, ...] up to [entry, set, ...]."""
        own = by_part[:, self.sets]
        return by_part.sum(axis=1, keepdims=True) - own if self.others else own

    def sums(self, values: Floats) -> Floats:
        """[column, entry, part, cell] of the [sample, column] values."""
        return self._sums(self.part, self.n_parts, values)

    def tables(self, coding: Coding) -> Tables:
        """Split by the coding's own parts."""
        shape = (len(self.cells), coding.n_parts, coding.n_categories, self.n_cells)
        if coding.values is None:
            counts = np.empty((len(self.cells), coding.n_classes, self.n_cells))
            _count(self.cells, coding.classes.astype(np.uint32) * np.uint32(self.n_cells + 1), counts)
            return Tables(self.order, counts.reshape(shape))
        moments = np.column_stack([np.ones(len(coding.values)), coding.values, coding.values**2])
        counts, sums, squares = self._sums(coding.classes, coding.n_classes, moments)
        return Tables(self.order, counts.reshape(shape), sums.reshape(shape), squares.reshape(shape).sum(axis=-1))

    def _sums(self, classes: NDArray[np.integer], n_classes: int, values: Floats) -> Floats:
        """[column, entry, class, cell]"""
        blocks = aligned_zeros((-(-values.shape[1] // _LANES), len(values), _LANES), np.float64)
        for column, its in enumerate(values.T):
            blocks[column // _LANES, :, column % _LANES] = its
        sums = np.empty((values.shape[1], len(self.cells), n_classes, self.n_cells))
        starts = classes.astype(np.uint32) * np.uint32(self.n_cells + 1)
        _add(self.cells, starts, blocks, aligned_empty((n_classes * (self.n_cells + 1), _LANES), np.float64), sums)
        return sums


@compiled
def fill_own_cells(
    planes: NDArray[np.uint32], snps: NDArray[np.int32], layout: Layout, own: NDArray[np.uint32]
) -> None:
    """`own` is [sample], in whole words."""
    radix, left_out = np.uint32(layout.n_levels), np.uint32(layout.n_levels ** len(snps))
    # What a missing call adds. Once a sample is past the last cell, it stays there.
    missing = np.uint32(MISSING) if layout.keeps_missing else left_out
    own[:] = 0
    for snp in snps:
        factor = np.searchsorted(layout.rows, snp)
        if factor < len(layout.rows) and layout.rows[factor] == snp:
            for sample, level in enumerate(layout.levels[factor]):
                own[sample] = min(own[sample] * radix + (missing if level == MISSING else level), left_out)
            continue
        for word in range(planes.shape[2]):
            low, high, run = planes[snp, 0, word], planes[snp, 1, word], own[32 * word :]
            for bit in range(32):
                call = np.uint32((low >> bit & 1) + 2 * (high >> bit & 1))
                run[bit] = min(np.uint32(run[bit] * radix + (missing if call == MISSING else call)), left_out)


@compiled
def _fill_cells(
    planes: NDArray[np.uint32],
    combinations: Combinations,
    layout: Layout,
    holders: Holders,
    resamples: NDArray[np.int32],
    cells: Cells,
) -> None:
    own = np.empty(32 * planes.shape[2], np.uint32)
    for entry in range(len(cells)):
        if not same_as_last(combinations, entry):
            fill_own_cells(planes, combinations[entry], layout, own)
        holder, row = holders[resamples[entry]], cells[entry]
        for sample in range(len(row)):
            row[sample] = own[holder[sample]]


@compiled
def _count(cells: Cells, starts: NDArray[np.uint32], counts: Floats) -> None:
    n_classes, n_cells = counts.shape[1:]
    running = np.empty(n_classes * (n_cells + 1), np.int32)
    for entry in range(len(cells)):
        running[:] = 0
        row = cells[entry]
        for sample in range(len(row)):
            running[starts[sample] + row[sample]] += 1
        for class_ in range(n_classes):
            for cell in range(n_cells):
                counts[entry, class_, cell] = running[class_ * (n_cells + 1) + cell]


@compiled
def _add(cells: Cells, starts: NDArray[np.uint32], values: Floats, room: Floats, sums: Floats) -> None:
    n_columns, _, n_classes, n_cells = sums.shape
    running = vectors(room)
    for entry in range(len(cells)):
        row = cells[entry]
        for block in range(len(values)):
            terms = vectors(values)[block]
            for slot in range(len(room)):
                running[slot] = 0.0
            for sample in range(len(row)):
                running[starts[sample] + row[sample]] += terms[sample]
            for column in range(_LANES * block, min(_LANES * (block + 1), n_columns)):
                lane = np.uint64(column - _LANES * block)
                for class_ in range(n_classes):
                    own, first = sums[column, entry, class_], class_ * (n_cells + 1)
                    for cell in range(n_cells):
                        own[cell] = room[np.uint64(first + cell), lane]
