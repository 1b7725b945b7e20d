"""The single-SNP signals of a chromosome, any of which a pair of its neighbours could be tagging."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumdr.arrays import Floats
from gpumdr.nulls.baselines import Baseline, baseline_of, predictor_of
from gpumdr.nulls.regression import TraitRegression
from gpumdr.study.genotypes import MISSING, Genotypes
from gpumdr.study.model import Study
from gpumdr.study.single_snps import sums_by_level

ALWAYS_TRIED = 3
"""So many signals enter at p < 0.001. Further ones must pass Bonferroni's test over the chromosome."""
MOST_SIGNALS = 10
SHORTLIST = 8
"""The quick test understates a SNP that is linked to an earlier signal, so its best few are fitted."""
KEPT_BYTES = 2**28
"""A chromosome larger than this is read again for each step of the selection."""

Chunks = Iterable[tuple[pd.DataFrame, Genotypes]]


class Signal(NamedTuple):
    id: str
    levels: NDArray[np.uint8]
    """[sample]"""
    strength: float
    """Its chi-square, given the covariates and the earlier signals."""
    has_gaps: bool
    """Some of its calls are missing."""


def indicators(levels: NDArray[np.uint8]) -> Floats:
    """[level, sample]: a SNP's main effect, and a mean of their own for any missing calls."""
    return (levels == np.arange(1, levels.max(initial=0) + 1, dtype=np.uint8)[:, None]).astype(float)


class Signals:
    """Remembers each chromosome's."""

    def __init__(self, study: Study, regression: TraitRegression, covariates: Floats) -> None:
        self._study, self._covariates, self._regression = study, covariates, replace(regression, polygenes=None)
        self._polygenes = regression.polygenes
        self.fitted = cache(self._select)

    @cached_property
    def baseline(self) -> Baseline:
        """Of the covariates alone."""
        return baseline_of(self._regression, self._covariates.T)

    def on(self, chromosomes: Iterable[str]) -> list[Signal]:
        return [signal for chromosome in dict.fromkeys(chromosomes) for signal in self.fitted(chromosome)[0]]

    def _select(self, chromosome: str) -> tuple[list[Signal], Floats]:
        """Forward selection among all of the chromosome's SNPs in the input, and the linear predictor with them.

        It knows no model, so all models share it. A model's own SNP may be chosen, but cannot crowd out a signal
        that is strong enough to matter, since the selection goes on while there are any.
        """
        signals: list[Signal] = []
        baseline, kept = self.baseline, _read_if_small(self._study.background(chromosome))
        while len(signals) < MOST_SIGNALS and not self._regression.is_exhausted(baseline.residuals):
            residuals = self._polygenes.removed_from(baseline.residuals) if self._polygenes else baseline.residuals
            linear = baseline.least_squares(residuals)
            shortlist, n_snps = _shortlist(kept or self._study.background(chromosome), linear.residuals)
            if not shortlist:
                break
            n = len(linear.residuals)
            freedom = max(n - len(baseline.basis) - 2, 1)
            gains = [round(n * np.log1p(linear.gain(indicators(each.levels)) / freedom), 6) for each in shortlist]
            best = int(np.argmax(gains))
            level = max(0.05 / n_snps, 0.001 if len(signals) < ALWAYS_TRIED else 0)
            if gains[best] < -2 * np.log(level):  # the tail of chi-square(2)
                break
            signals.append(shortlist[best]._replace(strength=gains[best]))
            baseline = baseline.adding(indicators(signals[-1].levels))
        return signals, predictor_of(baseline)


def _read_if_small(chunks: Chunks) -> Chunks:
    kept, size = [], 0
    for snps, genotypes in chunks:
        kept.append((snps, genotypes))
        size += genotypes.planes.nbytes
        if size > KEPT_BYTES:
            return []
    return kept


def _shortlist(chunks: Chunks, residuals: Floats) -> tuple[list[Signal], int]:
    """The SNPs whose genotypes explain most of the residuals, and the number of SNPs tried."""
    best: list[Signal] = []
    n_snps = 0
    for snps, genotypes in chunks:
        sums = sums_by_level(genotypes, residuals[:, None])[:, :, 0]
        explained = (sums**2 / np.maximum(genotypes.level_counts, 1)).sum(axis=1)
        rows = np.argsort(-explained, kind="stable")[:SHORTLIST]
        gaps = genotypes.level_counts[:, MISSING] > 0
        best += [Signal(snps["id"].iloc[row], genotypes.levels(row), explained[row], gaps[row]) for row in rows]
        best = sorted(best, key=lambda signal: -signal.strength)[:SHORTLIST]
        n_snps += genotypes.n_snps
    return best, n_snps
