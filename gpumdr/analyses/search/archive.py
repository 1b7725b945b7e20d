"""What all searches share: the rules for a combination, the budget, and the memory of what was scored."""

from __future__ import annotations

import bisect
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.jit import compiled

if TYPE_CHECKING:
    from gpumdr.engine.job import Score

_BATCH = 2**15
_CLIMBS = 4
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Space:
    order: int
    groups: NDArray[np.int32]
    """[SNP]: a combination holds at most one SNP of a group."""
    required: NDArray[np.bool_]
    """[SNP]: a combination holds at least one of these."""

    @property
    def n_snps(self) -> int:
        return len(self.groups)

    def with_required(self, candidates: Combinations, rng: np.random.Generator) -> Combinations:
        """Put a required SNP into each candidate that lacks one, in place."""
        if not self.required.all():
            rows = np.flatnonzero(~self.required[candidates].any(axis=1))
            slots = rng.integers(self.order, size=len(rows))
            candidates[rows, slots] = rng.choice(np.flatnonzero(self.required), len(rows))
        return candidates


@compiled
def _register(
    candidates: Combinations,
    groups: NDArray[np.int32],
    required: NDArray[np.bool_],
    table: NDArray[np.int32],
    known: Combinations,
    size: int,
) -> tuple[NDArray[np.int64], int]:
    """Find each candidate's row of `known` through a hash table, adding new ones while there is room."""
    rows = np.empty(len(candidates), np.int64)
    order = candidates.shape[1]
    snps = np.empty(order, np.int32)
    for index in range(len(candidates)):
        rows[index] = -1
        valid, wanted = True, False
        for axis in range(order):
            snp, place = candidates[index, axis], axis
            wanted |= required[snp]
            for earlier in range(axis):
                valid &= groups[snps[earlier]] != groups[snp]
            while place and snps[place - 1] > snp:
                snps[place] = snps[place - 1]
                place -= 1
            snps[place] = snp
        if not (valid and wanted):
            continue
        key = np.uint64(0)
        for axis in range(order):
            key = (key + np.uint64(snps[axis])) * _MIXER
        slot = np.int64(key >> np.uint64(32)) & (len(table) - 1)
        while table[slot] >= 0 and rows[index] < 0:
            same = True
            for axis in range(order):
                same &= known[table[slot], axis] == snps[axis]
            if same:
                rows[index] = table[slot]
            slot = (slot + 1) & (len(table) - 1)
        if rows[index] < 0 and size < len(known):
            for axis in range(order):
                known[size, axis] = snps[axis]
            rows[index] = table[slot] = size
            size += 1
    return rows, size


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


class Archive:
    """The combinations that one run of a search has scored. A repeat costs none of the budget."""

    def __init__(self, space: Space, score: Score, budget: int) -> None:
        self.space, self.budget, self.size = space, budget, 0
        self._score = score
        self._table = np.full(2 << budget.bit_length(), -1, np.int32)
        self._combinations = np.empty((budget, space.order), np.int32)
        # Row -1 answers for candidates that are invalid or past the budget.
        self._statistics = np.full(budget + 1, -np.inf)

    @property
    def combinations(self) -> Combinations:
        return self._combinations[: self.size]

    @property
    def statistics(self) -> Floats:
        return self._statistics[: self.size]

    def evaluate(self, candidates: NDArray[np.integer]) -> Floats:
        """Each candidate's statistic, or minus infinity. Its SNPs may come in any order."""
        start, space = self.size, self.space
        listed = np.ascontiguousarray(candidates, np.int32)
        rows, self.size = _register(listed, space.groups, space.required, self._table, self._combinations, start)
        if self.size > start:
            self._statistics[start : self.size] = self._score(self._combinations[start : self.size])
        return self._statistics[rows]

    def best(self, rows: NDArray[np.int64], count: int) -> NDArray[np.int64]:
        """The strongest of these rows, best first."""
        return rows[np.argsort(-self._statistics[rows], kind="stable")[:count]]

    def exhaust(self, snps: NDArray[np.integer]) -> None:
        """Score every combination of these SNPs, as far as the budget goes."""
        # With the required SNPs in front, the combinations that hold one come first.
        required = self.space.required[snps]
        snps = np.concatenate([snps[required], snps[~required]])
        current, batch = np.arange(self.space.order), np.empty((_BATCH, self.space.order), np.int32)
        while self.size < self.budget and (count := _advance(current, len(snps), required.sum(), batch)):
            self.evaluate(snps[batch[:count]])

    @property
    def spare(self) -> int:
        """What is left of the budget, less a reserve for `climb`."""
        reserve = min(self.budget // 5, _CLIMBS * self.space.order * self.space.n_snps)
        return max(0, self.budget - reserve - self.size)

    def climb(self, merits: Floats) -> None:
        """Swap each SNP of the best combination for every other, by merit, until no swap gains.

        This completes a model whose SNPs were not all on a shortlist.
        """
        ranked = np.argsort(-merits, kind="stable")[: self.budget - self.size].astype(np.int32)
        swapped, last = np.eye(self.space.order, dtype=bool), None
        while 0 < self.size < self.budget and (best := self.statistics.argmax()) != last:
            swaps = np.where(swapped, ranked[:, None, None], self.combinations[best])
            self.evaluate(swaps.reshape(-1, self.space.order))
            last = best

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
