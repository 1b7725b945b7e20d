"""Pearson's chi-square of the whole table. With MaxT, this is the test of TEAM.

Zhang X, Huang S, Zou F, Wang W (2010). TEAM: efficient two-locus epistasis tests in human genome-wide
association study. Bioinformatics 26:i217.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.tables import cells
from gpumdr.tables.coding import Tables
from gpumdr.tables.screens import Bound, Screen
from gpumdr.tables.statistic import Description, Statistic
from gpumdr.tables.tails import chi2_minus_log10_p

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study


class ChiSquare(Statistic):
    title = "Pearson's chi-square"
    citation = "Zhang et al. 2010, Bioinformatics 26:i217"
    traits = ("binary",)
    defaults: ClassVar[dict[str, object]] = {"explicit_test": False, "missing_level": False}

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        self.coding = cells.case_control_coding(null.scores)

    def score(self, tables: Tables) -> Floats:
        return cells.pearson(*cells.sides(tables.counts))

    def describe(self, tables: Tables) -> Description:
        labels = cells.risk_letters(tables)
        df = np.maximum((labels != "O").sum(axis=1) - 1, 0)
        return Description(labels, {"df": df, "minus_log10_p": chi2_minus_log10_p(self.score_whole(tables), df)})

    def screen(self, order: int) -> Screen:
        return Screen(Bound.PEARSON)
