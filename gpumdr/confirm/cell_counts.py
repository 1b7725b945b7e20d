"""The cells of reported models: counted on the trait as measured, and named by allele."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.confirm.cell_sums import CellSums
from gpumdr.nulls.model import NullModel
from gpumdr.study.model import Study
from gpumdr.tables.coding import Coding
from gpumdr.tables.counting import observed_tables

Columns = dict[str, NDArray]


def cell_levels(order: int) -> NDArray[np.int64]:
    """[place, cell]: each SNP's level or dose in each cell, the last SNP varying fastest."""
    return np.indices((3,) * order).reshape(order, -1)


def cells_by_dose(study: Study, combinations: NDArray[np.int32]) -> NDArray[np.int64]:
    """[model, cell in doses of allele 1]: the same cell in a table, which runs over levels."""
    index = np.zeros((len(combinations), 1), np.int64)
    for place, doses in enumerate(cell_levels(combinations.shape[1])):
        index = 3 * index + np.where(study.genotypes.flipped[combinations[:, place], None], 2 - doses, doses)
    return index


class CellCounts(NamedTuple):
    """[model, cell] each, over levels."""

    n: Floats
    affected: Floats
    """Cases or events. Zero for other traits."""

    @property
    def smallest_cell(self) -> NDArray[np.int64]:
        """[model]: of those that are not empty."""
        return np.where(self.n > 0, self.n, self.n.max(axis=1, keepdims=True)).min(axis=1).astype(np.int64)


def count_cells(study: Study, combinations: NDArray[np.int32]) -> CellCounts:
    trait = study.trait
    affected = trait.outcome if trait.kind == "binary" else trait.event
    category = np.zeros(len(trait.outcome), np.int8) if affected is None else affected.astype(np.int8)
    counts = observed_tables(study.genotypes, Coding(category, 2), combinations).counts[:, 0]
    return CellCounts(counts[:, 0] + counts[:, 1], counts[:, 1])


def _moments(study: Study, values: Floats, combinations: NDArray[np.int32], n: Floats) -> tuple[Floats, Floats]:
    """[column, model, cell] means and standard deviations of [sample, column] values."""
    # Squares are taken about the mean, so that a large one costs no precision.
    centre = values.mean(axis=0)
    batches = CellSums(np.hstack([values, (values - centre) ** 2])).in_batches(study.genotypes, combinations)
    with np.errstate(invalid="ignore"):
        means, squares = np.split(np.concatenate([sums for _, sums in batches]).transpose(2, 0, 1) / n, 2)
    variances = squares - (means - centre[:, None, None]) ** 2
    return means, np.sqrt(np.maximum(variances, 0) * n / np.where(n > 1, n - 1, np.nan))


def _odds_ratios(cases: Floats, controls: Floats) -> Floats:
    """Each cell against all others, with Haldane's half added to a table that holds a zero."""
    other_cases = cases.sum(axis=1, keepdims=True) - cases
    other_controls = controls.sum(axis=1, keepdims=True) - controls
    half = 0.5 * (cases * controls * other_cases * other_controls == 0)
    ratios = (cases + half) * (other_controls + half) / ((controls + half) * (other_cases + half))
    return np.where(cases + controls > 0, ratios, np.nan)


def trait_columns(study: Study, null: NullModel, combinations: NDArray[np.int32], counts: CellCounts) -> Columns:
    """[model, cell] each, over levels."""
    trait, (n, affected) = study.trait, counts
    columns: Columns = {"n": n.astype(np.int64)}
    if trait.kind != "binary" or null.adjusted:
        means, spreads = _moments(study, np.column_stack([trait.outcome, null.scores]), combinations, n)
    if trait.kind == "binary":
        columns["cases"] = affected.astype(np.int64)
        columns["controls"] = (n - affected).astype(np.int64)
        columns["odds_ratio"] = _odds_ratios(affected, n - affected)
    elif trait.kind == "survival":
        columns["events"] = affected.astype(np.int64)
        columns["follow_up"] = np.nan_to_num(n * means[0])
    else:
        columns["mean"] = means[0]
    if null.adjusted:
        columns["adjusted_mean"] = means[1]
    for column, name in enumerate(("", "adjusted_")):
        if f"{name}mean" in columns:
            columns[f"{name}sd"] = spreads[column]
    return columns


def genotype_names(snps: pd.DataFrame) -> NDArray[np.object_]:
    """[SNP, dose]: such as G/G, G/A and A/A, or a factor's own levels."""
    other, counted = snps["allele0"].to_numpy(object), snps["allele1"].to_numpy(object)
    names = np.column_stack([other + "/" + other, other + "/" + counted, counted + "/" + counted])
    names[(other == "0") & (counted == "1")] = ["0", "1", "2"]  # the input had doses, and no alleles
    for row in np.flatnonzero(snps["labels"].notna()):
        labels = [label or None for label in snps["labels"].iloc[row]]
        names[row] = labels + [None] * (3 - len(labels))
    return names
