"""Test a model's H or L cells again, beside everything else that could explain them."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import combinations as subsets_of
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.confirm.cell_counts import cell_levels
from gpumdr.confirm.cell_sums import CellSums
from gpumdr.confirm.design import CellFit, Design, by_row
from gpumdr.confirm.designs import Designs, cells_of, product_of_doses
from gpumdr.confirm.lower_orders import terms_up_to
from gpumdr.confirm.signals import Signal
from gpumdr.nulls.baselines import LARGE, NO_EFFECT, Contrast, baseline_of
from gpumdr.nulls.model import NullModel
from gpumdr.nulls.regression import TraitRegression
from gpumdr.study.genotypes import MISSING
from gpumdr.study.model import Study
from gpumdr.tables.statistic import Claim, Tested

BORDERLINE = 0.8
"""A recheck that keeps this share of the statistic has found no explanation."""
MOSTLY_GONE = 0.25
"""A term that leaves less than this share of a recheck explains the hit, however large the rest."""
MAIN_EFFECT = 14.0
"""A chi-square(2) at p = 0.001."""


class Hit(NamedTuple):
    rows: NDArray[np.int32]
    """Of the study's genotypes."""
    labels: NDArray[np.str_]
    """[cell]"""
    claim: Claim


class Rechecked(NamedTuple):
    recheck: float = np.nan
    cells: str | None = None
    """H or L: the set that `effect` describes."""
    effect: tuple[float, float, float] = NO_EFFECT
    note: str | None = None
    scale_dependent: bool | None = None


