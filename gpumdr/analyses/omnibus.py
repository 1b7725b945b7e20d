"""The omnibus test (Mei et al. 2005): MaxT across orders as well as within them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gpumdr.analyses.correction import Rescorer, within_rounding
from gpumdr.analyses.findings import Findings
from gpumdr.analyses.maxt import MaxT, threshold
from gpumdr.engine.state import ScanState


class Omnibus(MaxT):
    def conclude(self, states: dict[int, ScanState], rescorer: Rescorer) -> list[Findings]:
        return across_orders(super().conclude(states, rescorer), self.alpha)


def across_orders(by_order: list[Findings], alpha: float) -> list[Findings]:
    """Orders differ in scale, so each permutation is judged by its smallest p-value."""
    n_draws = len(by_order[0].permutation_maxima) + 1
    reaching = []
    for found in by_order:
        draws = np.sort(np.append(found.permutation_maxima, found.statistics[0]))
        reaching.append(n_draws - np.searchsorted(draws, within_rounding(found.permutation_maxima)))
    smallest = np.sort(np.min(reaching, axis=0))
    # corrected[c] is the omnibus p-value of a model whose own order gives it c / n_draws.
    own_counts = np.arange(n_draws + 1)
    corrected = np.maximum(1 + np.searchsorted(smallest, own_counts, side="right"), own_counts) / n_draws
    own_alpha = own_counts[corrected <= alpha].max(initial=0) / n_draws
    return [
        replace(
            found,
            p_adjusted=corrected[np.rint(np.asarray(found.p_adjusted) * n_draws).astype(int)],
            threshold=threshold(found.permutation_maxima, own_alpha),
        )
        for found in by_order
    ]
