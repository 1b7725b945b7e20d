"""One combination of SNPs with the terms that it is tested against, and a fit of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.confirm.cell_sums import Cells, cross_counts
from gpumdr.confirm.lower_orders import terms_up_to
from gpumdr.nulls.baselines import Baseline, Contrast
from gpumdr.nulls.regression import TraitRegression

Samples = NDArray[np.intp] | slice


@dataclass(frozen=True, eq=False)
class Design:
    """Over the combination's complete cases. They are picked out only for a fit that needs each sample."""

    order: int
    cell_of_all: Cells
    everyone: TraitRegression
    """Over all samples, in the order that its likelihood takes, so that no fit has to sort them again."""
    in_order: Samples
    degree: int
    """It holds the terms of up to so many of the combination's SNPs,"""
    chromosomes: tuple[str, ...]
    """the single-SNP signals of these,"""
    modified: Floats
    """and these [term, sample] products of genotypes and covariates."""

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        return cross_counts(self.cell_of_all, 3**self.order, np.zeros_like(self.cell_of_all))[:, 0]

    @property
    def n_used(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def _places(self) -> NDArray[np.intp] | None:
        """Of the used samples in `everyone`, unless all are used."""
        if self.n_used == len(self.cell_of_all):
            return None
        return np.flatnonzero(self.cell_of_all[self.in_order] < 3**self.order)

    @cached_property
    def samples(self) -> Samples:
        """The used ones."""
        if self._places is None:
            return self.in_order
        return self._places if isinstance(self.in_order, slice) else self.in_order[self._places]

    @cached_property
    def regression(self) -> TraitRegression:
        return self.everyone if self._places is None else self.everyone.among(self._places)

    @cached_property
    def cell(self) -> NDArray[np.intp]:
        """[used sample]"""
        return self.cell_of_all[self.samples].astype(np.intp)

    def own_terms(self) -> Floats:
        """[term, used sample]"""
        own = by_row(terms_up_to(self.order, self.degree), self.cell)
        return np.vstack([own, self.modified[:, self.samples]]) if len(self.modified) else own


def by_row(by_cell: Floats, cell: NDArray[np.integer]) -> Floats:
    """[cell, term] as [term, row]."""
    return np.ascontiguousarray(by_cell.T, float).take(cell, axis=1)


class CellFit(NamedTuple):
    """A fitted design, beside which [cell, term] values are tested. Its rows are samples, or pools of them."""

    baseline: Baseline
    cell: NDArray[np.integer]
    """[row]"""
    n_cells: int

    @property
    def sums(self) -> Floats:
        """[cell]: of the residuals that are tested."""
        return np.bincount(self.cell, self.baseline.tested_residuals, self.n_cells).astype(float)

    def adding(self, terms: Floats) -> CellFit:
        return self._replace(baseline=self.baseline.adding(by_row(terms, self.cell)))

    def contrast(self, values: Floats) -> Contrast:
        return self.baseline.contrast(values.take(self.cell))

    def gain(self, terms: Floats) -> float:
        return self.baseline.gain(by_row(terms, self.cell))

    def last_of(self, terms: Floats) -> tuple[float, float]:
        return self.baseline.last_of(by_row(terms, self.cell))
