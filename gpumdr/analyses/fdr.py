"""TEAM's permutation false discovery rate, beside MaxT.

Zhang X, Huang S, Zou F, Wang W (2010). TEAM: efficient two-locus epistasis tests in human genome-wide
association study. Bioinformatics 26:i217.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpumdr.analyses.correction import Rescorer, within_rounding
from gpumdr.analyses.findings import Findings
from gpumdr.analyses.maxt import MaxT
from gpumdr.arrays import Combinations, Floats
from gpumdr.engine.collectors import Entries
from gpumdr.engine.job import Job
from gpumdr.engine.maxima import StepDownMaxima
from gpumdr.engine.permuted import PermutationCollector
from gpumdr.engine.state import ScanState
from gpumdr.engine.top import TopModels
from gpumdr.errors import InputError

MOST_SHARD_VALUES = 10**8
"""`--top` times `--permutations`, which is about how many statistics a shard must keep."""
_THRESHOLD_STEPS = 2**10
"""Between two reported statistics, permuted ones are told apart to a part in this many."""


class Tally(NamedTuple):
    """Distinct values in ascending order, and how often each was met."""

    levels: Floats
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, values: Floats, counts: NDArray[np.int64] | None = None) -> Tally:
        levels, index = np.unique(values, return_inverse=True)
        return cls(levels, np.bincount(index, counts, len(levels)).astype(np.int64))

    @classmethod
    def join(cls, parts: Sequence[Tally]) -> Tally:
        return cls.of(*map(np.concatenate, zip(cls.of(np.empty(0)), *parts, strict=True)))

    def reaching(self, values: Floats) -> NDArray[np.int64]:
        return np.append(self.counts[::-1].cumsum()[::-1], 0)[np.searchsorted(self.levels, values)]


@dataclass(frozen=True, eq=False)
class Exceedances(PermutationCollector):
    """Counts every permuted statistic that reaches the last reported one, and keeps MaxT's maxima too.

    A statistic is rounded down as far as it can be without passing a reported one, so the tally stays small.
    """

    top: TopModels
    batch: range
    maxima: StepDownMaxima
    tallies: tuple[Tally, ...]
    """Each is under half as long as the one before, so that adding to a long tally takes no more than its share."""

    @classmethod
    def from_arrays(cls, top: TopModels, batch: range, arrays: dict[str, NDArray]) -> Self:
        steps = {name: array for name, array in arrays.items() if name not in Tally._fields}
        tallies = (Tally(arrays["levels"], arrays["counts"]),) if arrays else ()
        return cls(top, batch, StepDownMaxima.from_arrays(top, batch, steps), tallies)

    def to_arrays(self) -> dict[str, NDArray]:
        return self.maxima.to_arrays() | Tally.join(self.tallies)._asdict()

    @classmethod
    def merged(cls, top: TopModels, batch: range, collectors: Sequence[Self]) -> Self:
        """A shard's list ends no higher than the whole scan's, so it has kept every statistic that now counts."""
        merged = cls(top, batch, StepDownMaxima.merged(top, batch, [each.maxima for each in collectors]), ())
        tally = Tally.of(np.empty(0))
        for levels, counts in (part for each in collectors for part in each.tallies):
            counted = levels >= merged.least
            tally = Tally.join([tally, Tally.of(merged.filed(levels[counted]), counts[counted])])
        return replace(merged, tallies=(tally,))

    @property
    def least(self) -> float:
        """Minus infinity while the list has room, since another shard's models may then come below all of these."""
        return float(within_rounding(self.top.floors[0, :1])[0])

    def filed(self, statistics: Floats) -> Floats:
        reported = np.append(-np.inf, np.sort(within_rounding(self.top.scores[:, 0]))[-self.top.sizes[0] :])
        fractions, exponents = np.frexp(statistics)
        coarse = np.ldexp(np.floor(fractions * 2 * _THRESHOLD_STEPS), exponents) / (2 * _THRESHOLD_STEPS)
        return np.maximum(coarse, reported[np.searchsorted(reported, statistics, side="right") - 1])

    def _capped(self, floors: Floats) -> Floats:
        return np.column_stack([np.minimum(floors[:, 0], self.least), floors[:, 1:]])

    @cached_property
    def floors(self) -> Floats:
        return self._capped(self.maxima.floors)

    def floors_of(self, combinations: Combinations, resamples: NDArray[np.int32]) -> Floats:
        return self._capped(self.maxima.floors_of(combinations, resamples))

    def add(self, entries: Entries) -> Self:
        if not len(entries.scores):
            return self
        statistics = entries.scores[:, 0]
        tallies = [*self.tallies, Tally.of(self.filed(statistics[statistics >= self.least]))]
        while len(tallies) > 1 and 2 * len(tallies[-1].levels) >= len(tallies[-2].levels):
            tallies[-2:] = [Tally.join(tallies[-2:])]
        maxima = self.maxima.add(entries.reaching(self.maxima.floors[entries.resamples]))
        return replace(self, maxima=maxima, tallies=tuple(tallies))

    def needed(self, entries: Entries) -> Entries:
        counted = entries.scores[:, 0] >= self.least
        return Entries.join([entries.take(counted), self.maxima.needed(entries.take(~counted))])


