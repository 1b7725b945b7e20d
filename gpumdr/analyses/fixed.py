"""EMDR's fixed test (Mei et al. 2005), beside MaxT. It permutes each model on its own and corrects for nothing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gpumdr.analyses.correction import Rescorer, within_rounding
from gpumdr.analyses.findings import Findings
from gpumdr.analyses.maxt import MaxT
from gpumdr.engine.state import ScanState


class Fixed(MaxT):
    def correct(self, found: Findings, state: ScanState, rescorer: Rescorer) -> Findings:
        counts, least = np.ones(len(found.statistics)), within_rounding(found.statistics)
        for batch in rescorer.batches:
            for rows, entries in rescorer.permuted(batch, found.combinations):
                counts[rows] += (entries.scores[:, 0].reshape(-1, len(batch)) >= least[rows, None]).sum(axis=1)
        columns = {"p_fixed": counts / (self.job.permutations.count + 1)}
        return replace(super().correct(found, state, rescorer), columns=columns)

    def n_rescored(self, order: int) -> float:
        return min(self.job.top_sizes[0], self.job.n_combinations(order)) * self.job.permutations.count
