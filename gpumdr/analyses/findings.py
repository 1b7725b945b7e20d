"""One order's top models, as a correction hands them on."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.engine.state import ScanState
from gpumdr.engine.top import TopModels


@dataclass(frozen=True, eq=False)
class Findings:
    """The top models of one order, best first."""

    order: int
    combinations: NDArray[np.int32]
    """[model, order]: rows of the study's genotypes, ascending within a model."""
    statistics: Floats
    n_tried: int
    """The combinations scored under the observed trait."""
    p_adjusted: Floats | None = None
    threshold: float | None = None
    """The statistic that reaches `--alpha`. None without permutations, or with too few to reach it."""
    permutation_maxima: Floats = field(default_factory=lambda: np.empty(0))
    training_ranks: NDArray[np.int64] | None = None
    """[model, training set]: the model's rank from 0 in that set, or `--consistency-top` if not within it."""
    columns: dict[str, NDArray] = field(default_factory=dict)
    """[model] each: what a correction adds, such as `p_fixed`."""

    def passes(self, alpha: float) -> NDArray[np.bool_]:
        """[model]: by the false discovery rate if there is one, and otherwise by `p_adjusted`."""
        values = self.columns.get("q_value", self.p_adjusted)
        return np.zeros(len(self.statistics), bool) if values is None else values <= alpha

    @classmethod
    def of(cls, order: int, state: ScanState) -> Findings:
        top, best = state.top, state.top.best()
        return cls(
            order, top.combinations[best], top.scores[best, 0], state.n_tried, training_ranks=_training_ranks(top)
        )


def _training_ranks(top: TopModels) -> NDArray[np.int64] | None:
    if len(top.sizes) == 1:
        return None
    ranks = np.full((len(top.scores), len(top.sizes) - 1), top.sizes[1])
    for training_set in range(ranks.shape[1]):
        best = top.best(1 + training_set)
        ranks[best, training_set] = np.arange(len(best))
    return ranks[top.best()]