class ShardExceedances(Exceedances):
    """A shard cannot know which statistics the other shards will report, so it keeps its own exactly."""

    def filed(self, statistics: Floats) -> Floats:
        return statistics


def q_values(statistics: Floats, n_reaching: NDArray[np.int64], n_permutations: int) -> Floats:
    """For descending `statistics`, each reached by so many permuted ones. The added 1 keeps every q above 0."""
    n_observed = np.searchsorted(-statistics, -within_rounding(statistics), side="right")
    rates = (n_reaching + 1) / ((n_permutations + 1) * n_observed)
    return np.minimum(1, np.minimum.accumulate(rates[::-1])[::-1])


class FalseDiscoveryRate(MaxT):
    collector: ClassVar[type[PermutationCollector] | None] = Exceedances

    @classmethod
    def collector_for(cls, sharded: bool) -> type[PermutationCollector]:
        return ShardExceedances if sharded else Exceedances

    def __init__(self, job: Job, alpha: float) -> None:
        super().__init__(job, alpha)
        self._cut_orders: list[int] = []
        if not job.exhaustive:
            raise InputError(
                "--correction fdr counts permuted statistics over all combinations, which a search does not score. "
                "Use --search exhaustive, or --correction maxt."
            )
        n_values = min(job.top_sizes[0], max(map(job.n_combinations, job.orders))) * job.permutations.count
        if job.hardware.shard and n_values > MOST_SHARD_VALUES:
            raise InputError(
                f"Under --correction fdr, a shard keeps --top times --permutations statistics. That is {n_values:,}, "
                f"and the limit is {MOST_SHARD_VALUES:,}. Lower one of them, or use --scheduler in place of --shard."
            )

    def _exceedances(self, state: ScanState) -> Exceedances:
        collected = state.collected(self.job)
        assert isinstance(collected, Exceedances)
        return collected

    def collected(self, state: ScanState, rescorer: Rescorer) -> StepDownMaxima:
        return self._exceedances(state).maxima

    def correct(self, found: Findings, state: ScanState, rescorer: Rescorer) -> Findings:
        (tally,), n_permutations = self._exceedances(state).tallies, self.job.permutations.count
        q = q_values(found.statistics, tally.reaching(within_rounding(found.statistics)), n_permutations)
        n_passed = int(np.sum(q <= self.alpha))
        if n_passed == len(q) < found.n_tried:
            self._cut_orders.append(found.order)
        # The threshold is what a statistic must exceed to be one of so many discoveries. A recheck must reach it.
        n_allowed = math.floor(self.alpha * (n_permutations + 1) * max(1, n_passed) + 1e-9)
        too_common = tally.levels[tally.reaching(tally.levels) >= n_allowed]
        threshold = float(too_common[-1] if len(too_common) else found.statistics[-1]) if n_allowed else None
        return replace(super().correct(found, state, rescorer), threshold=threshold, columns={"q_value": q})

    def cautions(self) -> list[str]:
        return [
            f"Even the last reported model of order {order} has a q_value within --alpha, so --top has cut the list "
            "of discoveries short. Raise --top."
            for order in self._cut_orders
        ]
