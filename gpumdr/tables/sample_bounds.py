"""The screens of `bounds.py` for tables of more than three levels, from each sample's cell in one pass."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.jit import compiled, inlined
from gpumdr.simd import aligned_empty, aligned_zeros, quads
from gpumdr.tables.coding import Coding
from gpumdr.tables.counting import same_as_last
from gpumdr.tables.samples import Holders, Layout, Permuted, fill_own_cells
from gpumdr.tables.screens import Bound

BOUNDS = (Bound.ACCURACY, Bound.PEARSON, Bound.T_RATIO)
_ACCURACY, _PEARSON, _ = map(int, BOUNDS)
_SLACK = 1e-7
"""Of the whole sample's sums. A training set's are found by subtraction, which an outlier can spoil."""


def bounds_of(
    bound: Bound, coding: Coding, planes: NDArray[np.uint64], combinations: Combinations, layout: Layout, by: Permuted
) -> Floats:
    """[entry, training set]"""
    values = np.ones(len(coding.category)) if coding.values is None else coding.values
    terms = aligned_zeros((len(values), 4), np.float64)
    if bound == Bound.T_RATIO:
        terms[:, :3] = values[:, None] ** np.arange(3)
    else:
        terms[np.arange(len(values)), coding.category] = values
    n_slots = layout.n_levels ** combinations.shape[1] + 1
    starts = (coding.classes // coding.n_categories).astype(np.uint32) * np.uint32(n_slots)
    sums = aligned_empty(((coding.n_parts + 2) * n_slots, 4), np.float64)
    limits = np.empty((len(combinations), coding.n_held_out or 1))
    combinations, resamples = (np.ascontiguousarray(each, np.int32) for each in (combinations, by[1]))
    tables = (starts, terms, sums, coding.n_held_out > 0)
    _fill_bounds(int(bound), planes.view(np.uint32), combinations, layout, by[0], resamples, *tables, limits)
    return limits + 1e-6 * (1 + limits)


@compiled
def _fill_bounds(
    bound: int,
    planes: NDArray[np.uint32],
    combinations: Combinations,
    layout: Layout,
    holders: Holders,
    resamples: NDArray[np.int32],
    starts: NDArray[np.uint32],
    terms: Floats,
    sums: Floats,
    holds_out: bool,
    limits: Floats,
) -> None:
    """`sums` has the slots of each part, then those of the whole sample, and then those of one training set."""
    n_cells = layout.n_levels ** combinations.shape[1]
    whole, training = len(sums) - 2 * (n_cells + 1), len(sums) - (n_cells + 1)
    own, running, added = np.empty(32 * planes.shape[2], np.uint32), quads(sums), quads(terms)
    for entry in range(len(limits)):
        if not same_as_last(combinations, entry):
            fill_own_cells(planes, combinations[entry], layout, own)
        for slot in range(training):
            running[slot] = 0.0
        holder = holders[resamples[entry]]
        for sample in range(len(starts)):
            running[starts[sample] + own[holder[sample]]] += added[sample]
        for start in range(0, whole, n_cells + 1):
            for cell in range(n_cells):
                running[whole + cell] += running[start + cell]
        for part in range(limits.shape[1]):
            running[training + n_cells] = 0.0
            for cell in range(n_cells):
                left = running[whole + cell] - running[part * (n_cells + 1) + cell] * np.float64(holds_out)
                running[training + cell] = left
                running[training + n_cells] += left
            limits[entry, part] = _bound(bound, sums, whole, training, n_cells)


@inlined
def _bound(bound: int, sums: Floats, whole: int, start: int, n_cells: int) -> float:
    """The columns are controls and cases, or size, sum and sum of squares. Their totals follow the cells."""
    end = np.uint64(start + n_cells)
    first, second, squares, found, scale = sums[end, 0], sums[end, 1], sums[end, 2], 0.0, 0.0
    for cell in range(np.uint64(whole), np.uint64(whole + n_cells)):
        scale += sums[cell, 0] + sums[cell, 1] if bound == _ACCURACY else sums[cell, 2]
    if bound == _ACCURACY:
        for cell in range(np.uint64(start), end):
            found += abs(sums[cell, 0] * second - sums[cell, 1] * first)
        return 0.5 + found / (4 * first * second) if min(first, second) > _SLACK * scale else np.inf
    if bound == _PEARSON:
        for cell in range(np.uint64(start), end):
            found += (sums[cell, 0] * second - sums[cell, 1] * first) ** 2 / max(sums[cell, 0] + sums[cell, 1], 1)
        return found / max(first * second, 1)
    mean = second / max(first, 1)
    for cell in range(np.uint64(start), end):
        found += (sums[cell, 1] - sums[cell, 0] * mean) ** 2 / max(sums[cell, 0], 1)
    residual = squares - second * mean - found
    return np.sqrt(max(first - 2, 0) * found / residual) if residual > _SLACK * scale else np.inf