class Rechecker:
    """Effect sizes and rechecks for one study. Threads may share it."""

    def __init__(self, study: Study, null: NullModel) -> None:
        self.study, self.null, self.designs = study, null, Designs(study, null)

    def effect(self, hit: Hit) -> Rechecked:
        """The effect size alone, beyond the model's smaller terms if the method claims an interaction."""
        # All smaller terms of five SNPs take a second to fit, which is too much for a model that is no hit.
        degree = min(len(hit.rows) - 1, 2) if hit.claim.interaction else 0
        design = self.designs.design(self.study.genotypes.levels(hit.rows), degree)
        if not design.n_used:
            return Rechecked()
        name, contrast = self._best_set(hit, design, self.designs.fit(design))
        return Rechecked(cells=name, effect=contrast.effect(design.everyone.linear))

    def recheck(self, hit: Hit, statistic: float, threshold: float) -> Rechecked:
        design = self._design(hit)
        # The full design of four or five SNPs is slow to fit, and most such models fail a smaller one.
        smaller = (replace(design, degree=degree) for degree in range(2, design.degree))
        design = next((simpler for simpler in smaller if self._test(hit, simpler) < threshold), design)
        fit = self.designs.fit(design)
        name, contrast = self._best_set(hit, design, fit)
        recheck = self._test(hit, design, fit) if _saturated(hit) else _tidy(contrast.chi_square)
        rechecked = Rechecked(recheck, name, contrast.effect(design.everyone.linear))
        if not hit.claim.interaction:
            return rechecked._replace(note=None if recheck >= threshold else _RELATEDNESS)
        if recheck >= threshold:
            left = self._on_another_scale(hit, design, fit, rechecked)
            return rechecked._replace(scale_dependent=bool(left < max(threshold, MOSTLY_GONE * recheck)))
        if recheck >= BORDERLINE * statistic:
            return rechecked._replace(note="Borderline: the recheck falls just short of the threshold.")
        return rechecked._replace(note=self._explain(hit, design, name, threshold))

    def given(self, hit: Hit, others: list[NDArray[np.int32]]) -> float:
        """The recheck beside every cell of other combinations."""
        design, terms = self._design(hit), []
        for rows in others:
            levels = self.study.genotypes.levels(rows)
            cell = np.where((levels == MISSING).any(axis=0), 3 ** len(rows), cells_of(levels))
            terms.append(cell == np.flatnonzero(np.bincount(cell))[1:, None])
        return self._test(hit, replace(design, modified=np.vstack([design.modified, *terms])))

    def _design(self, hit: Hit) -> Design:
        levels = self.study.genotypes.levels(hit.rows)
        if not hit.claim.interaction:
            return self.designs.design(levels, 0)
        return self.designs.design(levels, len(levels) - 1, self.designs.chromosomes_of(hit.rows), modified=True)

    def _sets(self, hit: Hit) -> dict[str | None, Floats]:
        """[cell] for each contrast that may carry the effect, by its label."""
        if hit.claim.tested == Tested.DOSE_PRODUCT:
            return {None: product_of_doses(self.study.genotypes.flipped[hit.rows])}
        names = [name for name in "HL" if name in hit.labels]
        names = names if hit.claim.tested == Tested.HIGH_OR_LOW_CELLS else names[:1]
        return {name: (hit.labels == name) * 1.0 for name in names}

    def _best_set(self, hit: Hit, design: Design, fit: CellFit) -> tuple[str | None, Contrast]:
        sets = self._sets(hit)
        # Unequal variances can reverse the order of two linear tests, which are cheap anyway.
        if len(sets) > 1 and design.n_used >= LARGE and not design.everyone.linear:
            sets = _contenders(sets, design, fit.sums)
        contrasts = {name: fit.contrast(values) for name, values in sets.items()}
        # Sets that are each other's complement fit equally well, and rounding must not choose between them.
        best = max((contrast.chi_square for contrast in contrasts.values()), default=0)
        chosen = (each for each in contrasts.items() if each[1].chi_square >= best - 1e-6 * max(1, abs(best)))
        return next(chosen, (None, Contrast()))

    def _test(self, hit: Hit, design: Design, fit: CellFit | None = None) -> float:
        fit = fit or self.designs.fit(design)
        if _saturated(hit):
            known = terms_up_to(design.order, design.degree).shape[1]
            return _tidy(fit.gain(terms_up_to(design.order, design.order)[:, known:]))
        return _tidy(self._best_set(hit, design, fit)[1].chi_square)

    def _on_another_scale(self, hit: Hit, design: Design, fit: CellFit, rechecked: Rechecked) -> float:
        """The recheck beside powers of what the smaller terms predict (Tukey 1949, Biometrics 5:232)."""
        sums, counts = self._marginal.over(design.cell_of_all[None], 3**design.order).ravel(), design.counts
        # No scale turns fewer than two main effects into an interaction.
        if sorted(_between(sums, counts, (place,)) for place in range(design.order))[-2] < MAIN_EFFECT:
            return rechecked.recheck
        smaller = terms_up_to(design.order, design.degree)
        bend = _fit_cells(sums / np.maximum(counts, 1), counts, smaller)[:, None] ** np.arange(2, design.order + 1)
        if design.n_used < LARGE or _saturated(hit):
            return self._test(hit, design, fit.adding(bend))
        values, sums = self._sets(hit)[rechecked.cells], fit.sums
        bent = _score(values, sums, counts, np.hstack([smaller, bend]))
        return rechecked.recheck * bent / max(_score(values, sums, counts, smaller), 1e-300)

    @cached_property
    def _marginal(self) -> CellSums:
        scores = self.null.marginal[:, None]
        return CellSums((scores - scores.mean()) / (scores.std() or 1))

    def _explain(self, hit: Hit, design: Design, name: str | None, threshold: float) -> str:
        """Take parts out of the design until the model passes again."""
        signals = self.designs.signals.on(design.chromosomes)
        if (
            len(design.modified)
            and self._test(hit, design := replace(design, modified=design.modified[:0])) >= threshold
        ):
            return "Explained by one SNP's effect changing with a covariate or ancestry that predicts another SNP."
        design = replace(design, chromosomes=())
        if signals and self._test(hit, design) >= threshold:
            members = self._sets(hit).get(name, np.zeros(len(hit.labels))).take(design.cell)
            return _blame_signal(signals, design, members)
        if design.degree > 1:
            design = replace(design, degree=1)
            if self._test(hit, design) >= threshold:
                residuals = self.designs.fit_samples(design).residuals
                ids = self.study.snps["id"].iloc[hit.rows].tolist()
                return f"Explained by fewer of its SNPs, chiefly {_strongest_subset(design, residuals, ids)}."
        regression = design.everyone
        unrelated = replace(design, everyone=replace(regression, polygenes=None))
        if regression.polygenes and self._test(hit, unrelated) >= threshold:
            return _RELATEDNESS
        effects = "main effects and covariates" if self.null.covariates(self.study).size else "main effects"
        if regression.linear:
            return f"Explained by unequal variances, outliers, or {effects} on the trait as measured."
        return f"Explained by sparse cells, or by {effects} on the {self.null.scale(self.study)} scale."


