"""Robust MDR: only the cells that differ from the rest by Fisher's exact test are classified.

Gui J et al. (2011). A robust multifactor dimensionality reduction method for detecting gene-gene interactions
with application to the genetic analysis of bladder cancer susceptibility. Annals of Human Genetics 75:20.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.jit import compiled
from gpumdr.tables import cells, folds, measures
from gpumdr.tables.classifier import Classifier
from gpumdr.tables.coding import Tables
from gpumdr.tables.fisher import cell_log_p
from gpumdr.tables.statistic import Description

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study


@compiled
def _pool(high: cells.Flags, known: cells.Flags, counts: Floats, pooled: Floats) -> None:
    """Into [L, H or O; category, table, set]. In one pass, since every table of a scan comes here."""
    for table, part, category in np.ndindex(counts.shape[:3]):
        everyone = classified = at_risk = 0.0
        for cell in range(counts.shape[3]):
            count = counts[table, part, category, cell]
            everyone += count
            classified += count * known[table, part, cell]
            at_risk += count * (known[table, part, cell] & high[table, part, cell])
        pooled[0, category, table, part] = classified - at_risk
        pooled[1, category, table, part] = at_risk
        pooled[2, category, table, part] = everyone - classified


def _confusion_and_coverage(high: cells.Flags, known: cells.Flags, tables: Tables) -> tuple[measures.Confusion, Floats]:
    pooled = np.empty((3, 2, *high.shape[:2]))
    _pool(high, known, np.ascontiguousarray(tables.counts), pooled)
    sizes = pooled.sum(axis=1)
    return measures.Confusion(*pooled[:2].transpose(1, 2, 3, 0)), cells.ratio(sizes[0] + sizes[1], sizes.sum(axis=0))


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
        confusion, coverage = _confusion_and_coverage(*self._classify(training), tested)
        return 0.5 + (measures.balanced_accuracy(confusion) - 0.5) * np.sqrt(coverage)

    def label(self, whole: Tables) -> NDArray[np.str_]:
        return cells.letters(*self._classify(whole))

    @property
    def deciding(self) -> str:
        return "accuracy"

    def extend(self, description: Description, tables: Tables) -> None:
        whole = folds.pooled(tables)
        description.columns["coverage"] = _confusion_and_coverage(*self._classify(whole), whole)[1][:, 0]
