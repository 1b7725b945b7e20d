"""Builds and fits the regression that a combination of SNPs is tested against, in a recheck or a replication."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from gpumdr.arrays import Floats
from gpumdr.confirm.cell_counts import cell_levels
from gpumdr.confirm.cell_sums import Cells, CellSums, cross_counts
from gpumdr.confirm.design import CellFit, Design, Samples, by_row
from gpumdr.confirm.lower_orders import terms_up_to
from gpumdr.confirm.signals import Signal, Signals, indicators
from gpumdr.nulls.baselines import LARGE, Baseline, baseline_of, predictor_of
from gpumdr.nulls.model import NullModel
from gpumdr.nulls.pooled import Known, Pooler
from gpumdr.nulls.regression import TraitRegression
from gpumdr.study.collinearity import orthonormalise
from gpumdr.study.genotypes import MISSING
from gpumdr.study.model import Study

PREDICTED = 0.001
"""The level at which covariates are taken to predict a genotype."""
ACTS = 0.01
"""The level at which that prediction is taken to act on the trait, and enters the recheck."""
WELL_PREDICTED = 0.3
"""An r² from which it always enters, since too little of it varies within the cells to tell."""
NEGLIGIBLE = 0.002
"""In a large study, a term with a smaller share of its variance between the cells is not fitted afresh."""
_MOST_FLAGS = 24

Levels = NDArray[np.uint8]


def cells_of(levels: Levels) -> Cells:
    """[sample]. That of a sample with a missing call means nothing."""
    cell = np.minimum(levels[0], 2)
    for more in levels[1:]:
        cell = 3 * cell + np.minimum(more, 2)
    return cell


class _Block(NamedTuple):
    """Terms that many combinations share."""

    terms: list[NDArray]
    """[sample] each, in bytes if it holds only 0 and 1."""
    variances: Floats
    sums: Callable[[Cells, int], Floats]
    """[cell, term], for so many cells."""
    effect: Floats
    """[sample]: what they add to the linear predictor."""

    @classmethod
    def of(cls, terms: Iterable[Floats], sums: Callable[[Cells, int], Floats], effect: Floats) -> _Block:
        packed = [_as_flag_if_it_is(term) for term in terms]
        return cls(packed, np.array([term.var() for term in packed]), sums, effect)

    def related_to(self, design: Design) -> list[NDArray]:
        if not self.terms:
            return []
        sums, counts = self.sums(design.cell_of_all, len(design.counts)), design.counts[:, None]
        sums = sums - counts * sums.sum(axis=0) / design.n_used
        related = (sums**2 / np.maximum(counts, 1)).sum(axis=0) > NEGLIGIBLE * design.n_used * self.variances
        return [self.terms[term] for term in np.flatnonzero(related)]


def _as_flag_if_it_is(term: Floats) -> NDArray:
    return term.astype(np.uint8) if ((term == 0) | (term == 1)).all() else np.ascontiguousarray(term)


class Designs:
    """For one study. Threads may share it. `regression` takes the place of the null model's own."""

    def __init__(self, study: Study, null: NullModel, regression: TraitRegression | None = None) -> None:
        self.study, self._null, self._given = study, null, regression
        self.covariates = null.tested_terms(study)
        self.shared, self._block = lru_cache(16)(self._fit_shared), cache(self._make_block)
        self._known = lru_cache(16)(lambda chromosomes: Known.of(self.regression, self._predictor(chromosomes)))

    @cached_property
    def regression(self) -> TraitRegression:
        return self._given or self._null.regression(self.study)

    @cached_property
    def signals(self) -> Signals:
        return Signals(self.study, self.regression, self.covariates)

    @cached_property
    def _everyone(self) -> tuple[TraitRegression, Samples]:
        order = self.regression.order
        return self.regression if isinstance(order, slice) else self.regression.among(order), order

    @cached_property
    def _pooler(self) -> Pooler:
        return Pooler(self.regression)

    @cached_property
    def _modifiers(self) -> tuple[Floats, CellSums]:
        """[sample, term], orthonormal; and their sums, after each cell's count."""
        modifiers = np.ascontiguousarray(orthonormalise(self._null.modifiers(self.study)).vectors)
        return modifiers, CellSums(np.column_stack([np.ones(len(modifiers)), modifiers]))

    @cached_property
    def _chromosomes(self) -> NDArray:
        """[SNP]: None for a factor that is no SNP."""
        snps = self.study.snps
        return np.where(snps["labels"].isna(), snps["chr"].to_numpy(object), np.array(None))

    def chromosomes_of(self, rows: Iterable[int]) -> tuple[str, ...]:
        return tuple(sorted({self._chromosomes[row] for row in rows} - {None}))

    def design(self, levels: Levels, degree: int, chromosomes: tuple[str, ...] = (), modified: bool = False) -> Design:
        """`levels` is [place, sample], over all samples."""
        order, cell = len(levels), cells_of(levels)
        cell[(levels == MISSING).any(axis=0)] = 3**order
        for signal in self.signals.on(chromosomes) if chromosomes else ():
            if signal.has_gaps and _leak(signal, cross_counts(cell, 3**order, signal.levels)) > 1:
                cell[signal.levels == MISSING] = 3**order
        products = self._products(levels, cell) if modified else np.empty((0, len(cell)))
        return Design(order, cell, *self._everyone, degree, chromosomes, products)

    def bare(self, cell: Cells, order: int) -> Design:
        """With the null model's terms alone."""
        return Design(order, cell, *self._everyone, 0, (), np.empty((0, len(cell))))

    def _products(self, levels: Levels, cell: Cells) -> Floats:
        """Covariate x genotype terms (Keller 2014, Biol Psychiatry 75:18), in the directions that can confound.

        A SNP whose effect changes with a covariate seems to interact with any genotype that the covariate
        predicts. So each genotype that the covariates predict is replaced by its prediction, and multiplied by
        the terms of the other SNPs. Such products also take the predicted share of a true interaction, so they
        are left out where the data show that they are not needed.
        """
        order, (modifiers, summer), products = len(levels), self._modifiers, [np.empty((0, levels.shape[1]))]
        for place, sums in enumerate(summer.over(levels, MISSING) if modifiers.size and order > 1 else ()):
            shares = sums[1:, 0] / max(sums[:, 0].sum(), 1)
            loadings = sums[1:, 1:] - shares[:, None] * sums[:, 1:].sum(axis=0)
            tests = (loadings**2).sum(axis=1) / np.maximum(shares * (1 - shares), 1e-300)
            for level in np.flatnonzero(tests > chdtri(modifiers.shape[1], PREDICTED)):
                prediction, others = modifiers @ loadings[level], cells_of(np.delete(levels, place, axis=0))
                certain = self._null.modifiers_act or tests[level] > WELL_PREDICTED * len(cell)
                if certain or self._acts_within_cells(prediction, cell, others, order):
                    terms = terms_up_to(order - 1, order - 1 if order <= 3 else 1)
                    products += [prediction[None], by_row(terms, others) * prediction]
        return np.vstack(products)

    def _acts_within_cells(self, values: Floats, cell: Cells, others: Cells, order: int) -> bool:
        """Whether the trait follows these values at any genotype of the other SNPs. No interaction makes it so."""
        sizes = np.maximum(np.bincount(cell), 1)
        values, scores = (each - (np.bincount(cell, each) / sizes)[cell] for each in (values, self._null.scores))
        products = values * scores * (cell < 3**order)
        sums, variances = np.bincount(others, products), np.bincount(others, products**2)
        return bool(np.sum(sums**2 / np.maximum(variances, 1e-300)) > chdtri(np.count_nonzero(variances), ACTS))

    def _terms(self, chromosomes: tuple[str, ...]) -> Floats:
        signals = self.signals.on(chromosomes) if chromosomes else []
        return np.vstack([self.covariates.T, *(indicators(signal.levels) for signal in signals)])

    def _fit_shared(self, chromosomes: tuple[str, ...]) -> Baseline:
        regression, samples = self._everyone
        return baseline_of(regression, self._terms(chromosomes)[:, samples])

    def _make_block(self, chromosome: str | None) -> _Block:
        """Of a chromosome's signals, or of the covariates."""
        effect = predictor_of(self.signals.baseline)
        if chromosome is None:
            summer = CellSums(self.covariates)
            return _Block.of(self.covariates.T, lambda cell, n_cells: summer.over(cell[None], n_cells)[0], effect)
        signals, predictor = self.signals.fitted(chromosome)
        ends = [signal.levels.max() + 1 for signal in signals]

        def sums(cell: Cells, n_cells: int) -> Floats:
            tables = (cross_counts(cell, n_cells, signal.levels) for signal in signals)
            return np.hstack([table[:, 1:end] for table, end in zip(tables, ends, strict=True)], dtype=float)

        return _Block.of((term for signal in signals for term in indicators(signal.levels)), sums, predictor - effect)

    def _predictor(self, chromosomes: tuple[str, ...]) -> Floats:
        return np.sum([self._block(name).effect for name in (None, *chromosomes)], axis=0)

    def _related(self, design: Design) -> list[NDArray] | None:
        """The shared terms that a large study fits afresh. The rest enter as one: the sum of their fitted effects."""
        if len(design.cell_of_all) < LARGE:
            return None
        return [term for name in (None, *design.chromosomes) for term in self._block(name).related_to(design)]

    def fit(self, design: Design) -> CellFit:
        related = self._related(design)
        if related is not None and not design.everyone.polygenes and (known := self._known(design.chromosomes)):
            flags = [*related, *map(_as_flag_if_it_is, design.modified)]
            if len(flags) <= _MOST_FLAGS and all(flag.dtype == np.uint8 for flag in flags):
                smaller = terms_up_to(design.order, design.degree)
                return CellFit(*self._pooler.fit(design.cell_of_all, smaller, flags, known), 3**design.order)
        return CellFit(self._fit_samples(design, related), design.cell, 3**design.order)

    def fit_samples(self, design: Design) -> Baseline:
        """With a row for each used sample."""
        return self._fit_samples(design, self._related(design))

    def _fit_samples(self, design: Design, related: list[NDArray] | None) -> Baseline:
        own, samples = design.own_terms(), design.samples
        if related is not None:
            predictor = self._predictor(design.chromosomes)[samples]
            varies = bool(np.ptp(predictor) > 1e-9 * np.abs(predictor).max())
            terms = [predictor] * varies + [term[samples] for term in related]
            return baseline_of(design.regression, np.vstack([*terms, own]), predictor)
        if design.regression is self._everyone[0]:
            shared = self.shared(design.chromosomes)
            return shared.adding(own) if len(own) else shared
        return baseline_of(design.regression, np.vstack([self._terms(design.chromosomes)[:, samples], own]))


def product_of_doses(flipped: NDArray[np.bool_]) -> Floats:
    """[cell]: the product of the copies of allele 1."""
    levels = cell_levels(len(flipped))
    return np.where(flipped[:, None], 2 - levels, levels).prod(axis=0).astype(float)


def _leak(signal: Signal, table: NDArray[np.int64]) -> float:
    """Roughly, the chi-square that the model could owe to a signal in the samples that lack its call.

    Where that matters, those samples cannot be adjusted for the signal, and must be left out. `table` is
    [cell, the signal's level].
    """
    called = table[:, :MISSING]
    n_called, n_used = called.sum(), table.sum()
    if n_called == n_used or 2 * n_called < n_used:
        return 0.0
    doses = np.arange(3) - called.sum(axis=0) @ np.arange(3) / n_called
    tagged = np.sum((called @ doses) ** 2 / np.maximum(called.sum(axis=1), 1))
    return (n_used / n_called - 1) * signal.strength * tagged / max(called.sum(axis=0) @ doses**2, 1)