_RELATEDNESS = "Explained by relatedness or population structure."


def _saturated(hit: Hit) -> bool:
    """Whether all cells are tested at once, and not a set."""
    return hit.claim.tested == Tested.ALL_CELLS or not hit.claim.interaction


def _tidy(chi_square: float) -> float:
    return round(max(0.0, float(chi_square)), 6)


def _between(sums: Floats, counts: NDArray, places: tuple[int, ...]) -> float:
    """The sum of squares between the genotypes of some places, from the cells' sums of centred values."""
    levels = cell_levels(round(np.log(len(sums)) / np.log(3)))
    margin = np.ravel_multi_index(tuple(levels[list(places)]), (3,) * len(places))
    return float(np.sum(np.bincount(margin, sums) ** 2 / np.maximum(np.bincount(margin, counts), 1)))


def _fit_cells(values: Floats, counts: NDArray, terms: Floats) -> Floats:
    """[cell]: the least-squares fit of [cell, term] values."""
    terms = np.column_stack([np.ones(len(counts)), terms])
    weighted = terms.T * counts
    products = weighted @ terms
    # A slight ridge copes with empty cells, at a fifth of the cost of a decomposition.
    products.flat[:: len(products) + 1] += 1e-10 * products.diagonal() + 1e-300
    return terms @ np.linalg.solve(products, weighted @ values)


def _score(values: Floats, sums: Floats, counts: NDArray, terms: Floats) -> float:
    """Proportional to the score test of [cell] values beside the terms, from the cells' sums of residuals."""
    unique = values - _fit_cells(values, counts, terms)
    return float((unique @ sums) ** 2 / max(unique**2 @ counts, 1e-9))


def _contenders(sets: dict[str | None, Floats], design: Design, sums: Floats) -> dict[str | None, Floats]:
    """Without a set that is clearly the weaker, or is the same test as the first."""
    smaller = terms_up_to(design.order, design.degree)
    first, second = (_score(values, sums, design.counts, smaller) for values in sets.values())
    kept = (first > 0.9 * second, second > 0.9 * first and abs(second - first) > 1e-4 * first)
    return dict(each for each, keep in zip(sets.items(), kept, strict=True) if keep) or sets


def _blame_signal(signals: list[Signal], design: Design, members: Floats) -> str:
    """Name the signal that is strongest, and closest to what the set adds to the model's smaller terms."""
    own = by_row(terms_up_to(design.order, design.degree), design.cell)
    unique = baseline_of(TraitRegression("continuous", members, None, "none"), own).residuals

    def share(signal: Signal) -> float:
        levels = signal.levels[design.samples]
        return signal.strength * np.sum(np.bincount(levels, unique) ** 2 / np.maximum(np.bincount(levels), 1))

    return f"Explained by single-SNP signals, chiefly {max(signals, key=share).id}."


def _strongest_subset(design: Design, residuals: Floats, ids: list[str]) -> str:
    """The SNPs whose own interaction explains most of what main effects leave, for its degrees of freedom."""
    sums, counts = np.bincount(design.cell, residuals, 3**design.order).astype(float), design.counts
    subsets = [places for size in range(2, design.order) for places in subsets_of(range(design.order), size)]
    best = max(subsets, key=lambda places: _between(sums, counts, places) - 3 * 3 ** len(places) * residuals.var())
    return " x ".join(ids[place] for place in best)
