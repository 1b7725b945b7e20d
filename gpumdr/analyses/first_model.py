"""`--test`: judge each order's first model by its testing value or its consistency, as the first MDR programs do.

Ritchie MD et al. (2001). American Journal of Human Genetics 69:138 (consistency).
Mei H et al. (2005). BMC Genetics 6:S145 (the testing value).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gpumdr.analyses.correction import Correction, Rescorer, within_rounding
from gpumdr.analyses.findings import Findings
from gpumdr.analyses.omnibus import across_orders
from gpumdr.arrays import Floats
from gpumdr.engine.collectors import Entries
from gpumdr.engine.job import Job
from gpumdr.engine.permuted import PermutationCollector
from gpumdr.engine.state import ScanState
from gpumdr.engine.top import TopModels
from gpumdr.tables.by_sample import BySample
from gpumdr.tables.samples import holders_of


@dataclass(frozen=True, eq=False)
class FirstModels(PermutationCollector):
    """Each permutation's first model, with ties in file order as in the observed pass."""

    top: TopModels
    batch: range
    entries: Entries
    """Their resamples are the permutations' own numbers."""
    scores: ClassVar[slice] = slice(1)
    """Those by which a model may come first."""

    @classmethod
    def from_arrays(cls, top: TopModels, batch: range, arrays: dict[str, NDArray]) -> Self:
        empty = Entries(top.combinations[:0], np.empty(0, np.int32), top.scores[:0])
        return cls(top, batch, Entries(**arrays) if arrays else empty)

    def to_arrays(self) -> dict[str, NDArray]:
        return self.entries._asdict()

    @classmethod
    def merged(cls, top: TopModels, batch: range, collectors: Sequence[Self]) -> Self:
        return cls.from_arrays(top, batch, {})._with([each.entries for each in collectors])

    def add(self, entries: Entries) -> Self:
        entries = self.needed(entries)
        return (
            self._with([entries._replace(resamples=entries.resamples + self.batch.start)])
            if len(entries.scores)
            else self
        )

    def needed(self, entries: Entries) -> Entries:
        return entries.reaching(self.floors[entries.resamples])

    def _with(self, more: list[Entries]) -> Self:
        both = replace(self, entries=Entries.join([self.entries, *more]))
        return replace(self, entries=both.entries.take(np.unique(both.firsts)))

    @cached_property
    def firsts(self) -> NDArray[np.intp]:
        """[score, permutation that has any]: rows of `entries`."""
        combinations, permutations, scores = self.entries
        in_order = np.lexsort((*combinations.T[::-1], permutations))
        firsts = []
        for values, floors in zip(scores.T[self.scores], self.floors.T, strict=False):
            leading = in_order[(values == floors[permutations - self.batch.start])[in_order]]
            firsts.append(leading[np.unique(permutations[leading], return_index=True)[1]])
        return np.array(firsts)

    @cached_property
    def floors(self) -> Floats:
        floors = np.full((len(self.batch), len(self.top.sizes)), np.inf)
        floors[:, self.scores] = -np.inf
        np.maximum.at(floors, self.entries.resamples - self.batch.start, self.entries.scores)
        return floors


class FirstInEachSet(FirstModels):
    scores = slice(None)


COLLECTORS = {"testing": FirstModels, "consistency": FirstInEachSet}


class FirstModelTest(Correction):
    """The job's collector is that of `COLLECTORS[test]`."""

    def __init__(self, job: Job, alpha: float, test: str, omnibus: bool) -> None:
        super().__init__(job, alpha)
        self.test, self.omnibus = test, omnibus

    def conclude(self, states: dict[int, ScanState], rescorer: Rescorer) -> list[Findings]:
        tests = super().conclude(states, rescorer)
        concluded = []
        for test in across_orders(tests, self.alpha) if self.omnibus else tests:
            found = Findings.of(test.order, states[test.order])
            p_values = np.full(len(found.statistics), np.nan)
            p_values[:1] = test.p_adjusted
            concluded.append(replace(found, p_adjusted=p_values))
        return concluded

    def correct(self, found: Findings, state: ScanState, rescorer: Rescorer) -> Findings:
        """The first model alone, with the tested value in place of its statistic."""
        collected = state.collected(self.job)
        assert isinstance(collected, FirstModels) and found.training_ranks is not None
        if self.test == "consistency":
            observed = (found.training_ranks[:1] == 0).sum(axis=1) * 1.0
            permuted = (collected.firsts[1:] == collected.firsts[0]).sum(axis=0) * 1.0
        else:
            firsts = collected.entries.combinations[collected.firsts[0]]
            observed = self._testing(found.combinations[:1], None)
            permuted = np.concatenate([self._testing(firsts[batch], batch) for batch in rescorer.batches])
        p_value = (1 + np.sum(permuted >= within_rounding(observed))) / (1 + len(permuted))
        return replace(found, statistics=observed, p_adjusted=np.array([p_value]), permutation_maxima=permuted)

    def _testing(self, combinations: NDArray[np.int32], batch: range | None) -> Floats:
        """Of one combination for each permutation of the batch."""
        job = self.job
        permuted = holders_of(job.permutations, batch), np.arange(len(combinations), dtype=np.int32)
        described = BySample.around(job.statistic).describe_entries(job.genotypes, combinations, permuted)
        return described.columns[job.statistic.testing_column]

    def cautions(self) -> list[str]:
        tested = "consistency" if self.test == "consistency" else self.job.statistic.testing_column
        least = 1 / (self.job.permutations.count + 1)
        return [f"Only each order's first model has a p-value. It is that of its {tested}, and at least {least:.3g}."]
