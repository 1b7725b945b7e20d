"""SNPRuler's predictive rules: the one cell of a table that best separates cases from controls.

Wan X, Yang C, Yang Q, Xue H, Tang NLS, Yu W (2010). Predictive rule inference for epistatic interaction
detection in genome-wide association studies. Bioinformatics 26:30.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.jit import compiled, inlined
from gpumdr.tables import cells
from gpumdr.tables.coding import Tables
from gpumdr.tables.screens import Bound, Screen
from gpumdr.tables.statistic import Description, Statistic

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study

LEAST_SUPPORT = 0.1
"""A single genotype counts as a rule if this share of the cases, or of the controls, has it."""
BARRED_ABOVE = -2 * math.log(0.01)
"""The chi-square of one SNP, with two degrees of freedom, at p = 0.01."""
BAR_LIFTED_BY = 29.72
"""The chi-square of a rule at p = 5e-8. SNPRuler's bar is absolute, and so hides one true pair in 50 by chance."""


@inlined
def _chi_square(controls: float, cases: float, all_controls: float, all_cases: float) -> float:
    """Of some samples against all others."""
    n, everyone = controls + cases, all_controls + all_cases
    spread = n * (everyone - n) * all_controls * all_cases
    return everyone * (cases * all_controls - controls * all_cases) ** 2 / spread if spread > 0 else 0.0


@compiled
def _rule_values(counts: Floats, order: int, factor: float, full: NDArray[np.int64]) -> Floats:
    """[cell, table]: the value of each cell's rule, or 0 if it does not count.

    A rule is numbered in base 4, with a digit for each SNP: 0 if the rule leaves it out, or 1 + its level. Its
    parts then have lower numbers. `full` numbers the cells.
    """
    out = np.zeros((len(full), len(counts)))
    n_rules = 4**order
    controls, cases, values = np.zeros(n_rules), np.zeros(n_rules), np.zeros(n_rules)
    admitted = np.zeros(n_rules, np.bool_)
    for table in range(len(counts)):
        for cell in range(len(full)):
            controls[full[cell]], cases[full[cell]] = counts[table, 0, cell], counts[table, 1, cell]
        # Sum out one SNP after another. The last sum that is written to a rule is the right one.
        for place in range(order):
            step = 1 << 2 * place
            for start in range(0, n_rules, 4 * step):
                for rule in range(start, start + step):
                    controls[rule] = controls[rule + step] + controls[rule + 2 * step] + controls[rule + 3 * step]
                    cases[rule] = cases[rule + step] + cases[rule + 2 * step] + cases[rule + 3 * step]
        for rule in range(n_rules):
            values[rule] = _chi_square(controls[rule], cases[rule], controls[0], cases[0])
        main_effects = 0.0
        for place in range(order):
            alone = 0.0
            for digit in range(1, 4):
                rule = digit << 2 * place
                alone += values[rule] * (1 - (controls[rule] + cases[rule]) / (controls[0] + cases[0]))
            main_effects += alone if alone > BARRED_ABOVE else 0.0
        bar = main_effects + BAR_LIFTED_BY if main_effects else 0.0
        for rule in range(1, n_rules):
            admitted[rule] = False
            for place in range(order):
                added = rule & 3 << 2 * place
                if added == rule:
                    admitted[rule] = (
                        controls[rule] >= LEAST_SUPPORT * controls[0] or cases[rule] >= LEAST_SUPPORT * cases[0]
                    )
                elif added:
                    needed = factor * max(values[rule - added], values[added])
                    admitted[rule] |= admitted[rule - added] & (values[rule] > needed)
        for cell in range(len(full)):
            out[cell, table] = values[full[cell]] * (admitted[full[cell]] & (values[full[cell]] > bar))
    return out


def rule_column(ids: NDArray, genotypes: NDArray, in_rule: NDArray[np.bool_]) -> NDArray[np.object_]:
    """[model], such as `rs1=AG & rs2=GG`, from [model, place] ids and each model's cells.

    `genotypes` is [model and cell, place] and `in_rule` is [model and cell], as in the table of cells.
    """
    texts = np.full(len(ids), None, object)
    for row in np.flatnonzero(in_rule):
        model = row // 3 ** ids.shape[1]
        texts[model] = " & ".join(f"{snp}={genotype}" for snp, genotype in zip(ids[model], genotypes[row], strict=True))
    return texts


class Rule(Statistic):
    title = "SNPRuler's rule chi-square"
    citation = "Wan et al. 2010, Bioinformatics 26:30"
    traits = ("binary",)
    defaults: ClassVar[dict[str, object]] = {"rule_gain": 0.2, "explicit_test": False}

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        assert options.rule_gain is not None
        self.coding, self._factor = cells.case_control_coding(null.scores), 1 + options.rule_gain

    def _values(self, tables: Tables) -> Floats:
        order = tables.order
        full = 4 ** np.arange(order)[::-1] @ (1 + np.indices((3,) * order).reshape(order, -1))
        return _rule_values(np.ascontiguousarray(tables.counts[:, 0]), order, self._factor, full)

    def score(self, tables: Tables) -> Floats:
        return self._values(tables).max(axis=0)[:, None]

    def describe(self, tables: Tables) -> Description:
        """The rule's cell has one label, and all other cells have the opposite."""
        values = self._values(tables).T
        in_rule = (values.argmax(axis=1)[:, None] == np.arange(3**tables.order)) & (values > 0)
        raises_risk = (in_rule & (cells.excess(*cells.sides(tables.counts[:, 0])) > 0)).any(axis=1, keepdims=True)
        labelled = cells.occupied(tables)[:, 0] & in_rule.any(axis=1, keepdims=True)
        columns = {"rule_chi2": values, "in_rule": in_rule.astype(np.int64)}
        return Description(cells.letters(in_rule == raises_risk, labelled), cell_columns=columns)

    def screen(self, order: int) -> Screen:
        """Pooling all cells but one cannot raise a table's chi-square."""
        return Screen(Bound.PEARSON, one_cell=True)
