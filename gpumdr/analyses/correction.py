"""What a correction is: a collector for the permutations, and the p-values that follow from it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from gpumdr.analyses.findings import Findings
from gpumdr.arrays import Combinations, Floats
from gpumdr.engine.collectors import Entries
from gpumdr.engine.job import Job
from gpumdr.engine.permuted import PermutationCollector
from gpumdr.engine.state import ScanState
from gpumdr.engine.worker import Worker

_ENTRIES_AT_ONCE = 2**18


def within_rounding(statistics: Floats) -> Floats:
    """The least permuted statistic that counts as reaching each of these."""
    return statistics - 1e-9 * np.maximum(1, np.abs(statistics))


class Rescorer(NamedTuple):
    """Scores a few combinations under every permutation, after the scan."""

    worker: Worker
    batch_size: int

    @property
    def batches(self) -> list[range]:
        permutations, batches = self.worker.job.permutations, [range(0)]
        while batches[-1].stop < permutations.count:
            batches.append(permutations.batch_from(batches[-1].stop, self.batch_size))
        return batches[1:]

    def permuted(self, batch: range, combinations: Combinations) -> Iterator[tuple[slice, Entries]]:
        """Some of the combinations at a time, each scored under every permutation of the batch."""
        step, traits = max(1, _ENTRIES_AT_ONCE // len(batch)), self.worker.traits(batch)
        for start in range(0, len(combinations), step):
            rows = slice(start, start + step)
            repeated = combinations[rows].repeat(len(batch), axis=0)
            resamples = np.tile(np.arange(len(batch), dtype=np.int32), len(combinations[rows]))
            yield rows, Entries(repeated, resamples, self.worker.score(traits, repeated, resamples))


class Correction(ABC):
    collector: ClassVar[type[PermutationCollector] | None]
    """None if it needs no pass over the permutations."""
    default_permutations: ClassVar[int] = 999

    @classmethod
    def collector_for(cls, sharded: bool) -> type[PermutationCollector] | None:
        """A shard may have to keep more, since it does not know the final top models."""
        return cls.collector

    def __init__(self, job: Job, alpha: float) -> None:
        """A subclass refuses here, before the scan, a job that it cannot correct."""
        self.job, self.alpha = job, alpha

    @abstractmethod
    def correct(self, found: Findings, state: ScanState, rescorer: Rescorer) -> Findings:
        """Add p-values to one order's findings."""

    def conclude(self, states: dict[int, ScanState], rescorer: Rescorer) -> list[Findings]:
        """From finished and merged states, by order."""
        by_order = [Findings.of(order, state) for order, state in states.items()]
        if not self.job.permutations.count:
            return by_order
        return [self.correct(found, states[found.order], rescorer) for found in by_order]

    def n_rescored(self, order: int) -> float:
        """Roughly how many entries it gives the rescorer."""
        return 0

    def cautions(self) -> list[str]:
        return []
