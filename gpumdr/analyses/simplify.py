"""Prune the final model of a three-way split, which tends to hold too many SNPs, by backward logistic regression.

Winham SJ, Slater AJ, Motsinger-Reif AA (2010). A comparison of internal validation techniques for multifactor
dimensionality reduction. BMC Bioinformatics 11:394.
"""

from __future__ import annotations

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.tables import log_linear
from gpumdr.tables.log_linear import Fits


def remaining_terms(table: Floats, order: int, criterion: str | float) -> list[tuple[int, ...]]:
    """The highest terms that `bic`, or a level for the likelihood-ratio test, keeps of a [class, cell] table."""

    def cost(larger: Fits, smaller: Fits) -> Floats:
        lost, freed = smaller.deviance - larger.deviance, smaller.df - larger.df
        if isinstance(criterion, str):
            change = lost - freed * np.log(table.sum())
            return np.where((change < 0) | (freed == 0), change, np.inf)
        p_values = log_linear.chi2_tail(lost, freed)
        return np.where(p_values > criterion, -np.log(np.maximum(p_values, criterion)), np.inf)

    kept = log_linear.highest(log_linear.pare_down(table[:1], table[1:], order, cost).terms, order)[0]
    return [log_linear.terms_of(order)[term] for term in np.flatnonzero(kept)[::-1]]
