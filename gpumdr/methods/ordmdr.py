"""Ordinal MDR: each cell predicts the class that it holds the largest share of, scored by Kendall's tau-b.

Kim K, Kwon MS, Oh S, Park T (2013). Identification of multiple gene-gene interactions for ordinal phenotypes.
BMC Medical Genomics 6(Suppl 2):S9.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.jit import compiled
from gpumdr.tables import cells, folds
from gpumdr.tables.classifier import Classifier
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.statistic import Description

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study

MAX_CLASSES = 20


def _predicted(tables: Tables) -> NDArray[np.intp]:
    """[table, part, cell]"""
    predicted = np.zeros((*tables.counts.shape[:2], tables.counts.shape[3]), np.intp)
    _predict(np.ascontiguousarray(tables.counts), predicted)
    return predicted


@compiled
def _predict(counts: Floats, predicted: NDArray[np.intp]) -> None:
    """Equal fractions divide to equal numbers, so a tie, or an empty cell, goes to the lowest class."""
    n_tables, n_parts, n_classes, n_cells = counts.shape
    largest = np.empty(n_cells)
    for table in range(n_tables):
        for part in range(n_parts):
            largest[:] = 0
            for class_ in range(n_classes):
                size = 0.0
                for cell in range(n_cells):
                    size += counts[table, part, class_, cell]
                for cell in range(n_cells):
                    share, leader = counts[table, part, class_, cell] / max(size, 1), predicted[table, part, cell]
                    predicted[table, part, cell] = class_ if share > largest[cell] else leader
                    largest[cell] = max(largest[cell], share)


@compiled
def _tau_b(predicted: NDArray[np.intp], counts: Floats, taus: Floats) -> None:
    n_classes = counts.shape[2]
    confusion, lower = np.empty((n_classes, n_classes)), np.empty(n_classes)
    for table, part in np.ndindex(taus.shape):
        confusion[:] = 0
        for cell in range(counts.shape[3]):
            row = np.uint64(predicted[table, part, cell])
            for actual in range(n_classes):
                confusion[row, actual] += counts[table, part, actual, cell]
        # `lower` holds the actual classes of the samples with a lower prediction than the current one.
        lower[:] = 0
        concordance = n = untied_predictions = 0.0
        for prediction in range(n_classes):
            below = size = 0.0
            for actual in range(n_classes):
                count, above = confusion[prediction, actual], n - below - lower[actual]
                concordance += count * (below - above)
                below += lower[actual]
                lower[actual] += count
                size += count
            untied_predictions += size * n
            n += size
        untied_classes = n * n / 2
        for size in lower:
            untied_classes -= size * size / 2
        untied = untied_predictions * untied_classes
        taus[table, part] = concordance / np.sqrt(untied) if untied else 0.0


class OrdinalMdr(Classifier):
    title = "Ord-MDR"
    citation = "Kim et al. 2013, BMC Med Genomics 6(Suppl 2):S9"
    traits = ("ordinal", "binary")
    defaults = Classifier.defaults | {"explicit_test": False}

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        n_classes = int(null.scores.max()) + 1
        if n_classes > MAX_CLASSES:
            raise InputError(
                f"--method ordmdr takes up to {MAX_CLASSES} classes, but {study.trait.name} has {n_classes}. "
                "Use --trait continuous, with --method qmdr or mbmdr."
            )
        self.coding = Coding(null.scores.astype(np.int8), n_classes)

    def judge(self, training: Tables, tested: Tables) -> Floats:
        taus = np.empty(tested.counts.shape[:2])
        _tau_b(_predicted(training), np.ascontiguousarray(tested.counts), taus)
        return taus

    def label(self, whole: Tables) -> NDArray[np.str_]:
        from_middle = 2 * _predicted(whole) - (self.coding.n_categories - 1)
        return cells.letters(from_middle > 0, (from_middle != 0) & cells.occupied(whole))

    def extend(self, description: Description, tables: Tables) -> None:
        whole = folds.pooled(tables)
        predicted = np.where(cells.occupied(whole), _predicted(whole), np.nan)
        description.cell_columns["predicted_class"] = predicted[:, 0]
