"""Test a model's H or L cells again, beside everything else that could explain them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import combinations as subsets_of
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.confirm.cell_counts import cell_levels
from gpumdr.confirm.lower_orders import terms_up_to
from gpumdr.confirm.signals import Signal, Signals, indicators
from gpumdr.nulls.fits import fit_linear
from gpumdr.nulls.model import NullModel
from gpumdr.nulls.regression import NO_EFFECT, TraitRegression
from gpumdr.study.genotypes import MISSING
from gpumdr.study.model import Study
from gpumdr.tables.statistic import Claim, Tested

BORDERLINE = 0.8
"""A recheck that keeps this share of the statistic has found no explanation."""


class Rechecked(NamedTuple):
    recheck: float = np.nan
    cells: str | None = None
    """H or L: the set that `effect` describes."""
    effect: tuple[float, float, float] = NO_EFFECT
    note: str | None = None


@dataclass(frozen=True, eq=False)
class _Model:
    """One combination over its complete cases, and the design that it is tested against."""

    order: int
    cell: NDArray[np.int64]
    """[sample]"""
    sets: dict[str, NDArray[np.bool_]]
    """[sample] for each set of cells that may carry the effect, by its label."""
    regression: TraitRegression
    covariates: Floats
    signals: list[Signal]
    degree: int
    """The design holds the terms of up to so many of the model's SNPs."""
    saturated: bool
    """The method tests all cells at once, not a set."""

    def design(self) -> Floats:
        own = terms_up_to(self.order, self.degree)[self.cell]
        return np.hstack([self.covariates, own, *(indicators(signal.levels) for signal in self.signals)])

    def best_set(self, design: Floats) -> tuple[str | None, float, tuple[float, float, float]]:
        contrasts = dict(zip(self.sets, self.regression.contrasts(design, list(self.sets.values())), strict=True))
        if not contrasts:
            return None, -np.inf, NO_EFFECT
        # Sets that are each other's complement fit equally well, and rounding must not choose between them.
        best = max(contrast.fit for contrast in contrasts.values())
        name = next(name for name in contrasts if contrasts[name].fit >= best - 1e-8 * max(1, abs(best)))
        return name, *contrasts[name]

    def recheck(self) -> Rechecked:
        design = self.design()
        name, fit, effect = self.best_set(design)
        return Rechecked(self._gain(design, self._saturated_fit() if self.saturated else fit), name, effect)

    def passes(self, threshold: float) -> bool:
        design = self.design()
        fit = self._saturated_fit() if self.saturated else self.best_set(design)[1]
        return self._gain(design, fit) >= threshold

    def _saturated_fit(self) -> float:
        return 2 * self.regression.fit(replace(self, degree=self.order).design()).log_likelihood

    def _gain(self, design: Floats, fit: float) -> float:
        return round(max(0.0, fit - self.regression.baseline(design)), 6)


