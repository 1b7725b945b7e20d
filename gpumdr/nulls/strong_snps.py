"""SNPs whose effects, alone or changing with a covariate, are strong enough to disturb a scan of pairs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.nulls import markers
from gpumdr.nulls.baselines import baseline_of
from gpumdr.nulls.named_terms import Terms, snp_terms
from gpumdr.nulls.regression import TraitRegression
from gpumdr.study.genotypes import MISSING
from gpumdr.study.model import Study
from gpumdr.study.single_snps import sums_by_level

LEVEL = 0.001
"""The chance that a study without such effects is given one."""
LEAST_CHI_SQUARE = 30.0
MOST_EFFECTS, MOST_MODIFIERS, SHORTLIST = 30, 16, 300
_SNPS_AT_ONCE = 2**14


class Effect(NamedTuple):
    snp: int
    modifier: str | None
    """The covariate that the effect changes with, if any."""


class StrongSnps:
    """Forward selection among the scanned SNPs. One pass over them all draws up a shortlist."""

    def __init__(self, study: Study, modifiers: Terms, residuals: Floats) -> None:
        self._study, self._names = study, [None, *list(modifiers)[:MOST_MODIFIERS]]
        self._modifiers = modifiers
        standard = [(each - each.mean()) / each.std() for each in list(modifiers.values())[:MOST_MODIFIERS]]
        self._weights = np.column_stack([np.ones(len(residuals)), *standard])
        genotypes, n_snps = study.genotypes, study.genotypes.n_snps
        self._needed = max(LEAST_CHI_SQUARE, 2 * np.log(n_snps * len(self._names) / LEVEL))
        vectors, tests = self._vectors(residuals), np.empty(n_snps)
        for start in range(0, n_snps, _SNPS_AT_ONCE):
            rows = slice(start, start + _SNPS_AT_ONCE)
            squares = sums_by_level(markers.take(genotypes, rows), vectors)[:, :MISSING] ** 2
            counts = np.maximum(genotypes.level_counts[rows, :MISSING, None], 1)
            tests[rows] = (squares / counts).sum(axis=1).max(axis=1)
        best = np.argsort(-tests.round(6), kind="stable")[: 10 * SHORTLIST]
        best = best[tests[best] > self._needed / 2] if tests.max() >= self._needed else best[:0]
        # Spread down the ranks, so that one locus with hundreds of proxies leaves room for the others.
        self._rows = np.union1d(best[: SHORTLIST // 2], markers.spread(best[SHORTLIST // 2 :], SHORTLIST // 2))
        self._shortlist = markers.take(genotypes, self._rows)

    def _vectors(self, residuals: Floats) -> Floats:
        vectors = self._weights * (residuals - residuals.mean())[:, None]
        vectors -= vectors.mean(axis=0)
        return vectors / np.maximum(vectors.std(axis=0), 1e-300)

    def select(self, design: Floats, residuals: Floats, known: list[Effect]) -> list[Effect]:
        """The effects that these residuals of the design still hold, strongest first."""
        if not len(self._rows) or not residuals.std():
            return []
        baseline = baseline_of(TraitRegression("continuous", residuals, None, "none"), design.T)
        chosen: list[Effect] = []
        while len(known) + len(chosen) < min(MOST_EFFECTS, len(residuals) // 30):
            if baseline.regression.is_exhausted(baseline.residuals):
                break
            tests = self._tests(baseline.residuals)
            row, modifier = np.unravel_index(np.argmax(tests.round(6)), tests.shape)
            effect = Effect(int(self._rows[row]), self._names[modifier])
            if tests[row, modifier] < self._needed or effect in known + chosen:
                break
            chosen.append(effect)
            baseline = baseline.adding(np.array(list(self.terms([effect]).values())))
        return chosen

    def _tests(self, residuals: Floats) -> Floats:
        """[SNP, modifier]. A genotype's variance is its own where that is larger, so a few samples decide nothing."""
        vectors = self._vectors(residuals)
        sums, squares = np.split(sums_by_level(self._shortlist, np.hstack([vectors, vectors**2]))[:, :MISSING], 2, 2)
        counts: NDArray = np.maximum(self._shortlist.level_counts[:, :MISSING, None], 1)
        return (sums**2 / np.maximum(squares, counts)).sum(axis=1)

    def name(self, effect: Effect) -> str:
        return self._study.snps["id"].iat[effect.snp] + (f" x {effect.modifier}" if effect.modifier else "")

    def terms(self, effects: list[Effect]) -> Terms:
        terms: Terms = {}
        ids = self._study.snps["id"]
        for snp, modifier in effects:
            name = ids.iat[snp] if ids.is_unique else f"{ids.iat[snp]} (SNP {snp + 1})"
            own = snp_terms(name, self._study.genotypes.levels(snp))
            terms |= own
            if modifier:
                values = self._modifiers[modifier]
                terms |= {modifier: values} | {f"{name} x {modifier}": term * values for name, term in own.items()}
        return terms
