"""P-values from a law fitted to a few permutations' maxima."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpumdr.analyses.correction import Rescorer
from gpumdr.analyses.findings import Findings
from gpumdr.analyses.maxt import MaxT
from gpumdr.arrays import Floats
from gpumdr.engine.job import Job
from gpumdr.engine.state import ScanState
from gpumdr.errors import InputError

_FEWEST_MAXIMA = 10


class ExtremeValues(MaxT):
    default_permutations = 50

    def __init__(self, job: Job, alpha: float) -> None:
        super().__init__(job, alpha)
        if job.permutations.count < _FEWEST_MAXIMA:
            raise InputError(f"--correction evd needs at least {_FEWEST_MAXIMA} permutations to fit its law.")

    def correct(self, found: Findings, state: ScanState, rescorer: Rescorer) -> Findings:
        maxima = self.collected(state, rescorer).maxima
        law = ExtremeValueLaw.fit(maxima)
        return replace(
            found,
            p_adjusted=law.tail(found.statistics),
            threshold=law.exceeded_with(self.alpha),
            permutation_maxima=maxima,
        )

    def cautions(self) -> list[str]:
        return ["The p-values are approximate: --correction evd estimates what maxt computes."]


class ExtremeValueLaw(NamedTuple):
    """A generalised extreme-value law for the maxima (Pattin et al. 2009)."""

    location: float
    scale: float
    shape: float
    """Positive for a heavy tail. A negative one would end the tail and give p-values of 0, so none is used."""

    @classmethod
    def fit(cls, maxima: Floats) -> ExtremeValueLaw:
        """By L-moments (Hosking et al. 1985), which unlike maximum likelihood are stable on a few values."""
        ordered, below = np.sort(maxima), np.arange(len(maxima))
        first = ordered * below / (len(maxima) - 1)
        second = first * (below - 1) / (len(maxima) - 2)
        mean, spread = ordered.mean(), 2 * first.mean() - ordered.mean()
        if ordered[0] == ordered[-1]:
            raise InputError("Every permutation has the same maximum, so no law fits. Use --correction maxt.")
        skewness = (6 * second.mean() - 6 * first.mean() + mean) / spread
        excess = 2 / (3 + skewness) - math.log(2) / math.log(3)
        shape = min(0.9, max(1e-6, -7.8590 * excess - 2.9554 * excess**2))
        scale = spread * shape / (math.expm1(shape * math.log(2)) * math.gamma(1 - shape))
        return cls(mean - scale * (math.gamma(1 - shape) - 1) / shape, scale, shape)

    def tail(self, statistics: Floats) -> Floats:
        reduced = np.maximum(self.shape * (statistics - self.location) / self.scale, -1 + 1e-9)
        rate = np.exp(np.clip(-np.log1p(reduced) / self.shape, -690, 10))
        return -np.expm1(-rate)

    def exceeded_with(self, probability: float) -> float:
        return self.location + self.scale * math.expm1(-self.shape * math.log(-math.log1p(-probability))) / self.shape
