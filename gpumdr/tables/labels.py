"""Two ways to label sparse cells from the rest of their table.

He H, Oetting WS, Brott MJ, Basu S (2010). Human Heredity 69:60 (pair-wise MDR).
Lee SY, Chung Y, Elston RC, Kim Y, Park T (2007). Bioinformatics 23:2589 (log-linear MDR).
"""

from __future__ import annotations

from itertools import combinations

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.tables import cells, log_linear
from gpumdr.tables.cells import Flags
from gpumdr.tables.log_linear import Fits
from gpumdr.tables.statistic import Description

FIT_ALPHA = 0.05
MAX_LOG_LINEAR_ORDER = 4
"""Paring down one table of five SNPs takes seconds."""


def pairwise_votes(controls: Floats, cases: Floats, order: int) -> tuple[Flags, Flags]:
    """The cells for which more two-SNP margins are H than L, and those with any margin that is not empty."""
    shape, leading = cases.shape, cases.ndim - 1
    cube = (*shape[:-1], *(cells.levels_in(shape[-1], order),) * order)
    excess, n = cells.excess(controls, cases).reshape(cube), (controls + cases).reshape(cube)
    votes, heard = np.zeros(cube, np.int8), np.zeros(cube, bool)
    for summed in combinations(range(leading, leading + order), max(order - 2, 0)):
        occupied = n.sum(axis=summed, keepdims=True) > 0
        votes += 2 * (excess.sum(axis=summed, keepdims=True) > 0).view(np.int8) - occupied
        heard |= occupied
    return (votes > 0).reshape(shape), heard.reshape(shape)


def _lack_of_fit(_: Fits, smaller: Fits) -> Floats:
    return np.where(smaller.p_value > FIT_ALPHA, smaller.deviance, np.inf)


def relabel_log_linear(description: Description, controls: Floats, cases: Floats, order: int) -> None:
    """By the smallest model that fits each [model, cell] table. Where that is the saturated one, labels stay."""
    fits = log_linear.pare_down(controls, cases, order, _lack_of_fit)
    overall = cells.ratio(cells.total(cases), cells.total(controls), np.inf)
    fitted = np.where(np.exp(fits.log_odds) > overall * (1 + 1e-6), "H", "L")
    description.labels = np.where(fits.terms[:, -1:], description.labels, fitted)
    description.columns |= {"terms": log_linear.in_words(fits.terms, order), "fit_p": fits.p_value}
