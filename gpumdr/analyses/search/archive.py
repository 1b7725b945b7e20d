"""What all searches share: the rules for a combination, the budget, and the memory of what was scored."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.jit import compiled, inlined, keep_loops, subroutine
from gpumdr.simd import prefetch

NO_SNP = -1
"""Fills the first places of a set that is smaller than the order."""
_BATCH = 2**15
_AHEAD = 8
_CLIMBS = 4
_MOST_STARTS = 100
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Space(NamedTuple):
    order: int
    places: NDArray[np.int64]
    """[SNP]: its group, or its position on the genome."""
    gap: int
    """The SNPs of a combination have places that differ by more than this."""
    required: NDArray[np.bool_]
    """[SNP]: a combination holds at least one of these."""

    @property
    def n_snps(self) -> int:
        return len(self.places)

    def filled(self, snps: Iterable[int] = ()) -> NDArray[np.int32]:
        """These SNPs, or a required one if they hold none, and others from along the line, up to a whole set."""
        taken = list(snps)
        taken = taken if self.required[taken].any() else [int(self.required.argmax())]
        for _ in range(self.order - len(taken)):
            free = np.flatnonzero((np.abs(self.places[:, None] - self.places[taken]) > self.gap).all(axis=1))
            taken += free[np.argsort(self.places[free])[:1]].tolist()
        return np.array(taken, np.int32)

    def with_required(self, candidates: Combinations, rng: np.random.Generator) -> Combinations:
        """Put a required SNP into each candidate that lacks one, in place."""
        if not self.required.all():
            rows = np.flatnonzero(~self.required[candidates].any(axis=1))
            slots = rng.integers(candidates.shape[1], size=len(rows))
            candidates[rows, slots] = rng.choice(np.flatnonzero(self.required), len(rows))
        return candidates


@inlined
def allowed(space: Space, snps: NDArray[np.int32]) -> bool:
    apart, wanted = True, False
    for axis in range(len(snps)):
        wanted |= space.required[snps[axis]]
        for earlier in range(axis):
            apart &= abs(space.places[snps[earlier]] - space.places[snps[axis]]) > space.gap
    return apart and wanted


@inlined
def sort_in_place(snps: NDArray[np.int32]) -> None:
    for end in range(len(snps) - 1, 0, -1):
        for axis in range(end):
            snps[axis], snps[axis + 1] = min(snps[axis], snps[axis + 1]), max(snps[axis], snps[axis + 1])


@inlined
def _first_slot(snps: NDArray[np.int32], table: NDArray[np.int32]) -> np.int64:
    key = np.uint64(0)
    for axis in range(len(snps)):
        key = (key + np.uint64(snps[axis] + 1)) * _MIXER
    return np.int64(key >> np.uint64(32)) & (len(table) - 1)


@inlined
def find_or_add(snps: NDArray[np.int32], table: NDArray[np.int32], known: Combinations, size: int) -> int:
    """The row of `known` that holds these ascending SNPs. A new set becomes row `size`, or -1 if there is no room."""
    slot = _first_slot(snps, table)
    while table[slot] >= 0:
        same = True
        for axis in range(len(snps)):
            same &= known[table[slot], axis] == snps[axis]
        if same:
            return table[slot]
        slot = (slot + 1) & (len(table) - 1)
    if size == len(known):
        return -1
    for axis in range(len(snps)):
        known[size, axis] = snps[axis]
    table[slot] = size
    return size


@subroutine
def _register_each(
    sets: Combinations, space: Space, table: NDArray[np.int32], known: Combinations, size: int, rows: NDArray[np.int64]
) -> int:
    keep_loops()
    # The table is too large for the cache, so each slot is asked for well before it is read.
    for index in range(len(sets) + _AHEAD):
        if index < len(sets):
            sort_in_place(sets[index])
            prefetch(table, _first_slot(sets[index], table))
        if index >= _AHEAD:
            due = index - _AHEAD
            rows[due] = find_or_add(sets[due], table, known, size) if allowed(space, sets[due]) else -1
            size += rows[due] == size
    return size


@compiled
def _register(
    sets: Combinations, space: Space, table: NDArray[np.int32], known: Combinations, size: int
) -> tuple[NDArray[np.int64], int]:
    rows = np.empty(len(sets), np.int64)
    return rows, _register_each(sets, space, table, known, size, rows)


@compiled
def _advance(current: NDArray[np.int64], n_items: int, n_leading: int, out: Combinations) -> int:
    """List combinations in lexical order from `current`, while the first item is below `n_leading`."""
    order, count = len(current), 0
    while count < len(out) and current[0] < min(n_leading, n_items - order + 1):
        for axis in range(order):
            out[count, axis] = current[axis]
        count += 1
        moved = order - 1
        while moved and current[moved] == n_items - order + moved:
            moved -= 1
        current[moved] += 1
        for axis in range(moved + 1, order):
            current[axis] = current[axis - 1] + 1
    return count


def leading_combinations(n_items: int, n_leading: int, order: int) -> Iterator[Combinations]:
    """Batches of all the combinations that hold one of the first items."""
    current, batch = np.arange(order), np.empty((_BATCH, order), np.int32)
    while count := _advance(current, n_items, n_leading, batch):
        yield batch[:count].copy()


def best_of(merits: Floats, count: int) -> NDArray[np.int64]:
    """The places of the highest merits, best first and ties in order."""
    least = np.partition(merits, -count)[-count] if count < len(merits) else -np.inf
    rows = np.flatnonzero(merits >= least)
    return rows[np.argsort(-merits[rows], kind="stable")[:count]]


class Archive:
    """The combinations that one run of a search has scored. A repeat costs none of the budget."""

    def __init__(self, space: Space, score: Callable[[Combinations], Floats], budget: int) -> None:
        """`score` gives one merit for each set, or two: one that steers, and one that picks the finalists."""
        self.space, self.budget, self.size = space, budget, 0
        self._score = score
        self.table = np.full(2 << budget.bit_length(), -1, np.int32)
        self.known = np.empty((budget, space.order), np.int32)
        # Row -1 answers for candidates that are invalid or past the budget.
        self.merits = np.full((budget + 1, 2), -np.inf)

    @property
    def combinations(self) -> Combinations:
        return self.known[: self.size]

    @property
    def statistics(self) -> Floats:
        return self.merits[: self.size, 0]

    @property
    def complete(self) -> NDArray[np.int64]:
        """The rows that can be reported."""
        sets = self.combinations
        return np.flatnonzero((sets[:, 0] != NO_SNP) & (self.space.order > 1 or self.space.required[sets[:, 0]]))

    def spend(self, n_sets: int) -> None:
        """Pay for sets that were scored elsewhere."""
        self.budget -= n_sets

    def enter(self, candidates: NDArray[np.integer]) -> NDArray[np.int64]:
        """Each candidate's row, or -1. Its SNPs may come in any order."""
        start, listed = self.size, candidates.astype(np.int32, "C")
        rows, self.size = _register(listed, self.space, self.table, self.known[: self.budget], start)
        if self.size > start:
            self.merits[start : self.size] = self._score(self.known[start : self.size]).reshape(self.size - start, -1)
        return rows

    def exhaust(self, snps: NDArray[np.integer]) -> None:
        """Score every combination of these SNPs, as far as the budget goes."""
        # With the required SNPs in front, the combinations that hold one come first.
        required = self.space.required[snps]
        snps = np.concatenate([snps[required], snps[~required]])
        for batch in leading_combinations(len(snps), required.sum(), self.space.order):
            if self.size == self.budget:
                break
            self.enter(snps[batch])

    @property
    def spare(self) -> int:
        """What is left of the budget, less a reserve for `climb`."""
        reserve = min(len(self.known) // 5, _CLIMBS * self.space.order * self.space.n_snps)
        return max(0, self.budget - reserve - self.size)

    def climb(self, merits: Floats, n_starts: int = _MOST_STARTS) -> None:
        """From each of the best combinations, swap each SNP for every other, by merit, until no swap gains.

        This completes a model whose SNPs were not all on a shortlist.
        """
        ranked = np.argsort(-merits, kind="stable")[: self.budget - self.size].astype(np.int32)
        swapped, complete, left = np.eye(self.space.order, dtype=bool), self.complete, set()
        for row in complete[best_of(self.statistics[complete], n_starts)]:
            while self.size < self.budget and row not in left:
                left.add(row)
                rows = self.enter(np.where(swapped, ranked[:, None, None], self.known[row]).reshape(-1, len(swapped)))
                row = max(row, rows[self.merits[rows, 0].argmax()], key=lambda each: self.merits[each, 0])

    def shortlist(self, merits: Floats, evaluations: int) -> NDArray[np.int64]:
        """The most SNPs, by merit, whose combinations number at most `evaluations`."""
        ranked = np.argsort(-merits, kind="stable")
        # The best required SNP leads, or the list might hold no valid combination.
        best = self.space.required[ranked].argmax()
        ranked[: best + 1] = np.roll(ranked[: best + 1], 1)
        others = np.cumsum(~self.space.required[ranked])
        order = self.space.order

        def count(length: int) -> int:
            return math.comb(length, order) - math.comb(int(others[length - 1]), order)

        return ranked[: bisect.bisect_right(range(1, len(ranked) + 1), evaluations, key=count)]
