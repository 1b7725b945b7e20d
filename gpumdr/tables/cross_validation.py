"""Any classifier as a statistic: on the whole sample, over folds, or on a three-way split."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gpumdr.arrays import Floats
from gpumdr.nulls.model import NullModel
from gpumdr.options.method import MethodOptions
from gpumdr.study.model import Study
from gpumdr.tables import folds
from gpumdr.tables.classifier import AnyClassifier
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.final_model import cross_validated_choice, three_way_choice
from gpumdr.tables.screens import Screen
from gpumdr.tables.statistic import Description, Statistic

if TYPE_CHECKING:
    import pandas as pd


class CrossValidated(Statistic):
    """Around a `SampleClassifier`, `BySample` gives it `Samples` in place of tables."""

    def __init__(self, study: Study, null: NullModel, options: MethodOptions, classifier: AnyClassifier) -> None:
        self.classifier, self.title, self.citation = classifier, classifier.title, classifier.citation
        self.n_snps = study.genotypes.n_snps
        self.three_way_split = options.three_way_split
        self.coding = self._described = coding = classifier.coding
        if options.three_way_split:
            part = folds.assign_three_ways(study, null.scores, options.seed)
            self._described = replace(coding, part=part, n_parts=3)
            # The scan needs only the training set, which is every part but part 0.
            self.coding = replace(coding, part=(part == folds.TRAINING).astype(np.int8), n_parts=2, n_held_out=1)
        elif options.folds:
            part = folds.assign_folds(study, null.scores, options.folds, options.seed)
            self.coding = self._described = replace(coding, part=part, n_parts=options.folds, n_held_out=options.folds)
        self.testing_column = f"testing_{classifier.deciding}"
        self._sizes = folds.Sizes.of(self.coding, study, max(options.order))

    @property
    def description_coding(self) -> Coding:
        return self._described

    def score(self, tables: Tables) -> Floats:
        if not self.coding.n_held_out:
            return self.classifier.judge(tables, tables)
        training = folds.training_sets(tables, self.coding.n_held_out)
        values = np.ascontiguousarray(self.classifier.judge(training, training))
        return np.column_stack([values.mean(axis=1), values])

    def score_whole(self, tables: Tables) -> Floats:
        return self.classifier.judge(tables, tables)[:, 0]

    def describe(self, tables: Tables) -> Description:
        if self.three_way_split:
            training = folds.one_part(tables, folds.TRAINING)
            held_out = {
                "testing": folds.one_part(tables, folds.TESTING),
                "validation": folds.one_part(tables, folds.VALIDATION),
            }
        elif self.coding.n_held_out:
            training, held_out = folds.training_sets(tables, self.coding.n_held_out), {"testing": tables}
        else:
            training, held_out = tables, {}
        columns = {
            f"{role}_{name}": np.ascontiguousarray(values).mean(axis=1)
            for role, tested in {"training": training, **held_out}.items()
            for name, values in self.classifier.qualities(training, tested).items()
        }
        columns.pop("training_statistic", None)
        description = Description(self.classifier.label(folds.pooled(tables))[:, 0], columns)
        self.classifier.extend(description, tables)
        return description

    def final_model(self, models: pd.DataFrame) -> int | None:
        if not self.coding.n_held_out or models.empty:
            return None
        if self.three_way_split:
            return three_way_choice(models, self.testing_column, f"validation_{self.classifier.deciding}", self.n_snps)
        return cross_validated_choice(models, self.testing_column)

    def screen(self, order: int) -> Screen | None:
        return self.classifier.screen(order)

    def to_bound(self, statistics: Floats) -> Floats:
        return self.classifier.to_bound(statistics, self._sizes)
