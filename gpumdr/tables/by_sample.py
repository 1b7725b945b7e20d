"""The scorer that works from each sample's cell, on the CPU and without a backend."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Combinations, Floats
from gpumdr.study.genotypes import MISSING
from gpumdr.tables import sample_bounds
from gpumdr.tables.coding import Coding, Tables
from gpumdr.tables.samples import THREE_LEVELS, Holders, Layout, Permuted, Samples, cells_of
from gpumdr.tables.statistic import Claim, Description, Statistic

if TYPE_CHECKING:
    import pandas as pd

    from gpumdr.study.genotypes import Genotypes

_VALUES_AT_ONCE = 2**20


class BySample(Statistic):
    """Wraps a statistic that takes `Samples`, or one whose tables need more than three levels."""

    def __init__(self, inner: Statistic, takes_samples: bool, layout: Layout) -> None:
        self.inner, self.takes_samples, self.layout = inner, takes_samples, layout
        self.title, self.citation, self.coding = inner.title, inner.citation, inner.coding
        self.testing_column = inner.testing_column

    @classmethod
    def around(cls, statistic: Statistic) -> BySample:
        """Any statistic can be scored this way, which needs no backend."""
        return statistic if isinstance(statistic, BySample) else cls(statistic, False, THREE_LEVELS)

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

    def to_bound(self, statistics: Floats) -> Floats:
        return self.inner.to_bound(statistics)

    def _by_layout(self, combinations: Combinations) -> Iterator[tuple[NDArray[np.intp], Layout]]:
        """Entries without a factor of many levels are spared its empty cells."""
        wide = np.isin(combinations, self.layout.rows).any(axis=1)
        yield np.flatnonzero(~wide), Layout.of(self.layout.keeps_missing, {})
        if wide.any():
            yield np.flatnonzero(wide), self.layout

    def _batches(
        self, genotypes: Genotypes, coding: Coding, combinations: Combinations, layout: Layout, by: Permuted | None
    ) -> Iterator[Any]:
        """What `score` and `describe` take, for some of the entries at a time."""
        order = combinations.shape[1]
        step = max(1, _VALUES_AT_ONCE // (genotypes.n_samples + 4 * coding.n_classes * layout.n_levels**order))
        for start in range(0, max(1, len(combinations)), step):
            rows = slice(start, start + step)
            cells = cells_of(genotypes, combinations[rows], layout, by and (by[0], by[1][rows]))
            samples = Samples.of(order, layout.n_levels, cells, coding)
            yield samples if self.takes_samples else samples.tables(coding)

    def score_entries(
        self, genotypes: Genotypes, holders: Holders, combinations: Combinations, resamples: NDArray[np.int32]
    ) -> Floats:
        scores = np.empty((len(combinations), 1 + self.coding.n_held_out))
        for rows, layout in self._by_layout(combinations):
            batches = self._batches(genotypes, self.coding, combinations[rows], layout, (holders, resamples[rows]))
            scores[rows] = np.concatenate([*map(self.score, batches)])
        return scores

    def bound_entries(
        self, genotypes: Genotypes, combinations: Combinations, permuted: Permuted, thresholds: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """[entry]: as a backend's screen gives them, and infinite for a statistic that has none."""
        screen, means = self.inner.screen(combinations.shape[1]), np.full(len(combinations), np.inf, np.float32)
        holders, resamples = permuted
        if screen is None or screen.bound not in sample_bounds.BOUNDS:
            return means
        for rows, layout in self._by_layout(combinations):
            entries = (combinations[rows], layout, (holders, resamples[rows]))
            limits = sample_bounds.bounds_of(screen.bound, self.coding, genotypes.planes, *entries)
            in_one_set = (limits[:, : thresholds.shape[1] - 1] >= thresholds[resamples[rows], 1:]).any(axis=1)
            means[rows] = np.where(in_one_set, np.inf, limits.mean(axis=1))
        return means

    def describe_entries(
        self, genotypes: Genotypes, combinations: Combinations, permuted: Permuted | None = None
    ) -> Description:
        batches = self._batches(genotypes, self.description_coding, combinations, self.layout, permuted)
        return Description.join([*map(self.describe, batches)])

    def own_cells(
        self, genotypes: Genotypes, rows: NDArray[np.int32], with_missing: bool = False
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """One model's cells as a result lists them, with any missing level last: [place, cell] doses, and numbers."""
        widths = dict(zip(self.layout.rows.tolist(), self.layout.levels.max(axis=1, initial=0).tolist(), strict=False))
        by_dose = [
            [0, 1, 2, *range(MISSING + 1, widths[row] + 1)] if row in widths else [2 * flipped, 1, 2 - 2 * flipped]
            for row, flipped in zip(rows.tolist(), genotypes.flipped[rows].tolist(), strict=True)
        ]
        by_dose = [levels + [MISSING] * with_missing for levels in by_dose]
        doses = np.indices([len(levels) for levels in by_dose]).reshape(len(rows), -1)
        levels = tuple(map(np.take, by_dose, doses))
        return doses, np.ravel_multi_index(levels, (self.layout.n_levels,) * len(rows))

    def describe_models(self, genotypes: Genotypes, combinations: Combinations) -> Description:
        """Over three levels a SNP. With a missing level, all the labels go into a column of their own."""
        description = self.describe_entries(genotypes, combinations)
        order, columns = combinations.shape[1], description.columns
        if self.layout.keeps_missing:
            cells = (self.own_cells(genotypes, rows, with_missing=True)[1] for rows in combinations)
            labels = ["".join(its[own]) for its, own in zip(description.labels, cells, strict=True)]
            columns = columns | {"model_with_missing": np.array(labels, object)}
        called = (np.indices((self.layout.n_levels,) * order).reshape(order, -1) < 3).all(axis=0)
        by_cell = {name: values[:, called] for name, values in description.cell_columns.items()}
        return Description(description.labels[:, called], columns, by_cell)
