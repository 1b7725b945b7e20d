"""Classic MDR: a cell is high-risk where its case:control ratio is above that of its table.

Ritchie MD et al. (2001). Multifactor-dimensionality reduction reveals high-order interactions among
estrogen-metabolism genes in sporadic breast cancer. American Journal of Human Genetics 69:138.
Winham SJ, Motsinger-Reif AA (2011). Annals of Human Genetics 75:46 (the prevalence-adjusted error).
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.errors import InputError
from gpumdr.study.genotypes import MISSING
from gpumdr.tables import cells, labels, measures, resampling
from gpumdr.tables.cells import weighted_sides
from gpumdr.tables.classifier import Classifier
from gpumdr.tables.coding import Tables
from gpumdr.tables.folds import Sizes
from gpumdr.tables.measures import BALANCED_ACCURACY, MEASURES, Confusion, Measure
from gpumdr.tables.screens import Bound, Screen
from gpumdr.tables.statistic import Description

if TYPE_CHECKING:
    from gpumdr.nulls.model import NullModel
    from gpumdr.options.method import MethodOptions
    from gpumdr.study.model import Study

_NEGLIGIBLE_SHARE = 0.001
_ERROR_NAMES = {"training_error": "classification_error", "testing_error": "prediction_error"}


class Mdr(Classifier):
    title = "MDR"
    citation = "Ritchie et al. 2001, Am J Hum Genet 69:138"
    traits = ("binary",)
    defaults = Classifier.defaults | {
        "measure": BALANCED_ACCURACY,
        "labels": "ratio",
        "balance": None,
        "prevalence": None,
        "bootstrap": None,
        "simplify": None,
        "aggregate": False,
        "explicit_test": False,
    }

    def __init__(self, study: Study, null: NullModel, options: MethodOptions) -> None:
        self.measure_name = self.choose_measure(options)
        self.coding = coding = cells.case_control_coding(null.scores)
        if options.balance:
            weights = resampling.balancing_weights(coding.category, options.balance, options.seed)
            self.coding = replace(coding, values=weights)
        self.bound = self._useful_bound(study) if options.balance else self.measure.bound
        self.labels, self.prevalence = options.labels, options.prevalence
        self.bootstrap, self.seed = options.bootstrap, options.seed
        if self.bootstrap and not self.prevalence and options.method != "ormdr":
            raise InputError("--bootstrap needs --prevalence, for the error, or --method ormdr, for the intervals.")
        if self.labels == "log-linear" and max(options.order) > labels.MAX_LOG_LINEAR_ORDER:
            raise InputError(
                f"--labels log-linear takes models of up to {labels.MAX_LOG_LINEAR_ORDER} SNPs. Lower --order."
            )

    def _useful_bound(self, study: Study) -> Bound | None:
        """With weights. Only the accuracy's bound takes them, and the error's needs classes that stay equal."""
        genotypes = study.genotypes
        drifts = genotypes.level_counts[:, MISSING].max() > _NEGLIGIBLE_SHARE * genotypes.n_samples
        useless = self.measure.bound != Bound.ACCURACY or (drifts and self.measure_name == "classification-error")
        return None if useless else Bound.ACCURACY

    def choose_measure(self, options: MethodOptions) -> str:
        return measures.checked_measure(options, MEASURES)

    @property
    def measure(self) -> Measure:
        return MEASURES[self.measure_name]

    def high_risk(self, controls: Floats, cases: Floats, order: int) -> cells.Flags:
        """A tie is low-risk, and so is a cell that is empty in training."""
        if self.labels == "pairwise" and order > 2:
            return labels.pairwise_votes(controls, cases, order)[0]
        return cells.excess(controls, cases) > 0

    def _confusion(self, training: Tables, controls: Floats, cases: Floats) -> Confusion:
        return Confusion.of(self.high_risk(*weighted_sides(training), training.order), controls, cases)

    def judge(self, training: Tables, tested: Tables) -> Floats:
        measure, (controls, cases) = self.measure, weighted_sides(tested)
        if measure.of_cells:
            return measure.of_cells(controls, cases)
        if measure.weights:
            weights = measure.weights(*weighted_sides(training))
            controls, cases = controls * weights, cases * weights
        assert measure.of_confusion
        return measure.of_confusion(self._confusion(training, controls, cases))

    def label(self, whole: Tables) -> NDArray[np.str_]:
        controls, cases = weighted_sides(whole)
        if self.labels == "pairwise":
            return cells.letters(*labels.pairwise_votes(controls, cases, whole.order))
        return cells.letters(self.high_risk(controls, cases, whole.order), controls + cases > 0)

    @property
    def deciding(self) -> str:
        # A measure of the cells makes no prediction, and in a testing set would only reward more cells.
        return "accuracy" if self.measure_name == BALANCED_ACCURACY or self.measure.of_cells else "statistic"

    def qualities(self, training: Tables, tested: Tables) -> dict[str, Floats]:
        confusion = self._confusion(training, *weighted_sides(tested))
        qualities = {"accuracy": measures.balanced_accuracy(confusion), "error": measures.error(confusion)}
        return qualities | (super().qualities(training, tested) if self.deciding == "statistic" else {})

    def extend(self, description: Description, tables: Tables) -> None:
        description.columns = {_ERROR_NAMES.get(name, name): values for name, values in description.columns.items()}
        if self.labels == "log-linear":
            controls, cases = (side.sum(axis=1) for side in weighted_sides(tables))
            labels.relabel_log_linear(description, controls, cases, tables.order)
        if self.prevalence is not None:
            self._add_population_errors(description, tables.counts.sum(axis=1), self.prevalence)

    def _add_population_errors(self, description: Description, counts: Floats, prevalence: float) -> None:
        controls, cases = Confusion.of(description.labels == "H", *cells.sides(counts))
        false_positives = cells.ratio(controls[:, 1], controls.sum(axis=1), np.nan)
        false_negatives = cells.ratio(cases[:, 0], cases.sum(axis=1), np.nan)
        description.columns["adjusted_error"] = (1 - prevalence) * false_positives + prevalence * false_negatives
        if self.bootstrap:
            errors = resampling.bootstrap_errors(counts, prevalence, self.bootstrap, self.seed)
            description.columns["bootstrap_error"] = errors

    def screen(self, order: int) -> Screen | None:
        return None if self.bound is None else Screen(self.bound)

    def to_bound(self, statistics: Floats, sizes: Sizes) -> Floats:
        return self.measure.to_bound(statistics, sizes)
