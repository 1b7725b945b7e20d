"""Robust MDR: only the cells that differ from the rest by Fisher's exact test are classified.

Gui J et al. (2011). A robust multifactor dimensionality reduction method for detecting gene-gene interactions
with application to the genetic analysis of bladder cancer susceptibility. Annals of Human Genetics 75:20.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.tables import cells, folds, measures
from gpumdr.tables.classifier import Classifier
from gpumdr.tables.coding import Tables
from gpumdr.tables.fisher import cell_log_p
from gpumdr.tables.statistic import Description

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study


def _coverage(known: cells.Flags, tables: Tables) -> Floats:
    n = tables.counts.sum(axis=-2)
    return cells.ratio((n * known).sum(axis=-1), n.sum(axis=-1))


class RobustMdr(Classifier):
    title = "RMDR"
    citation = "Gui et al. 2011, Ann Hum Genet 75:20"
    traits = ("binary",)
    defaults = Classifier.defaults | {"cell_alpha": 0.1, "explicit_test": False}

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        self.coding = cells.case_control_coding(null.scores)
        assert options.cell_alpha
        # Small tables have p-values of exactly 0.1, which must not fall either way by rounding.
        self.cell_alpha = options.cell_alpha * (1 + 1e-9)

    def _classify(self, training: Tables) -> tuple[cells.Flags, cells.Flags]:
        """The high-risk cells, and those whose risk is known."""
        controls, cases = cells.sides(training.counts)
        known = cell_log_p(controls, cases, self.cell_alpha) <= np.log(self.cell_alpha)
        return cells.excess(controls, cases) > 0, known

    def judge(self, training: Tables, tested: Tables) -> Floats:
        high, known = self._classify(training)
        confusion = measures.Confusion.of(high, *cells.sides(tested.counts * known[..., None, :]))
        return 0.5 + (measures.balanced_accuracy(confusion) - 0.5) * np.sqrt(_coverage(known, tested))

    def label(self, whole: Tables) -> NDArray[np.str_]:
        return cells.letters(*self._classify(whole))

    @property
    def deciding(self) -> str:
        return "accuracy"

    def extend(self, description: Description, tables: Tables) -> None:
        description.columns["coverage"] = _coverage(description.labels[:, None] != "O", folds.pooled(tables))[:, 0]
