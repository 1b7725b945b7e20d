"""A scan's result as data. `gpumdr.Result` adds figures and a notebook view to it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

FORMAT_VERSION = 1
"""Raise it when a column or key changes its meaning. Additions keep the number."""

VERDICTS = ("significant", "linked", "unconfirmed", "not_significant")
HITS = VERDICTS[:2]


@dataclass(frozen=True, eq=False, repr=False)
class ResultTables:
    """The output files, in memory. docs/output.md describes every column and key."""

    models: pd.DataFrame
    cells: pd.DataFrame
    summary: dict[str, Any]
    extras: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The tables that some options add, each written as PREFIX.NAME.tsv."""

    @property
    def orders(self) -> list[int]:
        return [int(order) for order in self.summary["orders"]]

    def models_of(self, order: int) -> pd.DataFrame:
        return self.models[self.models["order"] == order] if "order" in self.models else self.models

    def cells_of(self, rank: int, order: int) -> pd.DataFrame:
        cells = self.cells[self.cells["rank"] == rank]
        return cells[cells["order"] == order] if "order" in cells else cells

    def for_order(self, key: str, order: int) -> Any:
        """`threshold` or `permutation_maxima`, whether or not the summary keys it by order."""
        value = self.summary[key]
        return value[str(order)] if isinstance(value, dict) else value
