"""Optimal MDR: the threshold between high and low risk is the one that gives the largest chi-square.

Hua X, Zhang H, Zhang H, Yang Y, Kuk AYC (2010). Testing multiple gene interactions by the ordered
combinatorial partitioning method in case-control studies. Bioinformatics 26:1871.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.methods.mdr import Mdr
from gpumdr.tables import cells

if TYPE_CHECKING:
    from gpumdr.options.method import MethodOptions


class OptimalMdr(Mdr):
    title = "Opt-MDR"
    citation = "Hua et al. 2010, Bioinformatics 26:1871"
    defaults = {name: value for name, value in Mdr.defaults.items() if name not in ("measure", "labels", "aggregate")}  # noqa: RUF012

    def choose_measure(self, options: MethodOptions) -> str:
        return "chi-square"

    def high_risk(self, controls: Floats, cases: Floats, order: int) -> cells.Flags:
        """The best of all splits is a cut through the cells in order of risk. Of equal cuts, the highest."""
        n = controls + cases
        risk = cells.ratio(cases, n, -1.0)
        by_risk = np.argsort(-risk, axis=-1, kind="stable")
        excess, n_high = (
            np.take_along_axis(values, by_risk, -1).cumsum(axis=-1) for values in (cells.excess(controls, cases), n)
        )
        strength = cells.ratio(excess**2, n_high * (cells.total(n) - n_high))
        last = np.take_along_axis(by_risk, strength.argmax(axis=-1, keepdims=True), -1)
        return (risk >= np.take_along_axis(risk, last, -1)) & strength.any(axis=-1, keepdims=True)
