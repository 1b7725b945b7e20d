"""Step-down MaxT (Westfall and Young 1993): exact family-wise p-values."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np

from gpumdr.analyses.correction import Correction, Rescorer, within_rounding
from gpumdr.analyses.findings import Findings
from gpumdr.arrays import Floats
from gpumdr.engine.maxima import StepDownMaxima, Steps
from gpumdr.engine.permuted import PermutationCollector
from gpumdr.engine.state import ScanState


def step_down(statistics: Floats, steps: Steps, n_permutations: int) -> Floats:
    """Westfall and Young's p-values for descending `statistics`, from pruned steps."""
    # A step is its permutation's height over the ranks from just after the step before it, up to its own.
    first_of_permutation = np.diff(steps.permutations, prepend=-1) != 0
    starts = np.where(first_of_permutation, 0, np.roll(steps.ranks, 1) + 1)
    starts = np.maximum(starts, np.searchsorted(-within_rounding(statistics), -steps.values))
    covering = starts <= steps.ranks
    size = len(statistics) + 2
    changes = np.bincount(starts[covering], minlength=size) - np.bincount(steps.ranks[covering] + 1, minlength=size)
    return (np.maximum.accumulate(changes.cumsum()[:-2]) + 1) / (n_permutations + 1)


def threshold(maxima: Floats, alpha: float) -> float | None:
    """The permutation maximum that a statistic must exceed for a p-value of at most `alpha`."""
    n_allowed = math.floor(alpha * (len(maxima) + 1) + 1e-9)
    return float(np.sort(maxima)[-n_allowed]) if n_allowed else None


class MaxT(Correction):
    collector: ClassVar[type[PermutationCollector] | None] = StepDownMaxima

    def correct(self, found: Findings, state: ScanState, rescorer: Rescorer) -> Findings:
        collected = self.collected(state, rescorer)
        p_values, maxima = step_down(found.statistics, collected.steps, len(collected.batch)), collected.maxima
        return replace(found, p_adjusted=p_values, threshold=threshold(maxima, self.alpha), permutation_maxima=maxima)

    def collected(self, state: ScanState, rescorer: Rescorer) -> StepDownMaxima:
        collected = state.collected(self.job)
        assert isinstance(collected, StepDownMaxima)
        return collected
