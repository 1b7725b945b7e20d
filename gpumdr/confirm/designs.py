"""The regression that a combination of SNPs is tested against, in a recheck or a replication."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from gpumdr.arrays import Floats
from gpumdr.confirm.cell_counts import cell_levels
from gpumdr.confirm.lower_orders import terms_up_to
from gpumdr.confirm.signals import Signal, Signals, indicators
from gpumdr.jit import compiled
from gpumdr.nulls.baselines import LARGE, Baseline, baseline_of, predictor_of
from gpumdr.nulls.grouped import Grouped
from gpumdr.nulls.model import NullModel
from gpumdr.nulls.regression import TraitRegression
from gpumdr.study.collinearity import orthonormalise
from gpumdr.study.genotypes import MISSING
from gpumdr.study.model import Study

PREDICTED = 0.001
"""The level at which covariates are taken to predict a genotype."""
NEGLIGIBLE = 0.002
"""In a large study, a term with a smaller share of its variance between the cells is not fitted afresh."""

Levels = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Design:
    """One combination over its complete cases."""

    levels: Levels
    """[place, used sample]"""
    samples: NDArray[np.intp] | slice
    """The used ones."""
    regression: TraitRegression
    degree: int
    """It holds the terms of up to so many of the combination's SNPs,"""
    chromosomes: tuple[str, ...]
    """the single-SNP signals of these,"""
    modified: Floats
    """and these [term, used sample] products of genotypes and covariates."""

    @property
    def order(self) -> int:
        return len(self.levels)

    @cached_property
    def cell(self) -> NDArray[np.intp]:
        return cells_of(self.levels).astype(np.intp)

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.cell, minlength=3**self.order)

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.cell, values, 3**self.order).astype(float)

    def own_terms(self) -> Floats:
        own = self.by_sample(terms_up_to(self.order, self.degree))
        return np.vstack([own, self.modified]) if len(self.modified) else own

    def by_sample(self, by_cell: Floats) -> Floats:
        """[cell, term] as [term, used sample]."""
        return np.ascontiguousarray(by_cell.T).take(self.cell, axis=1)


def cells_of(levels: Levels) -> NDArray[np.uint8]:
    """[sample]. That of a sample with a missing call means nothing."""
    cell = np.minimum(levels[0], 2)
    for more in levels[1:]:
        cell = 3 * cell + np.minimum(more, 2)
    return cell


class _Block(NamedTuple):
    """Terms that many combinations share."""

    terms: NDArray
    """[sample, term]"""
    by_term: NDArray
    """[term, sample]: the same."""
    variances: Floats
    effect: Floats
    """[sample]: what they add to the linear predictor."""


@compiled
def sum_by_cell(terms: NDArray, cell: NDArray[np.integer], sums: Floats) -> None:
    for sample in range(len(cell)):
        for term in range(terms.shape[1]):
            sums[cell[sample], term] += terms[sample, term]


