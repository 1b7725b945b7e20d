"""Everything that a worker needs to do any part of one scan."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.engine.permuted import PermutationCollector
from gpumdr.nulls.permutations import Permutations
from gpumdr.options.hardware import HardwareOptions
from gpumdr.study.genotypes import Genotypes
from gpumdr.tables.statistic import Statistic


class Search(Protocol):
    @property
    def bytes_per_thread(self) -> int: ...

    def __call__(self, trial: Any, values: Floats, rng: np.random.Generator, /) -> tuple[Combinations, Floats, int]:
        """From a `Trial` and the trait: the distinct combinations scored, their statistics, and their number."""


def count_combinations(n_snps: int, n_required: int, order: int) -> int:
    """Those that hold at least one of the required SNPs."""
    return math.comb(n_snps, order) - math.comb(n_snps - n_required, order)


@dataclass(frozen=True, eq=False)
class Job:
    genotypes: Genotypes
    scores: Floats
    """The null model's."""
    statistic: Statistic
    permutations: Permutations
    collector: type[PermutationCollector] | None
    """None if the correction needs no pass over the permutations."""
    orders: tuple[int, ...]
    top_sizes: tuple[int, ...]
    """How many models to keep by the statistic, and by each training set."""
    scan_order: NDArray[np.int32]
    """The SNPs of `--with` first, and sparser SNPs before denser ones, since an anchor's carriers set the cost."""
    n_leading: int
    """A combination's first position in the scan order is below this."""
    seed: int
    hardware: HardwareOptions
    evaluations: int = 0
    """The most combinations that one run of a search scores. 0 for an exhaustive scan."""
    searches: dict[int, Search] = field(default_factory=dict)
    """By order."""
    listed: dict[int, Combinations] = field(default_factory=dict)
    """By order, if only these combinations are scanned."""
    stand_ins: Callable[[int], Genotypes] | None = None
    """Where a permutation changes the genotypes: those to scan for it, under the observed trait."""
    first_partner: int = 0
    """With `--against`, a pair's second position is at least this. Earlier SNPs are in one list only."""

    @property
    def exhaustive(self) -> bool:
        return not self.evaluations

    @property
    def shard(self) -> tuple[int, int]:
        """Which one, counted from 0, of how many."""
        number, count = self.hardware.shard or (1, 1)
        return number - 1, count

    @property
    def n_scanned_permutations(self) -> int:
        return self.permutations.count if self.collector else 0

    def n_to_score(self, order: int) -> int:
        """Under one trait."""
        return min(self.n_combinations(order), self.evaluations or self.n_combinations(order))

    def n_combinations(self, order: int) -> int:
        if self.listed:
            return len(self.listed[order])
        return count_combinations(self.genotypes.n_snps, self.n_leading, order) - math.comb(self.first_partner, order)

    def random_positions(self, order: int, n_draws: int, rng: np.random.Generator) -> NDArray[np.int64]:
        """[combination, order], uniform over the job's combinations. Some of the draws are rejected."""
        if self.listed:
            return np.sort(np.argsort(self.scan_order)[rng.choice(self.listed[order], n_draws)], axis=1)
        n_snps = self.genotypes.n_snps
        if self.first_partner:
            # A pair of two SNPs that are in both lists can be drawn either way round, and only one way is kept.
            positions = rng.integers((0, self.first_partner), (self.n_leading, n_snps), (n_draws, 2))
            return positions[positions[:, 0] < positions[:, 1]]
        positions = rng.integers(0, n_snps, (n_draws, order))
        positions[:, 0] = rng.integers(0, self.n_leading, n_draws)
        positions.sort(axis=1)
        # A combination can be drawn in as many ways as it has leading SNPs.
        ways = (positions < self.n_leading).sum(axis=1)
        fair = rng.random(n_draws) * ways < max(1, order - (n_snps - self.n_leading))
        return positions[fair & np.diff(positions).all(axis=1)]
