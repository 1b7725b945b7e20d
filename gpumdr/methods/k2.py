"""The K2 score of the Bayesian combinatorial method, as a log Bayes factor against the model without SNPs.

Visweswaran S, Wong AL, Barmada MM (2009). A Bayesian method for identifying genetic interactions.
AMIA Annual Symposium Proceedings, 673.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from scipy.special import gammaln

from gpumdr.arrays import Floats
from gpumdr.tables import cells
from gpumdr.tables.coding import Tables
from gpumdr.tables.screens import Bound, Screen
from gpumdr.tables.statistic import Description, Statistic

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study


def _log_evidence(controls: Floats, cases: Floats) -> Floats:
    """Under a flat prior on each cell's risk. An empty cell adds nothing."""
    return (gammaln(controls + 1) + gammaln(cases + 1) - gammaln(controls + cases + 2)).sum(axis=-1)


class K2(Statistic):
    title = "K2 score"
    citation = "Visweswaran et al. 2009, AMIA Annu Symp Proc 673"
    traits = ("binary",)
    defaults: ClassVar[dict[str, object]] = {"explicit_test": False, "missing_level": False}

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        self.coding = cells.case_control_coding(null.scores)

    def score(self, tables: Tables) -> Floats:
        controls, cases = cells.sides(tables.counts)
        return _log_evidence(controls, cases) - _log_evidence(cells.total(controls), cells.total(cases))

    def describe(self, tables: Tables) -> Description:
        return Description(cells.risk_letters(tables))

    def screen(self, order: int) -> Screen:
        return Screen(Bound.K2)
