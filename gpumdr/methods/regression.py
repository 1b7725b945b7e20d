"""The dose x dose term of a linear or logistic regression on both doses, as in PLINK's `--epistasis`.

Purcell S et al. (2007). PLINK: a tool set for whole-genome association and population-based linkage analyses.
American Journal of Human Genetics 81:559.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.tables import bounds, cells, dose_product
from gpumdr.tables.coding import Tables
from gpumdr.tables.screens import Bound, MainEffect, Screen
from gpumdr.tables.statistic import Claim, Description, Statistic, Tested

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study

_MOST_OVER_SCORE = 1.05
"""With few cases, Wald's test of the product can exceed the score test of all three terms by a few percent."""


class Regression(Statistic):
    title = "Dose x dose regression"
    citation = "Purcell et al. 2007, Am J Hum Genet 81:559"
    traits = ("binary", "continuous")

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        if options.order != (2,):
            raise InputError("--method regression tests pairs only. Drop --order, or choose --method mbmdr.")
        self.binary = null.kind == "binary"
        self.scale = null.scale(study)
        self.coding = cells.case_control_coding(null.scores) if self.binary else cells.continuous_coding(null.scores)

    def score(self, tables: Tables) -> Floats:
        wald = dose_product.fit(tables).wald[:, None]
        if not self.binary:
            return wald
        # It can overshoot further on sparse cells. The cap is what makes the screen exact.
        controls, cases = tables.counts.reshape(-1, 2, 1, 3, 3).swapaxes(0, 1)
        return np.minimum(wald, _MOST_OVER_SCORE * bounds.pearson(controls, cases, MainEffect.ALL_BUT_PRODUCT)[:, None])

    def describe(self, tables: Tables) -> Description:
        """H and L mark the cells that the term moves above and below what the two doses alone predict."""
        sizes = tables.counts.sum(axis=(1, 2))
        shifts = (np.sign(dose_product.fit(tables).beta)[:, None] * dose_product.beyond_doses(sizes)).round(9)
        return Description(cells.letters(shifts > 0, (shifts != 0) & (sizes > 0)))

    def screen(self, order: int) -> Screen:
        return Screen(Bound.PEARSON if self.binary else Bound.T_RATIO, MainEffect.ALL_BUT_PRODUCT)

    def to_bound(self, statistics: Floats) -> Floats:
        return statistics / _MOST_OVER_SCORE if self.binary else np.sqrt(np.maximum(statistics, 0))

    def claim(self, order: int) -> Claim:
        return Claim(f"no dose x dose interaction on the {self.scale} scale", True, Tested.DOSE_PRODUCT)
