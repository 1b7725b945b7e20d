"""Classic MDR: a cell is high-risk where its case:control ratio is above that of its table.

Ritchie MD et al. (2001). Multifactor-dimensionality reduction reveals high-order interactions among
estrogen-metabolism genes in sporadic breast cancer. American Journal of Human Genetics 69:138.
Winham SJ, Motsinger-Reif AA (2011). Annals of Human Genetics 75:46 (the prevalence-adjusted error).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.tables import cells, folds, measures
from gpumdr.tables.cells import sides
from gpumdr.tables.classifier import Classifier
from gpumdr.tables.coding import Tables
from gpumdr.tables.folds import Sizes
from gpumdr.tables.measures import BALANCED_ACCURACY, MEASURES, Confusion, Measure
from gpumdr.tables.screens import Screen
from gpumdr.tables.statistic import Description

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study

_ERROR_NAMES = {"training_error": "classification_error", "testing_error": "prediction_error"}


class Mdr(Classifier):
    title = "MDR"
    citation = "Ritchie et al. 2001, Am J Hum Genet 69:138"
    traits = ("binary",)
    defaults = Classifier.defaults | {
        "measure": BALANCED_ACCURACY,
        "prevalence": None,
        "explicit_test": False,
    }

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        self.measure_name = self.choose_measure(options)
        self.coding = cells.case_control_coding(null.scores)
        self.prevalence = options.prevalence

    def choose_measure(self, options: MethodOptions) -> str:
        return measures.checked_measure(options, MEASURES)

    @property
    def measure(self) -> Measure:
        return MEASURES[self.measure_name]

    def high_risk(self, controls: Floats, cases: Floats) -> cells.Flags:
        """A tie is low-risk, and so is a cell that is empty in training."""
        return cells.excess(controls, cases) > 0

    def _confusion(self, training: Tables, counts: Floats) -> Confusion:
        return Confusion.of(self.high_risk(*sides(training.counts)), *sides(counts))

    def judge(self, training: Tables, tested: Tables) -> Floats:
        measure, counts = self.measure, tested.counts
        if measure.of_cells:
            return measure.of_cells(*sides(counts))
        if measure.weights:
            counts = counts * measure.weights(*sides(training.counts))[..., None, :]
        assert measure.of_confusion
        return measure.of_confusion(self._confusion(training, counts))

    def label(self, whole: Tables) -> NDArray[np.str_]:
        return cells.letters(self.high_risk(*sides(whole.counts)), cells.occupied(whole))

    @property
    def deciding(self) -> str:
        # A measure of the cells makes no prediction, and in a testing set would only reward more cells.
        return "accuracy" if self.measure_name == BALANCED_ACCURACY or self.measure.of_cells else "statistic"

    def qualities(self, training: Tables, tested: Tables) -> dict[str, Floats]:
        confusion = self._confusion(training, tested.counts)
        qualities = {"accuracy": measures.balanced_accuracy(confusion), "error": measures.error(confusion)}
        return qualities | (super().qualities(training, tested) if self.deciding == "statistic" else {})

    def extend(self, description: Description, tables: Tables) -> None:
        description.columns = {_ERROR_NAMES.get(name, name): values for name, values in description.columns.items()}
        if self.prevalence is not None:
            whole = folds.pooled(tables)
            controls, cases = (side[:, 0] for side in self._confusion(whole, whole.counts))
            false_positives = cells.ratio(controls[:, 1], controls.sum(axis=1), np.nan)
            false_negatives = cells.ratio(cases[:, 0], cases.sum(axis=1), np.nan)
            description.columns["adjusted_error"] = (
                1 - self.prevalence
            ) * false_positives + self.prevalence * false_negatives

    def screen(self, order: int) -> Screen | None:
        return None if self.measure.bound is None else Screen(self.measure.bound)

    def to_bound(self, statistics: Floats, sizes: Sizes) -> Floats:
        return self.measure.to_bound(statistics, sizes)