class Rechecker:
    """Effect sizes and rechecks for one study."""

    def __init__(self, study: Study, null: NullModel) -> None:
        self._study, self._regression, self._covariates = study, null.regression(study), null.covariates(study)
        self._signals = Signals(study, self._regression, self._covariates)

    def effect(self, rows: NDArray[np.int32], labels: NDArray[np.str_], claim: Claim) -> Rechecked:
        """The effect size alone, beyond the model's smaller terms if the method claims an interaction."""
        # All smaller terms of five SNPs take a second to fit, which is too much for a model that is no hit.
        model = self._model(rows, labels, min(len(rows) - 1, 2) if claim.interaction else 0, [], claim)
        name, _, effect = model.best_set(model.design())
        return Rechecked(cells=name, effect=effect)

    def recheck(
        self, rows: NDArray[np.int32], labels: NDArray[np.str_], claim: Claim, statistic: float, threshold: float
    ) -> Rechecked:
        snps = self._study.snps
        signals = self._signals.on(snps["chr"].iat[row] for row in rows if snps["labels"].iat[row] is None)
        model = self._model(rows, labels, len(rows) - 1, signals, claim)
        # The full design of four or five SNPs is slow to fit, and most such models fail a smaller one.
        smaller = (replace(model, degree=degree) for degree in range(2, model.degree))
        model = next((simpler for simpler in smaller if not simpler.passes(threshold)), model)
        rechecked = model.recheck()
        if rechecked.recheck >= threshold:
            return rechecked
        if rechecked.recheck >= BORDERLINE * statistic:
            return rechecked._replace(note="Borderline: the recheck falls just short of the threshold.")
        ids = [snps["id"].iat[row] for row in rows]
        return rechecked._replace(note=self._explain(model, rechecked, ids, threshold))

    def _model(
        self, rows: NDArray[np.int32], labels: NDArray[np.str_], degree: int, signals: list[Signal], claim: Claim
    ) -> _Model:
        levels = self._study.genotypes.levels(rows)
        used = (levels != MISSING).all(axis=0)
        cell = np.ravel_multi_index(tuple(levels), (3,) * len(rows), mode="clip")
        for signal in signals:
            if _leak(signal, cell, used) > 1:
                used &= signal.levels != MISSING
        cell, names = cell[used], [name for name in "HL" if name in labels]
        names = names if claim.tested == Tested.HIGH_OR_LOW_CELLS else names[:1]
        return _Model(
            order=len(rows),
            cell=cell,
            sets={name: (labels == name)[cell] for name in names},
            regression=self._regression.among(used),
            covariates=self._covariates[used],
            signals=[signal._replace(levels=signal.levels[used]) for signal in signals],
            degree=degree,
            saturated=claim.tested == Tested.ALL_CELLS,
        )

    def _explain(self, model: _Model, rechecked: Rechecked, ids: list[str], threshold: float) -> str:
        """Take parts out of the design until the model passes again."""
        members = model.sets.get(rechecked.cells or "", np.zeros(len(model.cell), bool))
        unsignalled = replace(model, signals=[])
        if model.signals and unsignalled.passes(threshold):
            return _blame_signal(model, members)
        if model.degree > 1 and replace(unsignalled, degree=1).passes(threshold):
            return f"Explained by fewer of its SNPs, chiefly {_strongest_subset(model, ids)}."
        effects = "main effects and covariates" if self._covariates.size else "main effects"
        if model.regression.linear:
            return f"Explained by unequal variances, outliers, or {effects} on the trait as measured."
        scale = "logit" if model.regression.kind == "binary" else "log-hazard"
        return f"Explained by sparse cells, or by {effects} on the {scale} scale."


def _leak(signal: Signal, cell: NDArray[np.int64], used: NDArray[np.bool_]) -> float:
    """Roughly, the chi-square that the model could owe to a signal in the samples that lack its call.

    Where that matters, those samples cannot be adjusted for the signal, and must be left out.
    """
    called = used & (signal.levels != MISSING)
    n_called, n_used = called.sum(), used.sum()
    if n_called == n_used or 2 * n_called < n_used:
        return 0.0
    doses = signal.levels[called] - signal.levels[called].mean()
    tagged = np.sum(np.bincount(cell[called], doses) ** 2 / np.maximum(np.bincount(cell[called]), 1))
    return (n_used / n_called - 1) * signal.strength * tagged / max(np.sum(doses**2), 1)


def _blame_signal(model: _Model, members: NDArray[np.bool_]) -> str:
    """Name the signal that is strongest, and closest to what the set adds to the model's smaller terms."""
    unique = fit_linear(replace(model, signals=[]).design(), members).residuals

    def share(signal: Signal) -> float:
        overlap = np.bincount(signal.levels, unique) ** 2 / np.maximum(np.bincount(signal.levels), 1)
        return signal.strength * overlap.sum()

    return f"Explained by single-SNP signals, chiefly {max(model.signals, key=share).id}."


def _strongest_subset(model: _Model, ids: list[str]) -> str:
    """The SNPs whose own interaction explains most of what main effects leave, for its degrees of freedom."""
    residuals = model.regression.fit(replace(model, signals=[], degree=1).design()).residuals
    levels = cell_levels(model.order)
    sums, counts = (np.bincount(model.cell, weights, levels.shape[1]) for weights in (residuals, None))

    def explained(places: tuple[int, ...]) -> float:
        margin = np.ravel_multi_index(tuple(levels[list(places)]), (3,) * len(places))
        squares = np.sum(np.bincount(margin, sums) ** 2 / np.maximum(np.bincount(margin, counts), 1))
        return squares - 3 * 3 ** len(places) * residuals.var()

    subsets = [places for size in range(2, model.order) for places in subsets_of(range(model.order), size)]
    return " x ".join(ids[place] for place in max(subsets, key=explained))
