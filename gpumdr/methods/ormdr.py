"""Odds-ratio MDR: MDR's models, with each cell's odds of disease relative to the table's, and an interval.

Chung Y, Lee SY, Elston RC, Park T (2007). Odds ratio based multifactor-dimensionality reduction method for
detecting gene-gene interactions. Bioinformatics 23:71.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpumdr.methods.mdr import Mdr
from gpumdr.tables import cells
from gpumdr.tables.coding import Tables
from gpumdr.tables.statistic import Description

if TYPE_CHECKING:
    pass

_NORMAL_975 = 1.959963984540054


class OddsRatioMdr(Mdr):
    title = "OR-MDR"
    citation = "Chung et al. 2007, Bioinformatics 23:71"

    def extend(self, description: Description, tables: Tables) -> None:
        super().extend(description, tables)
        counts = tables.counts.sum(axis=1)
        totals = cells.total(counts)
        defined = counts.any(axis=1) & totals.all(axis=1)
        # Half a sample is added only where a cell lacks cases or controls.
        correction = np.where(counts.all(axis=1, keepdims=True), 0, 0.5)
        counts, totals = counts + correction, totals + correction
        control_share, case_share = cells.sides(counts / totals)
        odds_ratio = np.where(defined, case_share / control_share, np.nan)
        reach = np.exp(_NORMAL_975 * np.sqrt((1 / counts - 1 / totals).sum(axis=1)))
        description.cell_columns |= {
            "relative_odds": odds_ratio,
            "relative_odds_low": odds_ratio / reach,
            "relative_odds_high": odds_ratio * reach,
        }