class Designs:
    """Builds and fits them for one study. Threads may share it."""

    def __init__(self, study: Study, null: NullModel) -> None:
        self._study, self._null = study, null
        self._covariates = null.tested_terms(study)
        self._shared, self._block = lru_cache(16)(self._fit_shared), cache(self._make_block)

    @cached_property
    def regression(self) -> TraitRegression:
        return self._null.regression(self._study)

    @cached_property
    def signals(self) -> Signals:
        return Signals(self._study, self.regression, self._covariates)

    @cached_property
    def _everyone(self) -> tuple[NDArray[np.intp] | slice, TraitRegression]:
        """In the order that the likelihood takes, so that no fit has to sort them again."""
        order = self.regression.order
        return order, self.regression if isinstance(order, slice) else self.regression.among(order)

    @cached_property
    def _modifiers(self) -> Floats:
        """[sample, term], orthonormal."""
        return np.ascontiguousarray(orthonormalise(self._null.modifiers(self._study)).vectors)

    def chromosomes_of(self, rows: Iterable[int]) -> tuple[str, ...]:
        snps = self._study.snps
        return tuple(sorted({snps["chr"].iat[row] for row in rows if snps["labels"].iat[row] is None}))

    def design(self, levels: Levels, degree: int, chromosomes: tuple[str, ...] = (), modified: bool = False) -> Design:
        """`levels` is [place, sample], over all samples."""
        used = (levels != MISSING).all(axis=0)
        for signal in self.signals.on(chromosomes) if chromosomes else ():
            if signal.has_gaps and _leak(signal, cells_of(levels), used) > 1:
                used &= signal.levels != MISSING
        samples, regression = self._everyone
        if not used.all():
            samples = np.flatnonzero(used) if isinstance(samples, slice) else samples[used[samples]]
            regression = self.regression.among(samples)
        products = self._products(levels)[:, samples] if modified else np.empty((0, used.sum()))
        return Design(levels[:, samples], samples, regression, degree, chromosomes, products)

    def _products(self, levels: Levels) -> Floats:
        """Covariate x genotype terms (Keller 2014, Biol Psychiatry 75:18), in the directions that can confound.

        A SNP whose effect changes with a covariate seems to interact with any genotype that the covariate
        predicts. So each genotype that the covariates predict is replaced by its prediction, and multiplied by
        the terms of the other SNPs.
        """
        order, modifiers, products = len(levels), self._modifiers, [np.empty((0, levels.shape[1]))]
        for place in range(order) if modifiers.size and order > 1 else ():
            sums = np.zeros((MISSING + 1, modifiers.shape[1]))
            sum_by_cell(modifiers, levels[place], sums)
            counts = np.array([np.count_nonzero(levels[place] == level) for level in range(MISSING)])
            shares = counts[1:] / max(counts.sum(), 1)
            loadings = sums[1:MISSING] - shares[:, None] * sums[:MISSING].sum(axis=0)
            predicted = (loadings**2).sum(axis=1) > shares * (1 - shares) * chdtri(modifiers.shape[1], PREDICTED)
            if predicted.any():
                others = terms_up_to(order - 1, order - 1 if order <= 3 else 1).T
                others = others.take(cells_of(np.delete(levels, place, axis=0)), axis=1)
                for prediction in loadings[predicted] @ modifiers.T:
                    products += [prediction[None], others * prediction]
        return np.vstack(products)

    def _terms(self, chromosomes: tuple[str, ...]) -> Floats:
        signals = self.signals.on(chromosomes) if chromosomes else []
        return np.vstack([self._covariates.T, *(indicators(signal.levels) for signal in signals)])

    def _fit_shared(self, chromosomes: tuple[str, ...]) -> Baseline:
        samples, regression = self._everyone
        return baseline_of(regression, self._terms(chromosomes)[:, samples])

    def _make_block(self, chromosome: str | None) -> _Block:
        """Of a chromosome's signals, or of the covariates."""
        terms, effect = np.ascontiguousarray(self._covariates), predictor_of(self.signals.baseline)
        if chromosome is not None:
            signals, baseline = self.signals.fitted(chromosome)
            terms = np.vstack([np.empty((0, len(effect))), *(indicators(signal.levels) for signal in signals)])
            terms, effect = np.ascontiguousarray(terms.T, np.uint8), baseline - effect
        return _Block(terms, np.ascontiguousarray(terms.T), terms.var(axis=0), effect)

    def fit(self, design: Design, by_cell: bool = True) -> Baseline:
        """`by_cell` promises that only terms that are constant within cells will be tested."""
        if len(self.regression.values) >= LARGE:
            return self._fit_large(design, by_cell)
        own = design.own_terms()
        if design.regression is self._everyone[1]:
            shared = self._shared(design.chromosomes)
            return shared.adding(own) if len(own) else shared
        return baseline_of(design.regression, np.vstack([self._terms(design.chromosomes)[:, design.samples], own]))

    def _fit_large(self, design: Design, by_cell: bool) -> Baseline:
        """Shared terms that are unrelated to the cells enter as one: the sum of their fitted effects."""
        blocks, n_cells = [self._block(name) for name in (None, *design.chromosomes)], 3**design.order
        predictor = sum(block.effect for block in blocks)[design.samples]  # type: ignore[index]
        cell = np.full(len(blocks[0].effect), n_cells)
        cell[design.samples] = design.cell
        counts, rows = design.counts[:, None], []
        for terms, by_term, variances, _ in blocks:
            sums = np.zeros((n_cells + 1, terms.shape[1]))
            sum_by_cell(terms, cell, sums)
            sums = sums[:-1] - counts * sums[:-1].sum(axis=0) / len(predictor)
            near = (sums**2 / np.maximum(counts, 1)).sum(axis=0) > NEGLIGIBLE * len(predictor) * variances
            rows += [row[design.samples] for row, is_near in zip(by_term, near, strict=True) if is_near]
        regression = design.regression
        if by_cell and regression.kind == "binary" and not regression.polygenes:
            smaller = terms_up_to(design.order, design.degree)
            if grouped := Grouped.of(regression, design.cell, smaller, [*rows, *design.modified], predictor):
                return grouped
        varies = bool(np.ptp(predictor) > 1e-9 * np.abs(predictor).max())
        return baseline_of(regression, np.vstack([predictor] * varies + [*rows, design.own_terms()]), predictor)

    def dose_products(self, doses: Floats) -> Floats:
        """[pair, (estimate, error)] of the last term of `trait ~ covariates + a + b + a b`.

        `doses` is [pair, 2, sample], and NaN where missing.
        """
        polygenes = self.regression.polygenes
        if not (polygenes and polygenes.whiten and self.regression.linear):
            return np.array([self._dose_product(pair) for pair in doses]).reshape(-1, 2)
        # One product whitens all pairs, so the samples without a call stay in, with a mean of their own.
        missing = np.isnan(doses).any(axis=1, keepdims=True).astype(float)
        called = np.where(missing, 0, doses)
        terms = np.concatenate([missing] * bool(missing.any()) + [called, called.prod(axis=1, keepdims=True)], axis=1)
        shared = self._shared(())
        baseline = shared.least_squares(shared.residuals)
        whitened = polygenes.whiten(terms.reshape(-1, terms.shape[2])).reshape(terms.shape)
        return np.array([baseline.last_of(pair) for pair in whitened]).reshape(-1, 2)

    def _dose_product(self, doses: Floats) -> tuple[float, float]:
        design = self.design(np.where(np.isnan(doses), MISSING, np.clip(np.rint(doses), 0, 2)).astype(np.uint8), 0)
        if not len(design.cell):
            return np.nan, np.nan
        first, second = doses[:, design.samples]
        by_cell = np.array_equal(design.levels, [first, second])
        return self.fit(design, by_cell).last_of(np.array([first, second, first * second]))


def product_of_doses(flipped: NDArray[np.bool_]) -> Floats:
    """[cell]: the product of the copies of allele 1."""
    levels = cell_levels(len(flipped))
    return np.where(flipped[:, None], 2 - levels, levels).prod(axis=0).astype(float)


def _leak(signal: Signal, cell: NDArray[np.uint8], used: NDArray[np.bool_]) -> float:
    """Roughly, the chi-square that the model could owe to a signal in the samples that lack its call.

    Where that matters, those samples cannot be adjusted for the signal, and must be left out.
    """
    table = np.bincount((4 * cell.astype(np.intp) + signal.levels)[used], minlength=4 * (int(cell.max()) + 1))
    called = table.reshape(-1, 4)[:, :MISSING]
    n_called, n_used = called.sum(), table.sum()
    if n_called == n_used or 2 * n_called < n_used:
        return 0.0
    doses = np.arange(3) - called.sum(axis=0) @ np.arange(3) / n_called
    tagged = np.sum((called @ doses) ** 2 / np.maximum(called.sum(axis=1), 1))
    return (n_used / n_called - 1) * signal.strength * tagged / max(called.sum(axis=0) @ doses**2, 1)
