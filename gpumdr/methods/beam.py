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
from gpumdr.jit import compiled, keep_loops, subroutine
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
def log_bayes_factor(counts: NDArray[np.int32], order: int, gammas: Floats) -> float:
    """`counts` is [controls or cases, cell], and may be longer than the table. It is used up."""
    keep_loops()
    controls, cases, in_cell, alone = counts[0], counts[1], gammas[order], gammas[1]
    n_cells = 1
    for _ in range(order):
        n_cells *= 3
    of_cases = of_controls = of_all = controls_apart = all_apart = 0.0
    for cell in range(n_cells):
        of_cases += in_cell[np.uint32(cases[cell])]
        of_controls += in_cell[np.uint32(controls[cell])]
        of_all += in_cell[np.uint32(controls[cell] + cases[cell])]
    # Take the first SNP's margin, and sum it out of the table, until only the totals are left.
    for _ in range(order):
        n_cells //= 3
        for level in range(3):
            n_controls = n_cases = 0
            for cell in range(n_cells):
                at = np.uint64(level * n_cells + cell)
                n_controls, n_cases = n_controls + controls[at], n_cases + cases[at]
                if level:
                    controls[cell] += controls[at]
                    cases[cell] += cases[at]
            controls_apart += alone[np.uint64(n_controls)]
            all_apart += alone[np.uint64(n_controls + n_cases)]
    by_controls, by_all = gammas[0, controls[0]], gammas[0, controls[0] + cases[0]]
    either_controls = np.logaddexp(of_controls - by_controls, controls_apart - order * by_controls)
    return of_cases - gammas[0, cases[0]] + either_controls - np.logaddexp(of_all - by_all, all_apart - order * by_all)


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
        _score(tables.counts[:, 0].astype(np.int32, "C"), tables.order, self._gammas, values)
        return values[:, None]

    def describe(self, tables: Tables) -> Description:
        return Description(cells.risk_letters(tables))
