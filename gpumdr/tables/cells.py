"""Arithmetic on tables that several methods share. Cells are the last axis.

Counts are whole numbers in float64, so their products are exact, and a tie is a tie on every machine.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy

from gpumdr.arrays import Floats
from gpumdr.tables.coding import Coding, Tables

Flags = NDArray[np.bool_]


def case_control_coding(scores: Floats) -> Coding:
    return Coding(scores.astype(np.int8), 2)


def continuous_coding(scores: Floats) -> Coding:
    """About the median, which stays with the bulk of the samples whichever outliers a combination leaves out."""
    return Coding(np.zeros(len(scores), np.int8), 1, scores - np.median(scores))


def levels_in(n_cells: int, order: int) -> int:
    """Of each SNP: three, or four where a missing call is one."""
    return round(n_cells ** (1 / order))


def sides(table: Floats) -> tuple[Floats, Floats]:
    """The controls and the cases of [..., category, cell]."""
    return table[..., 0, :], table[..., 1, :]


def weighted_sides(tables: Tables) -> tuple[Floats, Floats]:
    """The two categories, with each sample counted by its value if it has one."""
    return sides(tables.counts if tables.sums is None else tables.sums)


def total(cells: Floats) -> Floats:
    return cells.sum(axis=-1, keepdims=True)


def ratio(top: ArrayLike, bottom: Floats, otherwise: float = 0.0) -> Floats:
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, otherwise), where=bottom > 0)


def excess(controls: Floats, cases: Floats) -> Floats:
    """Positive where a cell's case:control ratio is above the table's, and negative where it is below."""
    return cases * total(controls) - controls * total(cases)


def pearson(controls: Floats, cases: Floats) -> Floats:
    squares = ratio(excess(controls, cases) ** 2, controls + cases).sum(axis=-1)
    return ratio(squares, controls.sum(axis=-1) * cases.sum(axis=-1))


def entropy(controls: Floats, cases: Floats) -> Floats:
    """The log-likelihood that is lost by predicting each cell's samples from its share of cases."""
    n = controls + cases
    return -(xlogy(controls, ratio(controls, n)) + xlogy(cases, ratio(cases, n))).sum(axis=-1)


def occupied(tables: Tables) -> Flags:
    return tables.counts.sum(axis=-2) > 0


def letters(high: Flags, classified: Flags) -> NDArray[np.str_]:
    return np.where(classified, np.where(high, "H", "L"), "O")


def risk_letters(tables: Tables) -> NDArray[np.str_]:
    """[model, cell]: H above the table's case:control ratio, O if empty, and otherwise L."""
    controls, cases = sides(tables.counts.sum(axis=1))
    return letters(excess(controls, cases) > 0, controls + cases > 0)


def critical_t(sizes: Floats, alpha: float) -> Floats:
    """[table]: the t at which a cell is labelled, in tables of these sizes."""
    from scipy.special import stdtrit

    distinct, which = np.unique(sizes, return_inverse=True)
    return -stdtrit(np.maximum(distinct - 2, 1), alpha / 2)[which]
