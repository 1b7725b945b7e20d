"""Odds-ratio MDR: MDR's models, with each cell's odds of disease relative to the table's, and an interval.

Chung Y, Lee SY, Elston RC, Park T (2007). Odds ratio based multifactor-dimensionality reduction method for
detecting gene-gene interactions. Bioinformatics 23:71.
"""

from __future__ import annotations

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.methods.mdr import Mdr
from gpumdr.tables import cells, resampling
from gpumdr.tables.coding import Tables
from gpumdr.tables.statistic import Description

_NORMAL_975 = 1.959963984540054


def _relative_odds(counts: Floats) -> tuple[Floats, Floats]:
    """[table, cell], and the variance of its log. Half a sample is added only where a cell lacks a class."""
    correction = np.where(counts.all(axis=1, keepdims=True), 0, 0.5)
    counts, totals = counts + correction, cells.total(counts) + correction
    control_share, case_share = cells.sides(counts / totals)
    return case_share / control_share, (1 / counts - 1 / totals).sum(axis=1)


class OddsRatioMdr(Mdr):
    title = "OR-MDR"
    citation = "Chung et al. 2007, Bioinformatics 23:71"

    def extend(self, description: Description, tables: Tables) -> None:
        super().extend(description, tables)
        counts = tables.counts.sum(axis=1)
        odds, variances = _relative_odds(counts)
        defined = counts.any(axis=1) & cells.total(counts).all(axis=1)
        reach = np.exp(_NORMAL_975 * np.sqrt(variances))
        low, high = odds / reach, odds * reach
        for model in np.flatnonzero(defined.any(axis=1)) if self.bootstrap else ():
            assert self.bootstrap
            drawn = resampling.bootstrap_tables(counts[model], counts[model].sum(axis=1), self.bootstrap, self.seed)
            low[model], high[model] = np.quantile(_relative_odds(np.stack(drawn, axis=1))[0], [0.025, 0.975], axis=0)
        columns = {"relative_odds": odds, "relative_odds_low": low, "relative_odds_high": high}
        description.cell_columns |= {name: np.where(defined, values, np.nan) for name, values in columns.items()}
