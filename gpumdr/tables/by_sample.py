"""The scorer that works from each sample's cell, on the CPU and without a screen."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.samples import Holders, Permuted, Samples, cells_of
from gpumdr.tables.statistic import Claim, Description, Statistic

if TYPE_CHECKING:
    import pandas as pd

    from gpumdr.study.genotypes import Genotypes

_VALUES_AT_ONCE = 2**20


class BySample(Statistic):
    """Wraps a statistic that takes `Samples`, or one whose tables need a fourth level for missing calls."""

    def __init__(self, inner: Statistic, takes_samples: bool, missing_level: bool) -> None:
        self.inner, self.takes_samples, self.n_levels = inner, takes_samples, 3 + missing_level
        self.title, self.citation, self.coding = inner.title, inner.citation, inner.coding
        self.testing_column = inner.testing_column

    @classmethod
    def around(cls, statistic: Statistic) -> BySample:
        """Any statistic can be scored this way, which needs no backend."""
        return statistic if isinstance(statistic, BySample) else cls(statistic, False, False)

    def score(self, tables: Tables) -> Floats:
        return self.inner.score(tables)

    def describe(self, tables: Tables) -> Description:
        return self.inner.describe(tables)

    @property
    def description_coding(self) -> Coding:
        return self.inner.description_coding

    def final_model(self, models: pd.DataFrame) -> int | None:
        return self.inner.final_model(models)

    def claim(self, order: int) -> Claim:
        return self.inner.claim(order)

    def _batches(
        self,
        genotypes: Genotypes,
        coding: Coding,
        combinations: Combinations,
        permuted: Permuted | None = None,
    ) -> Iterator[Any]:
        """What `score` and `describe` take, for some of the entries at a time."""
        order = combinations.shape[1]
        step = max(1, _VALUES_AT_ONCE // (genotypes.n_samples + 4 * coding.n_classes * self.n_levels**order))
        for start in range(0, max(1, len(combinations)), step):
            rows = slice(start, start + step)
            cells = cells_of(
                genotypes, combinations[rows], self.n_levels, permuted and (permuted[0], permuted[1][rows])
            )
            samples = Samples.of(order, self.n_levels, cells, coding)
            yield samples if self.takes_samples else samples.tables(coding)

    def score_entries(
        self, genotypes: Genotypes, holders: Holders, combinations: Combinations, resamples: NDArray[np.int32]
    ) -> Floats:
        return np.concatenate(
            [*map(self.score, self._batches(genotypes, self.coding, combinations, (holders, resamples)))]
        )

    def describe_entries(
        self, genotypes: Genotypes, combinations: Combinations, permuted: Permuted | None = None
    ) -> Description:
        batches = self._batches(genotypes, self.description_coding, combinations, permuted)
        return Description.join([*map(self.describe, batches)])

    def describe_models(self, genotypes: Genotypes, combinations: Combinations) -> Description:
        description = self.describe_entries(genotypes, combinations)
        return description if self.n_levels == 3 else _called_cells(description, genotypes, combinations)


def _called_cells(description: Description, genotypes: Genotypes, combinations: Combinations) -> Description:
    """Results have three genotypes a SNP, so the labels of all four go into a column of their own."""
    levels = np.indices((4,) * combinations.shape[1]).reshape(combinations.shape[1], -1)
    by_dose = np.zeros((len(combinations), 1), np.int64)
    for flipped, doses in zip(genotypes.flipped[combinations].T, levels, strict=True):
        by_dose = 4 * by_dose + np.where(flipped[:, None] & (doses < 3), 2 - doses, doses)
    labels = np.ascontiguousarray(np.take_along_axis(description.labels, by_dose, 1), "U1")
    called = (levels < 3).all(axis=0)
    return Description(
        description.labels[:, called],
        description.columns | {"model_with_missing": labels.view(f"U{levels.shape[1]}")[:, 0]},
        {name: values[:, called] for name, values in description.cell_columns.items()},
    )
