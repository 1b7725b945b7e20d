"""Consistency across training sets, and the choice of one final model across orders."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd


def consistency_columns(training_ranks: NDArray[np.integer], consistency_top: int) -> dict[str, NDArray]:
    """The training sets in which each model ranks first, and within the top K. Ranks count from 0."""
    return {
        "consistency": (training_ranks == 0).sum(axis=1),
        "top_k_consistency": (training_ranks < consistency_top).sum(axis=1),
    }


def _leaders(models: pd.DataFrame, count: int) -> pd.DataFrame:
    """The first models of each order, indexed by their positions."""
    return models.reset_index(drop=True).sort_values("rank", kind="stable").groupby("order").head(count)


def _best_first(models: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Largest first, and among equals the simplest. Rounding keeps the order of a sum from deciding."""
    ascending = [False] * len(columns) + [True, True]
    return models.round(dict.fromkeys(columns, 12)).sort_values([*columns, "order", "rank"], ascending=ascending)


def cross_validated_choice(models: pd.DataFrame, testing: str) -> int:
    """Of each order's best model in training, the best in testing, then the most consistent."""
    return int(_best_first(_leaders(models, 1), [testing, "consistency"]).index[0])


def three_way_choice(models: pd.DataFrame, testing: str, validation: str, n_candidates: int) -> int:
    """Training names each order's candidates, testing one of them, and validation the order (Winham 2010)."""
    finalists = _best_first(_leaders(models, n_candidates), [testing]).groupby("order").head(1)
    return int(_best_first(finalists, [validation]).index[0])
