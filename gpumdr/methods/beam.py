"""BEAM's B: the log Bayes factor for a joint association. Controls may hold the SNPs linked or independent.

Zhang Y, Liu JS (2007). Bayesian inference of epistatic interactions in case-control studies.
Nature Genetics 39:1167.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from gpumdr.arrays import Floats
from gpumdr.jit import compiled, subroutine
from gpumdr.options.common import MAX_ORDER
from gpumdr.tables import cells
from gpumdr.tables.coding import Tables
from gpumdr.tables.statistic import Description, Statistic

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study

PRIOR_WEIGHT = 1.5
"""Of the Dirichlet prior on genotype frequencies, shared equally among a table's cells."""


def log_gammas(n_samples: int, order: int) -> Floats:
    """[SNPs in a table, n]: ln Γ(n + α) − ln Γ(α) for one of its cells. A table without SNPs has one cell."""
    weights = PRIOR_WEIGHT / 3.0 ** np.arange(order + 1)[:, None]
    return gammaln(np.arange(n_samples + 1) + weights) - gammaln(weights)


@subroutine
def _log_evidences(counts: NDArray[np.int32], order: int, n_sides: int, gammas: Floats) -> tuple[float, float]:
    """Of the controls, or with both sides of everyone: as one table, and as independent SNPs."""
    n_cells, joint, apart, total = 3**order, 0.0, 0.0, 0
    for cell in range(n_cells):
        n = counts[0, cell] + (n_sides - 1) * counts[1, cell]
        joint += gammas[order, n]
        total += n
    stride = 1
    while stride < n_cells:
        for level in range(3):
            n = 0
            for start in range(level * stride, n_cells, 3 * stride):
                for cell in range(start, start + stride):
                    n += counts[0, cell] + (n_sides - 1) * counts[1, cell]
            apart += gammas[1, n]
        stride *= 3
    return joint - gammas[0, total], apart - order * gammas[0, total]


@subroutine
def log_bayes_factor(counts: NDArray[np.int32], order: int, gammas: Floats) -> float:
    """`counts` is [controls or cases, cell], and may be longer than the table."""
    cases, n_cases = 0.0, 0
    for cell in range(3**order):
        cases += gammas[order, counts[1, cell]]
        n_cases += counts[1, cell]
    controls, everyone = _log_evidences(counts, order, 1, gammas), _log_evidences(counts, order, 2, gammas)
    return cases - gammas[0, n_cases] + np.logaddexp(controls[0], controls[1]) - np.logaddexp(everyone[0], everyone[1])


@compiled
def _score(counts: NDArray[np.int32], order: int, gammas: Floats, out: Floats) -> None:
    for table in range(len(counts)):
        out[table] = log_bayes_factor(counts[table], order, gammas)


class Beam(Statistic):
    title = "BEAM's log Bayes factor"
    citation = "Zhang and Liu 2007, Nat Genet 39:1167"
    traits = ("binary",)
    defaults: ClassVar[dict[str, object]] = {"explicit_test": False}

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        self.coding = cells.case_control_coding(null.scores)
        self._gammas = log_gammas(len(null.scores), MAX_ORDER)

    def score(self, tables: Tables) -> Floats:
        values = np.empty(len(tables.counts))
        _score(np.ascontiguousarray(tables.counts[:, 0], np.int32), tables.order, self._gammas, values)
        return values[:, None]

    def describe(self, tables: Tables) -> Description:
        return Description(cells.risk_letters(tables))
